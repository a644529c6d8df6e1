"""Queue a run, on request or by the schedule. Workers pick it up from the store."""

from datetime import datetime

from croniter import CroniterError, croniter

from patchhub.errors import InputError
from patchhub.service.builds.bisect import Bisection, BisectRequest
from patchhub.service.builds.verify import BuildRequest, Verified, recipe_for, toolchains_for
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import as_json
from patchhub.service.nightly.stages import Night, NightlyRequest
from patchhub.service.records import runs
from patchhub.store.columns import Json
from patchhub.store.tables import Mark

Request = NightlyRequest | BuildRequest | BisectRequest
Result = Night | Verified | Bisection

_REQUESTS: dict[runs.Kind, type[Request]] = {
    "nightly": NightlyRequest,
    "verify": BuildRequest,
    "bisect": BisectRequest,
}
_RESULTS: dict[runs.Kind, type[Result]] = {"nightly": Night, "verify": Verified, "bisect": Bisection}
_SCHEDULE = "schedule"


def _as_stored(request: Request) -> Json:
    """Runs with equal requests merge, also with the pass that follows a decision."""
    is_dry = isinstance(request, NightlyRequest) and request.dry_run
    return request.model_dump(mode="json", exclude={"package"} if is_dry else {"package", "dry_run"})


def start(hub: Hub, package: str | None, request: Request, holder: str | None = None) -> runs.RunView:
    """Validate the request first, so that bad input is an error for the caller and not a failed run."""
    project = None if package is None else LoadedPackage(hub, package)
    package = project.name if project else None
    runs.require_right(hub, package)
    asked = _as_stored(request)
    if project and not isinstance(request, NightlyRequest):
        if request.recipe:
            hub.caller.require_admin("change a build recipe")
        asked["gpu"] = recipe_for(project, request.recipe).gpu
        if isinstance(request, BuildRequest):
            toolchains_for(project, request.axes)
        else:
            project.patch(request.patch)
    kind = next(kind for kind, model in _REQUESTS.items() if isinstance(request, model))
    with hub.db.write() as session:
        run_id = runs.record(hub, session, kind, package, as_json(asked), holder)
    return runs.get(hub, run_id)


def request_of(run: runs.RunBrief) -> Request:
    return validate(_REQUESTS[run.kind], {key: value for key, value in run.request.items() if key != "gpu"})


def result_of(run: runs.RunView) -> Result:
    """A run that failed raises its error, and one that has not finished a RefusedError."""
    return run.outcome(_RESULTS[run.kind])


def retry(hub: Hub, run_id: int) -> runs.RunView:
    """Start the same run again. Stored results are reused; work that ended in an error is repeated."""
    run = runs.get(hub, run_id)
    return start(hub, run.package, request_of(run))


def next_night(schedule: str, after: datetime) -> datetime:
    try:
        return croniter(schedule, after).get_next(datetime)
    except (CroniterError, ValueError) as error:
        raise InputError(
            f"PATCHHUB_SCHEDULE is {schedule!r}: {error}",
            hint="Write a cron line in UTC, such as `0 3 * * *`, or `off`.",
        ) from None


def keep_schedule(hub: Hub, schedule: str, moment: datetime) -> int | None:
    """Start the pass if it is due: once, however many nights were missed and however many workers call."""

    def is_due(mark: Mark | None) -> bool:
        return mark is None or next_night(schedule, mark.at) <= moment

    with hub.db.read() as session:
        if not is_due(session.get(Mark, _SCHEDULE)):
            return None
    with hub.db.write() as session:
        mark = session.get(Mark, _SCHEDULE)
        if mark is None:
            session.add(Mark(name=_SCHEDULE, at=moment))
        elif is_due(mark):
            mark.at = moment
            request = _as_stored(NightlyRequest())
            scheduler = hub.acting(Caller(_SCHEDULE, "admin"))
            return runs.record(scheduler, session, "nightly", None, request, None)
    return None
