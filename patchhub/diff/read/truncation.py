"""Signs that a patch was cut off where no hunk count can show it: in a header, or between two hunks."""

import os
import re
from collections.abc import Sequence

from patchhub.diff.model import CUT_SHORT, FilePatch
from patchhub.diff.read.hunks import Cursor

_DIFFSTAT = re.compile(rb" (\d{1,9}) files? changed")
# Before 3.11.5, Python mismatches a possessive group with a repeat inside it. An atomic group is safe.
_STAT_ENTRY = re.compile(rb" (?:\.\.\.)?([^|\s]++(?>(?: [^|\s]++)*)) ++\| ++(\d{1,9})\b")
_MAIL_START = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17")
_SIGNATURE = re.compile(rb"-- ?\r?$")
_HEADER_LINE = re.compile(
    rb"diff --git |index [0-9a-f]+\.\.|(?:old|new|new file|deleted file) mode \d|(?:dis)?similarity index \d"
    rb"|(?:rename|copy) (?:from|to) \S+\s*$"
)
_LAST_OF_HEADER = re.compile(
    rb"index (?:0{7,}\.\.e69de29|e69de29\w*\.\.0{7})|(?:new|new file|deleted file) mode \d{6}"
    rb"|(?:rename|copy) to \S|Binary files .* differ|\s*$|```|-- \s*$"
)
_CUT_HEADER = re.compile(
    rb"(?:\A|\n)(?:diff -.*|Index: .*(?:\n=+)?|--- \S+/.*(?:\n(?:\+.*|\*+))?|\*\*\* \S+/.*(?:\n-.*)?)\r?\n\Z"
)
_CUT_WORD = re.compile(rb"(?:@|d|di|dif|diff ?|-|--- .*|\*+|\*{15}.*\n\*.*|diff -.*\n[-*].*)\r?\n")


def ends_in_header(cursor: Cursor, prose: Sequence[bytes]) -> bool:
    """`prose` is what follows the last whole file."""
    tail = b"".join(prose[-2:])
    if _CUT_HEADER.search(tail):
        return True
    if not cursor.unended:
        return False
    before, last = (b"", *cursor.lines[-2:])[-2:]
    return bool(_CUT_WORD.fullmatch(tail) or (_HEADER_LINE.match(before) and not _LAST_OF_HEADER.match(last)))


def lacks_signature(gaps: Sequence[Sequence[bytes]]) -> bool:
    """Whether the last mail of `git format-patch` has neither its signature, nor a diffstat in its stead."""
    mail = _last_mail(gaps)
    return bool(mail) and not any(_SIGNATURE.match(it) or _DIFFSTAT.match(it) for it in mail)


def sign_of_cut(files: Sequence[FilePatch], gaps: Sequence[Sequence[bytes]]) -> str:
    """A warning if the prose shows that the text may have lost whole hunks or files at its end."""
    if b"".join(gaps[-1]).strip():
        return ""
    prose = [line for gap in gaps for line in gap]
    if (listed := sum(int(stat[1]) for line in prose if (stat := _DIFFSTAT.match(line)))) > len(files):
        return f"The diffstat lists {listed} files, but the patch has {len(files)}. {CUT_SHORT}"
    mail, last = _last_mail(gaps), files[-1]
    entries = [entry for line in mail or prose if (entry := _STAT_ENTRY.match(line))]
    if entries and listed == len(files) and os.fsencode(last.paths[0]).endswith(entries[-1][1]):
        counted, found = int(entries[-1][2]), sum(it.changes for hunk in last.hunks for it in hunk.lines)
        if counted > found:
            return (
                f"The diffstat counts {counted} changed lines in {last.paths[0]}, "
                f"but the patch has {found}. {CUT_SHORT}"
            )
    if lacks_signature(gaps) and any(map(_SIGNATURE.match, prose)):
        return f"The last mail lacks the signature that an earlier one has. {CUT_SHORT}"
    return ""


def _last_mail(gaps: Sequence[Sequence[bytes]]) -> list[bytes]:
    prose = [line for gap in gaps for line in gap]
    starts = [row for row, line in enumerate(prose) if _MAIL_START.match(line)]
    return prose[starts[-1] :] if starts else []
