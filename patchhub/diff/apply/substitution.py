"""Replace text in files, as nixpkgs' `substituteInPlace --replace-fail` does, and get a patch for it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from patchhub.diff.apply.canonical import rendered_fit
from patchhub.diff.model import Fit, MisfitError
from patchhub.diff.paths import folder_prefix, require_safe
from patchhub.diff.tree import SYMLINK, File, Tree
from patchhub.errors import InputError


class TextNotFoundError(MisfitError):
    """The files exist, but none contains the text to replace."""


class NoSuchFileError(MisfitError):
    """No file matches the path or glob."""


@dataclass(frozen=True)
class Substitution:
    files: tuple[str, ...]
    """Paths or globs. `*` stays within a folder, and `**` crosses folders."""
    old: str
    """`@version@`, here and in `new`, stands for the package's version."""
    new: str


def substitute(
    substitutions: Sequence[Substitution], tree: Tree, *, version: str, directory: str = ""
) -> Fit:
    """Apply the substitutions in order. Each path or glob must match a file that contains the text."""
    prefix = folder_prefix(directory)
    after: dict[str, File] = {}
    for substitution in substitutions:
        old, new = (text.replace("@version@", version) for text in (substitution.old, substitution.new))
        if not old or not substitution.files:
            raise InputError("A substitution needs files and a text to replace.", hint="Give both.")
        changed: dict[str, File] = {}
        for pattern in substitution.files:
            files = {path: after.get(path, file) for path, file in _matches(pattern, prefix, tree).items()}
            holders = {path: file for path, file in files.items() if os.fsencode(old) in file.data}
            if not holders:
                raise (TextNotFoundError if files else NoSuchFileError)(
                    f"{prefix}{pattern} does not contain {old!r}."
                    if files
                    else f"No file matches {prefix}{pattern}.",
                    hint="Update the substitution, or end its condition before this release.",
                    details={"file": prefix + pattern},
                )
            changed |= holders
        for path, file in changed.items():
            after[path] = File(file.data.replace(os.fsencode(old), os.fsencode(new)), file.mode)
    after = {path: file for path, file in after.items() if file != tree.read(path)}
    if not after:
        raise MisfitError("The substitutions change nothing.", hint="Remove them, or correct their texts.")
    return rendered_fit({path: tree.read(path) for path in after}, after, b"")


def _matches(pattern: str, prefix: str, tree: Tree) -> dict[str, File]:
    pattern = require_safe(pattern.removeprefix("./"))
    paths = [prefix + pattern]
    if re.search(r"[*?[]", pattern) and tree.read(paths[0]) is None:
        inside = (path for path in sorted(tree.paths()) if path.startswith(prefix))
        paths = [path for path in inside if _glob(pattern.split("/"), path.removeprefix(prefix).split("/"))]
    return {path: file for path in paths if (file := tree.read(path)) and file.mode != SYMLINK}


def _glob(pattern: Sequence[str], names: Sequence[str]) -> bool:
    reached = {0}
    for piece in pattern:
        if piece == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], piece)}
    return len(names) in reached
