"""A task is one idempotent step of a run. Its arguments and its result are JSON."""

import itertools
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict

from pydantic import BaseModel

from patchhub import logs
from patchhub.errors import StoreError
from patchhub.service.bot import preparing, proposing
from patchhub.service.builds import bisect, verify
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import as_json
from patchhub.service.nightly import stages
from patchhub.service.records import runs
from patchhub.service.records.workers import Queue
from patchhub.service.repositories import follow
from patchhub.upstream.locations import redact

_MAX_OUTPUT = 2000
"""The most chunks of compiler output per task in the live log. The build's own log is complete."""


class Task(TypedDict):
    work: str
    queue: Queue
    args: dict[str, Any]


class TaskResult(TypedDict, total=False):
    value: Any
    error: dict[str, Any]


def _bisect(hub: Hub, package: str, request: dict[str, Any]) -> BaseModel:
    return bisect.bisect(hub, package, bisect.BisectRequest.model_validate(request))


def _build_quietly(hub: Hub, **args: Any) -> None:  # noqa: ANN401
    """Return no report: the nightly pass reads it from the store, which keeps the queue small."""
    verify.build(hub, **args, budget_mb=verify.UNASKED_MB)


Handlers = Mapping[str, Callable[..., object]]
HANDLERS: Handlers = {
    "repositories": follow.due,
    "follow": follow.follow,
    "batches": stages.batches,
    "survey": stages.survey,
    "rebase": stages.rebase,
    "find builds": stages.builds,
    "build": _build_quietly,
    "readable repositories": preparing.repositories,
    "find bumps": preparing.find_due,
    "bump": preparing.make_due,
    "propose": proposing.propose,
    "conclude": stages.finish_night,
    "plan": verify.plan,
    "verify": verify.build,
    "bisect": _bisect,
    "finish": runs.finish,
}


def task(work: str, queue: Queue = "rebase", /, **args: object) -> Task:
    return Task(work=work, queue=queue, args=args)


def title(it: Task) -> str:
    axes = [f"{axis} {value}" for axis, value in it["args"].get("axes", {}).items()]
    return " ".join(filter(None, [it["work"], it["args"].get("package"), it["args"].get("version"), *axes]))


def perform(
    hub: Hub, run: runs.RunBrief, it: Task, stopping: threading.Event, handlers: Handlers = HANDLERS
) -> TaskResult:
    """Run a task. Errors are returned in the result; only StoppedError and StoreError are raised."""
    package, pieces = it["args"].get("package") or "", itertools.count()

    def say(text: str, *, is_activity: bool) -> None:
        with suppress(StoreError):
            runs.append_log(hub, run.id, redact(text), is_activity=is_activity)

    def progress(text: str) -> None:
        text = text if run.kind != "nightly" or text.startswith(package) else f"{package}: {text}"
        with logs.about(run=run.id, package=package):  # the builder calls this from threads of its own
            hub.progress(text)
        say(text, is_activity=True)

    def output(text: str) -> None:
        if next(pieces) < _MAX_OUTPUT:
            say(text, is_activity=False)

    own = replace(hub, caller=Caller(run.actor, "admin"), progress=progress, output=output, stopping=stopping)
    with logs.about(run=run.id, package=package):
        try:
            own.stop_if_asked()
            value = handlers[it["work"]](own, **it["args"])
            own.stop_if_asked()  # the signal may have reached its git processes too
        except Exception as error:  # noqa: BLE001
            own.stop_if_asked()
            failure = runs.as_failure(error)
            if run.kind == "nightly":
                progress(f"error: {failure}")
            return TaskResult(error=as_json(failure.as_json()))
    return TaskResult(value=as_json(value.model_dump(mode="json") if isinstance(value, BaseModel) else value))
