"""Adjusts the merge's result by the upstream commits that contain all or part of the patch."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from posixpath import splitext

from patchhub.rebase.code.incidental import is_about_code, is_changelog, is_generated
from patchhub.rebase.code.syntax import declares
from patchhub.rebase.code.text import Text, names
from patchhub.rebase.history.undone import is_undone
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
    if places and all(place.status == "upstreamed" for place in places):
        return Weighed(merges, origin)
    sources = {splitext(merge.change.path)[0] for merge in merges if not is_generated(merge.change.old)}
    places = [place for place in places if not _is_incidental(place, sources)] or places
    pending = [place for place in places if place.status != "upstreamed"]
    taken = {hunk for candidate in candidates for hunk in candidate.taken}
    left = [
        place for place in pending if place.hunk not in taken or _only_moved(place) or _is_lookalike(place)
    ]
    named = [candidate for candidate in candidates if candidate.name]
    took = f"Upstream took the patch in {origin.commit[:12]}"

    # Upstream took a part, and put nothing in the place of the rest.
    if left and taken and all(c.excerpt for c in named) and all(p.status == "rebased" for p in left):
        deliberate = any(candidate.is_certain for candidate in named)
        return Weighed(_doubt_left_out(merges, left, origin) if deliberate else merges)
    if not places or (left and not _is_revised(left, len(places), candidates)):
        doubted = Weighed(merges, origin, Doubt(PatchCheck.OTHER_FORM, f"{took}, but in another form."))
        return doubted if named or (origin.is_release and _is_superseded(places, left)) else Weighed(merges)
    if is_undone(places, candidates, origin):
        doubt = Doubt(PatchCheck.UNDONE, f"{took}, but has since undone some or all of it.")
        return Weighed(merges, origin, doubt)
    how = " in a revised form" if left else ", and changed the code again later" if pending else ""
    return Weighed(_mark_upstreamed(merges, f"upstream took the patch{how}"), origin)


def _is_incidental(place: Placement, sources: Collection[str]) -> bool:
    """Whether a hunk says nothing on whether upstream has the patch.

    Changelogs are reworded, a generated file is made again from its source, which the patch also changes, and
    archives often lack tests and docs.
    """
    old = place.hunk.old
    if place.status in {"rebased", "upstreamed"}:
        return is_changelog(old.path) or place.step == Step.NOT_SHIPPED
    is_made = splitext(old.path)[0] in sources and is_generated(old)
    return is_changelog(old.path) or is_made or (is_about_code(old.path) and not place.new.data)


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


def _is_superseded(places: Sequence[Placement], left: Sequence[Placement]) -> bool:
    """Whether upstream has at least half of the hunks, and changed the code under all the others."""
    return 0 < 2 * len(left) <= len(places) and all(place.status != "rebased" for place in left)


def _is_revised(left: Sequence[Placement], hunks: int, candidates: Sequence[Candidate]) -> bool:
    """Whether upstream merged a later version of the patch, which makes ours unnecessary."""
    rest = [place for place in left if not any(_covers(it, place, hunks) for it in candidates)]
    used: defaultdict[Text, set[bytes]] = defaultdict(set)
    for hunk in {place.hunk for place in left} - {place.hunk for place in rest}:
        used[hunk.old] |= names(hunk.added)
    return len(rest) < len(left) and all(_only_declares(place, used[place.hunk.old]) for place in rest)


def _covers(commit: Candidate, place: Placement, hunks: int) -> bool:
    """Whether a commit stands in for a hunk that it does not have line for line."""
    hunk, mostly = place.hunk, 2 * len(commit.taken) >= hunks
    is_intact = place.status == "rebased" and place.step != Step.OTHER_WORDS
    applies = is_intact or place.step == Step.ADDED_ELSEWHERE
    if hunk in commit.disputed or (place.step == Step.WHOLE_FILE and not commit.taken):
        return False
    if commit.is_certain and not commit.excerpt:  # this very patch, as upstream's review left it
        reworked = hunk.old.path in commit.reworked
        if applies:
            return mostly and reworked
        return (
            mostly or (reworked and bool(commit.taken)) or hunk in commit.revised or hunk in commit.rewritten
        )
    trusted = (commit.name and commit.taken) or (commit.is_release and 2 * len(commit.taken) > hunks)
    return bool(trusted) and not applies and hunk in commit.revised


def _only_declares(place: Placement, used: set[bytes]) -> bool:
    """Whether a hunk only declares one of these names, and upstream does not use it."""
    hunk = place.hunk
    if hunk.removed_keys or len(hunk.added_keys) != 1:
        return False
    return any(
        declares(hunk.added_text, name) for name in names(hunk.added) & used if not place.new.has_word(name)
    )


def _mark_upstreamed(merges: Sequence[FileMerge], evidence: str) -> list[FileMerge]:
    def settle(place: Placement) -> Placement:
        if place.status == "upstreamed":
            return place
        return place.left_out("upstreamed", Step.UPSTREAM_COMMIT, evidence)

    return [
        replace(m, placements=[settle(p) for p in m.placements if p.step != Step.NEW_PLACE]) for m in merges
    ]
