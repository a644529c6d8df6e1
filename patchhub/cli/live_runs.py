"""Executing or following a run, locally or on a server, and printing its result with an exit code."""

import time

import typer

from patchhub.cli import formatting
from patchhub.cli.backend import call, open_hub, server, server_option, with_retries
from patchhub.cli.options import show
from patchhub.cli.output import progress
from patchhub.errors import NotFoundError, PatchhubError
from patchhub.service.builds.bisect import Bisection
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import Night
from patchhub.service.records import runs

_SLOWEST_POLL = 1.0
_QUEUED_FOR = 5
"""Seconds in the queue before the user is told that no worker has started the run."""


def execute(package: str | None, request: start.Request) -> runs.RunView:
    if server():
        return follow(call(start.start, package, request).id)
    from patchhub.jobs import inline

    return inline.run(open_hub(), package, request)


def follow(number: int, *, with_output: bool = False) -> runs.RunView:
    """Print a run's log until it ends. The run does not depend on this process."""
    again, cancel = (f"`patchhub run {verb} {number}{server_option()}`" for verb in ("follow", "cancel"))
    try:
        log = with_retries(lambda: call(runs.log, number))
        if log.run.is_active:
            progress(f"Following run {number}")
        return _poll(log, with_output=with_output)
    except KeyboardInterrupt:
        progress(f"\nRun {number} continues. {again} follows it; {cancel} stops it.")
        raise
    except PatchhubError as error:
        if not isinstance(error, NotFoundError):
            error.hint += f" Run {number} may still be running: {again} follows it."
        raise


def _poll(log: runs.Log, *, with_output: bool) -> runs.RunView:
    number, seen, pause, began = log.run.id, 0, 0.0, time.monotonic()
    has_warned = False
    while True:
        for line in log.items:
            if with_output or not line.is_output:
                progress(line.text.rstrip("\n"))
            seen = line.id
        if log.ended:
            return with_retries(lambda: call(runs.get, number))
        if log.run.status == "queued" and not has_warned and time.monotonic() - began > _QUEUED_FOR:
            progress(f"Run {number} waits for a worker. `patchhub workers` lists them.")
            has_warned = True
        time.sleep(pause := 0.1 if log.items else min(_SLOWEST_POLL, pause + 0.1))
        log = with_retries(lambda: call(runs.log, number, seen))  # noqa: B023


def _exit_code(result: start.Result) -> int:
    if isinstance(result, Bisection):
        return int(result.suggested is None)
    if isinstance(result, Night):
        if result.packages and all(it.status != "done" for it in result.packages):
            return 3
        if any(it.problem for it in result.repositories):
            return 1 if result.packages else 3
        return int(any(finding.needs_person for it in result.packages for finding in it.findings))
    tried = [report for report in result.builds if not report.unavailable]
    if any(it.refused or it.unchecked or it.patched == "failed" for it in tried):
        return 1
    return 2 if not tried else 3 if any("error" in (it.patched, it.unpatched) for it in tried) else 0


def format_result(result: start.Result) -> str:
    if isinstance(result, Bisection):
        return formatting.bisection(result)
    return formatting.night(result) if isinstance(result, Night) else formatting.verified(result)


def print_and_exit(run: runs.RunView, *, as_json: bool) -> None:
    result = start.result_of(run)
    show(result, format_result(result), as_json=as_json)
    raise typer.Exit(_exit_code(result))
