"""Execute plans as DBOS workflows, one per run and one per task, so that any worker can resume them.

The store says which runs exist. DBOS holds only their progress, which can be lost without harm.
"""

import hashlib
import logging
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID
from filelock import FileLock
from sqlalchemy import Engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import SQLAlchemyError

from patchhub.errors import PatchhubError, StoppedError, StoreError
from patchhub.jobs import plans
from patchhub.jobs.tasks import Handlers, Task, TaskResult, perform, title
from patchhub.service.core.hub import Hub
from patchhub.service.records import runs, workers
from patchhub.service.records.runs import RunBrief
from patchhub.service.records.workers import QUEUES, Queue
from patchhub.store.sqlite import is_full

_CODE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = f"{version('patchhub')}-{hashlib.sha256(_CODE).hexdigest()[:8]}"
"""DBOS replays a workflow only with the code that started it. Newer code restarts an unfinished run."""

_RUNS = "runs"
_AT_ONCE = {_RUNS: None, "rebase": 4, "build": 1, "gpu": 1}
_UNFINISHED = ["ENQUEUED", "PENDING"]
_MAX_RECOVERIES = 10
"""A task whose worker dies this many times is assumed to be the cause, and fails."""
_TRIES = 5
_RETENTION = timedelta(days=1)
_GRACE = 10
_PAGE = 500

logging.getLogger("dbos").addHandler(logging.NullHandler())  # else DBOS prints to stderr itself


class _Process:
    """State shared by this process's workflows. DBOS allows one configuration per process."""

    hub: Hub
    queues: Sequence[Queue]
    handlers: Handlers
    ending = threading.Event()
    busy: dict[threading.Event, tuple[int, str]] = {}  # noqa: RUF012
    """The run id and title of each running task, keyed by the event that stops it."""
    stopped: list[tuple[str, Queue]]
    """The workflow id and queue of each task that a clean shutdown interrupted."""


def _database_url(hub: Hub) -> str:
    """With SQLite, DBOS gets its own file, so that its polling never blocks a write."""
    url = hub.db.engine.url
    if not hub.db.is_sqlite:
        return url.render_as_string(hide_password=False)
    path = Path(f"{url.database}.jobs")
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    return f"sqlite:///{path}"


@event.listens_for(Engine, "handle_error")
def _retry_on_full_disk(failure: ExceptionContext) -> None:
    """Report a full disk as a lost connection, so that DBOS retries and does not drop the workflow."""
    path = Path((failure.engine and failure.engine.url.database) or "")
    if path.suffix == ".jobs" and is_full(path, failure.original_exception):
        failure.is_disconnect = True


def launch(hub: Hub, name: str, queues: Sequence[Queue], handlers: Handlers) -> None:
    _Process.hub, _Process.queues, _Process.ending = hub, queues, threading.Event()
    _Process.handlers, _Process.stopped = handlers, []
    with FileLock(hub.home / "jobs.lock"):
        DBOS(
            config={
                "name": "patchhub",
                "system_database_url": _database_url(hub),
                "executor_id": name,
                "application_version": _VERSION,
                "serializer": DBOSPortableJSONSerializer(),  # the default, pickle, would run what it reads
                "use_listen_notify": False,
                "sys_db_pool_size": 8,
                "log_level": "WARNING",
            }
        )
        DBOS.listen_queues([_RUNS, *queues])
        DBOS.launch()
    for queue, at_once in _AT_ONCE.items():
        DBOS.register_queue(
            queue, worker_concurrency=at_once, polling_interval_sec=2, on_conflict="always_update"
        )


def _requeue() -> None:
    """Requeue interrupted tasks. Resuming resets DBOS's attempt count, so a clean stop is not a crash."""
    with suppress(Exception):  # on failure, it is recovered like a dead worker's task
        for workflow, queue in list(_Process.stopped):
            DBOS.resume_workflows([workflow], queue_name=queue)


def end() -> bool:
    """Stop all tasks and record no result, so that another worker repeats them. False if one hangs."""
    _Process.ending.set()
    stop_tasks(active_run_ids())
    deadline = time.monotonic() + _GRACE
    while _Process.busy and time.monotonic() < deadline:
        time.sleep(0.05)
    handing = threading.Thread(target=_requeue, daemon=True)
    handing.start()
    handing.join(_GRACE / 2)  # DBOS has no timeout when the database is down
    DBOS.destroy()
    return not _Process.busy


def wake() -> None:
    """Poll the queues now. They are otherwise polled slowly, to save CPU on an idle worker."""
    if not _Process.ending.is_set():
        for queue in (_RUNS, *_Process.queues):
            DBOS.wake_queue(queue)


def running_tasks() -> list[str]:
    return [f"run {run}: {what}" for run, what in list(_Process.busy.values())]


def active_run_ids() -> set[int]:
    return {run for run, _ in list(_Process.busy.values())}


def stop_tasks(of_runs: Collection[int]) -> None:
    """Signal these runs' tasks. Cancelling in DBOS does not stop a step that is running."""
    for stopping, (run, _) in list(_Process.busy.items()):
        if run in of_runs:
            stopping.set()


def _pause(seconds: float) -> None:
    if _Process.ending.wait(seconds):
        raise StoppedError


def _failure(message: str, hint: str) -> TaskResult:
    return TaskResult(error=PatchhubError(message, hint=hint).as_json())


def _give_up(task: Task, error: Exception | None) -> TaskResult:
    cause = error or "its workers keep dying"
    return _failure(f"The task `{title(task)}` was given up: {cause}.", "Check the workers' logs and memory.")


@contextmanager
def _track_task(run: RunBrief, task: Task) -> Iterator[threading.Event]:
    stopping = threading.Event()
    _Process.busy[stopping] = run.id, title(task)
    try:
        yield stopping
    except StoppedError:
        _Process.stopped.append((str(DBOS.workflow_id), task["queue"]))
        raise
    finally:
        del _Process.busy[stopping]


@DBOS.step(name="perform")
def _perform(run: RunBrief, task: Task) -> TaskResult:
    """Retry while the database is down. Only errors from a reachable database count toward `_TRIES`."""
    hub, tries = _Process.hub, 0
    with _track_task(run, task) as stopping:
        while True:
            _pause(0)
            try:
                if not runs.begin(hub, run.id):
                    break
                return perform(hub, run, task, stopping, _Process.handlers)
            except StoppedError:
                _pause(0)
                break
            except StoreError as error:
                with suppress(StoreError):
                    runs.append_log(hub, run.id, f"{title(task)}: {error}", is_activity=True)
                    tries += 1
                if tries == _TRIES:
                    return _failure(error.message, error.hint)
                _pause(1)
    return _failure(f"Run {run.id} has ended.", "Start it again.")


@DBOS.workflow(name="task", max_recovery_attempts=_MAX_RECOVERIES)
def _task(run: dict[str, Any], task: Task) -> TaskResult:
    outcome = _perform(RunBrief.model_validate(run), task)
    threading.Timer(0.03, wake).start()  # by then its slot in the queue is free
    return outcome


@DBOS.step(name="gather")
def _gather(run_id: int, tasks: Mapping[str, Task]) -> list[TaskResult] | None:
    """Wait for the results of tasks, keyed by workflow id. None if the run ends first."""
    hub, outcomes, warned = _Process.hub, dict[str, TaskResult](), set[str]()
    began = time.monotonic()
    wake()
    while waiting := [it for it in tasks if it not in outcomes]:
        backoff = min((time.monotonic() - began) / 10, 2)  # back off as the stage gets longer
        _pause(max(0.05 if len(waiting) < 10 else 0.5, backoff))
        with suppress(StoreError, SQLAlchemyError):  # retry until the database is back
            if not runs.get(hub, run_id).is_active:
                for start in range(0, len(waiting), _PAGE):
                    DBOS.cancel_workflows(
                        _ids(workflow_ids=waiting[start : start + _PAGE], status="ENQUEUED")
                    )
                return None
            for it in DBOS.list_workflows(workflow_ids=waiting[:_PAGE], load_input=False):
                if it.status not in _UNFINISHED:
                    outcomes[it.workflow_id] = it.output or _give_up(tasks[it.workflow_id], it.error)
            for queue in {tasks[it]["queue"] for it in waiting} - warned - {"gpu"} - workers.queues(hub):
                warned.add(queue)
                runs.append_log(
                    hub,
                    run_id,
                    f"Waiting for a worker: start `patchhub worker --queue {queue}`.",
                    is_activity=True,
                )
    return [outcomes[it] for it in tasks]


class _EndedError(Exception):
    pass


@DBOS.workflow(name="run", max_recovery_attempts=None)
def _run(run: dict[str, Any]) -> None:
    def stage(tasks: Sequence[Task]) -> list[TaskResult]:
        with SetEnqueueOptions(priority=1 if run["package"] else 2):  # a person is waiting for that one
            started = {DBOS.enqueue_workflow(it["queue"], _task, run, it).workflow_id: it for it in tasks}
        if (outcomes := _gather(run["id"], started)) is None:
            raise _EndedError
        return outcomes

    with suppress(_EndedError):
        plans.execute(RunBrief.model_validate(run), stage)


def _ids(**filters: Any) -> list[str]:  # noqa: ANN401
    return [it.workflow_id for it in DBOS.list_workflows(load_input=False, load_output=False, **filters)]


def _workflow_id(run: RunBrief) -> str:
    """The workflow id. The timestamp keeps it unique if the database is replaced and run ids repeat."""
    return f"run-{run.id}-{run.created_at.timestamp():.6f}-{_VERSION}"


def adopt(wanted: Sequence[RunBrief]) -> None:
    """Start a workflow for each run that has none. If several workers race, DBOS starts only one."""
    found = {
        it.workflow_id: it
        for it in DBOS.list_workflows(workflow_ids=list(map(_workflow_id, wanted)), load_input=False)
    }
    for run in wanted:
        if (workflow := found.get(_workflow_id(run))) is None:
            with SetWorkflowID(_workflow_id(run)):
                DBOS.enqueue_workflow(_RUNS, _run, run.model_dump(mode="json") | {"request": run.request})
        elif workflow.status not in _UNFINISHED:  # `finish` keeps a result that was stored meanwhile
            error = PatchhubError(
                f"The run was aborted: {workflow.error or workflow.status}.", hint="Start it again."
            )
            runs.finish(_Process.hub, run.id, "failed", error.as_json(), error.message)
    wake()


def take_over() -> None:
    """Recover dead workers' workflows, and move GPU tasks to the build queue if no worker has a GPU."""
    hub = _Process.hub
    pending = DBOS.list_workflows(status="PENDING", app_version=_VERSION, load_input=False, load_output=False)
    holders = {it.executor_id for it in pending if it.executor_id}
    if holders and (dead := holders - {it.name for it in workers.alive(hub)}):
        DBOS.recover_workflows(sorted(dead))
    gpu_tasks = _ids(status="ENQUEUED", queue_name="gpu", limit=_PAGE)
    if gpu_tasks and "gpu" not in workers.queues(hub):
        DBOS.resume_workflows(gpu_tasks, queue_name="build")


def waiting() -> dict[str, int]:
    found = DBOS.list_workflows(
        status="ENQUEUED", app_version=_VERSION, limit=1000, load_input=False, load_output=False
    )
    counts = Counter(it.queue_name for it in found)
    return {queue: counts[queue] for queue in QUEUES}


def forget(active: Sequence[RunBrief]) -> None:
    """Delete old workflows, including those that an upgrade left unfinished."""
    before = min([datetime.now(UTC), *(run.created_at for run in active)]) - _RETENTION
    while old := _ids(end_time=before.isoformat(), limit=_PAGE):
        _pause(0)
        DBOS.delete_workflows(old)
