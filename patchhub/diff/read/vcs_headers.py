"""The extra header lines that Subversion, CVS, Bazaar, Perforce and diff itself write."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from patchhub.diff.filenames import are_two_trees, read_name_pair
from patchhub.diff.model import FilePatch
from patchhub.diff.read.hunks import Cursor
from patchhub.diff.tree import EXECUTABLE, REGULAR

_NAMED = re.compile(rb"Index: (.*\S)|=== \w+ file '(.*)'")
_PERFORCE = re.compile(rb"==== //[^#]+#\d+ (?:\(\w+\) )?- (.+) ====")
_PROPERTY = re.compile(
    rb"Property changes on: (.*\S)\s+_+\s+(Added|Deleted): svn:executable\s+"
    rb"(?:## .* ##\s+)?[-+] ?.*\n(?:\\ .*\n)?"
)


def hinted_names(line: bytes) -> tuple[str, str] | None:
    """The names on a line that announces a file, for hunks that have no other header."""
    if len(line) >= 4096:
        return None
    if named := _NAMED.match(line) or _PERFORCE.match(line):
        return os.fsdecode(named[1]), os.fsdecode(named[1])
    return read_name_pair(b" ".join(line.split()[-2:])) if line.startswith(b"diff ") else None


def with_vcs_hints(cursor: Cursor, part: FilePatch, above: Sequence[bytes]) -> FilePatch:
    """The part with the strip level or folder that the lines above its header imply."""
    found = (named[1] or named[2] for line in reversed(above) if (named := _NAMED.match(line)))
    full = os.fsdecode(next(found, b""))
    if part.level == 0 and full.endswith(f"/{part.paths[0]}"):  # old CVS gives the folder only there
        cursor.portable = False
        return replace(part, old_path=part.old_path and full, new_path=part.new_path and full)
    if part.level is not None:
        return part
    if full and part.new_path == full and (part.old_path or "").startswith(full):
        return replace(part, level=0)
    command = hinted_names(above[-1]) if above and part.old_path is None else None
    return replace(part, level=1) if command and are_two_trees(*command) else part


def read_executable_property(cursor: Cursor) -> FilePatch | None:
    """Subversion's way to change a mode."""
    if not cursor.peek().startswith(b"Property changes on: "):
        return None
    found = _PROPERTY.match(b"".join(cursor.peek(ahead)[:4096] for ahead in range(6)))
    if found is None:
        return None
    cursor.at += found[0].count(b"\n")
    cursor.portable = False
    path = os.fsdecode(found[1])
    old, new = (REGULAR, EXECUTABLE) if found[2] == b"Added" else (EXECUTABLE, REGULAR)
    return FilePatch(path, path, old_mode=old, new_mode=new, level=0)
