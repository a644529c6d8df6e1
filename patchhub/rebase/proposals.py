"""The steps that give a ready proposal but need a person. Each says what the doubt is."""

from collections.abc import Sequence

from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.restyle import restyle
from patchhub.rebase.rewrap import merge_tokens
from patchhub.rebase.rivals import rival
from patchhub.rebase.site import Site
from patchhub.rebase.steps import Step
from patchhub.rebase.syntax import nesting
from patchhub.rebase.text import keys_of, likeness, telling


def fixed_differently(hunk: Hunk, site: Site) -> Placement | None:
    if sign := rival(hunk, site):
        evidence = f"upstream seems to have fixed it differently ({sign}), so the hunk is left out"
        return Placement(hunk, "review", "fixed-differently", evidence, site.new, _gap(hunk, site))
    return None


def both_inserted(hunk: Hunk, site: Site) -> Placement | None:
    if hunk.removed_keys:
        return None
    around = site.drift.neighbours(hunk.start, hunk.end)
    above, below = (site.drift.counterpart(index) for index in around)
    lead, trail = hunk.start - around[0] - 1, around[1] - hunk.end
    if above is not None and below is not None:
        theirs = site.new.lines[above + 1 : below]
        step, evidence = "both-inserted", "both sides inserted lines at this point, so their order is a guess"
        if not keys_of(theirs):
            step, evidence = "weak-anchor", "upstream edited or re-indented the lines on both sides of it"
        first = _goes_first(hunk, site, around, theirs)
    elif above is not None or below is not None:
        step, evidence = "weak-anchor", "upstream rewrote the code on one side of this insertion"
        first = below is None
    else:
        return None
    if first and above is not None:
        point = min(above + 1 + lead, site.new.solid(above + 1, 1))
    else:
        point = max((below or 0) - trail, site.new.solid((below or 0) - 1, -1) + 1)
    pairs = site.pairs([around[0 if first else 1]])
    lines = restyle(hunk.added, pairs, site.old, site.new) or hunk.added
    return Placement(hunk, "review", step, evidence, site.new, range(point, point), lines)


def same_line(hunk: Hunk, site: Site) -> Placement | None:
    span = _counterparts(hunk, site) if hunk.added_keys else None
    if span is None or (lines := merge_tokens(hunk.removed, hunk.added, site.new.cut(span))) is None:
        return None
    evidence = "both sides edited these lines, in different tokens"
    return Placement(hunk, "review", "same-line", evidence, site.new, span, lines)


def overrides(hunk: Hunk, site: Site) -> Placement | None:
    span = _counterparts(hunk, site)
    if span is None or likeness(hunk.removed, site.new.cut(span)) < 0.5:
        return None
    pairs = site.pairs(range(hunk.start, hunk.end))
    lines = restyle(hunk.added, pairs[:1], site.old, site.new) or hunk.added
    verb = "replaces" if hunk.added_keys else "removes"
    evidence = f"upstream edited lines that the patch {verb}, and the proposal discards that edit"
    return Placement(hunk, "review", "overrides", evidence, site.new, span, lines)


PROPOSING_STEPS: Sequence[Step] = (fixed_differently, both_inserted, same_line, overrides)


def propose(hunk: Hunk, site: Site) -> Placement | None:
    return next((placement for step in PROPOSING_STEPS if (placement := step(hunk, site))), None)


def _gap(hunk: Hunk, site: Site) -> range:
    above, below = site.drift.neighbours(hunk.start, hunk.end)
    return site.drift.gap(above + 1, below)[1]


def _counterparts(hunk: Hunk, site: Site) -> range | None:
    """The new lines that upstream made of the removed ones, if the edges can be told."""
    solid = [n for n in range(hunk.start, hunk.end) if site.old.keys[n]]
    if not solid:
        return None
    above, below = (site.drift.counterpart(n) for n in site.drift.neighbours(hunk.start, hunk.end))
    found = [now for n in solid if (now := site.drift.counterpart(n)) is not None]
    first, last = site.drift.counterpart(solid[0]), site.drift.counterpart(solid[-1])
    if first is None:
        first = site.new.solid(above + 1, 1) if above is not None else min(found, default=None)
    if last is None:
        last = site.new.solid(below - 1, -1) if below is not None else max(found, default=None)
    if first is None or last is None or first > last:
        return None
    while nesting(site.new.lines[first : last + 1])[1] > nesting(hunk.removed)[1] and site.drift.is_new(
        last + 1
    ):
        last += 1
    return range(first, last + 1)


def _goes_first(hunk: Hunk, site: Site, around: tuple[int, int], theirs: Sequence[bytes]) -> bool:
    """Whether the insertion belongs with the line above it, and so before upstream's lines."""
    closes, opens = nesting(hunk.added)
    if closes != opens:
        return closes > opens
    closes, opens = nesting(theirs)
    if closes != opens:
        return closes > opens
    tight_above = around[0] == hunk.start - 1 and bool(keys_of(hunk.added[:1]))
    tight_below = around[1] == hunk.end and bool(keys_of(hunk.added[-1:]))
    if tight_above != tight_below:
        return tight_above
    above, below = (site.old.cut(range(n, n + 1)) for n in around)
    if not any(map(telling, keys_of(below))):
        return False
    return likeness(hunk.added, above) > likeness(hunk.added, below) + 0.1
