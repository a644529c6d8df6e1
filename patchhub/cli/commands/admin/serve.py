"""The commands that keep running: `serve` and `worker`."""

import os
import platform
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.options import text_option
from patchhub.cli.output import answer, examples, progress
from patchhub.errors import ExplainedError, StoppedError, StoreError

if TYPE_CHECKING:
    from patchhub.jobs.worker import Worker
    from patchhub.service.core.hub import Hub

commands = typer.Typer()

_RETRY = 5


class _Queue(StrEnum):
    REBASE = "rebase"
    BUILD = "build"
    GPU = "gpu"


def _stop(number: int, _frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second signal kills at once
    raise StoppedError


@contextmanager
def _service() -> "Iterator[Hub]":
    """Open the store for a daemon: messages go to the log, and SIGTERM or Ctrl-C exits with code 0."""
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        from patchhub import logs
        from patchhub.service.core.hub import Hub

        with logs.written_to(progress):
            try:
                yield Hub.open(logs.log.info)
            except StoppedError:
                logs.log.info("Stopped.")
            except ExplainedError as error:
                if logs.chosen_format() == "text":
                    raise
                logs.log.error("%s", error)
                raise typer.Exit(error.exit_code) from None
    except StoppedError:
        pass
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _run_worker(own: "Worker", hub: "Hub") -> Iterator[None]:
    """Run a worker. While the database rejects writes, retry in the background, so the server can start."""
    from patchhub.logs import log

    ending, tried = threading.Event(), threading.Event()

    def start() -> bool:
        while not ending.is_set():
            try:
                own.start()
            except StoreError as error:
                if not tried.is_set():
                    log.warning("The worker cannot start, and keeps trying. %s", error)
                tried.set()
                ending.wait(_RETRY)
            else:
                hub.progress(f"Taking tasks from: {', '.join(own.queues)}")
                return True
        return False

    with ThreadPoolExecutor(1) as pool:  # signals interrupt only the main thread
        started = pool.submit(start)
        try:
            started.add_done_callback(lambda _: tried.set())
            tried.wait()
            if started.done():
                started.result()
            yield
        finally:
            ending.set()
            if started.result() and not own.stop():
                log.warning("A task would not stop. Another worker repeats it.")
                os._exit(0)  # Python would wait for the task's thread


def _first_pass(hub: "Hub") -> None:
    """Queue a nightly pass, and print its report once it is done."""
    from patchhub.cli import formatting
    from patchhub.service.nightly import stages, start
    from patchhub.service.records import runs

    number = start.start(hub, None, stages.NightlyRequest()).id

    def report() -> None:
        while (run := runs.get(hub, number)).is_active:
            time.sleep(0.5)
        hub.progress(formatting.night(run.outcome(stages.Night)) if run.status == "done" else run.summary)

    threading.Thread(target=report, daemon=True).start()


@commands.command(epilog=examples("patchhub serve", "patchhub serve --port 9000 --sync patches --nightly"))
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    catalog: Annotated[Path | None, text_option("CATALOG_DIR", "Load this catalog first.", "--sync")] = None,
    first_pass: Annotated[bool, typer.Option("--nightly", help="Start a nightly pass at once.")] = False,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave all runs to `patchhub worker`.")
    ] = False,
) -> None:
    """Serve the REST API and the dashboard, with a worker that runs the nightly schedule."""
    from patchhub import server
    from patchhub.cli import formatting
    from patchhub.service.catalog import reading, sync

    with _service() as hub, ExitStack() as stack:
        if catalog:
            hub.progress(formatting.synced(sync.sync(hub, reading.from_folder(catalog))))
        if not no_worker:
            from patchhub.jobs.worker import Worker

            stack.enter_context(_run_worker(Worker(hub), hub))
        if first_pass:
            _first_pass(hub)
        server.serve(hub, host, port)


@commands.command(epilog=examples("patchhub worker", "patchhub worker --queue gpu"))
def worker(
    queues: Annotated[
        list[_Queue] | None,
        typer.Option(
            "--queue", help="Use only this queue. Repeat it. By default, all that this machine can run."
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only check: exit with 0 if a worker runs here, else 1.")
    ] = False,
) -> None:
    """Execute queued tasks until stopped. Workers share nothing but the database."""
    if check:
        _check()
        return
    with _service() as hub:
        from patchhub.jobs.worker import Worker
        from patchhub.service.records.workers import QUEUES

        with _run_worker(Worker(hub, [queue for queue in QUEUES if queue in (queues or ())]), hub):
            while True:
                time.sleep(1)  # wake up to handle signals sent to another thread


def _check() -> None:
    from patchhub.service.core.hub import Hub
    from patchhub.service.records import workers

    names = [it.name for it in workers.alive(Hub.open()) if it.queues]
    own = [name for name in names if name.rpartition("-")[0] == platform.node()]
    answer({}, "\n".join(own) or "No worker runs on this machine.", as_json=False, needs_person=not own)
