"""Hashing, text decoding and atomic writes."""

import codecs
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path


def digest(*parts: object) -> str:
    """The SHA-256 of values that can be written as JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 if it starts with that byte order mark, as PowerShell's output does."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors)


def spare_name(path: Path) -> Path:
    """An unused name for a backup of the file, as `cp --backup=numbered` chooses it."""
    return next(it for n in count(1) if not os.path.lexists(it := path.with_name(f"{path.name}.~{n}~")))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A temporary path to write to. It replaces `target` atomically if the block succeeds."""
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        yield draft
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_files(files: Mapping[Path, bytes]) -> None:
    """Replace each file atomically and in order, once all are on disk, so that a full disk changes none.

    Missing folders are created. A file keeps its mode, and a symbolic link is written through.
    """
    targets = {path: Path(os.path.realpath(path)) for path in files}
    with ExitStack() as stack:  # it unwinds in reverse
        drafts = {path: stack.enter_context(replacing(targets[path])) for path in reversed(targets)}
        for path, target in targets.items():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                drafts[path].write_bytes(files[path])
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            with suppress(FileNotFoundError):
                shutil.copymode(target, drafts[path])
