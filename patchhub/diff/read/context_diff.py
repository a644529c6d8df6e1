"""Read the hunks of the two older formats, context (`diff -c`) and normal (`diff`), as unified ones."""

import re

from patchhub.diff.model import ADDED, CONTEXT, REMOVED, USUAL_CONTEXT, Hunk, Line
from patchhub.diff.read.hunks import Cursor, truncation_error

CONTEXT_START = re.compile(rb"\*{15}(.*)\n\*\*\* (\d{1,10})(?:,(\d{1,10}))? \*{4}")
NORMAL_START = re.compile(rb"(\d{1,10})(?:,(\d{1,10}))?([acd])(\d{1,10})(?:,(\d{1,10}))?\r?\n[<>]")

_NEW_RANGE = re.compile(rb"--- (\d{1,10})(?:,(\d{1,10}))? ----")


def read_context_hunk(cursor: Cursor, start: re.Match[bytes], label: str, *, crlf: bool) -> Hunk:
    cursor.at += 2
    old = _side(cursor, b" -!", _size(start[2], start[3]), crlf=crlf)
    middle = _NEW_RANGE.match(cursor.take())
    if middle is None:
        raise truncation_error(f"{label} lacks its second half, or its first has the wrong length")
    new = _side(cursor, b" +!", _size(middle[1], middle[2]), crlf=crlf)
    new += _lost_blanks(cursor, old, _size(middle[1], middle[2]) - len(new)) if new else []
    is_whole = bool(new) and len(new) == _size(middle[1], middle[2])
    surplus = _side(cursor, b"+", len(cursor.lines), crlf=crlf) if is_whole else []
    # A side with no change of its own is left out.
    old, new = (side or [row for row in other if row[0] == b" "] for side, other in ((old, new), (new, old)))
    lines = _merge_halves(old, new)
    changed = {any(mark == b"!" for mark, _ in side) for side in (old, new)}
    sizes = ((len(old), start[2], start[3]), (len(new), middle[1], middle[2]))
    if lines is None or len(changed) > 1 or any(n != _size(a, b) and (n or b) for n, a, b in sizes):
        raise truncation_error(f"the two halves of {label} disagree")
    if surplus:
        cursor.repair(f"recounted {label}, whose body is longer than its range")
        lines += [Line(ADDED, text) for _, text in surplus]
    return Hunk(int(start[2]), len(old), int(middle[1]), len(new + surplus), start[1].strip(), tuple(lines))


def _lost_blanks(cursor: Cursor, old: list[tuple[bytes, bytes]], missing: int) -> list[tuple[bytes, bytes]]:
    """The blank context lines that an editor has trimmed from the end of the second half."""
    blanks = [(b" ", b"\n")] * missing if 0 < missing <= USUAL_CONTEXT else []
    if not blanks or any(mark != b" " or text.strip() for mark, text in old[-missing:]):
        return []
    cursor.repair("restored blank context lines at the end of a hunk")
    return blanks


def read_normal_hunk(cursor: Cursor, start: re.Match[bytes], label: str, *, crlf: bool) -> Hunk:
    cursor.at += 1
    old_count = 0 if start[3] == b"a" else _size(start[1], start[2])
    new_count = 0 if start[3] == b"d" else _size(start[4], start[5])
    old = _side(cursor, b"<", old_count, crlf=crlf)
    cursor.at += start[3] == b"c" and cursor.peek().rstrip() == b"---"
    new = _side(cursor, b">", new_count, crlf=crlf)
    if (len(old), len(new)) != (old_count, new_count) or cursor.peek().startswith((b"< ", b"> ")):
        raise truncation_error(f"{label} does not have the lines that it counts")
    lines = [Line(REMOVED, text) for _, text in old] + [Line(ADDED, text) for _, text in new]
    return Hunk(int(start[1]), old_count, int(start[4]), new_count, b"", tuple(lines))


def _size(first: bytes, last: bytes | None) -> int:
    return int(last) - int(first) + 1 if last else min(int(first), 1)


def _side(cursor: Cursor, marks: bytes, count: int, *, crlf: bool) -> list[tuple[bytes, bytes]]:
    """Up to `count` lines with one of these marks, each as its mark and its text."""
    rows: list[tuple[bytes, bytes]] = []
    start = cursor.at
    while len(rows) < count and (line := cursor.peek()):
        line = line[:-2] + b"\n" if crlf and line.endswith(b"\r\n") else line
        if line == b"\n" and b" " in marks:
            rows.append((b" ", line))
        elif line[0] in marks and line[1:2].isspace():
            rows.append((line[:1], line[2:] or b"\n"))
        else:
            break
        cursor.at += 1
        if cursor.peek().startswith(b"\\ "):
            rows[-1] = rows[-1][0], rows[-1][1].removesuffix(b"\n")
            cursor.at += 1
    if all(mark == b" " for mark, _ in rows) and not any(text.strip() for _, text in rows) and b"+" in marks:
        cursor.at = start
        return []
    return rows


def _merge_halves(old: list[tuple[bytes, bytes]], new: list[tuple[bytes, bytes]]) -> list[Line] | None:
    lines = []
    rest = iter(new)
    for mark, text in old:
        if mark != b" ":
            lines.append(Line(REMOVED, text))
            continue
        for other_mark, other in rest:
            if other_mark == b" ":
                break
            lines.append(Line(ADDED, other))
        else:
            return None
        if other.split() != text.split():
            return None
        lines.append(Line(CONTEXT, text))
    tail = list(rest)
    if any(mark == b" " for mark, _ in tail):
        return None
    return lines + [Line(ADDED, text) for _, text in tail]
