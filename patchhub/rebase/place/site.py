"""Where in a new file to look for a hunk, and what the steps ask about that place."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from patchhub.diff.memoize import memoize
from patchhub.rebase.code.align import Alignment
from patchhub.rebase.code.text import Text, words
from patchhub.rebase.place.restyle import Pair


@dataclass(frozen=True, eq=False)
class Site:
    """A stretch of the old file, of the patched file and of the new file that stand for each other."""

    old: Text
    ours: Text
    new: Text
    old_frame: range
    ours_frame: range
    new_frame: range

    @cached_property
    def diff(self) -> Alignment:
        """What upstream made of the old lines."""
        return Alignment(self.old, self.new, self.old_frame, self.new_frame)

    @cached_property
    def ours_diff(self) -> Alignment:
        """Which of the patched lines upstream has."""
        return Alignment(self.ours, self.new, self.ours_frame, self.new_frame)

    @memoize
    def gained(self, old: range, new: range) -> Counter[bytes]:
        """The words that upstream brought in when it made the old lines into the new."""
        return words(self.new.cut(new)) - words(self.old.cut(old))

    def pairs(self, indices: Sequence[int]) -> list[Pair]:
        """Old lines beside what they became, for those that still exist."""
        found = ((n, self.diff.counterpart(n)) for n in indices if n in self.old_frame)
        return [(self.old.lines[was], self.new.lines[now]) for was, now in found if now is not None]

    def copies(self, keys: Sequence[bytes]) -> tuple[Sequence[range], Sequence[range]]:
        """Where these lines stand together, in the old stretch and in the new."""
        return self.old.find(keys, self.old_frame), self.new.find(keys, self.new_frame)
