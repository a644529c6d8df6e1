"""Find each hunk's row. A hunk that matches at several places is refused unless evidence picks one."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from patchhub.diff.memoize import memoize
from patchhub.diff.model import Hunk
from patchhub.diff.place.finder import FileIndex, between, squeeze_spaces
from patchhub.diff.place.headings import Headings

_NO_CONTEXT = "has no context, and the file has changed, so its place is ambiguous"


class HunkError(Exception):
    """A hunk does not fit. `cause` completes the sentence "Hunk 2 of x ..."."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index
        self.cause = cause


class TruncatedHunkError(HunkError):
    """The hunk has lost its end."""


class NoMatchError(HunkError):
    """The hunk's lines are nowhere in the file, so a more lenient comparison may be tried."""


def place(hunks: Sequence[Hunk], view: FileIndex, *, is_base: bool | None) -> list[int]:
    """The row of each hunk. `is_base` says whether the file has the old blob id; None if there is none."""
    return _Placer(hunks, view).place(is_base=is_base)


class _Placer:
    def __init__(self, hunks: Sequence[Hunk], view: FileIndex) -> None:
        self.hunks = hunks
        self.view = view
        self.runs = [view.run(hunk.old) for hunk in hunks]
        self.headings = Headings(view)

    def place(self, *, is_base: bool | None) -> list[int]:
        stated = [self._at_offset(index, 0) for index in range(len(self.hunks))]
        rows = [row for row in stated if row is not None]
        if len(rows) == len(stated) and is_base:
            return rows
        if len(rows) < len(stated) or any(self._is_under_heading(*pair) is False for pair in enumerate(rows)):
            rows = self._search(is_stale=is_base is False)
        elif is_base is False and all(hunk.leading or hunk.trailing for hunk in self.hunks):
            self._require_anchor(rows)
        if is_base is False and not any(self.runs) and self.view.lines:
            raise HunkError(0, _NO_CONTEXT)
        offset = 0
        for index, row in enumerate(rows):
            self._check_not_applied(index, row, offset)
            self._check_not_similar_code(index, row, offset)
            offset = row - self.hunks[index].position
        return rows

    def _at_offset(self, index: int, offset: int) -> int | None:
        hunk = self.hunks[index]
        if not self.runs[index]:
            fits = not hunk.old and 0 <= hunk.position + offset <= len(self.view.lines)
            return hunk.position + offset if fits and (hunk.numbered or not self.view.lines) else None
        return self.view.at(self.runs[index], hunk.position + offset) if hunk.numbered else None

    def _is_under_heading(self, index: int, row: int) -> bool | None:
        heading = self.hunks[index].heading
        return self.headings.covers(heading, row) if heading else None

    def _has_lost_heading(self, index: int) -> bool:
        heading = self.hunks[index].heading
        return bool(heading) and not self.headings.bodies(heading)

    def _step(self, index: int) -> int:
        """How far below a hunk the next one must start. Only their context may overlap."""
        following = self.hunks[index + 1].leading if index + 1 < len(self.hunks) else 0
        return max(len(self.runs[index]) - self.hunks[index].trailing - following, bool(self.runs[index]))

    def _require_anchor(self, rows: list[int]) -> None:
        """The file is not the base, so one hunk at least must be placed by more than its line number."""
        for index, row in enumerate(rows):
            with suppress(HunkError):
                if self._choose(index, 0, len(self.view.lines), set()) == row:
                    return
        self._search(is_stale=True)

    def _search(self, *, is_stale: bool) -> list[int]:
        for index, run in enumerate(self.runs):
            if self.hunks[index].old and not self.view.matches(run):
                raise NoMatchError(index, "does not match the file")
        bounds = self._bounds()
        settled = {index: low for index, (low, high) in bounds.items() if low == high}
        anchors = sorted(settled)
        rows: list[int] = []
        for index in range(len(self.hunks)):
            if index in settled:
                rows.append(settled[index])
                continue
            below = bisect_left(anchors, index)
            neighbours = [(n, settled[n]) for n in anchors[below : below + 1]]
            neighbours += [(index - 1, rows[-1])] if rows else []
            offsets = {row - self.hunks[n].position for n, row in neighbours}
            if not offsets and (not self.runs[index] or not (is_stale or self._has_lost_heading(index))):
                offsets = {0}
            low, high = bounds.get(index, (0, len(self.view.lines)))
            rows.append(
                self._choose(index, max(low, rows[-1] + self._step(index - 1) if rows else 0), high, offsets)
            )
        return rows

    def _bounds(self) -> dict[int, tuple[int, int]]:
        """Each hunk's first and last possible row, given that the hunks are in order."""
        searchable = [index for index, run in enumerate(self.runs) if run]
        firsts, low = {}, 0
        for index in searchable:
            found = next(self.view.find(self.runs[index], low), None)
            if found is None:
                return self._out_of_order(index)
            firsts[index], low = found, found + self._step(index)
        bounds, high = {}, None
        for index in reversed(searchable):
            high = None if high is None else high - self._step(index)
            high = next(self.view.find(self.runs[index], firsts[index], high, backward=True))
            bounds[index] = firsts[index], high
        return bounds

    def _out_of_order(self, culprit: int) -> dict[int, tuple[int, int]]:
        """The hunks match out of order, so code was moved. That is safe only if each matches exactly once."""
        found = [self.view.matches(run) for run in self.runs]
        if any(len(rows) != 1 for rows in found):
            raise HunkError(culprit, "matches only above the hunk before it, so its place is ambiguous")
        return {index: (rows[0], rows[0]) for index, rows in enumerate(found)}

    def _choose(self, index: int, low: int, high: int, offsets: set[int]) -> int:
        """Choose among matches: by the heading, then the neighbours' offset, then the file's start or end."""
        hunk, run = self.hunks[index], self.runs[index]
        hits = {
            row
            for offset in offsets
            if (row := self._at_offset(index, offset)) is not None and low <= row <= high
        }
        if (
            len(hits) == 1
            and self._is_under_heading(index, min(hits)) is not False
            and (run or len(offsets) == 1)
        ):
            return min(hits)
        if not run:
            raise HunkError(index, _NO_CONTEXT)
        rows = self.headings.matches(hunk.heading, run)
        if not between(rows, low, high):
            rows = self.view.matches(run)
        pool = between(rows, low, high)
        if len(pool) == 1:
            return rows[pool[0]]
        if len(near := [row for row in hits if between(rows, row, row)]) == 1:
            return near[0]
        if (
            pool
            and hunk.trailing == 0 < hunk.leading
            and self.view.end(run, rows[pool[-1]]) == len(self.view.lines)
        ):
            return rows[pool[-1]]
        if pool and hunk.leading == 0 < hunk.trailing and rows[pool[0]] == 0:
            return 0
        places = ", ".join(str(rows[at] + 1) for at in pool[:5])
        raise HunkError(
            index,
            f"is ambiguous: it matches at several places (lines {places}), and nothing shows which is meant",
        )

    def _check_not_applied(self, index: int, row: int, offset: int) -> None:
        """Reject a hunk whose new text is a better match. The old text may still match, here or in a copy."""
        hunk = self.hunks[index]
        new = self.view.run(hunk.new)
        if new == self.runs[index]:
            return
        expected = hunk.position + offset

        def rank(at: int, length: int) -> tuple[bool, int, int]:
            return (
                not self._is_under_heading(index, at),
                min(abs(at - expected), abs(at - hunk.position)),
                -length,
            )

        ours = rank(row, len(self.runs[index]))
        is_unheaded, reach, _ = ours
        headed = self.headings.matches(hunk.heading, new)
        for centre in {expected, hunk.position}:
            low, high = centre - reach, centre + reach
            near = map(headed.__getitem__, between(headed, low, high))
            others = chain(headed, self.view.find(new, low, high)) if is_unheaded else near
            for other in others:
                inside = row <= other and other + len(new) <= row + len(self.runs[index])
                if not inside and rank(other, len(new)) < ours:
                    raise HunkError(index, f"is already applied, at line {other + 1}")

    def _check_not_similar_code(self, index: int, row: int, offset: int) -> None:
        """Reject a match in similar code elsewhere, if the hunk's own place still exists but has changed."""
        hunk, run = self.hunks[index], self.runs[index]
        headed = self._is_under_heading(index, row)
        if headed or not run:
            return
        homes = self.headings.bodies(hunk.heading) if hunk.heading else []
        expected = max(hunk.position + offset, 0)
        if hunk.numbered and self.view.at(run, expected) is None:
            homes.append(range(expected, expected + len(hunk.old)))
        end = self.view.end(run, row)
        bodies = (self._line_set(home) for home in homes if home.stop <= row or home.start >= end)
        words = {squeeze_spaces(line) for line in hunk.old if len(line.strip()) > 2}
        if len(words) > 2 and any(2 * len(words & body) > len(words) for body in bodies):
            raise HunkError(
                index, f"no longer matches at its own place, and the match at line {row + 1} is other code"
            )

    @memoize
    def _line_set(self, rows: range) -> set[bytes]:
        return set(map(squeeze_spaces, self.view.lines[rows.start : rows.stop]))
