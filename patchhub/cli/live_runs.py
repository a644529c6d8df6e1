"""Taking a run to its end, here or on a server, and the answer and exit code of each kind of run."""

import time
from typing import NamedTuple

import typer
from pydantic import BaseModel

from patchhub.cli import formatting
from patchhub.cli.backend import call, open_hub, server, server_option, with_retries
from patchhub.cli.options import show
from patchhub.cli.output import progress
from patchhub.errors import NotFoundError, PatchhubError
from patchhub.service.builds.bisect import Bisection
from patchhub.service.builds.verify import Verified
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import Night
from patchhub.service.records import runs

_SLOWEST_POLL = 1.0
_QUEUED_FOR = 5
"""Seconds after which it is worth saying that no worker has begun."""


def execute(package: str | None, request: start.Request) -> runs.RunView:
    if server():
        return follow(call(start.start, package, request).id)
    from patchhub.jobs import inline

    return inline.run(open_hub(), package, request)


def follow(number: int, *, with_output: bool = False) -> runs.RunView:
    """Print a run's log until it ends. The run does not depend on this process."""
    again = f"`patchhub run follow {number}{server_option()}`"
    try:
        log = with_retries(lambda: call(runs.log, number))
        if log.run.is_active:
            progress(f"Following run {number}")
        return _to_end(log, with_output=with_output)
    except KeyboardInterrupt:
        progress(
            f"\nRun {number} goes on. {again} follows it; {again.replace('follow', 'cancel', 1)} stops it."
        )
        raise
    except PatchhubError as error:
        if not isinstance(error, NotFoundError):
            error.hint += f" Run {number} may well go on: {again} follows it."
        raise


def _to_end(log: runs.Log, *, with_output: bool) -> runs.RunView:
    number, seen, pause, began = log.run.id, 0, 0.0, time.monotonic()
    is_told = False
    while True:
        for line in log.items:
            if with_output or not line.is_output:
                progress(line.text.rstrip("\n"))
            seen = line.id
        if log.ended:
            return with_retries(lambda: call(runs.get, number))
        if log.run.status == "queued" and not is_told and time.monotonic() - began > _QUEUED_FOR:
            progress(f"Run {number} waits for a worker. `patchhub workers` lists them.")
            is_told = True
        time.sleep(pause := 0.1 if log.items else min(_SLOWEST_POLL, pause + 0.1))
        log = with_retries(lambda: call(runs.log, number, seen))  # noqa: B023


class RunAnswer(NamedTuple):
    result: BaseModel
    words: str
    exit_code: int


def _night(it: Night) -> RunAnswer:
    is_lost = it.packages and all(package.status != "done" for package in it.packages)
    needs_person = any(finding.needs_person for package in it.packages for finding in package.findings)
    return RunAnswer(it, formatting.night(it), 3 if is_lost else int(needs_person))


def _verified(it: Verified) -> RunAnswer:
    tried = [report for report in it.builds if not report.unavailable]
    if any(report.refused or report.unchecked or report.patched == "failed" for report in tried):
        code = 1
    else:
        code = (
            2 if not tried else 3 if any("error" in (each.patched, each.unpatched) for each in tried) else 0
        )
    return RunAnswer(it, formatting.verified(it), code)


def _bisection(it: Bisection) -> RunAnswer:
    rows = [
        (f"{it.axis} {probe.value}", probe.need or "unavailable", "".join(probe.symptoms[:1]))
        for probe in it.probes
    ]
    return RunAnswer(it, f"{formatting.table(rows)}\n{it.message}", int(it.suggested is None))


def run_answer(run: runs.RunView) -> RunAnswer:
    """A failed run raises its error."""
    if run.kind == "nightly":
        return _night(run.outcome(Night))
    return _verified(run.outcome(Verified)) if run.kind == "verify" else _bisection(run.outcome(Bisection))


def print_and_exit(run: runs.RunView, *, as_json: bool) -> None:
    found = run_answer(run)
    show(found.result, found.words, as_json=as_json)
    raise typer.Exit(found.exit_code)
