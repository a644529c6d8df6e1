"""The part of a file, usually one function, in which the merge steps look for a hunk's place."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.align import Alignment
from patchhub.rebase.code.text import Text, words
from patchhub.rebase.hunks import Hunk
from patchhub.rebase.place.restyle import Pair

_SLACK = 60  # lines


@dataclass(frozen=True, eq=False)
class Site:
    """Corresponding line ranges of the old file, the patched file (`ours`) and upstream's new file."""

    old: Text
    ours: Text
    new: Text
    old_frame: range
    ours_frame: range
    new_frame: range

    @cached_property
    def diff(self) -> Alignment:
        """Aligns the old lines with upstream's."""
        return Alignment(self.old, self.new, self.old_frame, self.new_frame)

    @cached_property
    def ours_diff(self) -> Alignment:
        """Aligns the patched lines with upstream's."""
        return Alignment(self.ours, self.new, self.ours_frame, self.new_frame)

    @memoize
    def gained(self, old: range, new: range) -> Counter[bytes]:
        """The words that upstream added between these old and new lines."""
        return words(self.new.cut(new)) - words(self.old.cut(old))

    def edit_at(self, hunk: Hunk) -> tuple[range, range] | None:
        """The old and new lines around a hunk, if upstream added words there, in an edit of like size."""
        was, now = self.diff.gap_around(hunk.start, hunk.end)
        is_near = len(was) + len(now) <= 2 * (len(hunk.removed) + len(hunk.added)) + _SLACK
        return (was, now) if is_near and self.gained(was, now) else None

    def pairs(self, indices: Sequence[int]) -> list[Pair]:
        """Each of these old lines that still exists, paired with its new version."""
        found = ((n, self.diff.counterpart(n)) for n in indices if n in self.old_frame)
        return [(self.old.lines[was], self.new.lines[now]) for was, now in found if now is not None]

    def copies(self, keys: Sequence[bytes]) -> tuple[Sequence[range], Sequence[range]]:
        """The occurrences of a run of lines, in the old range and in the new."""
        return self.old.find(keys, self.old_frame), self.new.find(keys, self.new_frame)
