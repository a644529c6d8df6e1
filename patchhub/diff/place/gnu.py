"""Where GNU patch puts each hunk: at the nearest match, ignoring up to two context lines at each end."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from patchhub.diff.model import ADDED, Hunk
from patchhub.diff.place.finder import FileIndex
from patchhub.diff.place.placement import HunkError, NoMatchError

MAX_FUZZ = 2


class Place(NamedTuple):
    row: int
    """Of the hunk's first old line, even if fuzz ignores that line."""
    fuzz: int


class _Change(NamedTuple):
    start: int
    end: int
    added: list[bytes]


def patch_lines(hunks: Sequence[Hunk], view: FileIndex) -> tuple[bytes, list[Place]]:
    """The patched file, and each hunk's place. Raises HunkError where GNU patch rejects a hunk."""
    result: list[bytes] = []
    places: list[Place] = []
    offset = done = 0

    def append(lines: Sequence[bytes]) -> None:
        if lines and result and not result[-1].endswith(b"\n"):
            result.append(b"\n")
        result.extend(lines)

    for index, hunk in enumerate(hunks):
        place = _place(index, hunk, view, offset, done)
        offset = place.row - hunk.position
        for start, end, added in _changes(hunk, place.row):
            if start < done:
                raise HunkError(index, "matches only above the hunk before it")
            append(view.lines[done:start])
            # GNU patch ends an open last line only before the additions that close a hunk.
            (append if end == place.row + len(hunk.old) else result.extend)(added)
            done = end
        places.append(place)
    append(view.lines[done:])
    return b"".join(result), places


def _changes(hunk: Hunk, row: int) -> Iterator[_Change]:
    for changes, group in groupby(hunk.lines, key=lambda line: line.changes):
        lines = list(group)
        added = [text for kind, text in lines if kind == ADDED]
        start, row = row, row + len(lines) - len(added)
        if changes:
            yield _Change(start, row, added)


def _place(index: int, hunk: Hunk, view: FileIndex, offset: int, done: int) -> Place:
    """Less fuzz beats a smaller offset. A first hunk that fits sooner in reverse counts as applied."""
    for fuzz in range(min(MAX_FUZZ, max(hunk.leading, hunk.trailing)) + 1):
        if (row := _search(hunk, view, fuzz, offset, done)) is not None:
            return Place(row, fuzz)
        if index == 0 and _search(hunk.reversed(), view, fuzz, offset, done) is not None:
            break
    raise NoMatchError(index, "does not match the file")


def _search(hunk: Hunk, view: FileIndex, fuzz: int, offset: int, done: int) -> int | None:
    """`done` lines are written already. The end with less context counts as having lost the rest to fuzz."""
    old, guess = hunk.old, hunk.position + offset
    if not old:
        return guess if guess >= 0 else None
    context = max(hunk.leading, hunk.trailing)
    head, tail = fuzz + hunk.leading - context, fuzz + hunk.trailing - context
    first, last = done, len(view.lines) - len(old) + tail
    skipped = max(head, 0)
    core = tuple(old[skipped : len(old) - max(tail, 0)])
    rows = view.matches(core) if core else range(len(view.lines) + len(old) + 1)

    def between(low: int, high: int) -> Sequence[int]:
        span = range(bisect_left(rows, max(low, 0) + skipped), bisect_right(rows, high + skipped))
        return [rows[at] - skipped for at in (*span[:1], *span[-1:])]

    if head < 0 and hunk.position == 0:
        return 0 if done <= hunk.leading and between(0, min(last, 0)) else None
    if tail < 0:
        end = len(view.lines) - len(old)
        return end if between(max(end, first), end) else None
    # The search moves outwards from the guess, and tries the later line first.
    least = guess - last if guess > last else min(guess - first, 0)
    later = [(row - guess, 0, row) for row in between(guess + least, last)[:1]]
    earlier = [(guess - row, 1, row) for row in between(first, guess - least)[-1:]]
    return min(later + earlier)[2] if later or earlier else None
