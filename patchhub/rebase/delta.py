"""What one commit does to one file, compared with what a patch does."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from patchhub.diff.lines import edits
from patchhub.rebase.hunks import Change, Hunk
from patchhub.rebase.scopes import scopes
from patchhub.rebase.syntax import indentation_is_meaning
from patchhub.rebase.text import Text, indentation, keys_of, likeness, names, telling, tokens, weight, words

Net = tuple[Counter[bytes], Counter[bytes]]
"""The keys of the lines gained, and of those lost."""

_DECISIVE = re.compile(rb"\d+|[<>=!]=|[<>]|&&|\|\||[Tt]rue|[Ff]alse")
_DISABLED = re.compile(rb"#\s*if\s+0\b(?!.*#\s*e)|/\*(?!.*\*/)", re.DOTALL)


def net(removed: Iterable[bytes], added: Iterable[bytes]) -> Net:
    was, now = Counter(removed), Counter(added)
    return now - was, was - now


class Delta:
    def __init__(self, old: Text, new: Text) -> None:
        self.old, self.new = old, new
        self._spans = found = edits(old.lines, new.lines)
        self._edits = [(old.lines[a:a_end], new.lines[b:b_end]) for a, a_end, b, b_end in found]
        removed, added = ([line for edit in self._edits for line in edit[side]] for side in (0, 1))
        self._added = added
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
            and all(map(self._reindents, change.hunks))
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
                and _live([key for key in hunk.added_keys if key in gained and telling(key)], new)
                for old, new in self._edits
            )
        # Lines that went together with the code on both sides of them may only have moved.
        text = hunk.old
        around = range(text.solid(hunk.start - 1, -1), text.solid(hunk.end, 1) + 1)
        wider = Counter(keys_of(text.cut(around)))
        return any(
            _holds(old, lost) and not keys_of(new) and not _holds(old, wider) for old, new in self._edits
        )

    def astray(self, hunk: Hunk) -> bool:
        """Whether the commit leaves the hunk's function alone, and has its lines in an unrelated one."""
        gained, lost = net(hunk.removed_keys, hunk.added_keys)
        own = scopes(hunk.old).around(hunk.start, hunk.end)
        if own is None or not (gained or lost):
            return False
        key = max(gained or lost, key=len)
        text, side = (self.new, 2) if gained else (self.old, 0)
        spots = (n for span in self._spans for n in range(span[side], span[side + 1]) if text.keys[n] == key)
        found = [scopes(text).around(n, n + 1) for n in spots]
        callers = scopes(text).named(own.names)
        called = names(line for scope in callers for line in text.cut(scope.lines[1:]))
        return bool(found) and all(
            scope
            and scope.names != own.names
            and scope.names[-1].rpartition(b":")[2] not in called
            and (callers or scopes(hunk.old).named(scope.names))
            for scope in found
        )

    def contradicts(self, hunk: Hunk) -> bool:
        """Whether the commit has a line of the hunk, but with another number, comparison or block."""
        exact = indentation_is_meaning(self.new.path)
        theirs = {_form(line, exact=exact) for line in self._added}
        blurred = set(map(_blurred, theirs))
        ours = (_form(line, exact=exact) for line in hunk.added if any(map(telling, keys_of([line]))))
        return any(form not in theirs and _blurred(form) in blurred for form in ours)

    def _reindents(self, hunk: Hunk) -> bool:
        """Whether the commit makes the hunk's change of whitespace alone, if that is what the hunk is."""
        return hunk.blank or hunk.removed_keys != hunk.added_keys or set(hunk.added) <= set(self._added)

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


def _blurred(form: tuple[bytes, ...]) -> tuple[bytes, ...]:
    return tuple(b"" if _DECISIVE.fullmatch(token) else token for token in form[1:])


def _live(keys: Sequence[bytes], lines: Sequence[bytes]) -> bool:
    """Whether the lines have these keys in this order, and not inside a comment or `#if 0`."""
    found = [b"".join(line.split()) for line in lines]
    remaining = iter(found)
    if not all(key in remaining for key in keys):
        return False
    return not keys or not _DISABLED.search(b"".join(lines[: found.index(keys[0])]))


def _net_of(change: Change) -> Net:
    hunks = change.hunks
    return net((k for h in hunks for k in h.removed_keys), (k for h in hunks for k in h.added_keys))


def _holds(lines: Sequence[bytes], keys: Counter[bytes]) -> bool:
    return keys <= Counter(keys_of(lines))
