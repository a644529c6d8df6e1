"""Where each hunk goes in a file. Repeated text is placed by evidence, or refused."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from patchhub.diff.model import Hunk
from patchhub.diff.rendering import is_heading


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
        """The starts of the run from `low` to `high`, both included. The run may not be empty."""
        lead = min(range(len(run)), key=lambda n: len(self._places.get(run[n], ())))
        places = self._places.get(run[lead], [])
        span = range(
            bisect_left(places, max(low, 0) + lead),
            len(places) if high is None else bisect_right(places, high + lead),
        )
        starts = (places[n] - lead for n in (reversed(span) if backward else span))
        return (at for at in starts if self.holds(run, at))
