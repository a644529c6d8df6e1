"""Weigh what the merge found against what history shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchhub.rebase.hunks import Placement
from patchhub.rebase.merge import FileMerge
from patchhub.rebase.origin import Candidate
from patchhub.rebase.outcome import Doubt
from patchhub.rebase.text import likeness


@dataclass(frozen=True)
class Weighed:
    """With `drop`, the proposal is to give up the whole patch."""

    merges: Sequence[FileMerge]
    origin: Candidate | None = None
    doubt: Doubt | None = None
    drop: bool = False


def weigh(merges: Sequence[FileMerge], candidates: Sequence[Candidate]) -> Weighed:
    if not candidates:
        return Weighed(merges)
    places = [place for merge in merges for place in merge.placements if place.step != "new-place"]
    places = [place for place in places if not place.hunk.blank]
    origin = max(candidates, key=lambda c: (len(c.taken), c.named, c.share))
    taken = {hunk for c in candidates for hunk in c.taken}
    pending = [place for place in places if place.status != "upstreamed"]
    back = [place for place in pending if _old_code_stands(place)]
    named = [c for c in candidates if c.named]
    where = origin.commit[:12]

    if not pending:
        return Weighed(merges, origin)
    if all(place.hunk in taken for place in pending):
        if not back or (len(back) < len(places) and not origin.undone):
            return Weighed(
                _settled(merges, "upstream took this hunk, and changed the code again later"), origin
            )
        if origin.undone and all(place.status == "rebased" for place in places):
            return Weighed(merges)  # a revert in all but name
        message = f"Upstream took the patch in {where}, but has since undone some or all of it."
        return Weighed(merges, origin, Doubt("undone", message), drop=not origin.undone)
    if not named:
        return Weighed(merges)
    revised = taken.union(*(c.touched for c in named))
    if taken and not back and all(place.hunk in revised for place in pending):
        return Weighed(_settled(merges, "upstream took this hunk in a revised form"), origin)
    message = f"Upstream took the patch in {where}, but in another form."
    return Weighed(merges, origin, Doubt("other-form", message), drop=True)


def _old_code_stands(place: Placement) -> bool:
    """Whether the target looks more like the code before a hunk than like the code after it."""
    hunk, now = place.hunk, place.new.cut(place.span)
    if place.step in {"same-line", "overrides"}:
        return likeness(now, hunk.removed) > likeness(now, hunk.added)
    return place.status == "rebased"


def _settled(merges: Sequence[FileMerge], evidence: str) -> list[FileMerge]:
    def settle(place: Placement) -> Placement:
        if place.status == "upstreamed":
            return place
        return replace(place, status="upstreamed", step="upstream-commit", evidence=evidence, lines=None)

    return [
        replace(merge, placements=[settle(place) for place in merge.placements if place.step != "new-place"])
        for merge in merges
    ]
