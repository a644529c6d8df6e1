"""Merges edits to different words of one line, in build files whose lines are lists of flags and names."""

import re
from collections.abc import Sequence

from patchhub.diff.line_diff import edits
from patchhub.diff.repair.indentation import indent_of
from patchhub.rebase.code.syntax import kind, nesting
from patchhub.rebase.code.text import is_distinctive
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.rewrap import merge_tokens
from patchhub.rebase.place.site import Site
from patchhub.rebase.steps import Step

_BUILD_FILES = frozenset((".mk", ".cmake", ".ac", ".m4", ".pc"))
_LOGIC = re.compile(rb"(?i)^\W*(?:(?:else\s*|el)?if(?:n?def|n?eq)?|while|until|test)\b|&&|\|\|")
_LETTERS = re.compile(rb"[A-Za-z]+")


def other_words(hunk: Hunk, site: Site) -> Placement | None:
    """Each side added, dropped or changed its own words of a list, and no word of one resembles the other's.

    Lines with a condition are left to a person, since there one word changes the meaning of the others.
    """
    rows = range(hunk.start, hunk.end)
    if kind(site.new.path) not in _BUILD_FILES or not hunk.removed_keys or len(hunk.added) != len(rows):
        return None
    first = site.diff.counterpart(hunk.start)
    if first is None or any(site.diff.counterpart(row) != first + n for n, row in enumerate(rows)):
        return None
    span = range(first, first + len(rows))
    edges = site.new.nonblank(span.start - 1, -1), site.new.nonblank(span.stop, 1)
    around = zip(site.diff.neighbours(hunk.start, hunk.end), edges, strict=True)
    if not any(site.diff.counterpart(was) == now for was, now in around) or _has_twin(hunk, site, span):
        return None
    merged = [
        _merge(site.new.path, *it) for it in zip(hunk.removed, hunk.added, site.new.cut(span), strict=True)
    ]
    if not all(merged) or site.new.cut(span) == hunk.removed:
        return None
    evidence = "upstream changed other words of this list, and both edits are kept"
    return Placement(hunk, "rebased", Step.OTHER_WORDS, evidence, site.new, span, merged)


def _has_twin(hunk: Hunk, site: Site, span: range) -> bool:
    """Whether upstream wrote another line here that starts alike, and so may be the one meant."""
    gap = site.diff.gap_around(hunk.start, hunk.end)[1]
    heads = {line.split()[0] for line in hunk.removed if line.strip()}
    others = (site.new.lines[row].split() for row in gap if row not in span)
    return any(words and words[0] in heads and is_distinctive(words[0]) for words in others)


def _merge(path: str, old: bytes, ours: bytes, new: bytes) -> bytes:
    """The line with both edits, or nothing."""
    if old in {ours, new}:
        return new if old == ours else ours
    lines = old, ours, new
    if any(map(_LOGIC.search, lines)) or len({_shape(path, line) for line in lines}) > 1:
        return b""
    (mine, my_letters), (theirs, their_letters) = (_changes(old.split(), it.split()) for it in (ours, new))
    if mine & theirs or my_letters & their_letters:
        return b""
    merged = merge_tokens([old], [ours], [new]) or []
    return merged[0] if len(merged) == 1 and _has_both(*map(bytes.split, (*lines, merged[0]))) else b""


def _shape(path: str, line: bytes) -> tuple[object, ...]:
    return indent_of(line), line.rstrip().endswith(b"\\"), nesting(path, [line]), b"#" in line


def _changes(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[set[int], set[bytes]]:
    """The positions that a side changes (odd for a word, even for the point before it), and the letters."""
    positions: set[int] = set()
    letters: set[bytes] = set()
    for start, end, new_start, new_end in edits(old, new):
        positions.update(range(2 * start + 1, 2 * end) or [2 * start])
        letters.update(_LETTERS.findall(b" ".join([*old[start:end], *new[new_start:new_end]])))
    return positions, letters


def _has_both(old: list[bytes], ours: list[bytes], new: list[bytes], merged: list[bytes]) -> bool:
    return sorted(merged + old) == sorted(ours + new)
