"""The merge's data model: a patch's file changes and hunks, and where each hunk was placed."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from patchhub.diff.line_diff import edits
from patchhub.diff.tree import SYMLINK, File, Files
from patchhub.rebase.code.text import Text, keys_of, likeness, resemblance, width
from patchhub.rebase.outcome import Status
from patchhub.rebase.steps import Step


@dataclass(frozen=True, eq=False)
class Hunk:
    """Lines `start` to `end` of `old` become lines `ours_start` to `ours_end` of `ours`."""

    old: Text
    ours: Text
    start: int
    end: int
    ours_start: int
    ours_end: int

    @cached_property
    def removed(self) -> Sequence[bytes]:
        return self.old.lines[self.start : self.end]

    @cached_property
    def added(self) -> Sequence[bytes]:
        return self.ours.lines[self.ours_start : self.ours_end]

    @cached_property
    def removed_keys(self) -> list[bytes]:
        return keys_of(self.removed)

    @cached_property
    def added_keys(self) -> list[bytes]:
        return keys_of(self.added)

    @cached_property
    def removed_text(self) -> Text:
        return Text(self.old.path, b"".join(self.removed))

    @cached_property
    def added_text(self) -> Text:
        return Text(self.ours.path, b"".join(self.added))

    @cached_property
    def inserts(self) -> tuple[bool, bool]:
        """Whether it inserts lines above and below the lines that it edits."""
        if not self.removed_keys or len(self.added_keys) <= len(self.removed_keys):
            return (not self.removed_keys,) * 2
        removed, added = ([line for line in lines if line.strip()] for lines in (self.removed, self.added))
        first, last = ([likeness([removed[end]], [line]) for line in added] for end in (0, -1))
        return max(first) > max(first[0], 0.5), max(last) > max(last[-1], 0.5)

    @property
    def with_neighbours(self) -> range:
        """Its old lines, up to and including the nearest non-blank line on each side."""
        return range(self.old.nonblank(self.start - 1, -1), self.old.nonblank(self.end, 1) + 1)

    @property
    def blank(self) -> bool:
        """Whether it adds and removes nothing but blank lines."""
        return not self.removed_keys and not self.added_keys


@dataclass(frozen=True)
class Placement:
    """Where a step put a hunk: `lines` replace `span` of `new`. With no lines, nothing changes."""

    hunk: Hunk
    status: Status
    placed_by: Step
    why: str
    new: Text
    span: range
    lines: Sequence[bytes] | None = None
    was: range | None = None
    """For a conflict: the old lines that `span` has replaced."""
    doubts: tuple[tuple[Step, str], ...] = ()

    @property
    def step(self) -> Step:
        """The step that the verdict reports: the last one to raise a doubt, or else `placed_by`."""
        return self.doubts[-1][0] if self.doubts else self.placed_by

    @property
    def evidence(self) -> str:
        return self.doubts[-1][1] if self.doubts else self.why

    def with_doubt(self, step: Step, evidence: str) -> "Placement":
        return replace(self, status="review", doubts=(*self.doubts, (step, evidence)))

    def left_out(self, status: Status, step: Step, evidence: str) -> "Placement":
        """A new verdict for the hunk, under which it changes nothing."""
        return Placement(self.hunk, status, step, evidence, self.new, self.span, was=self.was)


@dataclass(frozen=True, eq=False)
class FileChange:
    """What the patch does to one file. `destination` differs from `path` when the patch renames it."""

    path: str
    before: File | None
    after: File | None
    destination: str
    hunks: list[Hunk] = field(default_factory=list)

    @cached_property
    def old(self) -> Text:
        return Text(self.path, self.before.data if self.before else b"")

    @cached_property
    def ours(self) -> Text:
        return Text(self.destination, self.after.data if self.after else b"")

    @cached_property
    def added_text(self) -> Text:
        return Text(self.destination, b"".join(line for hunk in self.hunks for line in hunk.added))

    @cached_property
    def file_hunk(self) -> Hunk:
        """An empty hunk for changes to the file itself: its name, its mode or its binary content."""
        return Hunk(self.old, self.ours, 0, 0, 0, 0)

    def in_ours(self, edge: int) -> int | None:
        """Where a point between two old lines is in the patched file. None if a hunk spans it."""
        passed = bisect_right(self.hunks, edge, key=lambda hunk: hunk.end)
        if passed < len(self.hunks) and self.hunks[passed].start < edge:
            return None
        return edge + self.hunks[passed - 1].ours_end - self.hunks[passed - 1].end if passed else edge

    @property
    def modes(self) -> tuple[int | None, int | None]:
        return self.before.mode if self.before else None, self.after.mode if self.after else None


def is_text(file: File) -> bool:
    return file.mode != SYMLINK and b"\0" not in file.data


def changes_of(before: Files, after: Files) -> list[FileChange]:
    changes = _with_renames(
        [
            FileChange(path, before.get(path), file, path)
            for path, file in after.items()
            if file != before.get(path)
        ]
    )
    for change in changes:
        if all(is_text(file) for file in (change.before, change.after) if file):
            change.hunks.extend(_hunks(change.old, change.ours))
    return changes


def _with_renames(changes: Sequence[FileChange]) -> list[FileChange]:
    """A deleted file and the one created file that resembles it become one change."""
    result = {change.path: change for change in changes}
    created = [change for change in changes if change.before is None]
    deleted = [change for change in changes if change.after is None]
    holders: dict[bytes, list[FileChange]] = {}
    for change in created if deleted else ():
        for key in change.ours.vocabulary or [change.ours.data]:
            holders.setdefault(key, []).append(change)
    for gone in deleted:
        keys = sorted(gone.old.vocabulary or [gone.old.data], key=lambda key: len(holders.get(key, ())))
        # A renamed file keeps at least a third of the old lines, so it has one of the rarer two thirds.
        likely = (
            c for key in keys[: 2 * len(keys) // 3 + 1] for c in holders.get(key, ()) if c.path in result
        )
        renames = list(islice((c for c in _once(likely) if resemblance(gone.old, c.ours) >= 0.5), 2))
        if len(renames) == 1:
            del result[renames[0].path]
            result[gone.path] = FileChange(gone.path, gone.before, renames[0].after, renames[0].path)
    return list(result.values())


def _once(changes: Iterator[FileChange]) -> Iterator[FileChange]:
    seen = set()
    for change in changes:
        if change not in seen:
            seen.add(change)
            yield change


def _hunks(old: Text, ours: Text) -> Iterator[Hunk]:
    found = edits(old.lines, ours.lines)
    floor = 0
    for index, (a, a_end, b, b_end) in enumerate(found):
        ceiling = found[index + 1].a_start if index + 1 < len(found) else len(old.lines) + 1
        room = range(floor - a, ceiling - a_end)
        shift = (
            _slide(ours, b, b_end, room) if a == a_end else _slide(old, a, a_end, room) if b == b_end else 0
        )
        yield Hunk(old, ours, a + shift, a_end + shift, b + shift, b_end + shift)
        floor = a_end + shift + 1


def _slide(text: Text, start: int, end: int, room: range) -> int:
    """How far to slide an insertion or deletion, so that it starts and ends where a person would expect.

    That is at the least indentation and after blank lines. On a tie, the last position wins.
    """
    lines = text.lines
    first = last = 0
    while first - 1 in room and lines[start + first - 1] == lines[end + first - 1]:
        first -= 1
    while last + 1 in room and end + last < len(lines) and lines[start + last] == lines[end + last]:
        last += 1

    def cost(cut: int) -> int:
        below = text.nonblank(cut, 1)
        if below == len(lines) or cut == 0:
            return -2
        closes = text.keys[below].startswith((b"}", b")", b"#endif", b"*"))
        return 2 * width(lines[below]) + 3 * closes - 2 * (not text.keys[cut - 1]) - (below > cut)

    return min(range(last, first - 1, -1), key=lambda shift: cost(start + shift) + cost(end + shift))
