"""File names as diff headers write them: quoted, followed by a date, or two on one line."""

import os
import re
from typing import NamedTuple

from patchhub.diff.limits import MAX_PATH_BYTES, enforce

_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_LETTERS = {byte: letter for letter, byte in _ESCAPES.items()}
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_ISO_DATE = rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?: [-+]\d\d:?\d\d)?"
_STAMP = (
    rb"(?<! ) +(\d{4}[-/]\d\d[-/]\d\d[ T].*|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d\d:\d\d.*"
    rb"|\d\d? \w{3} \d{4} .*|\((?:revision|working copy|nonexistent|date|original|r\d)[^)]*\))$"
)
_UTC_EPOCH = rb"1970-01-01 00:00:00(?:\.0+)? \+0000"
_EPOCH = (
    rb"(?:(1970-01-01)|1969-12-31) (\d\d):(\d\d):00(?:\.0+)?(?: ([-+])(\d\d):?(\d\d))?$"
    rb"|Thu Jan +0?1 \d\d:[03]0:00 1970|Wed Dec 31 \d\d:[03]0:00 1969|\((?:nonexistent|revision 0)\)"
)


class FileName(NamedTuple):
    path: str | None
    """None for /dev/null."""
    stamp: bytes
    """The date or revision after the name."""
    portable: bool
    """git and GNU patch both end the name at the same place."""

    @property
    def absent(self) -> bool:
        """The date or revision says that the file does not exist on this side."""
        found = re.match(_EPOCH, self.stamp)
        if found is None or not found[4]:
            return found is not None
        local = int(found[2]) * 60 + int(found[3]) - (0 if found[1] else 24 * 60)
        return local == int(found[4] + b"1") * (int(found[5]) * 60 + int(found[6]))


def quote(path: str) -> bytes:
    """As git writes a path."""
    raw = os.fsencode(path)
    escaped = re.sub(
        rb'[^ -~]|["\\]',
        lambda odd: b"\\%c" % _LETTERS[odd[0][0]] if odd[0][0] in _LETTERS else b"\\%03o" % odd[0][0],
        raw,
    )
    return raw if escaped == raw else b'"%s"' % escaped


def unquote(text: bytes) -> str:
    enforce(len(text), 4 * MAX_PATH_BYTES, "bytes in a file name")
    if re.fullmatch(_QUOTED, text):
        text = re.sub(
            rb"\\(?:([0-3][0-7][0-7])|(.))",
            lambda escape: (
                b"%c" % (int(escape[1], 8) if escape[1] else _ESCAPES.get(escape[2][0], escape[2][0]))
            ),
            text[1:-1],
        )
    return os.fsdecode(text)


def read_name(text: bytes) -> FileName:
    """What follows `---`, `+++` or `***`."""
    enforce(len(text), 4 * MAX_PATH_BYTES, "bytes in a file name")
    text = text.rstrip(b"\r\n")
    if quoted := re.match(_QUOTED, text):
        name, stamp, portable = quoted[0], text[quoted.end() :], True
    elif b"\t" in text.lstrip():
        name, _, stamp = text.lstrip().partition(b"\t")
        portable = not text[:1].isspace() and not name.endswith(b" ")
    elif dated := re.search(_STAMP, text):
        name, stamp = text[: dated.start()], dated[1]
        portable = b" " not in name and re.fullmatch(_ISO_DATE, stamp) is not None
    else:
        name, stamp, portable = text, b"", b" " not in text
    if not quoted and b"\\" in name:  # Windows; git and diff put a real backslash in quotes
        name, portable = name.replace(b"\\", b"/"), False
    path = unquote(name.strip())
    # Each tool has its own idea of which dates mean "no such file". They agree on diff's own.
    if re.match(rb"19(?:69|70)|.*19(?:69|70)$|\((?:nonexistent|revision 0)", stamp.strip()):
        portable &= stamp.startswith(b"\t") and re.fullmatch(_UTC_EPOCH, stamp[1:]) is not None
    return FileName(None if path in {"/dev/null", "nul", "NUL"} else path, stamp.strip(), portable)


def are_two_trees(old: str | None, new: str | None) -> bool:
    """Whether the names differ in their first folder alone, as after `diff -r old new`."""
    return old != new and (old or "").partition("/")[2] == (new or "").partition("/")[2] != ""


def read_name_pair(text: bytes, old_end: str = "", new_end: str = "") -> tuple[str, str] | None:
    """The two names of a `diff --git` line. Names with spaces are split by their known or equal suffixes."""
    enforce(len(text), 8 * MAX_PATH_BYTES, "bytes in a file name")
    text = text.strip()
    if pair := re.fullmatch(rb'(%s) +(.+)|([^"]+) (%s)|(\S+) +(\S+)' % (_QUOTED, _QUOTED), text):
        old, new = (unquote(name) for name in pair.groups() if name is not None)
        return old, new
    whole = os.fsdecode(text)
    for space in re.finditer(" ", whole):
        old, new = whole[: space.start()], whole[space.end() :]
        if old_end and new_end:
            if old.endswith(old_end) and new.endswith(new_end):
                return old, new
        elif old == new or old.partition("/")[2] == new.partition("/")[2] != "":
            return old, new
    return None
