"""Read what we write with unidiff, so that our writer is not checked by our own parser alone.

unidiff cannot read binary data, the `rename` and `copy` lines, or a name with a space or with a character
that git quotes. git checks those: see `patchhub.upstream.git.cross_check`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchhub.diff.line_diff import split_lines
from patchhub.diff.model import ADDED, REMOVED, FilePatch
from patchhub.diff.tree import File, Files
from patchhub.errors import PatchhubError

if TYPE_CHECKING:
    from unidiff.patch import Hunk, PatchedFile

PLAIN_NAME = re.compile(r"[!#-\[\]-~]+")
# git and GNU patch ignore these lines in a description, but unidiff does not.
_MISREAD_PROSE = re.compile(rb"(?m)^(?:Binary file|\\ No newline).*\n")


class WriterError(PatchhubError):
    """A bug of ours: another reader does not find the intended change in a patch that we wrote."""

    def __init__(self, reader: str, cause: str) -> None:
        super().__init__(
            f"patchhub wrote a faulty patch, which was not used: {reader} {cause}.",
            hint="Report this as a bug, with the patch and the release.",
        )


def check_message(text: bytes) -> None:
    if _read(_MISREAD_PROSE.sub(b"", text)):
        raise WriterError("unidiff", "finds a diff in its description")


def check_file(text: bytes, part: FilePatch, change: tuple[Files, Files] | None) -> None:
    """`text` must say what `part` does. With `change`, its hunks must also turn the old file into the new."""
    if part.binary or not all(map(PLAIN_NAME.fullmatch, part.paths)):
        return
    if not change and any((len(it.old), len(it.new)) != (it.old_count, it.new_count) for it in part.hunks):
        return  # damaged as received: the wrong counts are passed on, so that a lost end still shows
    name = part.paths[0][2:]
    found = _read(text)
    if len(found) != 1 or not _has_header(found[0], part):
        raise WriterError("unidiff", f"reads another header for {name}")
    hunks = [(it.source_start, it.target_start, _lines(it)) for it in found[0]]
    if hunks != [(it.old_start, it.new_start, list(it.lines)) for it in part.hunks]:
        raise WriterError("unidiff", f"reads other hunks for {name}")
    if change:
        old, new = (
            split_lines(((path and files[path[2:]]) or File(b"")).data)
            for path, files in zip((part.old_path, part.new_path), change, strict=True)
        )
        if list(_unchanged(old, found[0], ADDED)) != list(_unchanged(new, found[0], REMOVED)):
            raise WriterError("unidiff", f"reads hunks that do not give the new {name}")


def check_renamed(canonical: bytes, text: bytes) -> None:
    """`text` is a checked patch with other paths in its headers, so it must have the same hunks."""

    def hunks(data: bytes) -> list[str]:
        return [str(hunk) for file in _read(_MISREAD_PROSE.sub(b"", data)) for hunk in file]

    try:
        wanted = hunks(canonical)
    except WriterError:
        return  # git has checked it
    if hunks(text) != wanted:
        raise WriterError("unidiff", "reads other hunks once the paths are changed")


def _read(text: bytes) -> "Sequence[PatchedFile]":
    from unidiff.errors import UnidiffParseError  # noqa: PLC0415 - most commands write no patch
    from unidiff.patch import PatchSet  # noqa: PLC0415

    try:
        return PatchSet(line.decode("latin-1") for line in split_lines(text))
    except UnidiffParseError as error:
        raise WriterError("unidiff", f"cannot read it ({str(error).strip()[:200]})") from None


def _has_header(found: "PatchedFile", part: FilePatch) -> bool:
    names = (part.old_path or "/dev/null", part.new_path or "/dev/null")
    sets_mode = part.new_mode not in {None, part.old_mode} and (part.old_mode or not part.old_path)
    has_mode = not sets_mode or found.target_mode == f"{part.new_mode:o}"
    return has_mode and (found.source_file, found.target_file) == names


def _lines(hunk: "Hunk") -> list[tuple[str, bytes]]:
    lines: list[tuple[str, bytes]] = []
    for line in hunk:
        if line.line_type == "\\":  # no newline at the end of the file
            lines[-1:] = [(kind, text.removesuffix(b"\n")) for kind, text in lines[-1:]]
        else:
            lines.append((line.line_type, line.value.encode("latin-1")))
    return lines


def _unchanged(lines: list[bytes], hunks: "PatchedFile", absent: str) -> Iterator[list[bytes]]:
    """The stretches of a file between the hunks, each of which must match at its own line number."""
    end = 0
    for hunk in hunks:
        own = [text for kind, text in _lines(hunk) if kind != absent]
        start = (hunk.source_start if absent == ADDED else hunk.target_start) - bool(own)
        if start < end or lines[start : start + len(own)] != own:
            raise WriterError("unidiff", f"reads a hunk that does not match line {start + 1} of {hunks.path}")
        yield lines[end:start]
        end = start + len(own)
    yield lines[end:]
