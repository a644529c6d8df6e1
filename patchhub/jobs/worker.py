"""A worker takes tasks from the queues, and does periodic chores such as scheduling and webhooks."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy.exc import OperationalError

from patchhub import settings
from patchhub.builder import gpu_present
from patchhub.errors import ExplainedError, StoppedError
from patchhub.jobs import durable
from patchhub.jobs.tasks import HANDLERS, Handlers
from patchhub.service.core.hub import Hub
from patchhub.service.nightly import deliveries, start
from patchhub.service.records import runs
from patchhub.service.records.workers import QUEUES, Heartbeat, Queue
from patchhub.service.status import summaries

_log = logging.getLogger(__name__)


class Worker:
    """At most one per process. Without `queues`, it serves every queue that this machine can."""

    def __init__(self, hub: Hub, queues: Sequence[Queue] = (), handlers: Handlers = HANDLERS) -> None:
        self._schedule, self._ending = settings.schedule(), threading.Event()
        if self._schedule:
            start.next_night(self._schedule, datetime.now(UTC))
        self._hub, self._handlers = replace(hub, stopping=self._ending), handlers
        supported = [queue for queue in QUEUES if queue != "gpu" or gpu_present()]
        self.queues = list(dict.fromkeys(queues or supported))
        self._threads: list[threading.Thread] = []
        self._active: set[int] = set()

    def start(self) -> None:
        self._heartbeat = Heartbeat(self._hub, self.queues)
        durable.launch(self._hub, self._heartbeat.name, self.queues, self._handlers)
        beat = settings.worker_timeout() / 6
        chores = {
            self._beat: beat,
            self._poll_runs: 0.25,
            self._take_over: 1,
            self._schedule_and_summarize: 2,
            lambda: deliveries.start(self._hub): 2,
            lambda: durable.forget(runs.for_workers(self._hub)[0]): 3600,
        }
        self._threads = [threading.Thread(target=self._repeat, args=it, daemon=True) for it in chores.items()]
        for thread in self._threads:
            thread.start()

    def stop(self) -> bool:
        """Requeue unfinished tasks for another worker. False if a task did not stop."""
        self._ending.set()
        for thread in self._threads:
            thread.join(2)
        try:
            return durable.end()
        finally:
            self._heartbeat.leave()

    def _repeat(self, chore: Callable[[], object], seconds: float) -> None:
        """Each chore has its own thread, so that a slow one cannot delay the heartbeat."""
        last = ""
        while not self._ending.is_set():
            try:
                chore()
                last = ""
            except StoppedError:
                return
            except Exception as error:  # noqa: BLE001 - a worker must survive a database outage
                if str(error) != last and not self._ending.is_set():
                    _log.warning(
                        "%s", error, exc_info=not isinstance(error, ExplainedError | OperationalError)
                    )
                last = str(error)
            self._ending.wait(seconds)

    def _beat(self) -> None:
        self._heartbeat.beat(durable.running_tasks(), durable.waiting() if self._active else {})

    def _poll_runs(self) -> None:
        running = durable.active_run_ids()
        wanted, self._active = runs.for_workers(self._hub)
        durable.stop_tasks(running - self._active)
        if wanted:
            durable.adopt(wanted)

    def _take_over(self) -> None:
        if self._active:
            durable.take_over()

    def _schedule_and_summarize(self) -> None:
        if self._schedule:
            start.keep_schedule(self._hub, self._schedule, datetime.now(UTC))
        while not self._active and summaries.catch_up(self._hub, 20):
            pass
