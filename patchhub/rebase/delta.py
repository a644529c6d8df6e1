"""What one commit does to one file, compared with what a patch does."""

from collections import Counter
from collections.abc import Iterable, Sequence

from patchhub.diff.lines import edits
from patchhub.rebase.hunks import Change, Hunk
from patchhub.rebase.syntax import indentation_is_meaning
from patchhub.rebase.text import Text, indentation, keys_of, likeness, telling, tokens, weight, words

Net = tuple[Counter[bytes], Counter[bytes]]
"""The keys of the lines gained, and of those lost."""


def net(removed: Iterable[bytes], added: Iterable[bytes]) -> Net:
    was, now = Counter(removed), Counter(added)
    return now - was, was - now


class Delta:
    def __init__(self, old: Text, new: Text) -> None:
        self.old, self.new = old, new
        found = edits(old.lines, new.lines)
        self._edits = [(old.lines[a:a_end], new.lines[b:b_end]) for a, a_end, b, b_end in found]
        removed, added = ([line for edit in self._edits for line in edit[side]] for side in (0, 1))
        self._keys = set(keys_of(added)), set(keys_of(removed))
        self._words = words(added), words(removed)
        self._net = net(keys_of(removed), keys_of(added))

    def has(self, change: Change) -> bool:
        """Whether the commit gains and loses all the lines that the patch does, and keeps no variant."""
        gained, lost = _net_of(change)
        touched = all(
            self._keys[0] | self._keys[1] >= set(filter(telling, h.added_keys)) for h in change.hunks
        )
        return (
            gained <= self._net[0]
            and lost <= self._net[1]
            and touched
            and not any(map(self._varies, change.hunks))
        )

    def within(self, change: Change) -> bool:
        """Whether the commit does something, and nothing that the patch does not."""
        gained, lost = _net_of(change)
        return any(self._net) and self._net[0] <= gained and self._net[1] <= lost

    def makes(self, hunk: Hunk) -> bool:
        """Whether one edit of the commit has the hunk's lines, whatever stands around them."""
        gained, lost = net(hunk.removed_keys, hunk.added_keys)
        if not any(map(telling, gained + lost)) or not (gained <= self._net[0] and lost <= self._net[1]):
            return False
        if hunk.added_keys:
            exact = indentation_is_meaning(self.new.path)
            ours = {
                _form(line, exact=exact)
                for line in hunk.added
                if keys_of([line]) and keys_of([line])[0] in gained
            }
            return any(
                _holds(old, lost)
                and _holds(new, gained)
                and ours <= {_form(line, exact=exact) for line in new}
                for old, new in self._edits
            )
        return any(_holds(old, lost) and not keys_of(new) for old, new in self._edits)

    def replaces(self, hunk: Hunk) -> bool:
        """Whether the commit changes every line that the hunk does, in whatever way."""
        lost = net(hunk.removed_keys, hunk.added_keys)[1]
        return bool(lost) and lost.keys() <= self._keys[1]

    def share(self, hunk: Hunk) -> float:
        """How much of the hunk's change in words this commit makes too."""
        ours, was = words(hunk.added), words(hunk.removed)
        gained, lost = ours - was, was - ours
        if not gained and not lost:
            return float(bool(self._keys[0] & {*hunk.added_keys} or self._keys[1] & {*hunk.removed_keys}))
        return (weight(gained & self._words[0]) + weight(lost & self._words[1])) / weight(gained + lost)

    def _varies(self, hunk: Hunk) -> bool:
        """Whether the commit edited lines that the hunk only removes."""
        lost = Counter(hunk.removed_keys)
        return not hunk.added_keys and any(
            _holds(old, lost) and likeness(hunk.removed, new) >= 0.5 and self._net[0] & Counter(keys_of(new))
            for old, new in self._edits
        )


def _form(line: bytes, *, exact: bool) -> tuple[bytes, ...]:
    return (indentation(line) if exact else b"", *tokens([line]))


def _net_of(change: Change) -> Net:
    hunks = change.hunks
    return net((k for h in hunks for k in h.removed_keys), (k for h in hunks for k in h.added_keys))


def _holds(lines: Sequence[bytes], keys: Counter[bytes]) -> bool:
    return keys <= Counter(keys_of(lines))
