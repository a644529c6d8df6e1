"""Find a hunk's lines in a file, byte for byte or with some differences set aside."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from patchhub.diff.hunks import NBSP
from patchhub.diff.model import USUAL_CONTEXT


class Finder:
    """Finds runs of lines. The rarest line of a run leads the search."""

    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    @cached_property
    def _places(self) -> dict[bytes, list[int]]:
        places: dict[bytes, list[int]] = {}
        for at, line in enumerate(self.lines):
            places.setdefault(line, []).append(at)
        return places

    def holds(self, run: list[bytes], at: int) -> bool:
        return 0 <= at <= len(self.lines) - len(run) and self.lines[at : at + len(run)] == run

    def find(
        self, run: list[bytes], low: int = 0, high: int | None = None, *, backward: bool = False
    ) -> Iterator[int]:
        """The starts of the run from `low` to `high`, both included. An empty run is found nowhere."""
        if not run:
            return iter(())
        lead = min(range(len(run)), key=lambda n: len(self._places.get(run[n], ())))
        places = self._places.get(run[lead], [])
        span = range(
            bisect_left(places, max(low, 0) + lead),
            len(places) if high is None else bisect_right(places, high + lead),
        )
        starts = (places[n] - lead for n in (reversed(span) if backward else span))
        return (at for at in starts if self.holds(run, at))


def without_end(line: bytes) -> bytes:
    return line.rstrip(b"\r\n")


def squeezed(line: bytes) -> bytes:
    """What is left of a line on a web page."""
    return b" ".join(line.replace(NBSP, b" ").split())


class View:
    """A file, compared by a key for each line. Positions are rows of the file, whatever is skipped."""

    def __init__(
        self, lines: list[bytes], key: Callable[[bytes], bytes] = bytes, *, skips_blanks: bool = False
    ) -> None:
        self.lines = lines
        self.key = key
        self.skips_blanks = skips_blanks
        keys = list(map(key, lines))
        self._rows = [row for row, text in enumerate(keys) if text] if skips_blanks else range(len(lines))
        self._finder = Finder(self.run(lines) if skips_blanks else keys)

    def run(self, texts: Iterable[bytes]) -> list[bytes]:
        return [key for key in map(self.key, texts) if key or not self.skips_blanks]

    def find(
        self, run: list[bytes], low: int = 0, high: int | None = None, *, backward: bool = False
    ) -> Iterator[int]:
        last = None if high is None else bisect_right(self._rows, high) - 1
        return (
            self._rows[at]
            for at in self._finder.find(run, bisect_left(self._rows, low), last, backward=backward)
        )

    def at(self, run: list[bytes], row: int) -> int | None:
        """The run's row if it starts at this one, give or take the blank lines that are skipped."""
        if not self.skips_blanks:
            return row if self._finder.holds(run, row) else None
        near = self.find(run, row - USUAL_CONTEXT, row + USUAL_CONTEXT)
        return min(near, key=lambda found: abs(found - row), default=None)

    def end(self, run: list[bytes], row: int) -> int:
        """The row after a run that was found."""
        return self._rows[bisect_left(self._rows, row) + len(run) - 1] + 1 if run else row
