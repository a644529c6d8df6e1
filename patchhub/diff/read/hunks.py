"""Read the body of a unified hunk, also when its counts are wrong or its markers are lost."""

import re
from dataclasses import dataclass, field, replace

from patchhub.diff.message import COMMIT_START, FENCE
from patchhub.diff.model import ADDED, CONTEXT, REMOVED, UNMARKED, Hunk, Line
from patchhub.errors import InputError

NBSP = b"\xc2\xa0"
HUNK_START = re.compile(rb"@@? ?-\d|@@\s")

_HEADER = re.compile(rb"@@? ?-(\d{1,10})(?:,(\d{1,10}))? +\+(\d{1,10})(?:,(\d{1,10}))?(?: ?@@?(.*)|\s*$)")
_PORTABLE_HEADER = re.compile(rb"@@ -[\d,]+ \+[\d,]+ @@")
_NEXT_FILE = re.compile(
    rb"diff -|Index: |Only in .*: |Binary files |Property changes on: |={20}"
    rb"|=== \w+ file |Common subdirectories: "
)
_NEW_NAME = re.compile(rb"\+\+\+ (\S+)")
_KINDS = {b" ": CONTEXT, b"-": REMOVED, b"+": ADDED}


@dataclass
class Cursor:
    """The lines of a patch, the read position, and the repairs and warnings so far."""

    lines: list[bytes]
    at: int = 0
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    portable: bool = True
    unended: bool = False
    """The text had no final newline."""
    fenced: bool = False
    """Within a Markdown code fence."""
    binary_bytes: int = 0

    def line(self, at: int) -> bytes:
        return self.lines[at] if at < len(self.lines) else b""

    def peek(self, ahead: int = 0) -> bytes:
        return self.line(self.at + ahead)

    def take(self) -> bytes:
        self.at += 1
        return self.line(self.at - 1)

    def repair(self, what: str) -> None:
        self.repairs.append(what)
        self.portable = False


def truncation_error(where: str) -> InputError:
    return InputError(
        f"The patch is truncated or incomplete: {where}.",
        hint="Get the whole patch again. If it was edited by hand, correct its @@ lines.",
    )


def read_hunk(cursor: Cursor, label: str, *, crlf: bool) -> Hunk:
    """Read the hunk at the cursor. `label` names it in messages."""
    hunk = _read_header(cursor, label)
    start = cursor.at
    counted = _counted_end(cursor, hunk) if hunk.numbered else None
    end = _body_end(cursor, start, hunk) if counted is None else _surplus_end(cursor, counted)
    cursor.at = end
    surplus: tuple[Line, ...] = ()
    if counted is not None and end > counted and _is_separated(cursor, start, counted, end):
        surplus, end = _body(cursor, counted, end, crlf=crlf), counted
    following = cursor.at
    while cursor.line(following).isspace():
        following += 1
    closed = _ends_body(cursor, following) and not FENCE.match(cursor.line(following))
    hunk = replace(hunk, lines=_body(cursor, start, end, crlf=crlf), surplus=surplus, open_ended=not closed)
    if not hunk.lines:
        raise truncation_error(f"{label} has no lines")
    if not hunk.numbered:
        return replace(hunk, old_count=len(hunk.old), new_count=len(hunk.new))
    if counted != cursor.at:
        cursor.portable = False
        _check_counts(cursor, hunk, label)
    return hunk


def _read_header(cursor: Cursor, label: str) -> Hunk:
    line = cursor.take()
    header = _HEADER.match(line)
    if header is None and re.match(rb"@@? ?-\d", line):
        if cursor.at == len(cursor.lines):
            raise truncation_error(f"it ends in the @@ line of {label}")
        raise InputError(f"Line {cursor.at}, the @@ line of {label}, is malformed.", hint="Correct it.")
    if header is None:
        cursor.repair(f"{label} has no line numbers; placed it by its text")
        return Hunk(0, 0, 0, 0, line.rpartition(b"@@")[2].strip(), (), numbered=False)
    if not _PORTABLE_HEADER.match(line):
        cursor.repair(f"repaired the @@ line of {label}")
    old_start, old_count, new_start, new_count = (int(number or 1) for number in header.groups()[:4])
    return Hunk(old_start, old_count, new_start, new_count, (header[5] or b"").strip(), ())


def _counted_end(cursor: Cursor, hunk: Hunk) -> int | None:
    """Where the body ends if it is well-formed and has just the lines that its counts promise."""
    old, new, at = hunk.old_count, hunk.new_count, cursor.at
    while old > 0 or new > 0:
        line = cursor.line(at)
        marker = line[:1]
        if marker == b"-":
            old -= 1
        elif marker == b"+":
            new -= 1
        elif marker in {b" ", b"\n", b"\t"} or line == b"\r\n" or line.startswith(NBSP):
            old, new = old - 1, new - 1
        elif marker != b"\\" or not _is_newline_note(line):
            return None
        at += 1
    # Counts that are too high may have swallowed a signature, or the next file's header.
    swallowed = _starts_file(cursor, at - 1) or (
        at - 2 >= cursor.at and _starts_file(cursor, at - 2) and _restarts(cursor, at, hunk)
    )
    if old or new or swallowed or (_is_signature(cursor, at - 1) and cursor.line(at)[:1].isdigit()):
        return None
    return at + _is_newline_note(cursor.line(at))


def _restarts(cursor: Cursor, at: int, hunk: Hunk) -> bool:
    """Whether `---` and `+++` lines at the end of a hunk are really the next file's header."""
    following = _HEADER.match(cursor.line(at))
    has_context = cursor.peek().startswith(b" ")
    return has_context or (following is not None and int(following[1]) < hunk.old_start + hunk.old_count - 1)


def _is_newline_note(line: bytes) -> bool:
    return line.startswith((b"\\ ", b"\\" + NBSP, b"\\No newline"))


def _starts_file(cursor: Cursor, at: int) -> bool:
    return (
        cursor.line(at).startswith(b"--- ")
        and cursor.line(at + 1).startswith(b"+++ ")
        and HUNK_START.match(cursor.line(at + 2)) is not None
    )


def at_new_name(cursor: Cursor, at: int) -> bool:
    """Whether this is a `+++` line directly before its first hunk."""
    return bool(_NEW_NAME.match(cursor.line(at)) and HUNK_START.match(cursor.line(at + 1)))


def at_damaged_name(cursor: Cursor, at: int) -> bool:
    """Whether this is a damaged `---` line: it has the file's name, and the `+++` line follows."""
    line, name = cursor.line(at), _NEW_NAME.match(cursor.line(at + 1))
    return bool(
        name
        and line[:1] in {b"-", b"+"}
        and name[1].rpartition(b"/")[2] in line
        and at_new_name(cursor, at + 1)
    )


def _is_signature(cursor: Cursor, at: int) -> bool:
    following = cursor.line(at + 1)
    return (
        cursor.line(at).rstrip(b"\r\n") in {b"-- ", b"--"}
        and following[:1] not in _KINDS
        and not HUNK_START.match(following)
    )


def _ends_body(cursor: Cursor, at: int) -> bool:
    line = cursor.line(at)
    if line[:1] in {b"-", b"+"}:
        names = line.startswith(b"--- ") and cursor.line(at + 1).startswith(b"+++ ")
        return (names and cursor.line(at + 2)[:1] not in _KINDS) or any(
            test(cursor, at) for test in (_is_signature, at_new_name, at_damaged_name)
        )
    if line.startswith(b"*** "):
        return cursor.line(at + 1).startswith(b"--- ")
    if FENCE.match(line):
        return cursor.fenced
    return any(start.match(line) for start in (HUNK_START, _NEXT_FILE, COMMIT_START))


def _surplus_end(cursor: Cursor, counted: int) -> int:
    """The end of a body that continues beyond its counts: `counted` itself if no change follows."""
    at = counted
    changes = False
    while not _ends_body(cursor, at):
        line = cursor.line(at)
        if not (line[:1] in _KINDS or line[:1].isspace() or _is_newline_note(line)):
            break
        if re.match(rb"-{3,}\s*$|--- \S|[ \t]+(?:diff -|--- \S)", line) and not changes:
            break
        changes = changes or line[:1] in {b"-", b"+"}
        at += 1
    return _without_empty_end(cursor, counted, at) if changes else counted


def _without_empty_end(cursor: Cursor, start: int, end: int) -> int:
    while end > start and not cursor.line(end - 1).strip(b"\r\n"):
        end -= 1
    return end


def _is_separated(cursor: Cursor, start: int, counted: int, end: int) -> bool:
    """Whether an empty line separates the extra lines from the body, and no other hunk follows them."""
    is_whole = any(line.startswith((b"-", b"+")) for line in cursor.lines[start:counted])
    return is_whole and not cursor.line(counted).strip(b"\r\n") and not HUNK_START.match(cursor.line(end))


def _body_end(cursor: Cursor, start: int, hunk: Hunk) -> int:
    """The end of a body with wrong or no counts. Unmarked lines belong to it until the counts are reached."""
    at, old, new = start, 0, 0
    while at < len(cursor.lines) and not _ends_body(cursor, at):
        line = cursor.line(at)
        marked = line[:1] in _KINDS or line[:1].isspace() or line.startswith(NBSP)
        if marked or not _is_newline_note(line):
            wrapped = cursor.line(at + 1)[:1] in _KINDS or HUNK_START.match(cursor.line(at + 1))
            if not marked and not wrapped and old >= hunk.old_count and new >= hunk.new_count:
                break
            old, new = old + (line[:1] != b"+"), new + (line[:1] != b"-")
        at += 1
    return _without_empty_end(cursor, start, at)


def _body(cursor: Cursor, start: int, end: int, *, crlf: bool) -> tuple[Line, ...]:
    lines: list[Line] = []
    for raw in cursor.lines[start:end]:
        text = raw[:-2] + b"\n" if crlf and raw.endswith(b"\r\n") else raw
        if kind := _KINDS.get(text[:1]):
            lines.append(Line(kind, text[1:]))
        elif text == b"\n":
            lines.append(Line(CONTEXT, text))
        elif _is_newline_note(text):
            cursor.portable &= bool(lines) and text.startswith(b"\\ ") and len(text) >= 12
            lines[-1:] = [Line(last.kind, last.text.removesuffix(b"\n")) for last in lines[-1:]]
        elif text.startswith(NBSP):
            cursor.repair("read non-breaking spaces as the markers of context lines")
            lines.append(Line(CONTEXT, text[2:]))
        else:
            cursor.repair("restored the space before context lines")
            lines.append(Line(CONTEXT if text[:1].isspace() else UNMARKED, text))
    return tuple(lines)


def _check_counts(cursor: Cursor, hunk: Hunk, label: str) -> None:
    """Reject a body that is cut off within its changes. Other short bodies are checked against the file."""
    old_missing, new_missing = hunk.old_count - len(hunk.old), hunk.new_count - len(hunk.new)
    is_cut = cursor.unended and cursor.at == len(cursor.lines)
    if (
        hunk.leading == len(hunk.lines)
        and not is_cut
        and (not hunk.open_ended or min(old_missing, new_missing) < 0)
    ):
        raise InputError(
            f"No line of {label} starts with + or -, so it holds no change.",
            hint="Its lines may have been indented. Get the patch again.",
        )
    is_marked = all(line.kind != UNMARKED for line in hunk.lines)
    short = is_marked and old_missing != new_missing and min(old_missing, new_missing) >= 0
    if hunk.leading == len(hunk.lines) or (short and not hunk.trailing):
        raise truncation_error(
            f"{label} stops at line {cursor.at}, before the changes that its @@ line counts"
        )
    if old_missing == new_missing > 0:
        cursor.repair(f"{label} lacks {old_missing} of its context lines")
    elif old_missing or new_missing:
        cursor.repair(f"recounted {label}, whose @@ line disagrees with its body")
