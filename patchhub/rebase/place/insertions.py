"""Where an insertion belongs when upstream has changed the lines around it."""

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.syntax import nesting
from patchhub.rebase.code.text import code_of, is_distinctive, keys_of, likeness
from patchhub.rebase.hunks import Hunk
from patchhub.rebase.place.site import Site

_SLIGHT = 0.75  # the similarity above which a line's edit counts as slight


def insertion_point(hunk: Hunk, site: Site) -> range | None:
    """The blank lines, often none, that the insertion replaces. None if its place is in any doubt."""
    drift = site.diff
    around = drift.neighbours(hunk.start, hunk.end)
    above, below = (drift.counterpart(index) for index in around)
    was, gap = drift.gap(around[0] + 1, around[1])
    closes, opens = nesting(hunk.old.path, hunk.added)
    if (above is None and closes) or (below is None and opens):
        return None  # the code that the added lines enclosed is gone
    if not _is_anchored(site, around) or _partly_upstream(hunk, site, was, gap):
        return None
    between = range(gap.start if above is None else above + 1, gap.stop if below is None else below)
    top = above is not None and (around[0] in drift.match or around[1] not in drift.match)
    if not site.new.is_blank(between):
        return None
    lead, trail = hunk.start - around[0] - 1, around[1] - hunk.end
    if top and (trail or not lead):
        start = min(between.start + lead, between.stop)
    else:
        start = max(between.stop - trail - len(hunk.removed), between.start)
    return range(start, min(start + len(hunk.removed), between.stop))


def _is_anchored(site: Site, around: tuple[int, int]) -> bool:
    """One neighbour is unchanged, or both are nearly so; and one that is gone has not just moved away."""
    lost = filter(is_distinctive, (site.old.keys[index] for index in around if index not in site.diff.match))
    if any(_is_added_upstream(site, key) for key in lost):
        return False
    pairs = site.pairs(around)
    slight = len(pairs) == 2 and all(
        likeness([was], [now]) >= _SLIGHT and len(code_of([was])) == len(code_of([now])) for was, now in pairs
    )
    return slight or any(index in site.diff.match for index in around)


@memoize
def _is_added_upstream(site: Site, key: bytes) -> bool:
    return any(site.diff.is_new(run.start) for run in site.new.find([key], site.new_frame))


def _partly_upstream(hunk: Hunk, site: Site, was: range, gap: range) -> bool:
    """Whether upstream has written some of the added lines at this place."""
    theirs = set(keys_of(site.new.cut(gap))) - set(keys_of(site.old.cut(was)))
    return any(key in theirs and is_distinctive(key) for key in hunk.added_keys)
