"""Signs that upstream has made the patch's change in a way of its own."""

from collections.abc import Sequence

from patchhub.rebase.hunks import Hunk
from patchhub.rebase.site import Site
from patchhub.rebase.syntax import nesting
from patchhub.rebase.text import likeness, weight, words


def beside(hunk: Hunk, site: Site) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """The old and the new lines from the unchanged line above a hunk to the one below it."""
    above, below = site.drift.neighbours(hunk.start, hunk.end)
    old, new = site.drift.gap(above + 1, below)
    return site.old.cut(old), site.new.cut(new)


def rival(hunk: Hunk, site: Site) -> str | None:
    """What shows that upstream's edit at this place has the same aim as the hunk, if anything does."""
    old, new = beside(hunk, site)
    theirs = words(new) - words(old)
    if not theirs:
        return None
    ours = words(hunk.added) - words(hunk.removed)
    shared = ours & theirs
    if 2 * weight(shared) > weight(ours) and any(
        len(word) > 3 and not site.old.knows(word) for word in shared
    ):
        return "upstream's new lines here use the names that the patch brings in"
    if hunk.removed_keys and (image := site.drift.image(hunk.start, hunk.end)):
        above, below = site.drift.neighbours(hunk.start, hunk.end)
        gap = site.drift.gap(above + 1, below)[1]
        before, after = site.new.lines[gap.start : image.start], site.new.lines[image.stop : gap.stop]
        variants = [line for line in (*before, *after) if line not in old]
        if (
            nesting(site.new.path, before).opens
            and nesting(site.new.path, after).closes
            and any(_varies(hunk, line) for line in variants)
        ):
            return "upstream put these lines under a condition, beside a variant of its own"
    return None


def _varies(hunk: Hunk, line: bytes) -> bool:
    return any(likeness([line], [removed]) >= 0.7 for removed in hunk.removed)
