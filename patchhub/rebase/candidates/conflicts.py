"""The files that need a person, as a merge driver sees them."""

import hashlib
from collections.abc import Iterator, Sequence

from patchhub.diff.memoize import memoize
from patchhub.diff.tree import SYMLINK
from patchhub.files import digest
from patchhub.rebase.code.text import Text, keys_of
from patchhub.rebase.hunks import Placement
from patchhub.rebase.outcome import FileConflict
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step

# These steps propose something where both sides changed one place, which git calls a conflict.
_CLASHES = {
    Step.FIXED_DIFFERENTLY,
    Step.OTHER_LAYOUT,
    Step.BOTH_INSERTED,
    Step.WEAK_ANCHOR,
    Step.SAME_LINE,
    Step.OVERRIDES,
    Step.REWRITTEN,
}


def conflicts_of(merges: Sequence[FileMerge]) -> tuple[FileConflict, ...]:
    """The files with a conflict. If there are none, those with a hunk under review."""
    statuses = {place.status for merge in merges for place in merge.placements}
    return tuple(_conflicts(merges, "conflict" if "conflict" in statuses else "review"))


def _conflicts(merges: Sequence[FileMerge], status: str) -> Iterator[FileConflict]:
    for merge in merges:
        if places := [it for it in merge.placements if it.status == status]:
            before, after = merge.change.before, merge.change.after
            yield FileConflict(
                merge.path,
                digest(*map(_sides, places)),
                old=before.data if before else b"",
                upstream=merge.file.data if merge.file else b"",
                patched=after.data if after else b"",
                is_clash=status == "conflict" or any(it.placed_by in _CLASHES for it in places),
                obstacle=_obstacle(merge, merges),
            )


def _sides(place: Placement) -> list[str]:
    """The old lines, upstream's and the patch's. A file that is taken whole counts whole."""
    hunk = place.hunk
    texts = [b"\n".join(keys_of(lines)) for lines in (hunk.removed, hunk.added)]
    if not (hunk.removed or hunk.added):
        texts += [hunk.old.data, hunk.ours.data]
    regions = [_region(hunk.old, place.was or range(0)), _region(place.new, place.span)]
    return [*regions, *(hashlib.sha256(it).hexdigest() for it in texts)]


@memoize
def _region(text: Text, span: range) -> str:
    """Many hunks may lie in one large region that upstream rewrote."""
    return hashlib.sha256(b"\n".join(keys_of(text.cut(span)))).hexdigest()


def _obstacle(merge: FileMerge, merges: Sequence[FileMerge]) -> str:
    """Why a merge of this one file's three texts would not settle it."""
    change = merge.change
    if merge.file is None or change.after is None:
        return "one side has no such file"
    if change.path != change.destination:
        return "the patch renames it"
    if SYMLINK in {merge.file.mode, *change.modes}:
        return "it is a symbolic link"
    moved = (
        it for other in merges for it in other.placements if (other is merge) != (it.new.path == merge.path)
    )
    if any(it.lines is not None or it.status == "conflict" for it in moved):
        return "upstream moved patched code between it and another file"
    return ""
