"""Compare two revisions of a patch, separating changed hunks from hunks that only moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from patchhub.diff import FilePatch, Hunk, Patch, read_patch
from patchhub.diff.model import Line

_Run = tuple[Line, ...]


@dataclass(frozen=True)
class FileHunk:
    """A hunk and its file. If `hunk` is None, it stands for a rename, mode change or the like."""

    part: FilePatch
    hunk: Hunk | None

    @property
    def path(self) -> str:
        return self.part.paths[0]

    @property
    def runs(self) -> list[_Run]:
        """Its runs of changed lines, which stay the same where a hunk is only moved, split or joined."""
        if self.hunk:
            return [tuple(run) for changes, run in groupby(self.hunk.lines, lambda it: it.changes) if changes]
        return [(Line("", repr(whole_file(self.part)).encode() + repr(self.part.binary).encode()),)]


@dataclass(frozen=True)
class Comparison:
    changed: list[tuple[FileHunk | None, FileHunk | None]]
    """Pairs of old and new hunks. One side is None if only one revision has the hunk."""
    moved: list[tuple[FileHunk | None, FileHunk]]
    """The second revision's hunks whose changed lines the first has too."""


def parse_revision(data: bytes) -> Patch:
    """A stored revision, with paths from the package's top."""

    def stripped(part: FilePatch) -> FilePatch:
        level = 1 if part.level is None else part.level
        old, new = (path and path.split("/", level)[-1] for path in (part.old_path, part.new_path))
        return replace(part, old_path=old, new_path=new, level=0)

    patch = read_patch(data)
    return replace(patch, files=tuple(map(stripped, patch.files)))


def whole_file(part: FilePatch) -> list[str]:
    """Describe what a patch does to a file besides changing its lines."""
    modes = part.old_mode and part.new_mode and part.old_mode != part.new_mode
    labels = (
        part.old_path is None and "new file",
        part.new_path is None and "deleted",
        (part.renames or part.copies) and f"{'renamed' if part.renames else 'copied'} from {part.old_path}",
        modes and f"mode {part.old_mode:o} to {part.new_mode:o}",
        part.binary and "binary",
    )
    return [it for it in labels if isinstance(it, str)]


def pieces(patch: Patch) -> list[FileHunk]:
    return [
        FileHunk(part, hunk)
        for part in patch.files
        for hunk in (*[None][: bool(whole_file(part))], *part.hunks)
    ]


def _keys(piece: FileHunk, shared: set[str]) -> list[tuple[str, _Run]]:
    """Keys for matching hunks. The path is ignored if only one revision has it: it may be a rename."""
    return [(piece.path if piece.path in shared else "", run) for run in piece.runs]


def _unmatched(own: Sequence[FileHunk], other: Sequence[FileHunk], shared: set[str]) -> list[bool]:
    left = Counter(key for piece in other for key in _keys(piece, shared))
    found = []
    for piece in own:
        wanted = Counter(_keys(piece, shared))
        found.append(any(left[key] < count for key, count in wanted.items()))
        left.subtract(wanted)
    return found


def _pair_hunks(
    old: Sequence[FileHunk], new: Sequence[FileHunk]
) -> Iterator[tuple[FileHunk | None, FileHunk | None]]:
    """Pair each new hunk with the most similar of the next 20 unpaired old hunks."""

    def likeness(one: FileHunk, other: FileHunk) -> int:
        if not (one.hunk and other.hunk):
            return int(one.hunk is other.hunk and one.path == other.path)
        common = {it.text.strip() for it in one.hunk.lines} & {it.text.strip() for it in other.hunk.lines}
        return sum(len(text) > 3 for text in common) + (one.path == other.path)

    left = list(old)
    for piece in new:
        score, at = max(((likeness(it, piece), -at) for at, it in enumerate(left[:20])), default=(0, 0))
        yield left.pop(-at) if score else None, piece
    yield from ((piece, None) for piece in left)


def compare(first: Patch, second: Patch) -> Comparison:
    old, new = pieces(first), pieces(second)
    shared = {it.path for it in old} & {it.path for it in new}
    gone = [it for it, lone in zip(old, _unmatched(old, new, shared), strict=True) if lone]
    is_new = _unmatched(new, old, shared)
    places: dict[tuple[str, _Run], list[FileHunk]] = {}
    for piece in reversed(old):
        for key in _keys(piece, shared):
            places.setdefault(key, []).append(piece)
    moved = []
    for piece in (it for it, lone in zip(new, is_new, strict=True) if not lone):
        sources = [places[key].pop() for key in _keys(piece, shared)]
        moved.append((next(iter(sources), None), piece))
    return Comparison(
        list(_pair_hunks(gone, [it for it, lone in zip(new, is_new, strict=True) if lone])), moved
    )
