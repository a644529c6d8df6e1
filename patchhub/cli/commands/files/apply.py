"""`patchhub apply`: patch a folder, with no database and no git."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.applying import apply_to_folder
from patchhub.cli.output import JsonFlag, examples

commands = typer.Typer()


@commands.command(
    epilog=examples(
        "patchhub apply fix.patch --dir pycuda-2025.1.1",
        "patchhub apply fix.patch --dir src --check --json",
        "git show HEAD | patchhub apply - --dir vendor/lib --reverse",
    )
)
def apply(
    patch: Annotated[
        Path, typer.Argument(help="The patch, in any form, or - for standard input.", allow_dash=True)
    ],
    folder: Annotated[Path, typer.Option("--dir", help="The tree to patch.")] = Path(),
    check: Annotated[bool, typer.Option("--check", help="Write nothing; say whether it fits.")] = False,
    reverse: Annotated[bool, typer.Option("--reverse", "-R", help="Undo the patch.")] = False,
    strip: Annotated[
        int | None,
        typer.Option("--strip", "-p", min=0, help="Folders to drop from each path. Found if not given."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Apply a patch to a folder: all of it, or nothing. Damage is repaired and reported."""
    apply_to_folder(patch, folder, check=check, reverse=reverse, strip=strip, as_json=as_json)
