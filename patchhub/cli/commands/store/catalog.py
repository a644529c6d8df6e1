"""`sync`, `export` and `lint`."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.options import AnyPackage, show
from patchhub.cli.output import JsonFlag, examples

commands = typer.Typer()

Folder = Annotated[
    Path, typer.Argument(metavar="CATALOG_DIR", help="Holds PACKAGE/package.toml.", show_default=False)
]


@commands.command(epilog=examples("patchhub sync patches"))
def sync(
    folder: Folder,
    force: Annotated[
        bool, typer.Option("--force", help="Where files and store differ, use the files.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Load what changed in a catalog since the last sync. It deletes nothing, and needs no network."""
    from patchhub.cli import formatting
    from patchhub.service.catalog import reading
    from patchhub.service.catalog import sync as service

    done = call(service.sync_files, reading.in_folder(folder), force=force)
    show(done, formatting.synced(done), as_json=as_json, needs_person=any(it.clashes for it in done.packages))


@commands.command(epilog=examples("patchhub export patches", "patchhub export patches pycuda"))
def export(
    folder: Folder,
    package: AnyPackage = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edits that were never synced.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write the store as a catalog, with accepted revisions and retirements, and without what was removed."""
    from dataclasses import replace

    from patchhub.service.catalog import export as service

    present = service.existing_files(folder, package)
    made = call(service.prepare, present, package, force=force)
    if made.files:
        service.write(present, made.files, force=force)
        call(service.remember, replace(present, contents=made.files))
    service.delete(present, made.removed)
    done = service.Exported.model_validate(made.model_dump(exclude={"files"}))
    lines = [f"Wrote {folder / name}" for name in done.written]
    lines += [f"Deleted {folder / path}" for path in done.removed]
    idle = "The files are up to date." if done.unchanged else "The store has no package."
    warnings = [f"warning: {it}" for it in done.unpinned]
    show(done, "\n".join([*(lines or [idle]), *warnings]), as_json=as_json)


@commands.command(epilog=examples("patchhub lint", "patchhub lint pycuda"))
def lint(package: AnyPackage = None, as_json: JsonFlag = False) -> None:
    """Find conditions that never hold, overlap, leave gaps or are misspelt. Nothing is built."""
    from patchhub.service.patches import lint as service

    done = call(service.lint, package)
    lines = [f"{it.kind}: {it.package} {', '.join(it.patches)}: {it.message}" for it in done.faults]
    show(done, "\n".join(lines) or "No fault found.", as_json=as_json, needs_person=bool(done.faults))
