"""The patch parser. Every line is part of a diff, or prose, or an error: none is silently dropped."""

import re
from dataclasses import replace

from patchhub.diff.limits import MAX_FILES, MAX_HUNKS, enforce
from patchhub.diff.line_diff import split_lines
from patchhub.diff.message import kept_message
from patchhub.diff.model import CONTEXT, DECOMPRESSED, EMPTY_BLOB, FilePatch, Hunk, Patch
from patchhub.diff.paths import may_create
from patchhub.diff.read.context_diff import CONTEXT_START, NORMAL_START, read_context_hunk, read_normal_hunk
from patchhub.diff.read.decode import WEB_PAGE, unwrap
from patchhub.diff.read.headers import (
    at_names,
    read_git_header,
    read_lone_name,
    read_loose_fields,
    read_names,
)
from patchhub.diff.read.hunks import HUNK_START, Cursor, at_damaged_name, read_hunk, truncation_error
from patchhub.diff.read.stray_lines import StrayLines
from patchhub.diff.read.truncation import ends_in_header, lacks_signature, sign_of_cut
from patchhub.diff.read.vcs_headers import read_executable_property, with_vcs_hints
from patchhub.errors import InputError

_QUOTED_START = re.compile(rb"((?:[ \t>]|\xc2\xa0){1,40})(?:diff --git \S|(?:---|\*\*\*) \S)")
_HTML_TAG = re.compile(
    rb"(?i)</(?:html|head|body|title|h[1-6]|p|div|script|center|a|span)>|<(?:html|meta)[ >]"
)
_BINARY = re.compile(
    rb"(?:Binary files|Files) (.{1,4096}) and (.{1,4096}) differ\s*$|Binary file (.+) has changed"
)


def read_patch(data: bytes) -> Patch:
    """Parse a patch in any form. Raises InputError if the input is not a patch, or is incomplete."""
    text, repairs = unwrap(data)
    is_wrapped = not set(repairs) <= {DECOMPRESSED}
    cursor = Cursor(
        split_lines(text), repairs=repairs, portable=not repairs, unended=not text.endswith(b"\n")
    )
    if cursor.unended:
        lacks_cr = text.count(b"\n") == text.count(b"\r\n") > 0 and not text.endswith(b"\r")
        cursor.lines[-1] += b"\r\n" if lacks_cr else b"\n"
    reader = _Reader(cursor, has_plain_diff=re.search(rb"(?m)^(?:@@ -\d|diff --git )", text) is not None)
    files = reader.read()
    cut = _check_end(cursor, files, reader.prose.gaps)
    if any(part.crlf for part in files):
        cursor.repair("dropped the CR that every line had gained")
    return Patch(
        data=data,
        files=tuple(files),
        message=kept_message(reader.prose.gaps[:-1]),
        repairs=tuple(dict.fromkeys(cursor.repairs)),
        warnings=tuple(dict.fromkeys(filter(None, [*cursor.warnings, cut]))),
        portable=cursor.portable,
        is_wrapped=is_wrapped,
        cut=cut,
    )


def _check_end(cursor: Cursor, files: list[FilePatch], gaps: list[list[bytes]]) -> str:
    """Refuse a text that was cut off after its last whole file. A mere sign of that gives a warning."""
    tail = b"".join(gaps[-1][-2:])
    if cursor.unended and not tail and not cursor.lines[-1].startswith(b"\\"):
        cursor.repair("added the patch's missing final newline")
        files[-1] = replace(files[-1], unended=True)
    last = files[-1]
    is_bare = not (last.hunks or last.binary or last.old_id or last.new_id or tail)
    if is_bare and not (last.old_path and last.new_path) and any(part.new_id for part in files):
        raise truncation_error(f"the header of {last.paths[0]} lacks the index line that the others have")
    if lacks_signature(gaps):
        files[-1] = replace(files[-1], is_unsigned=True)
    return sign_of_cut(files, gaps)


class _Reader:
    def __init__(self, cursor: Cursor, *, has_plain_diff: bool) -> None:
        self.cursor = cursor
        self.has_plain_diff = has_plain_diff
        self.files: list[FilePatch] = []
        self.prose = StrayLines(cursor, self.files)
        self.hunk_count = 0

    def read(self) -> list[FilePatch]:
        while self.cursor.peek():
            self._strip_quoting()
            start = self.cursor.at
            if part := read_executable_property(self.cursor):
                self._add(part)
                self.prose.is_aside = True  # other properties may follow
            elif part := self._header():
                self._add(part)
            elif self.cursor.at == start:
                self.prose.take(is_hunk=self._at_hunk() and self.cursor.peek().strip() != b"@@")
        if not self.files and any(map(_HTML_TAG.search, self.cursor.lines[:200])):
            raise InputError(f"This is not a patch: the input {WEB_PAGE[0]}.", hint=WEB_PAGE[1])
        if ends_in_header(self.cursor, self.prose.gaps[-1]):
            raise truncation_error("it ends in a file's header")
        if not self.files:
            raise InputError(
                "This is not a patch: it contains no diff.", hint="Give the output of git diff or diff -u."
            )
        return self.files

    def _strip_quoting(self) -> None:
        """Take the indentation or the quote marks off a diff that starts here."""
        cursor = self.cursor
        shifted = _QUOTED_START.match(cursor.peek())
        if shifted is None:
            return
        prefix = shifted[1]
        follows = (
            rb"index |(?:old|new|deleted|similarity|rename) |--- "
            if b"diff" in shifted[0]
            else rb"(?:\+\+\+|---) "
        )
        if not re.match(re.escape(prefix) + b"(?:%s)" % follows, cursor.peek(1)):
            return
        if self.has_plain_diff and (self.prose.in_message or b">" in prefix):
            cursor.warnings.append("A diff that is quoted in the description was not applied.")
            return
        for at in range(cursor.at, len(cursor.lines)):
            line = cursor.lines[at]
            if line.startswith(prefix):
                cursor.lines[at] = line[len(prefix) :]
            elif prefix.startswith(line.rstrip()):
                cursor.lines[at] = line[len(line.rstrip(b"\r\n")) :]
            else:
                break
        cursor.repair("removed the indentation or quote marks before the diff's lines")

    def _header(self) -> FilePatch | None:
        cursor = self.cursor
        line = cursor.peek()
        if line.startswith((b"diff --cc ", b"diff --combined ", b"@@@ -")):
            raise InputError(
                f"Line {cursor.at + 1} starts the combined diff of a merge, which has no single base.",
                hint="Make the patch against one parent: git diff MERGE^ MERGE.",
            )
        if line.startswith(b"diff --git "):
            return read_git_header(cursor)
        if part := read_loose_fields(cursor) or self._plain_header():
            return with_vcs_hints(cursor, part, self.prose.gaps[-1][-8:])
        if (binary := _BINARY.match(line)) and not self.prose.in_message:
            cursor.take()
            old, new = (
                name.decode(errors="replace") for name in (binary[1] or binary[3], binary[2] or binary[3])
            )
            return FilePatch(old, new, binary=(None, None))
        if self.prose.hinted and self._at_hunk() and (line.startswith(b"@@ -") or line[:1] != b"@"):
            cursor.portable = False
            return FilePatch(*self.prose.hinted, crlf=line.endswith(b"\r\n"))
        return None

    def _plain_header(self) -> FilePatch | None:
        cursor = self.cursor
        if at_names(cursor):
            return read_names(cursor)
        cursor.at += at_damaged_name(cursor, cursor.at)
        if cursor.peek().startswith((b"--- ", b"+++ ", b"*** ")) and self._at_hunk(1):
            return read_lone_name(cursor)
        return None

    def _at_hunk(self, ahead: int = 0) -> bool:
        line = self.cursor.peek(ahead)
        two = line + self.cursor.peek(ahead + 1)
        return bool(HUNK_START.match(line) or CONTEXT_START.match(two) or NORMAL_START.match(two))

    def _add(self, part: FilePatch) -> None:
        cursor = self.cursor
        hunks: list[Hunk] = []
        is_unified = cursor.peek().startswith(b"@")  # a hunk of another format is from another diff
        while (adjoins := self._at_hunk() and cursor.peek().startswith(b"@") == is_unified) or (
            hunks and self._resume(hunks[-1])
        ):
            hunk = self._hunk(f"hunk {len(hunks) + 1} of {part.paths[0]}", crlf=part.crlf)
            hunks.append(hunk if adjoins else replace(hunk, is_detached=True))
        part = self._with_sides(part, hunks) if hunks else part
        self.prose.follow_file()
        if hunks or _needs_no_hunks(part):
            self.files.append(replace(part, hunks=tuple(hunks), commit=self.prose.commit))
            enforce(len(self.files), MAX_FILES, "files")
        elif any(cursor.peek(ahead).strip() for ahead in range(3)) and part.old_path and part.new_path:
            cursor.warnings.append(f"{part.paths[0]} has a header but no hunk, so it is left as it is.")
            cursor.portable = False
        else:
            raise truncation_error(f"the header of {part.paths[0]} has no hunk after it")

    def _with_sides(self, part: FilePatch, hunks: list[Hunk]) -> FilePatch:
        """Decide from the hunks whether the file exists before and after. They overrule the header."""
        name = part.paths[0]
        old_path = (
            None
            if part.absent_old and part.new_path and may_create(replace(part, hunks=tuple(hunks)))
            else part.old_path
        )
        new_path = (
            None
            if part.absent_new and old_path and hunks[0].new_start == 0 == len(hunks[0].new)
            else part.new_path
        )
        has_context = any(line.kind == CONTEXT and line.text.strip() for hunk in hunks for line in hunk.lines)
        if has_context and not part.is_git and None in {old_path, new_path}:
            self.cursor.repair(f"read the hunks of {name} as an edit, though its header names /dev/null")
            old_path = new_path = name
        return replace(part, old_path=old_path, new_path=new_path)

    def _resume(self, last: Hunk) -> bool:
        """Skip empty lines and remarks between two hunks of one file."""
        cursor = self.cursor
        for ahead in range(20):
            line = cursor.peek(ahead)
            if start := re.match(rb"@@ -(\d{1,10})", line):
                remarks = any(cursor.peek(n)[:1].strip() for n in range(ahead))
                if remarks and int(start[1]) <= last.old_start:
                    return False
                cursor.at += ahead
                cursor.repair(f"skipped lines between two hunks, before line {cursor.at + 1}")
                return True
            if re.match(rb"[-+*]|diff |Index: |From |[ \t>]+(?:diff|---) ", line):
                return False
        return False

    def _hunk(self, label: str, *, crlf: bool) -> Hunk:
        cursor = self.cursor
        self.hunk_count += 1
        enforce(self.hunk_count, MAX_HUNKS, "hunks")
        two = cursor.peek() + cursor.peek(1)
        for pattern, read in ((CONTEXT_START, read_context_hunk), (NORMAL_START, read_normal_hunk)):
            if start := pattern.match(two):
                cursor.portable = False
                return read(cursor, start, label, crlf=crlf)
        return read_hunk(cursor, label, crlf=crlf)


def _needs_no_hunks(part: FilePatch) -> bool:
    if part.binary:
        return True
    if not part.is_git:
        return part.old_mode != part.new_mode and None not in {part.old_path, part.new_path}
    if part.old_path and part.new_path:
        return part.old_id == part.new_id and (part.renames or part.copies or part.old_mode != part.new_mode)
    return EMPTY_BLOB.startswith(part.old_id or part.new_id)
