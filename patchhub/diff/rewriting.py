"""What can be done with a canonical patch and no tree: move it to another folder, and name its change."""

import hashlib
from dataclasses import replace

from patchhub.diff.message import defused
from patchhub.diff.model import ADDED, REMOVED, FilePatch
from patchhub.diff.paths import folder_prefix, located
from patchhub.diff.reading import read_patch
from patchhub.diff.rendering import write_file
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
    parts = []
    for part in map(_from_top, patch.files):
        creates = not part.is_git and part.hunks and not part.hunks[0].old and not part.hunks[0].old_start
        parts.append(
            replace(
                part,
                old_path=None if creates else moved(part.old_path, "a"),
                new_path=moved(part.new_path, "b"),
            )
        )
    return defused(patch.message) + b"".join(map(write_file, parts))


def change_id(canonical: bytes) -> str:
    """Equal for patches that remove and add the same lines in the same files."""
    changes = []
    for part in map(_from_top, read_patch(canonical).files):
        lines = [line for hunk in part.hunks for line in hunk.lines]
        removed, added = ([text for kind, text in lines if kind == side] for side in (REMOVED, ADDED))
        mode = part.new_mode if part.new_mode not in {part.old_mode, None} else None
        if part.old_path is None and mode == REGULAR:
            mode = None
        changes.append(
            repr(
                (part.old_path, part.new_path, part.copies, mode, removed, added, part.binary and part.new_id)
            )
        )
    return hashlib.sha256("\n".join(sorted(changes)).encode()).hexdigest()


def _from_top(part: FilePatch) -> FilePatch:
    found = located(part, 1, "", MemoryTree({}))
    if found is None:
        raise InputError(
            f"{part.paths[0]} is not the path of a -p1 patch.", hint="Fit the patch to its base first."
        )
    return found
