"""The record of long work: what was asked, what it is doing, and what came of it."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from patchhub.errors import NotFoundError, PatchhubError
from patchhub.service.hub import Hub
from patchhub.service.project import Project
from patchhub.service.views import Made, Page, as_json
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Run

Kind = Literal["nightly", "verify", "bisect"]
Result = TypeVar("Result", bound=BaseModel)


class RunView(Made):
    id: int
    kind: Kind
    request: dict[str, Any]
    status: Literal["running", "done", "failed", "interrupted"]
    activity: str
    """The last line of progress."""
    result: dict[str, Any]
    """What the command of the same name prints with --json; for a failed run, the error."""
    finished_at: datetime | None


def _lock(hub: Hub, run_id: int) -> FileLock:
    """Held while the run's process lives. The system frees it when that is killed."""
    (hub.home / "runs").mkdir(exist_ok=True)
    return FileLock(hub.home / "runs" / f"{run_id}.lock", thread_local=False)


def _close_dead(hub: Hub) -> None:
    with hub.db.read() as session:
        running = queries.every(session, Run, status="running")
    for run in running:
        try:
            with _lock(hub, run.id).acquire(timeout=0), hub.db.write() as session:
                if (stored := session.get_one(Run, run.id)).status == "running":
                    stored.status = "interrupted"
        except Timeout:
            continue


class Running:
    """A run from the moment that it is recorded until `finish` has done its work."""

    def __init__(self, hub: Hub, kind: Kind, package: str | None, asked: BaseModel) -> None:
        self._hub = hub
        # An unknown package is the caller's mistake, not a failed run.
        request = asked.model_dump(mode="json") | {"package": package and Project(hub, package).name}
        _close_dead(hub)
        with hub.db.write() as session:
            run = Run(kind=kind, request=request, status="running", created_by=hub.actor)
            session.add(run)
            session.flush()
            self._lock = _lock(hub, run.id)
            self._lock.acquire()
        self.id = run.id

    def _set(self, **columns: object) -> None:
        with self._hub.db.write() as session:
            run = session.get_one(Run, self.id)
            for name, value in columns.items():
                setattr(run, name, value)

    def _progress(self, message: str) -> None:
        self._hub.progress(message)
        self._set(activity=message)

    def finish(self, work: Callable[[Hub], Result]) -> Result:
        status, result = "interrupted", {}
        try:
            done = work(replace(self._hub, progress=self._progress))
            status, result = "done", done.model_dump(mode="json")
        except Exception as error:
            known = (
                error if isinstance(error, PatchhubError) else PatchhubError(f"patchhub failed: {error!r}")
            )
            status, result = "failed", known.as_json()
            raise
        finally:
            self._set(status=status, result=as_json(result), activity="", finished_at=now())
            Path(self._lock.lock_file).unlink(missing_ok=True)
            self._lock.release()
        return done


def get(hub: Hub, run_id: int) -> RunView:
    _close_dead(hub)
    with hub.db.read() as session:
        run = queries.one(session, Run, id=run_id)
    if run is None:
        raise NotFoundError(f"There is no run {run_id}.", hint="`patchhub runs` lists them.")
    return RunView.model_validate(run)


def listed(hub: Hub, limit: int, offset: int = 0, kind: Kind | None = None) -> Page[RunView]:
    _close_dead(hub)
    with hub.db.read() as session:
        rows, total = queries.newest(session, Run, limit, offset, **({"kind": kind} if kind else {}))
    return Page[RunView].of(list(map(RunView.model_validate, rows)), total, offset)
