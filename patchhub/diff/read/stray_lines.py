"""The text between a patch's diffs. A line that may be part of a diff gives an error or a warning."""

import re
from collections.abc import Sequence

from patchhub.diff.message import ACTIVE, COMMIT_START, FENCE
from patchhub.diff.model import ADDED, FilePatch
from patchhub.diff.read.hunks import Cursor, truncation_error
from patchhub.diff.read.truncation import ends_in_header
from patchhub.diff.read.vcs_headers import hinted_names
from patchhub.errors import InputError

_LOST = re.compile(
    rb"[ \t]*+(?:@@? ?-\d+(?:,\d+)? \+\d|\*\*\* \d+,\d+ \*{4}|(?:rename|copy) (?:from|to) \S+\s*$"
    rb"|(?:old|new|deleted file) mode \d{6}|GIT binary patch|Cannot display: file marked as a binary"
    rb"|Binary files .* differ\s*$)"
)
_CHANGE = re.compile(rb"[-+!](?![-+!=]*\s*$)")
_MAIL_WIDTH = 72
_BULLET = re.compile(rb"-+ \w|\+1\b|!")
_OMITTED_CHANGE = re.compile(
    rb"Only in .*: |Property changes on: |File .* is a .* while file |=== (?:renamed|.*properties)"
)


class StrayLines:
    def __init__(self, cursor: Cursor, files: Sequence[FilePatch]) -> None:
        """`files` grows as the patch is read."""
        self.cursor, self.files = cursor, files
        self.gaps: list[list[bytes]] = [[]]
        self.commit = 0
        self.in_message = False
        """Within a commit's description, where a diff may be quoted."""
        self.adjoins = False
        """No blank line or header separates the text from the previous hunk yet."""
        self.is_aside = False
        """After a signature or a closing fence, where a dash is a bullet."""
        self.hinted: tuple[str, str] | None = None
        """The names on the last `Index:` or `diff` line."""

    def follow_file(self) -> None:
        self.gaps.append([])
        self.adjoins, self.in_message, self.is_aside, self.hinted = True, False, False, None

    def take(self, *, is_hunk: bool) -> None:
        cursor = self.cursor
        line = cursor.take()
        self.gaps[-1].append(line)
        if COMMIT_START.match(line) or line.startswith((b"Subject:", b"Description:")):
            self.commit += 1
            self.in_message, self.is_aside, self.adjoins, self.hinted = True, True, False, None
        elif line.rstrip() == b"---":
            self.in_message = False
        elif line.rstrip() == b"--" or FENCE.match(line):
            self.is_aside, self.adjoins = True, False
            cursor.fenced ^= line[:1] != b"-"
        elif not line.strip(b"\r\n"):
            self.adjoins = False
        elif line.startswith((b"Index: ", b"diff ", b"==== //")):
            self.hinted, self.adjoins = hinted_names(line), False
        elif _OMITTED_CHANGE.match(line):
            cursor.warnings.append(f"The patch mentions this change but lacks it: {_quote(line)}")
            self.is_aside, self.adjoins = self.is_aside or line.startswith(b"Property"), False
        else:
            self._check_line(line, is_lost=is_hunk or _LOST.match(line) is not None)

    def _check_line(self, line: bytes, *, is_lost: bool) -> None:
        """Reject, or warn of, a line outside any hunk that looks like part of a diff."""
        cursor = self.cursor
        is_change = bool(self.files) and not self.is_aside and _CHANGE.match(line) is not None
        is_quoted = self.in_message and not line.startswith(b"@@ -")
        if is_change and not cursor.peek(1) and ends_in_header(cursor, [line, cursor.peek()]):
            raise truncation_error("it ends in a file's header")
        if (is_lost and not is_quoted) or (is_change and (self.adjoins or not _BULLET.match(line))):
            raise InputError(
                f"Line {cursor.at} looks like part of a diff, but belongs to no file or hunk: {_quote(line)}",
                hint="A header is damaged, or a line was wrapped. Correct it, or get the patch again.",
            )
        if self.adjoins and len(self.gaps[-1]) == 1 and self._may_continue(line):
            cursor.warnings.append(
                f"Line {cursor.at} was read as prose, but may end a wrapped line: {_quote(line)}"
            )
        if is_lost or is_change:
            cursor.warnings.append(
                f"Line {cursor.at} looks like part of a diff, and was read as prose: {_quote(line)}"
            )
        cursor.portable &= not is_lost and not ACTIVE.match(line) and not line.startswith(b"new file mode")

    def _may_continue(self, line: bytes) -> bool:
        last = [last for part in self.files[-1:] for hunk in part.hunks[-1:] for last in hunk.lines[-1:]]
        return any(
            kind == ADDED and len(text) + len(line.split(b" ")[0]) > _MAIL_WIDTH for kind, text in last
        )


def _quote(line: bytes) -> str:
    return line.strip()[:80].decode(errors="replace")
