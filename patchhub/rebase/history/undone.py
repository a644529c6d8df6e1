"""Tells whether upstream took a patch and then backed it out, or only went on editing the code."""

import re
from collections.abc import Sequence

from patchhub.rebase.code.text import code_of, is_distinctive, words
from patchhub.rebase.history.upstream_commit import Candidate
from patchhub.rebase.hunks import Placement
from patchhub.rebase.steps import Step

_IMPORT = re.compile(rb"\s*(?:#\s*include|import|from\s+\S+\s+import)\b|\s*$")
_SHARE = 3  # if fewer than one in this many hunks are gone, the code has only moved on
_BLOCK = 3  # this many lines do not come to another place by chance


def is_undone(places: Sequence[Placement], candidates: Sequence[Candidate], origin: Candidate) -> bool:
    """`places` are all of the patch's hunks. Some commit had each, or a revised form of it."""
    taken = {hunk for candidate in candidates for hunk in candidate.taken}
    standing = {hunk for candidate in candidates for hunk in candidate.taken - candidate.restored}
    places = [place for place in places if not _only_imports(place)] or places
    pending = [place for place in places if place.status != "upstreamed" and place.hunk in taken]
    lost = [place for place in pending if not _survives(place)]
    back = [place for place in lost if _has_old_code(place)]
    if len(back) == len(places) or (origin.undone and _SHARE * len(back) >= len(places)):
        return True
    # If other hunks were reworked, a hunk that was undone is part of that rework.
    return _SHARE * len(lost) >= len(places) and standing.isdisjoint(place.hunk for place in lost)


def _only_imports(place: Placement) -> bool:
    """Includes, imports and comments come and go with the code around them."""
    return all(map(_IMPORT.match, code_of([*place.hunk.removed, *place.hunk.added])))


def _survives(place: Placement) -> bool:
    """Whether an insertion is still there: wrapped in another way, or as a block at another place."""
    hunk = place.hunk
    if hunk.removed_keys:
        return False
    keys = set(filter(is_distinctive, hunk.added_keys))
    found = sum(place.new.has_more(key, hunk.old) for key in keys)
    return place.placed_by == Step.OTHER_LAYOUT or (found >= _BLOCK and 2 * found > len(keys))


def _has_old_code(place: Placement) -> bool:
    """Whether the target still has the code that a hunk changes, or has undone all of the hunk's words."""
    hunk = place.hunk
    if place.step in {Step.SAME_LINE, Step.OVERRIDES}:
        was, ours, now = (words(it).keys() for it in (hunk.removed, hunk.added, place.new.cut(place.span)))
        return bool(was - ours) and was - ours <= now and not (ours - was) & now
    undeleted = place.step == Step.WHOLE_FILE and not hunk.ours.data and place.new.path == hunk.old.path
    return place.status == "rebased" or undeleted
