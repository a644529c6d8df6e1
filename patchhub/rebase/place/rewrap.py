"""Merges token by token, for lines that upstream rewrapped and for lines that both sides edited."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from patchhub.diff.line_diff import edits, split_lines
from patchhub.diff.memoize import memoize
from patchhub.diff.repair.indentation import indent_of
from patchhub.rebase.code.syntax import wraps_freely
from patchhub.rebase.code.text import TOKEN, is_distinctive, tokens
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.restyle import restyle
from patchhub.rebase.place.site import Site
from patchhub.rebase.steps import Step

_TO_LINE_END = re.compile(rb"//|#|\\\r?\n")
_MOST_TOKENS = 4000


class _Splice(NamedTuple):
    """Tokens `start` to `end`, written as `was`, become `text`. Both have the whitespace around them."""

    start: int
    end: int
    was: bytes
    text: bytes

    def shifted(self, by: int) -> "_Splice":
        return self._replace(start=self.start + by, end=self.end + by)


class _Tokens:
    def __init__(self, lines: Sequence[bytes]) -> None:
        self.data = b"".join(lines)
        self._spans = [(0, 0), *(found.span() for found in TOKEN.finditer(self.data)), (len(self.data), 0)]

    def around(self, start: int, end: int) -> slice:
        """The bytes from the token before a run to the token after it."""
        return slice(self._spans[start][1], self._spans[end + 1][0])


def match_rewrapped(hunk: Hunk, site: Site) -> Placement | None:
    """Between two unchanged lines, upstream has the same tokens in the same order, on other lines."""
    if not hunk.removed_keys or not wraps_freely(site.new.path):
        return None
    old, new = site.diff.gap(hunk.start, hunk.end)
    counts = _token_counts(site, old, new)
    if counts is None or not any(map(is_distinctive, mine := tokens(hunk.removed))):
        return None
    skipped, starts = counts[0][hunk.start - old.start], counts[1]
    first, stop = bisect_right(starts, skipped) - 1, bisect_left(starts, skipped + len(mine))
    span = range(new.start + first, new.start + stop)
    found = site.new.cut(span)
    lines: list[bytes] | None
    in_place = list(map(indent_of, hunk.added)) == list(map(indent_of, hunk.removed))
    if in_place and not _TO_LINE_END.search(b"".join([*hunk.added, *found])):
        offset = skipped - starts[first]
        lines = _splice(found, [splice.shifted(offset) for splice in _splices(hunk.removed, hunk.added)])
    elif (starts[first], starts[stop]) == (skipped, skipped + len(mine)):
        was = site.old.lines[site.old.nonblank(hunk.start, 1)]
        lines = restyle(hunk.added, [(was, found[0])], site.old, site.new)
    else:
        return None
    if lines is None:
        return None
    evidence = "upstream only wrapped these lines differently"
    return Placement(hunk, "rebased", Step.REWRAPPED, evidence, site.new, span, lines)


@memoize
def _token_counts(site: Site, old: range, new: range) -> list[list[int]] | None:
    """The running token counts of the old lines and of the new. None if their tokens differ."""
    if b"".join(site.old.keys[old.start : old.stop]) != b"".join(site.new.keys[new.start : new.stop]):
        return None
    sides = site.old.cut(old), site.new.cut(new)
    if tokens(sides[0]) != tokens(sides[1]):
        return None
    return [list(accumulate((len(tokens([line])) for line in side), initial=0)) for side in sides]


def merge_tokens(old: Sequence[bytes], ours: Sequence[bytes], new: Sequence[bytes]) -> list[bytes] | None:
    """Apply our edits of `old` to `new`. None if both sides changed one token in different ways."""
    was, now = tokens(old), tokens(new)
    if max(len(was), len(now)) > _MOST_TOKENS:
        return None
    theirs = edits(was, now)
    moved = []
    for splice in _splices(old, ours):
        (start, end, _, text), shift, same = splice, 0, False
        for edit in theirs:
            written = slice(edit.b_start, edit.b_end)
            if (edit.a_start, edit.a_end) == (start, end) and _holds(now[written], tokens([text])):
                same = True
            elif edit.a_end <= start:
                shift = edit.b_end - edit.a_end
            elif edit.a_start < end:
                return None
        if not same:
            moved.append(splice.shifted(shift))
    return _splice(new, moved)


def _holds(theirs: list[bytes], ours: list[bytes]) -> bool:
    """Whether upstream's replacement for some tokens is ours, or has ours in it."""
    return theirs == ours or (bool(ours) and b"\0%s\0" % b"\0".join(ours) in b"\0%s\0" % b"\0".join(theirs))


def _splices(old: Sequence[bytes], ours: Sequence[bytes]) -> list[_Splice]:
    was, now = _Tokens(old), _Tokens(ours)
    return [
        _Splice(a, a_end, was.data[was.around(a, a_end)], now.data[now.around(b, b_end)])
        for a, a_end, b, b_end in edits(tokens(old), tokens(ours))
    ]


def _splice(lines: Sequence[bytes], splices: Sequence[_Splice]) -> list[bytes]:
    """Replace runs of tokens. Whitespace that the patch left alone stays as upstream has it."""
    new = _Tokens(lines)
    merged, done = [], 0
    for splice in splices:
        place = new.around(splice.start, splice.end)
        was, ours, theirs = (_margins(text) for text in (splice.was, splice.text, new.data[place]))
        lead, trail = (theirs[side] if ours[side] == was[side] else ours[side] for side in (0, 1))
        if core := splice.text.strip():
            text = lead + core + trail
        else:
            text = trail if ours[1] == was[1] and place.start else lead
        merged += [new.data[done : place.start], text]
        done = place.stop
    return split_lines(b"".join([*merged, new.data[done:]]))


def _margins(text: bytes) -> tuple[bytes, bytes]:
    return text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
