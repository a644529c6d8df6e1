"""Operations on a canonical patch that need no tree: move it to another folder, and hash its change."""

import hashlib
from dataclasses import replace
from itertools import groupby

from patchhub.diff.model import FilePatch
from patchhub.diff.paths import folder_prefix, locate
from patchhub.diff.read.parser import read_patch
from patchhub.diff.rendering import write_patch
from patchhub.diff.tree import REGULAR, MemoryTree
from patchhub.errors import InputError


def relocate(canonical: bytes, old: str, new: str) -> bytes:
    """The same patch with its paths under the folder `new` in place of `old`. "" is the top."""
    source, target = folder_prefix(old), folder_prefix(new)
    if source == target:
        return canonical

    def moved(path: str | None, side: str) -> str | None:
        if path is not None and not path.startswith(source):
            raise InputError(
                f"The patch changes {path}, which is outside {source}.",
                hint="Name a folder that holds all of its files.",
            )
        return path and f"{side}/{target}{path.removeprefix(source)}"

    patch = read_patch(canonical)
    parts = (
        replace(part, old_path=moved(part.old_path, "a"), new_path=moved(part.new_path, "b"))
        for part in map(_from_top, patch.files)
    )
    return write_patch(parts, patch.message)


def change_id(canonical: bytes) -> str:
    """A hash that is equal for patches that remove and add the same lines in the same files."""
    parts = []
    for part in map(_from_top, read_patch(canonical).files):
        # Tools differ in which of several equal lines they call the added one. That only rotates a run.
        runs = [
            sorted(run)
            for hunk in part.hunks
            for changes, run in groupby(hunk.lines, key=lambda line: line.changes)
            if changes
        ]
        mode = part.new_mode if part.new_mode not in {part.old_mode, None} else None
        if part.old_path is None and mode == REGULAR:
            mode = None
        parts.append(
            repr((part.old_path, part.new_path, part.copies, mode, runs, part.binary and part.new_id))
        )
    return hashlib.sha256("\n".join(sorted(parts)).encode()).hexdigest()


def _from_top(part: FilePatch) -> FilePatch:
    found = locate(part, 1, "", MemoryTree({}))
    if found is None:
        raise InputError(
            f"{part.paths[0]} is not the path of a -p1 patch.", hint="Fit the patch to its base first."
        )
    return found
