"""What keeps stored things sound: names made from content, text as editors save it, and whole writes."""

import codecs
import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path


def digest(*parts: object) -> str:
    """The SHA-256 of JSON-ready values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 where its mark says so, as PowerShell writes it."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors)


def spare_name(path: Path) -> Path:
    """A free name under which to keep a file, as `cp --backup=numbered` gives."""
    return next(it for n in count(1) if not os.path.lexists(it := path.with_name(f"{path.name}.~{n}~")))


def write_files(files: Mapping[Path, bytes]) -> None:
    """Put each file in place whole, in order, once all are on disk: a full disk changes none.

    Missing folders are made. A file keeps its mode, and a symbolic link stays one.
    """
    drafts: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".{os.urandom(8).hex()}.part")
            drafts[draft] = target
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(data)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
        for draft, target in drafts.items():
            draft.replace(target)
    except BaseException:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        raise
