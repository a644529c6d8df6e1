"""Find added lines that the file already has close by: the mark of a patch that is applied twice."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patchhub.diff.line_diff import edits, split_lines
from patchhub.diff.model import USUAL_CONTEXT
from patchhub.diff.rendering import is_binary
from patchhub.diff.tree import Files

_REACH = 12
"""How far away a copy may be, if it has several lines or is an import. Other single lines often recur."""
_LEAST_LETTERS = 8
_IMPORT = re.compile(rb"#\s*(?:include|import|define)\b|import |from \S+ import |use \S+;")
_BORDER = re.compile(
    rb"\s*(?:#\s*(?:if|el|endif)|(?:else|elif|endif|ifn?eq|ifn?def|case|default|fi)\b|[}\[])"
)
_COMMENT = re.compile(rb"//|/\*|\*[ /]|#(?![a-z])|dnl ")


class Repeat(NamedTuple):
    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"The patch adds `{self.text}` to {self.path}, which has that already at line {self.line}."


def repeats(before: Files, after: Files) -> Iterator[Repeat]:
    """At most one for each file."""
    for path, new in after.items():
        old = before.get(path)
        if old and new and old.data != new.data and not (is_binary(old) or is_binary(new)):
            lines = split_lines(old.data)
            if (row := _repeated_row(lines, split_lines(new.data))) is not None:
                yield Repeat(path, row + 1, lines[row].strip()[:80].decode(errors="replace"))


def _repeated_row(old: list[bytes], new: list[bytes]) -> int | None:
    found = list(edits(old, new))
    for index, edit in enumerate(found):
        added = [line.rstrip() for line in new[edit.b_start : edit.b_end] if line.strip()]
        code = [line.strip() for line in added if not _COMMENT.match(line.lstrip())]
        if len(re.sub(rb"\W", b"", b"".join(code))) < _LEAST_LETTERS:
            continue
        is_telling = sum(bool(re.search(rb"\w", line)) for line in code) > 1 or _IMPORT.match(code[0])
        reach = _REACH if is_telling else USUAL_CONTEXT
        # Only lines that the patch leaves alone count, so that moved lines are no repeat.
        top = found[index - 1].a_end if index else 0
        bottom = found[index + 1].a_start if index + 1 < len(found) else len(old)
        row = _copy(old, added, range(edit.a_end, bottom), reach)
        if row is None:
            row = _copy(old, added[::-1], range(edit.a_start - 1, top - 1, -1), reach)
        if row is not None:
            return row
    return None


def _copy(old: Sequence[bytes], added: list[bytes], rows: range, reach: int) -> int | None:
    """The first row of a copy among `rows`, which lead away from the change, within the same block."""
    filled = [row for row in rows[: 2 * (reach + len(added))] if old[row].strip()]
    depth = min(map(_indent, added))
    for at, row in enumerate(filled[: reach + 1]):
        run = filled[at : at + len(added)]
        if [old[each].rstrip() for each in run] == added:
            return min(run)
        if _indent(old[row]) < depth or _BORDER.match(old[row]):
            break
    return None


def _indent(line: bytes) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())
