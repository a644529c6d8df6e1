"""Signs that GNU patch puts a hunk where its author did not mean it to go."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from patchhub.diff.model import Hunk
from patchhub.diff.place.finder import FileIndex, squeeze_spaces
from patchhub.diff.place.gnu import Place
from patchhub.diff.place.headings import Headings

_COMMON = 50  # a line that the file has more often than this says nothing about a place
_WORD = re.compile(rb"\w")


class Sign(NamedTuple):
    cause: str
    """It completes "GNU patch puts the hunk at line 7, ..."."""
    is_stated: bool = False
    """The patch itself names another place, so this rests on no weighing of context lines."""


def misplaced(hunks: Sequence[Hunk], places: Sequence[Place], view: FileIndex) -> Iterator[tuple[int, Sign]]:
    """The index of each doubtful hunk, and why."""
    file, offset = _File(view), 0
    for index, (hunk, place) in enumerate(zip(hunks, places, strict=True)):
        if hunk.old and (sign := file.sign(hunk, place, is_expected=place.row == hunk.position + offset)):
            yield index, sign
        offset = place.row - hunk.position


class _File:
    def __init__(self, view: FileIndex) -> None:
        self._view, self._headings = view, Headings(view)

    @cached_property
    def _loose(self) -> FileIndex:
        return FileIndex(self._view.lines, squeeze_spaces)

    def sign(self, hunk: Hunk, place: Place, *, is_expected: bool) -> Sign | None:
        heading, (row, fuzz) = hunk.heading, place
        is_headed = bool(heading) and self._covers(hunk, row)
        is_astray = bool(heading) and not is_headed and bool(self._headings.bodies(heading))
        if not fuzz and not is_astray and (is_expected or is_headed):
            return None
        votes = self._votes(hunk)
        ours = votes[row]
        # An inserted line splits one place's votes between neighbouring rows.
        rivals = [(count, -at) for at, count in votes.items() if abs(at - row) >= len(hunk.old)]
        if is_astray and (fuzz or any(2 * n > ours and self._covers(hunk, -at) for n, at in rivals)):
            return Sign(
                f"which is not in `{heading.decode(errors='replace')}` as its @@ line says", is_stated=True
            )
        best, at = max(rivals, default=(0, 0))
        if best > ours and not (is_headed and not self._covers(hunk, -at)):
            return Sign(f"though it matches better at line {1 - at}")
        if best == ours > 0 and not (is_expected or is_headed):
            return Sign(f"though it matches as well at line {1 - at}")
        lines = self._view.lines[row : row + len(hunk.old)]
        pairs = zip(self._loose.run(hunk.old), self._loose.run(lines), strict=False)
        if fuzz and not any(one == other and _WORD.search(one) for one, other in pairs):
            return Sign("where none of its words match")
        return None

    def _covers(self, hunk: Hunk, row: int) -> bool:
        """Fuzz may ignore lines above the heading, so the first change counts too."""
        return any(self._headings.covers(hunk.heading, at) for at in (row, row + hunk.leading))

    def _votes(self, hunk: Hunk) -> Counter[int]:
        """For each row, how many of the hunk's old lines match if it starts there."""
        loose = self._loose
        telling = (
            (n, key)
            for n, key in enumerate(loose.run(hunk.old))
            if _WORD.search(key) and loose.count(key) <= _COMMON
        )
        return Counter(row - n for n, key in telling for row in loose.matches((key,)) if row >= n)
