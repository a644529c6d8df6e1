"""Patches as rows for a page. A large patch is shown one window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, zip_longest

from markupsafe import Markup

from patchhub.diff import FilePatch, Hunk, Patch
from patchhub.diff.model import ADDED, REMOVED, Line
from patchhub.service.patches.compare import pieces, whole_file
from patchhub.web import highlight

ROWS = 1000

_BYTES = 150_000
_PANEL = 120
_KINDS = {ADDED: "add", REMOVED: "del"}


@dataclass(frozen=True)
class DiffRow:
    kind: str
    old: int | None
    new: int | None
    code: Markup
    ending: str
    """A label for a changed line that does not end in a plain LF."""


@dataclass(frozen=True)
class DiffBlock:
    heading: str
    rows: list[DiffRow]
    more: int = 0

    @property
    def pairs(self) -> Iterator[tuple[DiffRow | None, DiffRow | None]]:
        for changes, group in groupby(self.rows, lambda row: row.kind != "same"):
            rows = list(group)
            sides = (
                [[it for it in rows if it.kind == kind] for kind in ("del", "add")] if changes else [rows] * 2
            )
            yield from zip_longest(sides[0], sides[1])


@dataclass(frozen=True)
class FileRows:
    path: str
    notes: list[str]
    added: int
    removed: int
    blocks: list[DiffBlock] = field(default_factory=list)


@dataclass(frozen=True)
class Window:
    files: list[FileRows]
    start: int
    end: int
    total: int


def _ending(line: Line) -> str:
    if not line.changes:
        return ""
    return "CRLF" if line.text.endswith(b"\r\n") else "" if line.text.endswith(b"\n") else "no line end"


def block(hunk: Hunk, path: str, start: int = 0, most: int = _PANEL) -> DiffBlock:
    language, rows, skipped = highlight.language_of(path), [], hunk.lines[:start]
    old = hunk.old_start + sum(it.kind != ADDED for it in skipped)
    new = hunk.new_start + sum(it.kind != REMOVED for it in skipped)
    for _, group in groupby(hunk.lines[start : start + most], lambda it: it.changes):
        lines = [(it, highlight.visible_text(it.text)) for it in group]
        sides = highlight.differences(*([text for it, text in lines if it.kind == kind] for kind in "-+"))
        marks = {REMOVED: iter(sides[0]), ADDED: iter(sides[1])}
        for line, text in lines:
            code = highlight.markup(text, language, next(marks[line.kind]) if line.changes else ())
            numbers = [
                number if hunk.numbered and line.kind != other else None
                for number, other in ((old, ADDED), (new, REMOVED))
            ]
            rows.append(DiffRow(_KINDS.get(line.kind, "same"), numbers[0], numbers[1], code, _ending(line)))
            old, new = old + (line.kind != ADDED), new + (line.kind != REMOVED)
    return DiffBlock(
        highlight.visible_text(hunk.heading).strip(), rows, max(len(hunk.lines) - start - most, 0)
    )


def _file(part: FilePatch) -> FileRows:
    kinds = [line.kind for hunk in part.hunks for line in hunk.lines]
    return FileRows(part.paths[0], whole_file(part), kinds.count(ADDED), kinds.count(REMOVED))


def window(patch: Patch, start: int = 0) -> Window:
    """The rows from `start` on. A file with no lines counts as one row."""
    files: list[FileRows] = []
    at, end, room, last = 0, start, _BYTES, None
    for piece in pieces(patch):
        lines = piece.hunk.lines if piece.hunk else ()
        size, skip = len(lines) or 1, end - at
        if 0 <= skip < size and end - start < ROWS and room > 0:
            if piece.part is not last:
                files.append(_file(last := piece.part))
            taken = 0
            for line in lines[skip : skip + ROWS - (end - start)]:
                if room > 0:
                    taken, room = taken + 1, room - min(len(line.text), highlight.MAX_LINE)
            if piece.hunk:
                files[-1].blocks.append(replace(block(piece.hunk, piece.path, skip, taken), more=0))
            end += taken or 1
        at += size
    return Window(files, start, end, at)
