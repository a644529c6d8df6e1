"""Merging by tokens: for lines that upstream wrapped anew, and for lines that both sides edited."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from patchhub.diff.lines import edits, split_lines
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.restyle import restyle
from patchhub.rebase.site import Site
from patchhub.rebase.syntax import wraps_freely
from patchhub.rebase.text import TOKEN, telling, tokens

_TO_LINE_END = re.compile(rb"//|#|\\\r?\n")
_MOST_TOKENS = 4000


class _Splice(NamedTuple):
    """Tokens `start` to `end` become `text`, which has the whitespace on both its sides."""

    start: int
    end: int
    text: bytes


def rewrapped(hunk: Hunk, site: Site) -> Placement | None:
    """Between two unchanged lines, upstream has the same tokens in the same order, on other lines."""
    if not hunk.removed_keys or not wraps_freely(site.new.path):
        return None
    old, new = site.drift.gap(hunk.start, hunk.end)
    mine, theirs = tokens(hunk.removed), tokens(site.new.cut(new))
    skipped = len(tokens(site.old.lines[old.start : hunk.start]))
    if not any(map(telling, mine)) or tokens(site.old.cut(old)) != theirs:
        return None
    starts = [0]
    for line in site.new.cut(new):
        starts.append(starts[-1] + len(tokens([line])))
    first = max(n for n, count in enumerate(starts) if count <= skipped)
    stop = min(n for n, count in enumerate(starts) if count >= skipped + len(mine))
    span = range(new.start + first, new.start + stop)
    found = site.new.cut(span)
    if len(hunk.added) == len(hunk.removed) and not _TO_LINE_END.search(b"".join([*hunk.added, *found])):
        offset = skipped - starts[first]
        splices = [_Splice(a + offset, b + offset, text) for a, b, text in _splices(hunk.removed, hunk.added)]
        lines = _splice(found, splices)
    elif (starts[first], starts[stop]) == (skipped, skipped + len(mine)):
        was = site.old.lines[site.old.solid(hunk.start, 1)]
        lines = restyle(hunk.added, [(was, found[0])], site.old, site.new)
    else:
        return None
    if lines is None:
        return None
    evidence = "upstream only wrapped these lines differently"
    return Placement(hunk, "rebased", "rewrapped", evidence, site.new, span, lines)


def merge_tokens(old: Sequence[bytes], ours: Sequence[bytes], new: Sequence[bytes]) -> list[bytes] | None:
    """Make our edits of `old` in `new`. None where both sides changed one token in different ways."""
    was, now = tokens(old), tokens(new)
    if max(len(was), len(now)) > _MOST_TOKENS:
        return None
    theirs = edits(was, now)
    moved = []
    for start, end, text in _splices(old, ours):
        shift, same = 0, False
        for edit in theirs:
            if (edit.a_start, edit.a_end, now[edit.b_start : edit.b_end]) == (start, end, tokens([text])):
                same = True
            elif edit.a_end <= start:
                shift = edit.b_end - edit.a_end
            elif edit.a_start < end:
                return None
        if not same:
            moved.append(_Splice(start + shift, end + shift, text))
    return _splice(new, moved)


def _splices(old: Sequence[bytes], ours: Sequence[bytes]) -> list[_Splice]:
    data = b"".join(ours)
    spans = [found.span() for found in TOKEN.finditer(data)]
    return [
        _Splice(edit.a_start, edit.a_end, data[slice(*_around(spans, edit.b_start, edit.b_end, len(data)))])
        for edit in edits(tokens(old), tokens(ours))
    ]


def _splice(lines: Sequence[bytes], splices: Sequence[_Splice]) -> list[bytes]:
    """Replace runs of tokens. Upstream's line breaks and indentation beside a run stay."""
    data = b"".join(lines)
    spans = [found.span() for found in TOKEN.finditer(data)]
    merged, done = [], 0
    for start, end, text in splices:
        left, right = _around(spans, start, end, len(data))
        was, core = data[left:right], text.strip()
        lead, trail = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
        was_lead, was_trail = was[: len(was) - len(was.lstrip())], was[len(was.rstrip()) :]
        if not core:
            lead, trail = (was_trail if b"\n" in was_trail and left else was_lead if not left else text), b""
        elif start < end:
            lead = was_lead if b"\n" in was_lead or not left else lead
            trail = was_trail if b"\n" in was_trail else trail
        elif b"\n" in was and b"\n" not in lead + trail:
            trail = was
        merged += [data[done:left], lead, core, trail]
        done = right
    return split_lines(b"".join([*merged, data[done:]]))


def _around(spans: Sequence[tuple[int, int]], start: int, end: int, size: int) -> tuple[int, int]:
    """The bytes from the token before a run to the token after it."""
    return spans[start - 1][1] if start else 0, spans[end][0] if end < len(spans) else size
