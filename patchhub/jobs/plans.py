"""Each kind of run as stages of tasks. A plan depends only on task results, so DBOS can replay it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from patchhub import errors
from patchhub.errors import PatchhubError
from patchhub.jobs.tasks import Task, TaskResult, task
from patchhub.service.builds.verify import Report
from patchhub.service.nightly import start
from patchhub.service.records.runs import RunBrief
from patchhub.service.records.workers import Queue

Stage = Callable[[Sequence[Task]], list[TaskResult]]
"""Runs tasks in parallel, and returns their results in the same order."""


def _values(stage: Stage, tasks: Sequence[Task]) -> list[Any]:
    outcomes = stage(tasks)
    if failed := next((it["error"] for it in outcomes if "error" in it), None):
        raise errors.from_json(failed)
    return [it["value"] for it in outcomes]


def _queue(wanted: Mapping[str, Any]) -> Queue:
    return "gpu" if wanted["gpu"] else "build"


def _build(work: str, package: str | None, wanted: Mapping[str, Any], recipe: object) -> Task:
    return task(
        work, _queue(wanted), package=package, version=wanted["version"], axes=wanted["axes"], recipe=recipe
    )


def _follow(stage: Stage, name: str) -> object:
    (outcome,) = stage([task("follow", repository=name)])
    return outcome.get("value") or {"name": name, "problem": str(errors.from_json(outcome["error"]))}


def _bumps(run: RunBrief, stage: Stage) -> dict[str, str]:
    """Make the bumps that are due, and propose them. Returns the errors by package."""
    build, faults = run.request["build"], dict[str, str]()
    queue: Queue = "build" if build else "rebase"
    (readable,) = _values(stage, [task("readable repositories", package=run.package)])
    for it in readable:
        (due,) = _values(stage, [task("find bumps", repository=it, only=run.package, build=build)])
        tasks = [task("bump", queue, repository=it, names=names, build=build) for names in due]
        for names, outcome in zip(due, stage(tasks), strict=True):
            error = outcome.get("error")
            faults |= dict.fromkeys(names, str(errors.from_json(error))) if error else outcome["value"]
        if not run.request.get("dry_run"):
            _values(stage, [task("propose", repository=it, only=run.package, faults=list(faults))])
    return faults


def _nightly(run: RunBrief, stage: Stage) -> None:
    build, faults = run.request["build"], dict[str, str]()

    def attempt(tasks: Sequence[Task]) -> dict[str, Any]:
        """Run the tasks, and record each package's error without stopping the other packages."""
        done = {}
        for it, outcome in zip(tasks, stage(tasks), strict=True):
            if "error" in outcome:
                faults.setdefault(it["args"]["package"], str(errors.from_json(outcome["error"])))
            else:
                done[it["args"]["package"]] = outcome["value"]
        return done

    def build_all(wanted: Mapping[str, Any]) -> dict[str, Any]:
        return attempt([_build("build", name, it, {}) for name, each in wanted.items() for it in each])

    (repositories,) = _values(stage, [task("repositories", package=run.package)])
    followed = [_follow(stage, name) for name in repositories]  # in turn: the first added gets a shared name
    (batches,) = _values(stage, [task("batches", package=run.package)])
    due = _values(stage, [task("survey", names=names, build=build) for names in batches])
    built = build_all(attempt([task("rebase", package=name, build=build) for names in due for name in names]))
    # A failure on one release may be evidence for another's report. The builds are cached by now.
    build_all(
        attempt([task("find builds", package=name, retry=False) for name in built if name not in faults])
    )
    faults |= _bumps(run, stage) if repositories else {}
    _values(stage, [task("conclude", run=run.id, only=run.package, faults=faults, repositories=followed)])


def _verify(run: RunBrief, stage: Stage) -> None:
    request = start.request_of(run).model_dump(mode="json")
    (wanted,) = _values(stage, [task("plan", package=run.package, request=request)])
    tasks = [_build("verify", run.package, it, request["recipe"]) for it in wanted]
    reports = _values(stage, tasks)
    if any(need["need"] == "needed" for report in reports for need in report["patches"]):
        again = [
            place for place, report in enumerate(reports) if Report.model_validate(report).lacks_evidence
        ]
        for place, report in zip(again, _values(stage, [tasks[place] for place in again]), strict=True):
            reports[place] = report
    counts = Counter("unavailable" if it["unavailable"] else it["patched"] for it in reports)
    summary = ", ".join(f"{count} {result}" for result, count in counts.items()) + "."
    result = {"package": run.package, "version": wanted[0]["version"], "builds": reports}
    _values(stage, [task("finish", run=run.id, status="done", result=result, summary=summary)])


def _bisect(run: RunBrief, stage: Stage) -> None:
    request = start.request_of(run).model_dump(mode="json")
    (found,) = _values(stage, [task("bisect", _queue(run.request), package=run.package, request=request)])
    summary = found["message"].partition("\n")[0]
    _values(stage, [task("finish", run=run.id, status="done", result=found, summary=summary)])


def execute(run: RunBrief, stage: Stage) -> None:
    try:
        {"nightly": _nightly, "verify": _verify, "bisect": _bisect}[run.kind](run, stage)
    except PatchhubError as error:
        stage([task("finish", run=run.id, status="failed", result=error.as_json(), summary=error.message)])
