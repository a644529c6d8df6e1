"""From bytes to a patch. Every line is part of a diff, or prose, or the cause of a refusal."""

import re
from dataclasses import replace

from patchhub.diff.headers import at_names, read_git_header, read_names
from patchhub.diff.hunks import HUNK_START, Cursor, read_hunk
from patchhub.diff.lines import split_lines
from patchhub.diff.message import kept_message
from patchhub.diff.model import Patch
from patchhub.errors import InputError


def read_patch(data: bytes) -> Patch:
    cursor = Cursor(split_lines(data))
    files, gaps = [], [[]]
    while cursor.peek():
        if cursor.peek().startswith(b"diff --git "):
            part = read_git_header(cursor)
        elif at_names(cursor):
            part = read_names(cursor)
        else:
            gaps[-1].append(cursor.take())
            continue
        hunks = []
        while part and HUNK_START.match(cursor.peek()):
            hunks.append(read_hunk(cursor, f"hunk {len(hunks) + 1} of {part.paths[0]}", crlf=part.crlf))
        if part:
            files.append(replace(part, hunks=tuple(hunks)))
            gaps.append([])
    if not files:
        raise InputError("This is not a patch.")
    return Patch(data, tuple(files), kept_message(gaps[:-1]), tuple(cursor.repairs), (), cursor.portable)
