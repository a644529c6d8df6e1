"""Which function, or other heading, each row of a file is under."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property

from patchhub.diff.memoize import memoize
from patchhub.diff.place.finder import FileIndex, Run, squeeze_spaces
from patchhub.diff.rendering import is_heading

_MOST_BODIES = 5


class Headings:
    """A heading starts in the first column, or is indented, like a `def` found by a git diff driver."""

    def __init__(self, view: FileIndex) -> None:
        self.view = view
        self.lines = view.lines

    @cached_property
    def _tops(self) -> list[int]:
        return [row for row, line in enumerate(self.lines) if is_heading(line)]

    @cached_property
    def _by_word(self) -> dict[bytes, list[int]]:
        rows: dict[bytes, list[int]] = {}
        for row, line in enumerate(self.lines):
            for word in line.split(None, 1)[:1]:
                rows.setdefault(word, []).append(row)
        return rows

    def _borders(self, word: bytes | None) -> list[int]:
        """The lines that start with a word; with None, those that start in the first column."""
        return self._tops if word is None else self._by_word.get(word, [])

    @memoize
    def _by_text(self, word: bytes | None) -> list[tuple[bytes, int]]:
        return sorted((squeeze_spaces(self.lines[row]), row) for row in self._borders(word))

    @memoize
    def _rows(self, word: bytes | None, heading: bytes) -> list[int]:
        """The rows that match the heading, which the diff may have shortened."""
        texts, wanted = self._by_text(word), squeeze_spaces(heading)
        start = bisect_left(texts, (wanted,))
        stop = bisect_right(texts, wanted, start, key=lambda entry: entry[0][: len(wanted)])
        return sorted(row for _, row in texts[start:stop])

    def _next(self, word: bytes | None, row: int) -> int:
        rows = self._borders(word)
        at = bisect_right(rows, row)
        return rows[at] if at < len(rows) else len(self.lines)

    def covers(self, heading: bytes, row: int) -> bool:
        borders = map(self._borders, (None, heading.split()[0]))
        above = (rows[at - 1] for rows in borders if (at := bisect_left(rows, row)))
        return any(squeeze_spaces(self.lines[top]).startswith(squeeze_spaces(heading)) for top in above)

    @memoize
    def matches(self, heading: bytes, run: Run) -> Sequence[int]:
        """The rows at which a run starts under the heading."""
        words = (None, heading.split()[0]) if heading else ()
        bodies = {(top + 1, self._next(word, top)) for word in words for top in self._rows(word, heading)}
        if len(bodies) > len(self.view.matches(run)):
            return [row for row in self.view.matches(run) if self.covers(heading, row)]
        return sorted({row for low, high in bodies for row in self.view.find(run, low, high)})

    def bodies(self, heading: bytes) -> list[range]:
        """The rows under each of the heading's first few occurrences."""
        word = heading.split()[0]
        tops = self._rows(word, heading)[:_MOST_BODIES]
        return [range(top, min(self._next(None, top), self._next(word, top))) for top in tops]
