"""Inserts print statements (marks) into a copy of a file, so that the log shows which lines were read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from patchhub.builder.coverage.branches import Statement, Syntax, at_lines, branches_of, statements, syntax_of
from patchhub.files import digest

_SHOWN = re.compile(r"PATCHHUB_READ_[0-9a-f]{8}_\d+\b")
_WHOLE_FILE = 0
_FORMS: dict[Syntax, str] = {
    "c": '#pragma message "{}"',
    "cmake": 'message(STATUS "{}")',
    "meson": "message('{}')",
    "python": '__import__("os").write(2, b"{}\\n")',
    "shell": "echo {} >&2",
    "make": "$(info {})",
}


@dataclass(frozen=True)
class Marked:
    """`lines` has the mark for each changed line that could be skipped. "" means that no mark is possible.

    `whole` is the mark that shows that the file was read at all, if it has one.
    """

    data: bytes
    lines: dict[int, str]
    whole: str = ""

    def missed(self, shown: Collection[str]) -> set[int]:
        return {line for line, mark in self.lines.items() if mark not in shown}


class MarkReader:
    """Reads a log for marks."""

    def __init__(self) -> None:
        self.marks: set[str] = set()
        self._rest = ""

    def add(self, data: bytes) -> None:
        whole, _, rest = (self._rest + data.decode()).rpartition("\n")
        self.marks.update(_SHOWN.findall(whole))
        self._rest = rest[-200:]


def add_marks(path: str, data: bytes, lines: Iterable[int], *, form: str = "", whole: bool = False) -> Marked:
    """The file with marks for these lines, and with one for the `whole` file if that is asked."""
    syntax, text = syntax_of(path), data.decode("latin-1")
    if syntax is None:
        return Marked(data, {})
    rows, found = text.split("\n"), statements(text, syntax)
    form, prefix = form or _FORMS.get(syntax, ""), f"PATCHHUB_READ_{digest(path)[:8]}_"
    added: dict[int, set[str]] = defaultdict(set)
    marks, guard = {}, _guard(found) if syntax == "c" else None
    for line, statement in at_lines(found, lines).items():
        if (row := _place(statement, line, syntax, rows)) is not None and row != guard:
            marks[line] = f"{prefix}{row + 1}" if form else ""
            added[row].add(_mark(form, marks[line], syntax, rows, row))
    # Other files are run by name, and some of them allow nothing before their first statement.
    if whole := whole and syntax in {"c", "cmake", "meson", "make"} and not _has_project(syntax, found):
        added[0].add(form.format(f"{prefix}{_WHOLE_FILE}"))
    bom = "\xef\xbb\xbf" if text.startswith("\xef\xbb\xbf") else ""
    rows[0] = rows[0].removeprefix(bom)
    made = [
        it for row, line in enumerate([*rows, None]) for it in (*sorted(added[row]), line) if it is not None
    ]
    marked = (bom + "\n".join(made) + "\n").encode("latin-1")
    return Marked(marked, marks, f"{prefix}{_WHOLE_FILE}" if whole else "")


def _guard(found: Sequence[Statement]) -> int | None:
    """The last line of a header's include guard, which does not count as a condition."""
    first, second, *rest = [*(it for it in found if it.is_code), None, None]
    name = first and re.match(r"\s*#\s*ifndef\s+(\w+)", first.text)
    if not (first and name and second and re.match(rf"\s*#\s*define\s+{name[1]}\b", second.text)):
        return None
    outside = [it for it in rest if it and not it.within]
    return first.last if len(outside) == 1 else None


def _has_project(syntax: Syntax, found: Iterable[Statement]) -> bool:
    return syntax == "meson" and any(re.match(r"\s*project\s*\(", it.text) for it in found)


def _place(statement: Statement, line: int, syntax: Syntax, rows: list[str]) -> int | None:
    """The row before which a statement's mark goes, or None if it is read whenever its file is."""
    if syntax in {"cmake", "meson", "python"}:  # Right before it, since a file may return early.
        start = statement.earlier[0] if statement.earlier and line > 0 else statement
        idle = r"\s*(#.*)?|\s*(project\s*\(|from\s+__future__|[rRuU]?[\"'])[\s\S]*"
        return None if re.fullmatch(idle, start.text) else start.first - 1
    if syntax == "make" and statement.text.startswith("\t"):
        return statement.first - 1
    branch = branches_of(statement, line)[-1:]
    if not branch:
        return None
    row = branch[0].last
    if syntax == "shell" and not re.search(r"\b(then|else)\b", branch[0].text):
        row = next((at + 1 for at in range(row, len(rows)) if re.search(r"\bthen\b", rows[at])), row)
    return row


def _mark(form: str, mark: str, syntax: Syntax, rows: list[str], row: int) -> str:
    following = rows[row] if row < len(rows) else ""
    if syntax == "make" and following.startswith("\t"):
        return f"\t@echo {mark}"
    indent = following[: len(following) - len(following.lstrip())] if syntax == "python" else ""
    return indent + form.format(mark)
