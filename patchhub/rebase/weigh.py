"""Adjusts the merge's result by the upstream commits that contain all or part of the patch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchhub.rebase.code.syntax import declares
from patchhub.rebase.code.text import Text, names, words
from patchhub.rebase.history.upstream_commit import Candidate
from patchhub.rebase.hunks import Placement
from patchhub.rebase.outcome import Doubt
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import PatchCheck, Step


@dataclass(frozen=True)
class Weighed:
    """If there is a `doubt`, the proposal is to drop the whole patch."""

    merges: Sequence[FileMerge]
    origin: Candidate | None = None
    doubt: Doubt | None = None


def weigh(merges: Sequence[FileMerge], candidates: Sequence[Candidate]) -> Weighed:
    if not candidates:
        return Weighed(merges)
    origin = max(candidates, key=lambda c: (len(c.taken), c.name is not None, c.share))
    places = [place for merge in merges for place in merge.placements if place.step != Step.NEW_PLACE]
    places = [place for place in places if not place.hunk.blank]
    pending = [place for place in places if place.status != "upstreamed"]
    taken = {hunk for candidate in candidates for hunk in candidate.taken}
    left = [
        place for place in pending if place.hunk not in taken or _only_moved(place) or _is_lookalike(place)
    ]
    named = [candidate for candidate in candidates if candidate.name]
    took = f"Upstream took the patch in {origin.commit[:12]}"

    if places and not pending:
        return Weighed(merges, origin)
    # Upstream took a part, and put nothing in the place of the rest.
    in_part = left and taken and all(c.excerpt for c in named) and all(p.status == "rebased" for p in left)
    if in_part or ((left or not places) and not named):
        deliberate = any(candidate.name and candidate.name.certain for candidate in named)
        return Weighed(_doubt_left_out(merges, left, origin) if deliberate else merges)
    if not places or (left and not _is_revised(left, len(places), named)):
        return Weighed(merges, origin, Doubt(PatchCheck.OTHER_FORM, f"{took}, but in another form."))
    back = [place for place in pending if _has_old_code(place)]
    # If other hunks were reworked, a hunk that was undone is part of that rework.
    standing = {hunk for candidate in candidates for hunk in candidate.taken - candidate.restored}
    restored = all(place.hunk in taken - standing for place in pending)
    if restored or (back and (origin.undone or len(back) == len(places))):
        doubt = Doubt(PatchCheck.UNDONE, f"{took}, but has since undone some or all of it.")
        return Weighed(merges, origin, doubt)
    how = " in a revised form" if left else ", and changed the code again later"
    return Weighed(_mark_upstreamed(merges, f"upstream took the patch{how}"), origin)


def _doubt_left_out(
    merges: Sequence[FileMerge], left: Sequence[Placement], origin: Candidate
) -> list[FileMerge]:
    """Upstream merged this same patch, so it may have had a reason to leave some hunks out."""
    evidence = f"upstream took the patch in {origin.commit[:12]} without this hunk, which the proposal keeps"
    out = set(map(id, left))

    def doubt(place: Placement) -> Placement:
        return place.with_doubt(Step.LEFT_OUT, evidence) if id(place) in out else place

    return [replace(merge, placements=list(map(doubt, merge.placements))) for merge in merges]


def _only_moved(place: Placement) -> bool:
    """A commit that moves lines to another file looks like one that removes them."""
    moved = (place.status, place.step) == ("rebased", Step.MOVED) and place.new.path != place.hunk.old.path
    return moved and not place.hunk.added_keys


def _is_lookalike(place: Placement) -> bool:
    """Upstream has the hunk's lines, but under another heading."""
    return place.step == Step.OTHER_FUNCTION and place.lines is None


def _is_revised(left: Sequence[Placement], hunks: int, named: Sequence[Candidate]) -> bool:
    """Whether upstream merged a later version of the patch, which makes ours unnecessary."""
    if not any(c.taken or (c.name and c.name.certain) for c in named):
        return False
    covered = {hunk for candidate in named for hunk in candidate.revised}
    if len(left) < hunks:  # some of it is there line for line, so the commit is trusted with the rest
        covered |= {hunk for c in named if c.name and c.name.certain for hunk in c.rewritten}
    else:  # another file of the same name is no proof
        covered -= {place.hunk for place in left if place.step == Step.WHOLE_FILE}
    rest = [place for place in left if place.hunk not in covered or place.status == "rebased"]
    used: defaultdict[Text, set[bytes]] = defaultdict(set)
    for hunk in covered:
        used[hunk.old] |= names(hunk.added)
    return len(rest) < len(left) and all(_only_declares(place, used[place.hunk.old]) for place in rest)


def _only_declares(place: Placement, used: set[bytes]) -> bool:
    """Whether a hunk only declares one of these names, and upstream does not use it."""
    hunk = place.hunk
    if hunk.removed_keys or len(hunk.added_keys) != 1:
        return False
    return any(
        declares(hunk.added_text, name) for name in names(hunk.added) & used if not place.new.has_word(name)
    )


def _has_old_code(place: Placement) -> bool:
    """Whether the target still has the code that a hunk changes, or has undone all of the hunk's words."""
    hunk = place.hunk
    if place.step in {Step.SAME_LINE, Step.OVERRIDES}:
        was, ours, now = (words(it).keys() for it in (hunk.removed, hunk.added, place.new.cut(place.span)))
        return bool(was - ours) and was - ours <= now and not (ours - was) & now
    undeleted = place.step == Step.WHOLE_FILE and not hunk.ours.data and place.new.path == hunk.old.path
    return place.status == "rebased" or undeleted


def _mark_upstreamed(merges: Sequence[FileMerge], evidence: str) -> list[FileMerge]:
    def settle(place: Placement) -> Placement:
        if place.status == "upstreamed":
            return place
        return place.left_out("upstreamed", Step.UPSTREAM_COMMIT, evidence)

    return [
        replace(m, placements=[settle(p) for p in m.placements if p.step != Step.NEW_PLACE]) for m in merges
    ]
