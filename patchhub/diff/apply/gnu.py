"""Apply a patch in memory as `patch -pN` does with its defaults, which is how packages are built."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from patchhub.diff.apply.files import Applier, hunk_error
from patchhub.diff.line_diff import split_lines
from patchhub.diff.model import ADDED, CONTEXT, REMOVED, UNMARKED, FilePatch, Hunk, Line, Patch
from patchhub.diff.paths import may_create, strip_path, why_unsafe
from patchhub.diff.place.finder import FileIndex
from patchhub.diff.place.gnu import patch_lines
from patchhub.diff.place.misplaced import misplaced
from patchhub.diff.place.placement import HunkError
from patchhub.diff.result import ApplyResult, ends_within_hunk, misfit
from patchhub.diff.tree import File, Tree

_MOST_PADDED = 3
"""GNU patch takes so many lines that are missing at the end of a patch for blank context."""


def apply_as_gnu(patch: Patch, tree: Tree, level: int, prefix: str, *, reverse: bool) -> ApplyResult:
    """Raises MisfitError if GNU patch fails. The result's `alerts` say where it seems to go wrong."""
    applier = _GnuApplier(tree, level, prefix)
    parts = [_as_read(part, applier.change, is_last=part is patch.files[-1]) for part in patch.files]
    return applier.run([part.reversed() for part in parts] if reverse else parts)


def _as_read(part: FilePatch, change: ApplyResult, *, is_last: bool) -> FilePatch:
    """GNU patch goes by a hunk's counts, and skips whatever follows them up to the next file."""
    hunks: list[Hunk] = []
    for hunk in part.hunks:
        if hunk.is_detached:
            break
        is_end = is_last and hunk is part.hunks[-1] and hunk.open_ended
        lines = _counted(hunk, hunk.lines[:-1] if is_end and part.unended else hunk.lines, is_end=is_end)
        if lines is None:
            raise misfit(part.paths[0], "has a hunk that GNU patch cannot read")
        hunks.append(replace(hunk, lines=lines, surplus=(), padding=max(len(lines) - len(hunk.lines), 0)))
        if len(lines) < len(hunk.lines):
            break
    if _changed_lines(hunks) < _changed_lines(part.hunks):
        change.drops_lines = True
        change.doubt(
            f"GNU patch ignores the changes to {part.paths[0]} that follow hunk {len(hunks)}, "
            "because that hunk is longer than its @@ line says."
        )
    return replace(part, hunks=tuple(hunks))


def _changed_lines(hunks: Sequence[Hunk]) -> int:
    return sum(line.changes for hunk in hunks for line in (*hunk.lines, *hunk.surplus))


def _counted(hunk: Hunk, lines: tuple[Line, ...], *, is_end: bool) -> tuple[Line, ...] | None:
    lines += (Line(CONTEXT, b"\n"),) * (_MOST_PADDED * is_end)
    olds = accumulate(int(line.kind != ADDED) for line in lines)
    news = accumulate(int(line.kind != REMOVED) for line in lines)
    totals, wanted = list(zip(olds, news, strict=True)), (hunk.old_count, hunk.new_count)
    lines = lines[: totals.index(wanted) + 1] if wanted in totals else ()
    is_sound = hunk.numbered and all(line.kind != UNMARKED for line in lines)
    return lines if is_sound and any(line.changes for line in lines) else None


class _GnuApplier(Applier):
    def _locate(self, raw: FilePatch) -> FilePatch:
        """Of two names that both exist, the one with the fewest folders, then the shortest."""
        is_edit = raw.new_path and not (raw.renames or raw.copies or raw.uncopies or may_create(raw))
        if is_edit and (present := list(self._present(raw))):
            path = min(present, key=lambda it: (it.count("/"), len(it.rpartition("/")[2]), len(it)))
            return replace(raw, old_path=path, new_path=path)
        return super()._locate(raw)

    def _present(self, part: FilePatch) -> Iterator[str]:
        for name in reversed(part.paths):
            path = strip_path(name, self.level)
            if path and not why_unsafe(path) and self.change.read(self.prefix + path):
                yield self.prefix + path

    def _data(self, part: FilePatch, old: File | None) -> bytes:
        if not part.hunks:
            return super()._data(part, old)
        path, view = part.paths[0], FileIndex(split_lines(old.data if old else b""))
        try:
            data, places = patch_lines(part.hunks, view)
        except HunkError as error:
            raise hunk_error(part, error) from None
        for number, (row, fuzz) in enumerate(places, start=1):
            if fuzz:
                self.change.fuzz += fuzz
                self.change.repairs.append(f"{path}: hunk {number} needs fuzz {fuzz}, at line {row + 1}")
        last = part.hunks[-1]
        end = places[-1].row + len(last.old)
        if any(map(bytes.strip, view.lines[end - last.padding : end])):
            self.change.sign_of_cut(ends_within_hunk(path))
        for index, sign in misplaced(part.hunks, places, view):
            (self.change.doubt if sign.is_stated else self.change.alert)(
                f"GNU patch puts hunk {index + 1} of {path} at line {places[index].row + 1}, {sign.cause}."
            )
        return data
