"""The work of `patchhub apply`, apart from Typer.

Typer and the Pydantic that it loads take twice as long as the rest, and builds run this command in loops.
"""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from patchhub.cli.terminal import progress, say
from patchhub.errors import InputError, RefusedError

_FLAGS = {"--check": "check", "--reverse": "reverse", "-R": "reverse", "--json": "as_json"}


def plain_options(words: Iterable[str]) -> dict[str, Any] | None:
    """The arguments of `apply` in their usual spelling. None leaves help, mistakes and the rest to Typer."""
    options: dict[str, Any] = {}
    for word in (rest := iter(words)):
        if word in _FLAGS:
            options[_FLAGS[word]] = True
        elif re.fullmatch(r"-p[0-9]", word):
            options["strip"] = int(word[2])
        elif word == "--dir" and (folder := next(rest, "")):
            options["folder"] = Path(folder)
        elif "patch" not in options and re.match(r"-\Z|[^-]", word):
            options["patch"] = Path(word)
        else:
            return None
    return options if "patch" in options else None


def read_input(source: Path) -> bytes:
    """A patch file, or standard input for `-`. No more is read than shows that it is past the limit."""
    from patchhub.diff.limits import MAX_BYTES

    try:
        with sys.stdin.buffer if str(source) == "-" else source.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {source}: {error.strerror}.", hint="Give a patch file, or - for standard input."
        ) from None


def apply_to_folder(
    patch: Path,
    folder: Path = Path(),
    *,
    check: bool = False,
    reverse: bool = False,
    strip: int | None = None,
    as_json: bool = False,
) -> None:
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
    rows += [f"repair: {repair}" for repair in change.repairs] + [
        f"warning: {text}" for text in change.warnings
    ]
    say(
        {
            "status": "fits" if check else "applied",
            "files": [{"path": path, "action": action} for path, action in actions.items()],
            "repairs": change.repairs,
            "warnings": change.warnings,
        },
        "\n".join([*rows, "The patch fits. Nothing was written."] if check else rows),
        as_json=as_json,
    )
