"""`patchhub apply`: patch a folder, with no database and no git."""

from pathlib import Path
from typing import Annotated

import typer

from patchhub.cli.options import read_input
from patchhub.cli.output import JsonFlag, answer, examples, progress
from patchhub.errors import RefusedError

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
    from patchhub.diff import read_patch
    from patchhub.diff.apply.on_disk import FolderTree
    from patchhub.diff.apply.patch import apply_patch

    tree = FolderTree(folder)
    parsed = read_patch(read_input(patch))
    with tree.locked():
        if tree.interrupted and check:
            raise RefusedError(
                f"An earlier apply in {folder} was interrupted.",
                hint="Run apply without --check: it undoes that first.",
            )
        if tree.interrupted:
            tree.recover()
            progress("Undid an earlier apply that was interrupted.")
        change = apply_patch(parsed, tree, strip=strip, reverse=reverse)
        files = {path: file for path, file in change.after.items() if file != change.before[path]}
        (tree.check if check else tree.write)(files)
    actions = {
        path: "deleted" if file is None else "changed" if change.before[path] else "created"
        for path, file in sorted(files.items())
    }
    rows = [f"{action} {path}" for path, action in actions.items()]
    rows += [f"repair: {repair}" for repair in change.repairs]
    rows += [f"warning: {text}" for text in change.warnings]
    answer(
        {
            "status": "fits" if check else "applied",
            "files": [{"path": path, "action": action} for path, action in actions.items()],
            "repairs": change.repairs,
            "warnings": change.warnings,
        },
        "\n".join([*rows, "The patch fits. Nothing was written."] if check else rows),
        as_json=as_json,
    )
