"""Compares one commit's change to a file with a patch's change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from patchhub.diff.line_diff import edits
from patchhub.diff.memoize import memoize
from patchhub.diff.repair.indentation import indent_of
from patchhub.rebase.code.scopes import scopes
from patchhub.rebase.code.syntax import indentation_is_meaning, kind
from patchhub.rebase.code.text import (
    Text,
    is_distinctive,
    keys_of,
    names_in,
    position,
    similarity,
    tokens,
    weight,
    words,
)
from patchhub.rebase.hunks import FileChange, Hunk

Net = tuple[Counter[bytes], Counter[bytes]]
"""The keys of the lines gained, and of those lost."""
Form = tuple[bytes, ...]
"""A line as its indent, in languages where that matters, and its tokens."""

_DECISIVE = re.compile(rb"\d+|[<>=!]=|[<>]|&&|\|\||[Tt]rue|[Ff]alse")
_SWITCH = re.compile(rb"#\s*if\s+0\b|#\s*e|/\*|\*/")


class _Edit:
    """One run of lines that a commit replaces. It caches, since many hunks may be compared with it."""

    def __init__(self, path: str, old: Sequence[bytes], new: Sequence[bytes]) -> None:
        self.new = Text(path, b"".join(new))
        self.old_keys, self.new_keys = Counter(keys_of(old)), Counter(keys_of(new))

    @cached_property
    def forms(self) -> set[Form]:
        return _forms(self.new.path, self.new.lines)

    @cached_property
    def words(self) -> Counter[bytes]:
        return words(self.new.lines)

    @cached_property
    def weight(self) -> int:
        return weight(self.words)

    def is_live(self, keys: Sequence[bytes]) -> bool:
        """Whether the new lines have these keys in this order, and not inside a comment or `#if 0`."""
        row = -1
        for key in keys:
            runs = self.new.find([key])
            if (at := position(runs, row + 1)) == len(runs):
                return False
            row = runs[at].start
        return not keys or not self._disabled[self.new.find(keys[:1])[0].start]

    @cached_property
    def _disabled(self) -> list[bool]:
        """For each new line, whether a comment or an `#if 0` is open above it."""
        states, in_comment, switched_off = [], False, False
        for line in self.new.lines:
            states.append(in_comment or switched_off)
            for mark in _SWITCH.findall(line):
                if mark.startswith(b"#"):
                    switched_off = mark.endswith(b"0")
                else:
                    in_comment = mark == b"/*"
        return states


@memoize
def net_of(hunk: Hunk) -> Net:
    return _net(hunk.removed_keys, hunk.added_keys)


class CommitDiff:
    def __init__(self, old: Text, new: Text) -> None:
        self.old, self.new = old, new
        self._spans = edits(old.lines, new.lines)
        self._removed = [line for edit in self._spans for line in old.lines[edit.a_start : edit.a_end]]
        self._added = [line for edit in self._spans for line in new.lines[edit.b_start : edit.b_end]]
        added, removed = keys_of(self._added), keys_of(self._removed)
        self._keys = set(added), set(removed)
        self._net = _net(removed, added)

    @cached_property
    def _words(self) -> tuple[Counter[bytes], Counter[bytes]]:
        return words(self._added), words(self._removed)

    @cached_property
    def _added_lines(self) -> set[bytes]:
        return set(self._added)

    @cached_property
    def _by_key(self) -> tuple[dict[bytes, list[_Edit]], dict[bytes, list[_Edit]]]:
        """The edits that add each line, and those that remove it. Equal edits count as one."""
        index: tuple[dict[bytes, list[_Edit]], dict[bytes, list[_Edit]]] = {}, {}
        sides = ((self.old.lines[a:a_end], self.new.lines[b:b_end]) for a, a_end, b, b_end in self._spans)
        for old, new in dict.fromkeys((tuple(old), tuple(new)) for old, new in sides):
            edit = _Edit(self.new.path, old, new)
            for holders, keys in zip(index, (edit.new_keys, edit.old_keys), strict=True):
                for key in keys:
                    holders.setdefault(key, []).append(edit)
        return index

    def _edits(self, gained: Counter[bytes], lost: Counter[bytes]) -> Iterator[_Edit]:
        """The edits that add all of some lines, and remove all of some others."""
        sides = zip(self._by_key, (gained, lost), strict=True)
        likely = min((holders.get(key, []) for holders, keys in sides for key in keys), key=len, default=[])
        return (edit for edit in likely if _within(lost, edit.old_keys) and _within(gained, edit.new_keys))

    def has(self, change: FileChange) -> bool:
        """Whether the commit adds and removes all the lines that the patch does, and keeps no edited copy."""
        gained, lost = _net_of_all(change)
        added = (key for hunk in change.hunks for key in hunk.added_keys if is_distinctive(key))
        touched = all(key in self._keys[0] or key in self._keys[1] for key in added)
        return (
            _within(gained, self._net[0])
            and _within(lost, self._net[1])
            and touched
            and all(map(self._reindents, change.hunks))
            and not any(map(self._varies, change.hunks))
        )

    def within(self, change: FileChange) -> bool:
        """Whether the commit's change is a non-empty subset of the patch's."""
        return any(self._net) and all(map(_within, self._net, _net_of_all(change)))

    def makes(self, hunk: Hunk) -> bool:
        """Whether one edit of the commit has the hunk's lines, whatever their context."""
        gained, lost = net_of(hunk)
        if not any(map(is_distinctive, gained + lost)) or not all(map(_within, (gained, lost), self._net)):
            return False
        if hunk.added_keys:
            ours = _forms(self.new.path, (line for line in hunk.added if b"".join(line.split()) in gained))
            live = [key for key in hunk.added_keys if key in gained and is_distinctive(key)]
            return any(ours <= edit.forms and edit.is_live(live) for edit in self._edits(gained, lost))
        # Lines that were removed together with both neighbours may only have moved.
        wider = Counter(keys_of(hunk.old.cut(hunk.with_neighbours)))
        return any(
            not edit.new_keys and not _within(wider, edit.old_keys) for edit in self._edits(gained, lost)
        )

    def elsewhere(self, hunk: Hunk) -> bool:
        """Whether the commit leaves the hunk's function alone, and has its lines in an unrelated one."""
        gained, lost = net_of(hunk)
        own = scopes(hunk.old).around(hunk.start, hunk.end)
        if own is None or not (gained or lost):
            return False
        text = self.new if gained else self.old
        found = self._places(text).get(max(gained or lost, key=len), set())
        if not found or None in found or own.names in found:
            return False
        callers = scopes(text).named(own.names)
        return all(
            names
            and not any(names[-1].rpartition(b":")[2] in names_in(text, scope.lines[1:]) for scope in callers)
            and (callers or scopes(hunk.old).named(names))
            for names in found
        )

    @memoize
    def _places(self, text: Text) -> dict[bytes, set[tuple[bytes, ...] | None]]:
        """For each line that the commit changes on one side, the names of the functions in which it does."""
        side = 2 if text is self.new else 0
        places: dict[bytes, set[tuple[bytes, ...] | None]] = {}
        for row in (row for span in self._spans for row in range(span[side], span[side + 1])):
            scope = scopes(text).around(row, row + 1)
            places.setdefault(text.keys[row], set()).add(scope.names if scope else None)
        return places

    def contradicts(self, hunk: Hunk) -> bool:
        """Whether the commit has a line of the hunk, but with another number, comparison or block."""
        theirs, blurred = self._added_forms
        ours = _forms(self.new.path, (it for it in hunk.added if any(map(is_distinctive, keys_of([it])))))
        return any(form not in theirs and _blurred(form) in blurred for form in ours)

    @cached_property
    def _added_forms(self) -> tuple[set[Form], set[Form]]:
        forms = _forms(self.new.path, self._added_lines)
        return forms, set(map(_blurred, forms))

    def _reindents(self, hunk: Hunk) -> bool:
        """For a hunk that changes only whitespace, whether the commit does the same. True for any other."""
        return hunk.blank or hunk.removed_keys != hunk.added_keys or self._added_lines.issuperset(hunk.added)

    def replaces(self, hunk: Hunk) -> bool:
        """Whether the commit changes every line that the hunk does, in whatever way."""
        lost = net_of(hunk)[1]
        return bool(lost) and lost.keys() <= self._keys[1]

    def share(self, hunk: Hunk) -> float:
        """The fraction of the hunk's added and removed words that the commit adds and removes too."""
        ours, was = words(hunk.added), words(hunk.removed)
        gained, lost = ours - was, was - ours
        if not gained and not lost:
            return float(bool(self._keys[0] & {*hunk.added_keys} or self._keys[1] & {*hunk.removed_keys}))
        return (weight(gained & self._words[0]) + weight(lost & self._words[1])) / weight(gained + lost)

    def _varies(self, hunk: Hunk) -> bool:
        """Whether the commit edited lines that the hunk only removes."""
        if hunk.added_keys:
            return False
        ours = words(hunk.removed)
        return any(
            edit.weight <= 3 * weight(ours)  # a quick bound for the next test
            and similarity(ours, edit.words) >= 0.5
            and any(key in self._net[0] for key in edit.new_keys)
            for edit in self._edits(Counter(), Counter(hunk.removed_keys))
        )


def _forms(path: str, lines: Iterable[bytes]) -> set[Form]:
    exact = indentation_is_meaning(path) and kind(path) != ".mk"  # make ignores most indentation
    return {(indent_of(line) if exact else b"", *tokens([line])) for line in lines}


def _blurred(form: Form) -> Form:
    return tuple(b"" if _DECISIVE.fullmatch(token) else token for token in form[1:])


def _net(removed: Iterable[bytes], added: Iterable[bytes]) -> Net:
    was, now = Counter(removed), Counter(added)
    return now - was, was - now


@memoize
def _net_of_all(change: FileChange) -> Net:
    hunks = change.hunks
    return _net((k for h in hunks for k in h.removed_keys), (k for h in hunks for k in h.added_keys))


def _within(few: Counter[bytes], many: Counter[bytes]) -> bool:
    """As `few <= many`, but without iterating over `many`."""
    return all(times <= many[key] for key, times in few.items())
