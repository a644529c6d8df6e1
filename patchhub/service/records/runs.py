"""Runs: the request, live log and result of each nightly pass, `verify` and `bisect`."""

import logging
from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, field_serializer
from sqlalchemy import exists, select, true
from sqlalchemy.orm import Session

from patchhub import errors
from patchhub.errors import NotFoundError, PatchhubError, RefusedError, StoreError
from patchhub.service.core.follow_up import RUN_ACTOR
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import Made, Page, View, as_json
from patchhub.service.records import workers
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Change, Line, Package, Run
from patchhub.upstream.locations import redact, redact_json

Kind = Literal["nightly", "verify", "bisect"]
RunStatus = Literal["queued", "running", "done", "failed", "cancelled"]
Result = TypeVar("Result", bound=BaseModel)

ACTIVE = ("queued", "running")

_log = logging.getLogger(__name__)


class RunBrief(Made):
    id: int
    kind: Kind
    package: str | None
    request: dict[str, Any]
    status: RunStatus = Field(description="A run whose process has died is `queued` again.")
    activity: str = Field(description="The last line of progress.")
    summary: str = Field(description="The outcome in one line.")
    finished_at: datetime | None

    @field_serializer("request")
    def _shown(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(redact_json(request))

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def actor(self) -> str:
        """The author of the run's changes in the audit trail."""
        return f"{RUN_ACTOR}{self.id}"


class RunView(RunBrief):
    result: dict[str, Any] = Field(
        description="What the command of the same name prints with --json; for a failed run, the error."
    )

    def outcome(self, model: type[Result]) -> Result:
        """The result of a finished run, or its error."""
        if self.status == "failed":
            raise errors.from_json(self.result)
        if self.status != "done":
            raise RefusedError(f"Run {self.id} is {self.status}.", hint="Start it again.")
        return model.model_validate(self.result)


class LineView(View):
    id: int
    text: str
    is_output: bool = Field(description="A build command printed it. Other lines are progress.")
    created_at: datetime


class Log(View):
    items: list[LineView]
    run: RunBrief
    ended: bool = Field(description="The run is over, and no line follows these.")


def as_failure(error: Exception) -> PatchhubError:
    """Convert an exception into a storable error. A StoreError is re-raised, so that the task is retried."""
    if isinstance(error, StoreError):
        raise error
    if isinstance(error, PatchhubError):
        return error
    if isinstance(error, OSError):
        return PatchhubError(f"{error}.", hint="Check the worker's free space and permissions.")
    _log.error("A task failed", exc_info=error)
    return PatchhubError(redact(f"patchhub failed: {error!r}"), hint="Its log has more; please report it.")


def _changed_since(session: Session, run: Run, package: str | None) -> bool:
    """Whether a person changed this package, or any, after the run began."""
    by_people = ~Change.created_by.startswith(RUN_ACTOR) & Change.package_id.is_not(None)
    own = Change.package_id.in_(select(Package.id).filter_by(name=package)) if package else true()
    return bool(session.scalar(select(exists().where(Change.id > run.seen, by_people, own))))


def record(
    hub: Hub, session: Session, kind: Kind, package: str | None, request: Json, holder: str | None
) -> int:
    """Create a run, or join an equal one that is queued, or running with no user's change since it began."""
    for run in queries.select_all(session, Run, Run.status.in_(ACTIVE), kind=kind, package=package):
        if run.request == request and (run.status == "queued" or not _changed_since(session, run, package)):
            return run.id
    seen = queries.last_id(session, Change)
    status = "running" if holder else "queued"
    run = Run(
        kind=kind,
        package=package,
        request=request,
        status=status,
        holder=holder,
        seen=seen,
        created_by=hub.actor,
    )
    session.add(run)
    session.flush()
    return run.id


def unfinished_run(session: Session, run_id: int) -> Run | None:
    run = session.get(Run, run_id)
    return run if run and run.status in ACTIVE else None


def close(run: Run, status: RunStatus, result: Json, summary: str) -> None:
    run.status, run.result, run.summary = status, as_json(result), summary
    run.activity, run.finished_at = "", now()


def close_covered(session: Session, whole: Run) -> None:
    """End the waiting passes whose work a pass over all packages just did, as there may be no worker."""
    results = {it["name"]: it for it in whole.result["packages"]} if whole.package is None else {}
    for run in queries.select_all(session, Run, Run.id < whole.id, kind="nightly", status="queued"):
        if (
            run.package in results
            and run.request == whole.request
            and not _changed_since(session, whole, run.package)
        ):
            close(run, "done", {"packages": [results[run.package]]}, f"Run {whole.id} did its work.")


def finish(hub: Hub, run: int, status: RunStatus, result: Json, summary: str) -> None:
    """End a run, unless it has ended already: a cancelled run stays cancelled."""
    with hub.db.write() as session:
        if row := unfinished_run(session, run):
            close(row, status, result, summary)


def begin(hub: Hub, run: int) -> bool:
    """Mark a queued run as running. Returns whether the run is still active."""
    with hub.db.read() as session:
        status = _row(session, run).status
    if status == "queued":
        with hub.db.write() as session:
            if row := unfinished_run(session, run):
                row.status = "running"
    return status in ACTIVE


def claim(hub: Hub, run_id: int, holder: str) -> bool:
    """Claim a run for one command, unless a live worker or another live command has it."""
    alive = workers.alive(hub)
    with hub.db.write() as session:
        run = unfinished_run(session, run_id)
        if run is None or (run.holder != holder and _is_attended(run, alive)):
            return False
        run.holder, run.status = holder, "running"
    return True


def _is_attended(run: Run, alive: Collection[workers.WorkerView]) -> bool:
    return any(it.name == run.holder or it.queues for it in alive)


def for_workers(hub: Hub) -> tuple[list[RunBrief], set[int]]:
    """The active runs that no live command holds, and the ids of all active runs."""
    with hub.db.read() as session:
        rows = queries.select_all(session, Run, Run.status.in_(ACTIVE))
    held = {it.name for it in workers.alive(hub)} if any(run.holder for run in rows) else set()
    return [RunBrief.model_validate(run) for run in rows if run.holder not in held], {run.id for run in rows}


def append_log(hub: Hub, run_id: int, text: str, *, is_activity: bool) -> None:
    with hub.db.write() as session:
        if run := unfinished_run(session, run_id):
            session.add(Line(run_id=run_id, text=text, is_output=not is_activity))
            run.activity = text if is_activity else run.activity


def _row(session: Session, run_id: int) -> Run:
    if run := session.get(Run, run_id):
        return run
    raise NotFoundError(f"There is no run {run_id}.", hint="`patchhub runs` lists them.")


def _status(hub: Hub, run: Run) -> str:
    return "queued" if run.status == "running" and not _is_attended(run, workers.alive(hub)) else run.status


def get(hub: Hub, run_id: int) -> RunView:
    with hub.db.read() as session:
        run = _row(session, run_id)
        view = RunView.model_validate(run)
    return view.model_copy(update={"status": _status(hub, run)})


def lines(hub: Hub, run_id: int, after: int = 0, limit: int = 500) -> list[LineView]:
    """The lines of the live log after the one with id `after`."""
    with hub.db.read() as session:
        _row(session, run_id)
        found = select(Line).where(Line.run_id == run_id, Line.id > after).order_by(Line.id).limit(limit)
        return list(map(LineView.model_validate, session.scalars(found)))


def log(hub: Hub, run_id: int, after: int = 0, limit: int = 500) -> Log:
    run = get(hub, run_id)  # first, so that an ended run's last lines are not missed
    found = lines(hub, run_id, after, limit + 1)
    ended = not run.is_active and len(found) <= limit
    return Log(items=found[:limit], run=RunBrief.model_validate(dict(run)), ended=ended)


def list_runs(
    hub: Hub,
    limit: int,
    offset: int = 0,
    kind: Kind | None = None,
    package: str | None = None,
    *,
    active: bool | None = None,
) -> Page[RunBrief]:
    only = ({"kind": kind} if kind else {}) | (
        {"package": LoadedPackage(hub, package).name} if package else {}
    )
    state = [] if active is None else [Run.status.in_(ACTIVE) if active else Run.status.not_in(ACTIVE)]
    with hub.db.read() as session:
        rows, total = queries.newest(session, Run, limit, offset, *state, **only)
    views = [RunBrief.model_validate(run).model_copy(update={"status": _status(hub, run)}) for run in rows]
    return Page[RunBrief].of(views, total, offset)


def require_right(hub: Hub, package: str | None) -> None:
    if package:
        hub.caller.require_maintainer(package)
    else:
        hub.caller.require_admin("start or cancel a pass over every package")


def cancel(hub: Hub, run_id: int) -> RunView:
    """Cancel a run. Its tasks stop within a second or two, and their stored results are kept."""
    with hub.db.write() as session:
        run = _row(session, run_id)
        require_right(hub, run.package)
        if run.status in ACTIVE:
            close(run, "cancelled", {}, f"Cancelled by {hub.actor}.")
        elif run.status != "cancelled":
            raise RefusedError(f"Run {run_id} has ended: it is {run.status}.", hint="Nothing is to be done.")
    return get(hub, run_id)
