"""Three panels for a hunk: the old hunk, what changed around it, and the new hunk."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from patchhub.diff import Hunk, Patch
from patchhub.diff.line_diff import edits, split_lines
from patchhub.diff.model import ADDED, CONTEXT, REMOVED, Line
from patchhub.service.patches.compare import FileHunk, pieces, whole_file
from patchhub.web.diffs import DiffBlock, block

PAGE = 20

Report = Mapping[str, Any]
Sources = Callable[[Collection[str]], tuple[Mapping[str, bytes], Mapping[str, bytes]]]

_NEAR = 10


@dataclass(frozen=True)
class HunkPanels:
    place: str
    panels: tuple[DiffBlock | None, DiffBlock | None, DiffBlock | None]
    reports: Sequence[Report] = ()
    notes: Sequence[str] = ()


def _align(old: Sequence[bytes], new: Sequence[bytes]) -> list[Line]:
    lines, done = list[Line](), 0
    for edit in edits(old, new):
        lines += (Line(CONTEXT, text) for text in old[done : edit.a_start])
        lines += (Line(REMOVED, text) for text in old[edit.a_start : edit.a_end])
        lines += (Line(ADDED, text) for text in new[edit.b_start : edit.b_end])
        done = edit.a_end
    return [*lines, *(Line(CONTEXT, text) for text in old[done:])]


def _unnumbered_block(lines: Sequence[Line], path: str) -> DiffBlock:
    return block(Hunk(0, 0, 0, 0, b"", tuple(lines), numbered=False), path)


def _diff_of_hunks(first: Hunk, second: Hunk, path: str, *, patched: bool) -> DiffBlock:
    """Diff the code of two hunks, ignoring extra context lines that only one of them has."""
    lines = _align(*(it.new if patched else it.old for it in (first, second)))
    for spare in ((first.leading, second.leading), (first.trailing, second.trailing)):
        edge = next((at for at, line in enumerate(lines) if not line.changes), 0)
        kinds = {line.kind for line in lines[:edge]}
        if len(kinds) == 1 and edge <= spare[ADDED in kinds]:
            lines = lines[edge:]
        lines.reverse()
    return _unnumbered_block(lines, path)


def _block_of(piece: FileHunk | None) -> DiffBlock | None:
    return block(piece.hunk, piece.path) if piece and piece.hunk else None


def _is_same_file(path: str, own: str) -> bool:
    """The evidence has paths relative to the repository, and a revision relative to the package."""
    return f"/{path}".endswith(f"/{own}") or f"/{own}".endswith(f"/{path}")


def _hunk_at(among: Sequence[FileHunk], path: str | None, line: int, length: int = 1) -> FileHunk | None:
    near = [
        (it.path != path, not it.hunk.position < line <= it.hunk.position + it.hunk.old_count, at)
        for at, it in enumerate(among)
        if path and it.hunk and _is_same_file(path, it.part.old_path or it.path)
        if it.hunk.position < line + length and line <= it.hunk.position + it.hunk.old_count + 1
    ]
    return among[min(near)[2]] if near else None


def _lines_at_hunk(lines: Sequence[Line], hunk: Hunk) -> Iterator[tuple[int, Line]]:
    """The part of a file's diff that covers a hunk's old lines, with line numbers in the new file."""
    old, new, end = 0, 0, hunk.position + hunk.old_count
    is_cut = False  # if a removal runs past the hunk's end, its added lines come later
    for line in lines:
        old, new = old + (line.kind != ADDED), new + (line.kind != REMOVED)
        if hunk.position < old <= end:
            is_cut = line.kind == REMOVED
            yield new, line
        elif old > end and not (is_cut and line.changes):
            return
        elif old > end and line.kind == ADDED:
            yield new, line


def _excerpt(report: Report, key: str) -> list[bytes]:
    return split_lines(report.get(key, "").encode(errors="replace"))


def evidence(
    reports: Sequence[Report], old: Patch | None, new: Patch | None, sources: Sources
) -> list[HunkPanels]:
    """The panels for each hunk that the engine's reports mention."""

    @cache
    def upstream(path: str) -> list[Line]:
        sides = sources([path])
        return _align(*(split_lines(it[path]) for it in sides)) if sides[0] else []

    def upstream_change(first: FileHunk, hunk: Hunk, report: Report) -> DiffBlock | None:
        """Upstream's change, from the two releases' files. None if the code has moved elsewhere."""
        found = list(_lines_at_hunk(upstream(first.part.old_path or first.path), hunk))
        if not found or report.get("onto_path", report["path"]) != report["path"]:
            return None
        stayed = found[0][0] - _NEAR <= report.get("onto_line", found[0][0]) <= found[-1][0] + _NEAR
        return _unnumbered_block([line for _, line in found], first.path) if stayed else None

    olds, news = (pieces(it) if it else [] for it in (old, new))
    groups: dict[object, tuple[FileHunk | None, FileHunk | None, list[Report]]] = {}
    for number, report in enumerate(reports):
        first, length = _hunk_at(olds, report["path"], report["line"]), len(_excerpt(report, "upstream")) or 1
        second = _hunk_at(news, report.get("onto_path"), report.get("onto_line", 0), length)
        groups.setdefault((id(first), id(second)) if first else number, (first, second, []))[2].append(report)
    found = []
    for first, second, own in groups.values():
        path, (before, after) = own[0]["path"], (it.hunk if it else None for it in (first, second))
        was, now, ours = (
            [line for it in own for line in _excerpt(it, key)] for key in ("old", "upstream", "ours")
        )
        middle = upstream_change(first, before, own[0]) if first and before else None
        if not middle and before and after:
            middle = _diff_of_hunks(before, after, path, patched=False)
        panels = (
            _block_of(first) or _unnumbered_block(_align(was, ours), path),
            middle or _unnumbered_block(_align(was, now), path),
            _block_of(second),
        )
        distinct = list({it["evidence"]: it for it in own}.values())
        found.append(HunkPanels(f"{path}:{own[0]['line']}", panels, distinct))
    return found


def compare_panels(old: FileHunk | None, new: FileHunk | None) -> HunkPanels:
    """The panels for two revisions of a hunk. The middle one shows how the patched code differs."""
    path = next(it.path for it in (new, old) if it)
    before, after = (it.hunk if it else None for it in (old, new))
    middle = _diff_of_hunks(before, after, path, patched=True) if before and after else None
    notes = [
        f"{side}: {', '.join(whole_file(it.part))}"
        for side, it in (("First", old), ("Second", new))
        if it and not it.hunk
    ]
    return HunkPanels(path, (_block_of(old), middle, _block_of(new)), notes=notes)
