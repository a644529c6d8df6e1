"""Weigh what the merge found against what history shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchhub.rebase.hunks import Placement
from patchhub.rebase.merge import FileMerge
from patchhub.rebase.origin import Candidate
from patchhub.rebase.outcome import Doubt


@dataclass(frozen=True)
class Weighed:
    """With `drop`, the proposal is to give up the whole patch."""

    merges: Sequence[FileMerge]
    origin: Candidate | None = None
    doubt: Doubt | None = None
    drop: bool = False


def weigh(merges: Sequence[FileMerge], candidates: Sequence[Candidate]) -> Weighed:
    places = [place for merge in merges for place in merge.placements if place.step != "new-place"]
    places = [place for place in places if not place.hunk.blank]
    if not candidates:
        return Weighed(merges)
    origin = max(candidates, key=lambda c: (len(c.taken), c.named, c.share))
    taken = {hunk: c.commit for c in candidates for hunk in c.taken}
    touched = {hunk for c in candidates if c.named for hunk in c.touched}
    pending = [place for place in places if place.status != "upstreamed"]
    back = [place for place in pending if place.status == "rebased"]
    named = any(c.named for c in candidates)
    whole = all(place.hunk in taken or place.status == "upstreamed" for place in places)
    short = origin.commit[:12]

    if not pending:
        return Weighed(merges, origin)
    if whole and not back:
        return Weighed(_settled(merges, "upstream took this hunk, and changed the code again later"), origin)
    if whole:
        if len(back) == len(places) and any(place.hunk.removed_keys for place in back):
            return Weighed(merges)  # the old code is back: a revert in all but name
        message = f"Upstream took the patch in {short}, but has since undone some of it, or moved it."
        return Weighed(merges, origin, Doubt("undone", message), drop=True)
    if named and not back and all(place.hunk in taken or place.hunk in touched for place in pending):
        return Weighed(_settled(merges, "upstream took this hunk in a revised form"), origin)
    if named:
        message = f"Upstream took the patch in {short}, but in another form."
        return Weighed(merges, origin, Doubt("other-form", message), drop=True)
    return Weighed(merges)


def _settled(merges: Sequence[FileMerge], evidence: str) -> list[FileMerge]:
    def settle(place: Placement) -> Placement:
        if place.status == "upstreamed":
            return place
        return replace(place, status="upstreamed", step="upstream-commit", evidence=evidence, lines=None)

    return [
        replace(merge, placements=[settle(place) for place in merge.placements if place.step != "new-place"])
        for merge in merges
    ]
