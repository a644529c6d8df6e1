"""Size limits for a rebase, which needs about 1 KB of memory per line and 12 bytes per byte of text."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from patchhub.diff.tree import File
from patchhub.errors import InputError
from patchhub.upstream.git.repo import MissingObjectError

MAX_LINES = 2_000_000
MAX_BYTES = 64 << 20


def enforce(paths: Iterable[str], read: Callable[[str], File | None]) -> None:
    """Refuse a patch whose text files, in one tree, exceed the limits. Reading stops at the limit."""
    lines = size = 0
    for path in paths:
        with suppress(MissingObjectError):
            if (file := read(path)) and b"\0" not in file.data:
                lines, size = lines + file.data.count(b"\n"), size + len(file.data)
        if lines > MAX_LINES or size > MAX_BYTES:
            raise InputError(
                f"With {path}, the files that the patch touches exceed a rebase's limit of "
                f"{MAX_LINES:,} lines or {MAX_BYTES >> 20} MB.",
                hint="Split the patch. To change a generated file, patch its source or use a substitution.",
            )
