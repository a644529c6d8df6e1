"""The merge steps whose result needs no review, simplest first. Each docstring says why its step is safe."""

from collections.abc import Callable, Sequence

from patchhub.rebase.code.scopes import scopes
from patchhub.rebase.code.syntax import indentation_is_meaning, kind, significant_tokens
from patchhub.rebase.code.text import Text, code_of, is_distinctive, keys_of
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.insertions import insertion_point
from patchhub.rebase.place.other_fix import has_same_code, other_fix
from patchhub.rebase.place.restyle import restyle
from patchhub.rebase.place.rewrap import match_rewrapped
from patchhub.rebase.place.site import Site
from patchhub.rebase.place.word_lists import other_words
from patchhub.rebase.steps import Step

_CONTEXT = 5
_COMMENTED = frozenset((".c", ".py", ".cmake", ".mk", ".sh", ".ac", ".m4", ".rs", ".go", ".java", ".js"))
_LEFT_ALONE = "upstream left these lines and their neighbours alone"

StepFunction = Callable[[Hunk, Site], Placement | None]


def untouched(hunk: Hunk, new: Text) -> Placement | None:
    """From the start of its function to well past its end, the hunk's code is there once, byte for byte.

    This is the three-way step for the common case, in which no diff is needed.
    """
    old, start = hunk.old, hunk.start
    if new.data != old.data:
        scope = scopes(old).around(hunk.start, hunk.end)
        first = min(hunk.start - _CONTEXT, scope.lines.start if scope else hunk.start)
        stop = hunk.end + _CONTEXT + len(hunk.added)
        code = b"\n" + b"".join(old.lines[max(first, 0) : stop])
        at = new.data.find(code)
        if first <= 0 or stop > len(old.lines) or at < 0 or new.data.find(code, at + 1) >= 0:
            return None
        if old.data.find(code, old.data.find(code) + 1) >= 0:
            return None
        start += new.data.count(b"\n", 0, at + 1) - first
    span = range(start, start + len(hunk.removed))
    return Placement(hunk, "rebased", Step.THREE_WAY, _LEFT_ALONE, new, span, hunk.added)


def already_upstream(hunk: Hunk, site: Site) -> Placement | None:
    """The added lines are there, where they were not before, and the removed lines are gone."""
    if hunk.removed_keys == hunk.added_keys:
        span = _same_layout(hunk, site)
    elif hunk.added_keys:
        span = _has_added(hunk, site) or _has_code(hunk, site)
    else:
        span = _lacks_removed(hunk, site)
    if span is None:
        return None
    return Placement(hunk, "upstreamed", Step.ALREADY_UPSTREAM, "upstream has this change", site.new, span)


def three_way(hunk: Hunk, site: Site) -> Placement | None:
    """Upstream changed neither the hunk's lines nor the line on either side of them."""
    first = site.diff.match.get(hunk.start - 1)
    if first is None or site.diff.match.get(hunk.end) != first + 1 + len(hunk.removed):
        return None
    span = range(first + 1, first + 1 + len(hunk.removed))
    was = site.old.cut(range(hunk.start - 1, hunk.end + 1))
    if site.new.cut(range(first, span.stop + 1)) != was:
        return None
    sides = [hunk.start, hunk.end] if hunk.removed_keys else site.diff.neighbours(hunk.start, hunk.end)
    if restyle(hunk.added, site.pairs(sides), site.old, site.new) != hunk.added:
        return None
    return _place_at(hunk, site, Step.THREE_WAY, _LEFT_ALONE, span)


def adjacent_lines(hunk: Hunk, site: Site) -> Placement | None:
    """Every line that the hunk replaces is unchanged, so the two sides edited different lines."""
    span = _replaced_span(hunk, site)
    if span is None or site.new.cut(span) != hunk.removed or other_fix(hunk, site):
        return None
    return _place_at(hunk, site, Step.ADJACENT_LINES, "upstream changed only the lines beside these", span)


def anchor(hunk: Hunk, site: Site) -> Placement | None:
    """A neighbour of an insertion survives, and upstream put no new line between the two."""
    if hunk.removed_keys or not hunk.added_keys or other_fix(hunk, site):
        return None
    around = site.diff.neighbours(hunk.start, hunk.end)
    point = insertion_point(hunk, site)
    lines = None if point is None else restyle(hunk.added, site.pairs(around), site.old, site.new)
    if point is None or lines is None:
        return None
    above, below = (index in site.diff.match for index in around)
    if above and below:
        evidence = "both neighbours survive, and upstream changed only their layout"
        return _place_at(hunk, site, Step.REFORMATTED, evidence, point, lines)
    evidence = "upstream edited both neighbours slightly, and they are still adjacent"
    if above or below:
        evidence = f"the line {'above' if above else 'below'} survives; upstream edited the other"
    return _place_at(hunk, site, Step.ANCHOR, evidence, point, lines)


def reformatted(hunk: Hunk, site: Site) -> Placement | None:
    """The replaced lines hold the same tokens as before; only their whitespace differs."""
    span = _replaced_span(hunk, site)
    if span is None or not _same_tokens(site, span, hunk.removed) or other_fix(hunk, site):
        return None
    if hunk.removed_keys == hunk.added_keys and indentation_is_meaning(site.new.path):
        return None  # both sides changed the same indentation, in different ways
    lines = restyle(hunk.added, site.pairs(range(hunk.start, hunk.end)), site.old, site.new)
    if lines is None:
        return None
    return _place_at(
        hunk, site, Step.REFORMATTED, "upstream changed only these lines' whitespace", span, lines
    )


def blank_lines(hunk: Hunk, site: Site) -> Placement | None:
    """A hunk of only blank lines has no effect on the code, so upstream's layout is kept."""
    if not hunk.blank:
        return None
    evidence = "it changes only blank lines, and upstream's layout is kept"
    point = site.diff.gap(hunk.start, hunk.end)[1].start
    return Placement(hunk, "rebased", Step.BLANK_LINES, evidence, site.new, range(point, point))


SAFE_STEPS: Sequence[StepFunction] = (
    already_upstream,
    three_way,
    adjacent_lines,
    anchor,
    reformatted,
    match_rewrapped,
    other_words,
    blank_lines,
)
"""To add a step, write its function here, list it above, and name it in `Step` and docs/rebasing.md."""


def place_safely(hunk: Hunk, site: Site) -> Placement | None:
    found = next((placement for step in SAFE_STEPS if (placement := step(hunk, site))), None)
    return None if found and found.lines and has_same_code(hunk, site) else found


def _place_at(
    hunk: Hunk, site: Site, step: Step, evidence: str, span: range, lines: Sequence[bytes] | None = None
) -> Placement:
    placement = Placement(hunk, "rebased", step, evidence, site.new, span, lines or hunk.added)
    if hunk.removed_keys:
        held = [n for n in range(hunk.start, hunk.end) if site.old.keys[n]]
    else:
        held = [n for n in site.diff.neighbours(hunk.start, hunk.end) if n in site.diff.match]
    if hunk.blank or not held:
        return placement
    if site.diff.image(held[0], held[-1] + 1) is None:
        if any(site.diff.is_unambiguous(n, n + 1) for n in held):
            return placement
    elif site.diff.is_unambiguous(held[0], held[-1] + 1):
        return placement
    evidence = "the unchanged lines around it also match other places"
    return placement.with_doubt(Step.AMBIGUOUS_PLACE, evidence)


def _replaced_span(hunk: Hunk, site: Site) -> range | None:
    """Where the removed lines are now, with as many of their outer blank lines as remain."""
    image = site.diff.image(hunk.start, hunk.end) if hunk.removed_keys else None
    if image is None:
        return None
    lead = site.old.nonblank(hunk.start, 1) - hunk.start
    trail = hunk.end - 1 - site.old.nonblank(hunk.end - 1, -1)
    start = max(image.start - lead, site.new.nonblank(image.start - 1, -1) + 1)
    return range(start, min(image.stop + trail, site.new.nonblank(image.stop, 1)))


def _same_tokens(site: Site, span: range, lines: Sequence[bytes]) -> bool:
    return significant_tokens(site.new.path, site.new.cut(span)) == significant_tokens(site.new.path, lines)


def _same_layout(hunk: Hunk, site: Site) -> range | None:
    """Where upstream has made the same whitespace-only change, byte for byte."""
    above, below = site.diff.neighbours(hunk.start, hunk.end)
    span = site.diff.image(above, below + 1) if hunk.blank else _replaced_span(hunk, site)
    if span is None:
        return None
    if hunk.blank:
        span = range(span.start + 1, span.stop - 1)
        same = len(span) == below - above - 1 + len(hunk.added) - len(hunk.removed)
        return span if same and len(hunk.added) != len(hunk.removed) else None
    return span if site.new.cut(span) == hunk.added else None


def _has_added(hunk: Hunk, site: Site) -> range | None:
    if not all(map(site.new.count, hunk.added_keys)):
        return None
    uptake = site.ours_diff
    span = uptake.image(hunk.ours_start, hunk.ours_end)
    if span is None or not _same_tokens(site, span, hunk.added):
        return None
    above, below = uptake.neighbours(hunk.ours_start, hunk.ours_end)
    first = above if uptake.image(above, hunk.ours_end) else hunk.ours_start
    stop = below + 1 if uptake.image(hunk.ours_start, below + 1) else hunk.ours_end
    enclosed = first == above and stop == below + 1
    edges = site.new.nonblank(span.start - 1, -1), site.new.nonblank(span.stop, 1)
    beside = uptake.counterpart(above) == edges[0] or uptake.counterpart(below) == edges[1]
    if not (beside or hunk.removed_keys) or (not enclosed and _remains(hunk, site)):
        return None  # the same lines at another place, perhaps under another condition
    window = keys_of(site.ours.cut(range(first, stop)))
    then, now = site.copies(window) if any(map(is_distinctive, window)) else ([], [])
    if len(now) <= len(then) and not (now and enclosed and hunk.removed_keys):
        return None
    held = [n for n in range(first, stop) if n in site.ours_frame and site.ours.keys[n]]
    pairs = [(site.ours.lines[n], site.new.lines[uptake.match[n]]) for n in held]
    return None if restyle(hunk.added, pairs, site.ours, site.new) is None else span


def _has_code(hunk: Hunk, site: Site) -> range | None:
    """Upstream's whole edit between the hunk's neighbours is the hunk's, comments aside."""
    if kind(site.new.path) not in _COMMENTED or not (edit := site.edit_at(hunk)):
        return None
    was, now = edit
    ours = [*site.old.lines[was.start : hunk.start], *hunk.added, *site.old.lines[hunk.end : was.stop]]
    old, ours, new = (
        [line.rstrip() for line in code_of(lines) if line.strip()]
        for lines in (site.old.cut(was), ours, site.new.cut(now))
    )
    is_closed = all(line.count(b"/*") == line.count(b"*/") for line in site.new.cut(now))
    return now if ours == new != old and is_closed else None


def _lacks_removed(hunk: Hunk, site: Site) -> range | None:
    then, now = site.copies(hunk.removed_keys)
    if len(now) >= len(then) or only_moved(hunk, site.new):
        return None
    above, below = site.ours_diff.neighbours(hunk.ours_start, hunk.ours_end)
    span = site.ours_diff.image(above, below + 1)
    if span is None or not site.ours_diff.is_unambiguous(above, below + 1):
        return None
    return range(span.start + 1, span.start + 1)


def only_moved(hunk: Hunk, new: Text) -> bool:
    """Whether the file has most of the lines that a hunk removes as often as before."""
    keys = set(filter(is_distinctive, hunk.removed_keys))
    kept = (k for k in keys if hunk.ours.quick_count(k) < hunk.old.quick_count(k) <= new.quick_count(k))
    return 2 * sum(map(len, kept)) > sum(map(len, keys))


def _remains(hunk: Hunk, site: Site) -> bool:
    """Whether upstream still has a line that the hunk takes away."""
    taken = set(hunk.removed_keys) - set(hunk.added_keys)
    taken = set(filter(is_distinctive, taken)) or taken
    return any(site.old.keys[n] in taken and n in site.diff.match for n in range(hunk.start, hunk.end))
