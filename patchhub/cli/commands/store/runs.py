"""`nightly`, and the commands on runs and workers."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.backend import call, open_hub, server
from patchhub.cli.options import AnyPackage, Limit, format_time, show, show_all
from patchhub.cli.output import JsonFlag, answer, examples

if TYPE_CHECKING:
    from patchhub.service.records.runs import RunView

commands = typer.Typer()
run = typer.Typer(help="Show, report, follow, cancel and retry a run.", no_args_is_help=True)
commands.add_typer(run, name="run")

Number = Annotated[
    int,
    typer.Argument(metavar="NUMBER", min=1, max=2**31 - 1, help="From `patchhub runs`.", show_default=False),
]


@commands.command(epilog=examples("patchhub nightly", "patchhub nightly pycuda --no-build"))
def nightly(
    package: AnyPackage = None,
    no_build: Annotated[
        bool, typer.Option("--no-build", help="Compile nothing, not even the bumps.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Push nothing. Show each bump's commit and pull request.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find new releases, rebase every series, build what changed, propose bumps, and report."""
    from patchhub.cli.live_runs import execute, print_and_exit
    from patchhub.service.core.inputs import validate
    from patchhub.service.nightly.stages import NightlyRequest

    request = validate(NightlyRequest, {"package": package, "build": not no_build, "dry_run": dry_run})
    print_and_exit(execute(package, request), as_json=as_json)


@commands.command("runs", epilog=examples("patchhub runs", "patchhub runs pycuda --limit 1 --json"))
def list_runs(package: AnyPackage = None, limit: Limit = 20, as_json: JsonFlag = False) -> None:
    """List nightly passes, verifications and bisections."""
    from patchhub.cli import formatting
    from patchhub.service.records import runs

    items = call(runs.list_runs, limit, package=package).items
    rows = [
        (
            it.id,
            format_time(it.created_at),
            it.kind,
            it.package or "",
            it.status,
            it.created_by,
            it.summary or it.activity,
        )
        for it in items
    ]
    head = ("RUN", "STARTED", "KIND", "PACKAGE", "STATUS", "BY", "")
    show_all("runs", items, formatting.table(rows, head) or "Nothing has run yet.", as_json=as_json)


def _headline(it: "RunView") -> str:
    what = " ".join(filter(None, [it.kind, it.package]))
    return f"Run {it.id}, {what}, by {it.created_by} at {format_time(it.created_at)}: {it.status}."


@run.command("show", epilog=examples("patchhub run show 12", "patchhub run show 12 --json"))
def show_run(number: Number, as_json: JsonFlag = False) -> None:
    """Show a run's status, and its outcome if it has one."""
    from patchhub import errors
    from patchhub.cli.live_runs import format_result
    from patchhub.service.nightly import start
    from patchhub.service.records import runs

    found = call(runs.get, number)
    said = found.summary or found.activity
    if found.status == "done":
        said = format_result(start.result_of(found))
    elif found.status == "failed":
        said = str(errors.from_json(found.result))
    show(found, f"{_headline(found)}\n\n{said}".rstrip(), as_json=as_json)


@run.command(epilog=examples("patchhub run report 12 > report.md"))
def report(number: Number, as_json: JsonFlag = False) -> None:
    """Print a run's outcome as Markdown."""
    from patchhub.service.nightly import reports

    markdown = call(reports.markdown, number)
    answer({"markdown": markdown}, markdown.rstrip("\n"), as_json=as_json)


@run.command(epilog=examples("patchhub run follow 12", "patchhub run follow 12 --log"))
def follow(
    number: Number,
    log: Annotated[bool, typer.Option("--log", help="Also print what the build commands print.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print a run's progress live, then its outcome, with the exit code of the command that started it."""
    from patchhub.cli import live_runs

    live_runs.print_and_exit(live_runs.follow(number, with_output=log), as_json=as_json)


@run.command(epilog=examples("patchhub run cancel 12"))
def cancel(number: Number, as_json: JsonFlag = False) -> None:
    """Stop a run. The results that it has stored are kept."""
    from patchhub.service.records import runs

    show(call(runs.cancel, number), f"Run {number} is cancelled.", as_json=as_json)


@run.command(epilog=examples("patchhub run retry 12"))
def retry(number: Number, as_json: JsonFlag = False) -> None:
    """Repeat a run's request as a new run. Stored results are reused."""
    from patchhub.cli import live_runs
    from patchhub.service.nightly import start
    from patchhub.service.records import runs

    if server():
        done = live_runs.follow(call(start.retry, number).id)
    else:
        old = runs.get(open_hub(), number)
        done = live_runs.execute(old.package, start.request_of(old))
    live_runs.print_and_exit(done, as_json=as_json)


@commands.command("workers", epilog=examples("patchhub workers"))
def list_workers(as_json: JsonFlag = False) -> None:
    """List the running workers, their current tasks, and the lengths of the queues."""
    from patchhub.cli import formatting
    from patchhub.service.records import workers

    items = call(workers.list_workers)
    rows = [
        (
            it.name,
            it.version,
            ", ".join(it.queues) or "its own run",
            format_time(it.started_at),
            "; ".join(it.doing) or "idle",
        )
        for it in items
    ]
    lines = [formatting.table(rows, ("WORKER", "VERSION", "QUEUES", "STARTED", "DOING"))]
    waiting = {queue: n for it in sorted(items, key=lambda it: it.seen_at) for queue, n in it.waiting.items()}
    lines += [f"Waiting in {queue}: {count}" for queue, count in waiting.items() if count]
    none = "No worker is alive. `patchhub worker` starts one."
    show_all("workers", items, "\n".join(lines) or none, as_json=as_json)
