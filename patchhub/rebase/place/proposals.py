"""The merge steps whose result is a proposal for review. Each one's evidence gives the doubt."""

from collections.abc import Sequence

from patchhub.rebase.code.syntax import nesting
from patchhub.rebase.code.text import is_distinctive, keys_of, likeness, weight, words
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.merge_edits import merge_edits
from patchhub.rebase.place.other_fix import has_same_code, other_fix
from patchhub.rebase.place.restyle import restyle
from patchhub.rebase.place.rewrap import merge_tokens
from patchhub.rebase.place.safe_steps import StepFunction, only_moved
from patchhub.rebase.place.site import Site
from patchhub.rebase.steps import Step

_REACH = 20  # lines by which a span may grow to take in the rest of a block


def other_layout(hunk: Hunk, site: Site) -> Placement | None:
    if not has_same_code(hunk, site):
        return None
    evidence = "upstream has the same code here in another layout, so the hunk is left out"
    return Placement(
        hunk, "review", Step.OTHER_LAYOUT, evidence, site.new, site.diff.gap_around(hunk.start, hunk.end)[1]
    )


def moved_away(hunk: Hunk, site: Site) -> Placement | None:
    if hunk.added_keys or not only_moved(hunk, site.new):
        return None
    then, now = hunk.old.find(hunk.removed_keys), site.new.find(hunk.removed_keys)
    if len(then) != 1 or len(now) != 1:
        return None
    evidence = "upstream moved the lines that the patch removes, and the proposal removes them there"
    return Placement(hunk, "review", Step.MOVED, evidence, site.new, now[0], [])


def fixed_differently(hunk: Hunk, site: Site) -> Placement | None:
    if sign := other_fix(hunk, site):
        evidence = f"upstream seems to have fixed it differently: {sign}"
        span = site.diff.gap_around(hunk.start, hunk.end)[1]
        return Placement(hunk, "review", Step.FIXED_DIFFERENTLY, evidence, site.new, span)
    return None


def both_inserted(hunk: Hunk, site: Site) -> Placement | None:
    around = site.diff.neighbours(hunk.start, hunk.end)
    above, below = (site.diff.counterpart(index) for index in around)
    if hunk.removed_keys or above is None or below is None or not keys_of(site.new.lines[above + 1 : below]):
        return None
    side = 0 if _goes_first(hunk, site, around, site.new.lines[above + 1 : below]) else 1
    evidence = "both sides inserted lines at this point, so their order is a guess"
    return _beside(hunk, site, side, (above, below)[side], Step.BOTH_INSERTED, evidence)


def weak_anchor(hunk: Hunk, site: Site) -> Placement | None:
    if hunk.removed_keys:
        return None
    around = site.diff.neighbours(hunk.start, hunk.end)
    found = [site.diff.counterpart(index) for index in around]
    closes, opens = nesting(hunk.old.path, hunk.added)
    sides = [1] if opens > closes else [0] if closes > opens else [0, 1]
    for side in sorted(sides, key=lambda n: not any(map(is_distinctive, keys_of(site.old.line(around[n]))))):
        anchor = found[side]
        if anchor is None and len(sides) == 1 and around[side] in site.old_frame:
            then, now = site.copies([site.old.keys[around[side]]])
            anchor = now[0].start if len(then) == len(now) == 1 else None
        if anchor is not None:
            evidence = "upstream changed the code around this insertion, so its place is a guess"
            return _beside(hunk, site, side, anchor, Step.WEAK_ANCHOR, evidence)
    return None


def same_lines(hunk: Hunk, site: Site) -> Placement | None:
    span = _counterparts(hunk, site)
    if span is None:
        return None
    lines, discards = merge_edits(hunk, site, span)
    whole = merge_tokens(hunk.removed, hunk.added, site.new.cut(span)) if hunk.added_keys else None
    in_place = discards and len(hunk.added) == len(hunk.removed) == 1
    if whole and (in_place or not site.pairs(range(hunk.start, hunk.end))):
        lines, discards = whole, False
    elif not _is_recognisable(hunk, site, span):
        return None
    if not discards:
        evidence = "both sides edited these lines, and the proposal has both edits"
        return Placement(hunk, "review", Step.SAME_LINE, evidence, site.new, span, lines)
    verb = "replaces" if hunk.added_keys else "removes"
    evidence = f"upstream edited lines that the patch {verb}, and the proposal discards that edit"
    return Placement(hunk, "review", Step.OVERRIDES, evidence, site.new, span, lines)


PROPOSING_STEPS: Sequence[StepFunction] = (
    other_layout,
    fixed_differently,
    both_inserted,
    weak_anchor,
    moved_away,
    same_lines,
)


def propose(hunk: Hunk, site: Site) -> Placement | None:
    return next((placement for step in PROPOSING_STEPS if (placement := step(hunk, site))), None)


def _is_recognisable(hunk: Hunk, site: Site, span: range) -> bool:
    """Whether upstream kept enough of the hunk's lines, or only deleted some of them."""
    was, now = words(hunk.removed), words(site.new.cut(span))
    return 5 * weight(was & now) >= 2 * weight(was) or (bool(now) and now <= was)


def _beside(hunk: Hunk, site: Site, side: int, anchor: int, step: Step, evidence: str) -> Placement:
    """Put an insertion below its upper neighbour (side 0), or above its lower one, which is at `anchor`."""
    was = site.diff.neighbours(hunk.start, hunk.end)[side]
    if side:
        point = max(anchor - (was - hunk.end), site.new.nonblank(anchor - 1, -1) + 1)
    else:
        point = min(anchor + hunk.start - was, site.new.nonblank(anchor + 1, 1))
    lines = restyle(hunk.added, site.pairs([was]), site.old, site.new) or hunk.added
    return Placement(hunk, "review", step, evidence, site.new, range(point, point), lines)


def _counterparts(hunk: Hunk, site: Site) -> range | None:
    """Upstream's version of the lines that the hunk removes, if its start and end can be found."""
    solid = [n for n in range(hunk.start, hunk.end) if site.old.keys[n]]
    if not solid:
        return None
    above, below = (site.diff.counterpart(n) for n in site.diff.neighbours(hunk.start, hunk.end))
    found = [now for n in solid if (now := site.diff.counterpart(n)) is not None]
    first, last = site.diff.counterpart(solid[0]), site.diff.counterpart(solid[-1])
    if first is None:
        first = site.new.nonblank(above + 1, 1) if above is not None else min(found, default=None)
    if last is None:
        last = site.new.nonblank(below - 1, -1) if below is not None else max(found, default=None)
    if first is None or last is None or first > last:
        return None
    path, lines = site.new.path, site.new.lines
    wanted = nesting(path, hunk.removed)
    ends = range(last, min(last + _REACH, site.new_frame.stop))
    last = next((n for n in ends if nesting(path, lines[first : n + 1]).opens <= wanted.opens), last)
    starts = range(first, max(first - _REACH, site.new_frame.start - 1), -1)
    first = next((n for n in starts if nesting(path, lines[n : last + 1]).closes <= wanted.closes), first)
    while (
        first > site.new_frame.start and _continues(lines, first) and not _continues(site.old.lines, solid[0])
    ):
        first -= 1
    while (
        last + 1 < site.new_frame.stop
        and _continues(lines, last + 1)
        and not _continues(site.old.lines, solid[-1] + 1)
    ):
        last += 1
    return range(first, last + 1)


def _continues(lines: Sequence[bytes], row: int) -> bool:
    return row > 0 and lines[row - 1].rstrip().endswith(b"\\")


def _goes_first(hunk: Hunk, site: Site, around: tuple[int, int], theirs: Sequence[bytes]) -> bool:
    """Whether the insertion belongs with the line above it, and so before upstream's lines.

    Lines that close a block follow its body. Otherwise, each side's lines stay with the neighbour that they
    touch with no blank line between, or with the neighbour that they resemble.
    """
    ours, other = (nesting(site.new.path, lines) for lines in (hunk.added, theirs))
    if any(ours) or any(other):
        return ours.closes > ours.opens or (not any(ours) and other.closes >= other.opens)
    mine = site.ours.lines[
        hunk.ours_start - hunk.start + around[0] + 1 : hunk.ours_end + around[1] - hunk.end
    ]
    if leaning := _leaning(mine) or -_leaning(theirs):
        return leaning > 0
    above, below = (site.old.line(n) for n in around)
    return (
        any(map(is_distinctive, keys_of(below)))
        and likeness(hunk.added, above) > likeness(hunk.added, below) + 0.1
    )


def _leaning(lines: Sequence[bytes]) -> int:
    return bool(lines[0].strip()) - bool(lines[-1].strip())
