"""Execute a run on threads of the calling command, with no server, worker or queue."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from patchhub import settings
from patchhub.errors import StoppedError, StoreError
from patchhub.jobs import plans
from patchhub.jobs.tasks import Task, TaskResult, perform
from patchhub.service.core.hub import Hub
from patchhub.service.nightly import deliveries, start
from patchhub.service.records import runs
from patchhub.service.records.workers import Heartbeat

_AT_ONCE = 8
"""Tasks mostly wait for git, and the builder limits compilers to the machine's cores."""
_POLL = 0.5


def run(hub: Hub, package: str | None, request: start.Request) -> runs.RunView:
    """Execute a run. If an equal run is active, follow its log, and take it over if its process dies."""
    heartbeat = Heartbeat(hub, ())
    try:
        view, seen = start.start(hub, package, request, heartbeat.name), None
        while view.is_active:
            if runs.claim(hub, view.id, heartbeat.name):
                _execute(hub, view, heartbeat)
            else:
                if seen is None:
                    hub.progress(f"Following run {view.id}, which does the same")
                time.sleep(_POLL)
                heartbeat.beat()
                for line in (lines := runs.lines(hub, view.id, seen or 0)):
                    (hub.output if line.is_output else hub.progress)(line.text)
                seen = lines[-1].id if lines else seen or 0
            view = runs.get(hub, view.id)
        if view.kind == "nightly":
            with suppress(StoreError):
                deliveries.deliver(hub)
        return view
    finally:
        heartbeat.leave()


def _execute(hub: Hub, view: runs.RunView, heartbeat: Heartbeat) -> None:
    stopping = threading.Event()

    def watch() -> None:
        last_beat = time.monotonic()
        while not stopping.wait(_POLL):
            with suppress(StoreError):
                if not runs.get(hub, view.id).is_active:
                    stopping.set()
                elif time.monotonic() - last_beat > settings.worker_timeout() / 6:
                    heartbeat.beat([f"run {view.id}"])
                    last_beat = time.monotonic()

    with ThreadPoolExecutor(_AT_ONCE + 1) as pool:

        def stage(tasks: Sequence[Task]) -> list[TaskResult]:
            return list(pool.map(lambda it: perform(hub, view, it, stopping), tasks))

        pool.submit(watch)
        try:
            with suppress(StoppedError):
                plans.execute(view, stage)
        except KeyboardInterrupt:
            runs.finish(hub, view.id, "cancelled", {}, "Interrupted.")
            raise
        finally:
            stopping.set()
