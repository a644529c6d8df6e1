"""`patchhub nix`: the commands on the store. Those on expressions are in `files/refresh.py`."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.backend import call
from patchhub.cli.commands.files import refresh
from patchhub.cli.commands.store import importing
from patchhub.cli.options import Package, Version, text_option
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import InputError

commands = typer.Typer()
nix = typer.Typer(help="Refresh and import Nix expressions, and lock series for Nix.", no_args_is_help=True)
nix.add_typer(refresh.nix_commands)
nix.add_typer(importing.commands)
commands.add_typer(nix, name="nix")

Url = Annotated[
    str | None, text_option("SERVER", "Where Nix will fetch the patches. To read a server, use --server.")
]
Vendor = Annotated[
    Path | None, text_option("DIR", "Write the patches here, so that a build needs no server.")
]


@nix.command(
    epilog=examples(
        "patchhub nix lock --url https://patches.example.org --output patchhub.lock",
        "patchhub nix lock pycuda --vendor patches --output patchhub.lock --check",
    )
)
def lock(
    packages: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PACKAGE]...", help="Update only these entries. By default, all packages."),
    ] = None,
    url: Url = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The lock file.")] = Path("patchhub.lock"),
    vendor: Vendor = None,
    versions: Annotated[
        list[str] | None,
        text_option("VERSION", "Lock this release, and not the watched ones. Repeat it.", "--version"),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if the files are stale.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Drop entries unknown to the store; overwrite edited files.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write each watched release's series, by hash, for nix/lib.nix. A refusal is recorded too."""
    from patchhub.cli import lock_files
    from patchhub.diff.paths import require_safe
    from patchhub.files import write_files
    from patchhub.nix.lock import LockFile
    from patchhub.service.serving import nix_lock

    if not (nix_lock.server_url(url) or vendor):
        raise InputError("Nix must be able to get the patches.", hint="Give --url SERVER or --vendor DIR.")
    beside = os.path.relpath(vendor, output.parent) if vendor else None
    old = lock_files.read_lock(output, force=force)
    made = call(nix_lock.lock_file, packages or (), versions or (), url, beside)
    new = LockFile.read(made.text.encode())
    if new is None:
        raise InputError("The server writes locks of another format.", hint="Upgrade patchhub.")
    for name, wanted in lock_files.unwatched(old, new) if old and not (force or versions) else ():
        more = call(nix_lock.lock_file, [name], wanted, url, beside)
        new.packages.update((LockFile.read(more.text.encode()) or new).packages)
        made.patches |= more.patches
        made.refused = [it for it in made.refused if it.package != name] + more.refused
    if old:
        scope = {"all_packages": not packages, "all_releases": not versions}
        kept = lock_files.merge_old_lock(output, old, new, force=force, **scope)
        made.warnings += [f"The store has no answer for {it}, so its entry was kept." for it in kept]
    named = new.vendored
    files = {
        vendor / require_safe(path): sha256
        for path, sha256 in made.patches.items()
        if vendor and f"{beside}/{path}" in named
    }
    missing, changed = lock_files.missing(files), {output: new.render()} if new != old else {}
    stale = [*missing, *changed]
    if not check:  # the lock is written last, so that it never names a missing file
        write_files(lock_files.fetch_missing(missing, force=force) | changed)
        if old and vendor:
            lock_files.remove_unused(output, old, vendor)
    lines = [
        f"refused: {' '.join(filter(None, [it.package, it.version, it.patch]))} ({it.status})"
        for it in made.refused
    ]
    lines += [f"warning: {warning}" for warning in made.warnings]
    if check and stale:
        lines += [f"stale: {path}" for path in stale] + ["Run this without --check."]
    else:
        lines.append(f"Wrote {output}." if stale else f"{output} is up to date.")
    result = {
        "output": str(output),
        "changed": list(map(str, stale)),
        "refused": [it.model_dump() for it in made.refused],
        "warnings": made.warnings,
    }
    answer(result, "\n".join(lines), as_json=as_json, needs_person=bool(stale if check else made.refused))


@nix.command(
    epilog=examples(
        "patchhub nix show pycuda 2025.1.1 --vendor .",
        "patchhub nix show vmaf 3.0.0 --url https://patches.example.org",
    )
)
def show(
    package: Package, version: Version, url: Url = None, vendor: Vendor = None, as_json: JsonFlag = False
) -> None:
    """Print a release's series as a plain `patches = ...`, to paste into nixpkgs."""
    from patchhub.cli import lock_files
    from patchhub.diff.paths import require_safe
    from patchhub.files import write_files
    from patchhub.service.serving import nix_lock

    folder = os.path.relpath(vendor or ".")
    made = call(
        nix_lock.patches_expression,
        package,
        version,
        url,
        folder if re.match(r"\.\.?(/|$)", folder) else f"./{folder}",
    )
    if vendor:
        files = {vendor / require_safe(path): sha256 for path, sha256 in made.patches.items()}
        write_files(lock_files.fetch_missing(lock_files.missing(files)))
    elif made.patches and not url:
        progress("Add --vendor DIR to write these files, or --url SERVER to fetch them.")
    for warning in made.warnings:
        progress(f"warning: {warning}")
    answer({"expression": made.text}, made.text, as_json=as_json, needs_person=bool(made.refused))
