"""The backup file: gzip of JSON lines, the same for both databases. Every later release must read format 1.

    {"patchhub_backup": 1, "schema": "0001", "version": "0.1.0", "created_at": "..."}
    {"table": "blobs", "columns": ["sha256", "data"], "last_id": 0}      for each table, before its rows
    ["9f86d0...", "dGVzdA=="]                                            bytes in base64, times in ISO 8601,
    {"sha256": "..."}                                                    and JSON as its text

The last line has the hash of all lines before it.
"""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

from patchhub.errors import InputError

FORMAT = 1

DumpEntry = dict[str, Any] | list[Any]

_START = b'{"patchhub_backup":'
_LONGEST_LINE = 1 << 30


def write(out: IO[bytes], head: dict[str, str], entries: Iterable[DumpEntry]) -> None:
    digest = hashlib.sha256()
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=out) as packed:
        for entry in chain([{"patchhub_backup": FORMAT} | head], entries):
            line = json.dumps(entry, separators=(",", ":")).encode() + b"\n"
            digest.update(line)
            packed.write(line)
        packed.write(json.dumps({"sha256": digest.hexdigest()}).encode() + b"\n")


def _has_magic(packed: gzip.GzipFile) -> bool:
    try:
        return packed.read(len(_START)) == _START
    except (gzip.BadGzipFile, EOFError):
        return False


def is_backup(file: IO[bytes]) -> bool:
    with gzip.GzipFile(fileobj=file, mode="rb") as packed, suppress(zlib.error):
        return _has_magic(packed)
    return False


class DamagedError(InputError):
    def __init__(self, cause: object) -> None:
        message = f"The backup is damaged: {str(cause).rstrip('.')}. Nothing was changed."
        super().__init__(message, hint="Use another backup.")


def too_new(what: str) -> InputError:
    return InputError(
        f"The backup has {what}, from a newer patchhub. Nothing was changed.", hint="Upgrade patchhub."
    )


def read(file: IO[bytes]) -> Iterator[DumpEntry]:
    """Yield the header, then tables and rows. The checksum is verified only after the last entry."""
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        try:
            if not _has_magic(packed):
                raise InputError("This is not a backup.", hint="Name a file that `patchhub backup` wrote.")
            line, digest = _START + packed.readline(_LONGEST_LINE), hashlib.sha256()
            if (found := json.loads(line)["patchhub_backup"]) != FORMAT:
                raise too_new(f"format {found}")
            while following := packed.readline(_LONGEST_LINE):
                digest.update(line)
                yield json.loads(line)
                line = following
            if json.loads(line) != {"sha256": digest.hexdigest()}:
                raise DamagedError("its content does not have its hash")
        except EOFError:
            raise DamagedError("it is cut short") from None
        except (gzip.BadGzipFile, zlib.error, ValueError) as error:
            raise DamagedError(error) from None
