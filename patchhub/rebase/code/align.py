"""Maps the lines of an old file to the lines of the new one."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from patchhub.diff.line_diff import edits
from patchhub.diff.memoize import memoize
from patchhub.rebase.code.text import Text, is_distinctive, keys_of, position, similarity, width, words

_MIN_EDIT_SIMILARITY = 0.55  # for one line to count as an edit of another
_ENOUGH = 20  # this many unchanged lines on each side identify a place
_SUPPORT = 3  # with this many unchanged neighbours, the nth copy of a line is taken to be the nth
_WIDEST_GAP = 2500  # pairs of lines; in a larger rewrite, edited lines are not paired


class Alignment:
    """A diff: matches equal lines one to one and in order, within a range (a frame) of each file.

    Distinctive lines are matched first, ignoring whitespace. Braces and blank lines only fill the gaps, since
    they would match any two pieces of code. The ends of the two frames always match.
    """

    def __init__(self, old: Text, new: Text, old_frame: range, new_frame: range) -> None:
        self.old, self.new = old, new
        self.old_frame, self.new_frame = old_frame, new_frame
        self.match = {
            self.old_frame.start - 1: self.new_frame.start - 1,
            self.old_frame.stop: self.new_frame.stop,
        }
        self._match_frames(*self._trim(self.old_frame, self.new_frame))

    @cached_property
    def _matched(self) -> list[int]:
        return sorted(self.match)

    @cached_property
    def _kept(self) -> set[int]:
        return set(self.match.values())

    def is_new(self, index: int) -> bool:
        """Whether upstream wrote this line of the new file."""
        return index in self.new_frame and index not in self._kept

    def gap(self, start: int, end: int) -> tuple[range, range]:
        """The old and the new lines between the nearest matches before `start` and from `end` on."""
        above = self._matched[bisect_left(self._matched, start) - 1]
        below = self._matched[bisect_left(self._matched, end)]
        return range(above + 1, below), range(self.match[above] + 1, self.match[below])

    def gap_around(self, start: int, end: int) -> tuple[range, range]:
        """As `gap`, for old lines together with the blank lines around them."""
        above, below = self.neighbours(start, end)
        return self.gap(above + 1, below)

    def image(self, start: int, end: int) -> range | None:
        """Where old lines are now, if they are still together. Blank lines may have come or gone."""
        solid = [n for n in range(start, end) if n not in self.old_frame or self.old.keys[n]]
        if not solid or any(n not in self.match for n in solid):
            return None
        lines = range(self.match[solid[0]], self.match[solid[-1]] + 1)
        found = sum(1 for n in lines if n not in self.new_frame or self.new.keys[n])
        return lines if found == len(solid) else None

    def counterpart(self, index: int) -> int | None:
        """The new line that equals an old line, or that upstream made of it by an edit."""
        if index in self.match:
            return self.match[index]
        return self._pair(*self.gap(index, index)).get(index)

    def neighbours(self, start: int, end: int) -> tuple[int, int]:
        """The nearest old lines around a span that are not blank."""
        above = max(self.old.nonblank(start - 1, -1), self.old_frame.start - 1)
        return above, min(self.old.nonblank(end, 1), self.old_frame.stop)

    def is_unambiguous(self, start: int, end: int) -> bool:
        """Whether matched old lines, with the unchanged ones around them, identify exactly one place.

        This is needed because a diff picks any of several equal blocks when upstream adds or removes one.
        """
        ends, cut_short = [start, end - 1], False
        for side in (0, 1):
            for _ in range(_ENOUGH):
                if ends[side] not in self.old_frame:
                    return True
                beyond = self.neighbours(ends[side], ends[side] + 1)[side]
                if self.image(min(ends[side], beyond), max(ends[side], beyond) + 1) is None:
                    cut_short = True
                    break
                ends[side] = beyond
        if not cut_short or ends[0] not in self.old_frame or ends[1] not in self.old_frame:
            return True
        supported = len(keys_of(self.old.lines[ends[0] : ends[1] + 1])) >= end - start + _SUPPORT
        return self._same_copy(ends[0], ends[1] + 1) or (supported and self._same_copy(start, end))

    def _same_copy(self, start: int, end: int) -> bool:
        """Whether these lines occur as often as before, and the nth of them is matched to the nth."""
        keys = keys_of(self.old.lines[start:end])
        then, now = self.old.find(keys, self.old_frame), self.new.find(keys, self.new_frame)
        same_rank = position(then, start) == position(now, self.match[start])
        return any(map(is_distinctive, keys)) and len(then) == len(now) and same_rank

    def _trim(self, old: range, new: range) -> tuple[range, range]:
        """Match what is byte for byte the same at both ends, and return the rest."""
        a, b = self.old.lines, self.new.lines
        size, head, tail = min(len(old), len(new)), 0, 0
        while head < size and a[old.start + head] == b[new.start + head]:
            head += 1
        while head + tail < size and a[old.stop - 1 - tail] == b[new.stop - 1 - tail]:
            tail += 1
        # A brace that closes the last shared line's block is not the one that closes the file's last block.
        while tail and not is_distinctive(self.old.keys[old.stop - tail]):
            tail -= 1
        self.match.update(zip(old[:head], new[:head], strict=True))
        self.match.update(zip(old[len(old) - tail :], new[len(new) - tail :], strict=True))
        return old[head : len(old) - tail], new[head : len(new) - tail]

    def _match_frames(self, old: range, new: range) -> None:
        a = [n for n in old if is_distinctive(self.old.keys[n])]
        b = [n for n in new if is_distinctive(self.new.keys[n])]
        pairs = equal_pairs([self.old.keys[n] for n in a], [self.new.keys[n] for n in b])
        above = (old.start - 1, new.start - 1)
        for here in (*((a[x], b[y]) for x, y in pairs), (old.stop, new.stop)):
            self.match[here[0]] = here[1]
            if here[0] > above[0] + 1 and here[1] > above[1] + 1:
                self._fill(range(above[0] + 1, here[0]), range(above[1] + 1, here[1]))
            above = here

    def _fill(self, old: range, new: range) -> None:
        a, b = [n for n in old if self.old.keys[n]], [n for n in new if self.new.keys[n]]
        if [self.old.keys[n] for n in a] == [self.new.keys[n] for n in b]:
            self.match.update(zip(a, b, strict=True))
            stops = [(old.start - 1, new.start - 1), *zip(a, b, strict=True), (old.stop, new.stop)]
            for (x, y), (next_x, next_y) in pairwise(stops):
                self.match.update(zip(range(x + 1, next_x), range(y + 1, next_y), strict=False))
            return
        while old and new and self._continues(old[0], new[0], -1):
            self.match[old[0]] = new[0]
            old, new = old[1:], new[1:]
        while old and new and self._continues(old[-1], new[-1], 1):
            self.match[old[-1]] = new[-1]
            old, new = old[:-1], new[:-1]
        pairs = equal_pairs(self.old.cut(old), self.new.cut(new))
        self.match.update((old[x], new[y]) for x, y in pairs if self.old.keys[old[x]])

    def _continues(self, a: int, b: int, step: int) -> bool:
        """Whether two lines are equal, and indented alike relative to the matched lines beside them."""
        if self.old.keys[a] != self.new.keys[b]:
            return False
        if self.old.lines[a] == self.new.lines[b] or not self.old.keys[a]:
            return True
        x, y = self.old.nonblank(a + step, step), self.new.nonblank(b + step, step)
        return x in self.old_frame and y in self.new_frame and self._shift(a, b) == self._shift(x, y)

    def _shift(self, a: int, b: int) -> int:
        return width(self.new.lines[b]) - width(self.old.lines[a])

    @memoize
    def _pair(self, old: range, new: range) -> dict[int, int]:
        """Pair old and new lines of a rewritten range, most similar first, keeping their order."""
        if not 0 < len(old) * len(new) <= _WIDEST_GAP:
            return {}
        was, now = (
            {n: words([text.lines[n]]) for n in span} for text, span in ((self.old, old), (self.new, new))
        )
        scores = [
            (-similarity(a, b), x, y)
            for x, a in was.items()
            for y, b in now.items()
            if not a.keys().isdisjoint(b)
        ]
        partners: dict[int, int] = {}
        for score, x, y in sorted(scores):
            if -score >= _MIN_EDIT_SIMILARITY and all((x - a) * (y - b) > 0 for a, b in partners.items()):
                partners[x] = y
        return partners


def equal_pairs(a: Sequence[bytes], b: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """The positions that a diff of two sequences leaves unchanged."""
    if set(a).isdisjoint(b):
        return
    x = y = 0
    for edit in edits(a, b):
        yield from zip(range(x, edit.a_start), range(y, edit.b_start), strict=True)
        x, y = edit.a_end, edit.b_end
    yield from zip(range(x, len(a)), range(y, len(b)), strict=True)
