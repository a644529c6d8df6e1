"""Signs that a patch was cut off within a file's header, where no hunk count can show it."""

import re
from collections.abc import Sequence

from patchhub.diff.read.hunks import Cursor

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
