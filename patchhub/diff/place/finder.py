"""Find runs of lines in a file, exactly or ignoring whitespace."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from patchhub.diff.memoize import memoize
from patchhub.diff.model import USUAL_CONTEXT
from patchhub.diff.read.hunks import NBSP

Run = tuple[bytes, ...]

_RARE = 16  # up to so many occurrences of a line are simply tried one by one
_SCANS = 8  # so many full scans cost less than building an index
_WIDEST = 12  # lines in an indexed n-gram; so many seldom repeat by chance


class Finder:
    """Finds runs of lines, in a time that does not grow with how often the file repeats itself."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self.lines = tuple(lines)
        self._scans = self._tried = 0

    @cached_property
    def places(self) -> dict[bytes, list[int]]:
        places: dict[bytes, list[int]] = {}
        for at, line in enumerate(self.lines):
            places.setdefault(line, []).append(at)
        return places

    def holds(self, run: Run, at: int) -> bool:
        return 0 <= at <= len(self.lines) - len(run) and self.lines[at : at + len(run)] == run

    @memoize
    def starts(self, run: Run) -> Sequence[int]:
        """Every start of a run, in order. Candidates come from its rarest line, or else its rarest n-gram."""
        if not run:
            return ()
        self._scans += 1
        if self._scans <= _SCANS:
            longest = max(run, key=len)
            if len(rows := [at for at, line in enumerate(self.lines) if line == longest]) <= _RARE:
                return self._matching(run, rows, run.index(longest))
        places: list[Sequence[int]] = [self.places.get(line, ()) for line in run]
        if len(run) > 1 and (fewest := min(map(len, places))) > _RARE:
            self._tried += fewest
            if self._tried > len(self.lines):  # by now an index is cheaper than more scanning
                width = min(len(run), _WIDEST)
                places = [self._ngrams(width).find(run[n : n + width]) for n in range(len(run) - width + 1)]
        lead = min(range(len(places)), key=lambda n: len(places[n]))
        if len(places[lead]) * len(run) > _WIDEST * len(self.lines):
            return list(_scan(self.lines, run))
        return self._matching(run, places[lead], lead)

    def _matching(self, run: Run, rows: Sequence[int], lead: int) -> list[int]:
        return [at - lead for at in rows if self.holds(run, at - lead)]

    @memoize
    def _ngrams(self, width: int) -> "_NGrams":
        return _NGrams(self.lines, width)


class _NGrams:
    """A hash index of every n-gram of `width` lines."""

    def __init__(self, lines: Run, width: int) -> None:
        hashes = list(map(hash, zip(*(islice(lines, n, None) for n in range(width)), strict=False)))
        self._order = memoryview(array("q", sorted(range(len(hashes)), key=hashes.__getitem__)))
        self._hashes = array("q", map(hashes.__getitem__, self._order))

    def find(self, ngram: Run) -> Sequence[int]:
        return self._order[bisect_left(self._hashes, hash(ngram)) : bisect_right(self._hashes, hash(ngram))]


def _scan(lines: Run, run: Run) -> Iterator[int]:
    """Knuth, Morris and Pratt's search, for a long run whose matches overlap."""
    borders = [0]

    def extended(length: int, line: bytes) -> int:
        while length and (length == len(run) or run[length] != line):
            length = borders[length - 1]
        return length + (run[length] == line)

    for line in run[1:]:
        borders.append(extended(borders[-1], line))
    length = 0
    for end, line in enumerate(lines, start=1):
        if (length := extended(length, line)) == len(run):
            yield end - length


def between(rows: Sequence[int], low: int, high: int) -> range:
    """The indices of those sorted rows that lie from `low` to `high`, both included."""
    return range(bisect_left(rows, low), bisect_right(rows, high))


def without_end(line: bytes) -> bytes:
    return line.rstrip(b"\r\n")


def squeeze_spaces(line: bytes) -> bytes:
    """The line with its whitespace collapsed, as a web page shows it."""
    return b" ".join(line.replace(NBSP, b" ").split())


class FileIndex:
    """A file whose lines are compared by `key`. Rows count every line, even if blanks are skipped."""

    def __init__(
        self, lines: Sequence[bytes], key: Callable[[bytes], bytes] = bytes, *, skips_blanks: bool = False
    ) -> None:
        self.lines = lines
        self.key = key
        self.skips_blanks = skips_blanks
        keys = lines if key is bytes else list(map(key, lines))
        self.rows = [row for row, text in enumerate(keys) if text] if skips_blanks else range(len(lines))
        self._finder = Finder(tuple(filter(None, keys)) if skips_blanks else keys)

    def run(self, texts: Iterable[bytes]) -> Run:
        keys = map(self.key, texts)
        return tuple(filter(None, keys) if self.skips_blanks else keys)

    def count(self, key: bytes) -> int:
        return len(self._finder.places.get(key, ()))

    @memoize
    def matches(self, run: Run) -> Sequence[int]:
        """Every row at which a run starts. An empty run is found nowhere."""
        starts = self._finder.starts(run)
        return [self.rows[at] for at in starts] if self.skips_blanks else starts

    def find(
        self, run: Run, low: int = 0, high: int | None = None, *, backward: bool = False
    ) -> Iterator[int]:
        """The matches from `low` to `high`, both included."""
        rows = self.matches(run)
        span = between(rows, low, len(self.lines) if high is None else high)
        return map(rows.__getitem__, reversed(span) if backward else span)

    def at(self, run: Run, row: int) -> int | None:
        """The run's row if it starts at this one, give or take the blank lines that are skipped."""
        if not self.skips_blanks:
            return row if self._finder.holds(run, row) else None
        near = self.find(run, row - USUAL_CONTEXT, row + USUAL_CONTEXT)
        return min(near, key=lambda found: abs(found - row), default=None)

    def end(self, run: Run, row: int) -> int:
        """The row after a run that was found."""
        return self.rows[bisect_left(self.rows, row) + len(run) - 1] + 1 if run else row

    def widened(self, start: int, end: int) -> tuple[int, int]:
        """The range of rows, extended over the blank lines on both sides."""
        nonblank = self._nonblank
        above, below = bisect_left(nonblank, start), bisect_left(nonblank, end)
        return (
            nonblank[above - 1] + 1 if above else 0,
            nonblank[below] if below < len(nonblank) else max(end, len(self.lines)),
        )

    @cached_property
    def _nonblank(self) -> Sequence[int]:
        if self.skips_blanks:
            return self.rows
        return [row for row, line in enumerate(self.lines) if squeeze_spaces(line)]
