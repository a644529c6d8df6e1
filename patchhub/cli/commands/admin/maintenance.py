"""Looking after an installation: `migrate`, `doctor`, `clean`, `backup` and `restore`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchhub.cli.options import open_input, show
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import InputError

if TYPE_CHECKING:
    from patchhub.service.admin.backups import Backup
    from patchhub.service.core.hub import Hub

commands = typer.Typer()


@contextmanager
def _open_without_migrating() -> "Iterator[Hub]":
    from patchhub.service.core.hub import Hub

    hub = Hub.open(progress, migrate=False)
    with closing(hub.db):
        yield hub


@commands.command(epilog=examples("patchhub migrate"))
def migrate(as_json: JsonFlag = False) -> None:
    """Create the database, or migrate it to this version's schema. Other commands do so on first use."""
    with _open_without_migrating() as hub:
        before = hub.db.version()
        hub.db.migrate()
        after = hub.db.version()
    change = "already" if before == after else f"now; it had {before or 'none'}"
    answer({"before": before, "after": after}, f"The database has schema {after} {change}.", as_json=as_json)


@commands.command(epilog=examples("patchhub doctor", "patchhub doctor --json"))
def doctor(as_json: JsonFlag = False) -> None:
    """Check this installation, and say what to do about each fault. Exit code 1 if a check fails."""
    from patchhub.service.admin.doctor import examine

    found = examine()
    lines = [
        f"{it.status:8} {it.name:12} {it.message}" + (f"\n{'':22}Next: {it.next_step}" * bool(it.next_step))
        for it in found.checks
    ]
    show(found, "\n".join(lines), as_json=as_json, needs_person=not found.ok)


@commands.command(epilog=examples("patchhub clean", "patchhub clean --days 0"))
def clean(
    days: Annotated[
        int, typer.Option(min=0, max=36500, metavar="N", help="Keep anything used in the last N days.")
    ] = 30,
    as_json: JsonFlag = False,
) -> None:
    """Remove unused mirrors and toolchains, and old runs' live logs. It is safe while the service runs."""
    from patchhub.service.admin import cleaning

    with _open_without_migrating() as hub:
        done = cleaning.clean(hub, days)
    lines = [f"Removed {it}" for it in done.removed]
    lines.append(f"Freed {done.bytes / 1e6:,.0f} MB of cache, and {done.lines:,} lines of live logs.")
    show(done, "\n".join(lines), as_json=as_json)


def _describe(verb: str, it: "Backup") -> str:
    counts = ", ".join(f"{table} {it.rows.get(table, 0):,}" for table in ("packages", "patches", "blobs"))
    lines = [
        f"{verb} the backup of {it.created_at:%Y-%m-%d %H:%M} UTC: schema {it.schema_version}, {counts}."
    ]
    if it.kept:
        lines.append(f"Kept the former backup as {it.kept}.")
    if it.damaged_blobs:
        lines.append("These blobs were damaged in the database. Keep your earlier backups.")
    return "\n  ".join(["\n".join(lines), *it.damaged_blobs])


@commands.command(epilog=examples("patchhub backup patchhub.backup", "patchhub backup - > patchhub.backup"))
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="`-` is standard output.", show_default=False)],
    as_json: JsonFlag = False,
) -> None:
    """Write the whole database to one file, even while the service runs."""
    from patchhub.service.admin import backups

    is_piped = str(file) == "-"
    if is_piped and (as_json or sys.stdout.isatty()):
        raise InputError(
            "A backup to standard output cannot go to a terminal, or be combined with --json.",
            hint="Redirect it and leave out --json, or name a file. With Compose, use `exec -T`.",
        )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # leaves no partial file
    try:
        with _open_without_migrating() as hub:
            made = backups.write(hub, sys.stdout.buffer) if is_piped else backups.save(hub, file)
    finally:
        signal.signal(signal.SIGTERM, before)
    text = _describe("Wrote", made)
    if is_piped:
        sys.stdout.buffer.flush()
        progress(text)
    show(made, "" if is_piped else text, as_json=as_json, needs_person=bool(made.damaged_blobs))


@commands.command(
    epilog=examples(
        "patchhub restore patchhub.backup --check",
        "PATCHHUB_DATABASE_URL=postgresql://patchhub@db/patchhub patchhub restore patchhub.backup",
    )
)
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="`-` is standard input.", show_default=False)],
    check: Annotated[bool, typer.Option("--check", help="Only verify the file; use no database.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Load a backup into an empty database, SQLite or PostgreSQL, in one transaction."""
    from patchhub.service.admin import backups

    with open_input(file) as source:
        if check:
            found = backups.check(source)
        else:
            with _open_without_migrating() as hub:
                found = backups.restore(hub, source)
    text = _describe("Verified" if check else "Restored", found)
    show(found, text, as_json=as_json, needs_person=bool(found.damaged_blobs))
