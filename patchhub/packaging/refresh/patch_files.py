"""A rebased patch in the form that its definition expects: folder, strip level and compression."""

import bz2
import gzip
import lzma
import re
import struct
import zlib
from collections.abc import Callable
from functools import partial

from patchhub.diff import read_patch, relocate
from patchhub.diff.cross_check import check_renamed
from patchhub.diff.message import quote_diff_lines
from patchhub.errors import InputError
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.upstream.locations import redact

_MARK = re.compile(rb"@[A-Za-z_][\w'-]*@")


def _lzip(data: bytes) -> bytes:
    """A header, raw LZMA with a dictionary of 2**23 bytes, and a trailer."""
    filters = [{"id": lzma.FILTER_LZMA1, "dict_size": 1 << 23}]
    body = b"LZIP\x01\x17" + lzma.compress(data, lzma.FORMAT_RAW, filters=filters)
    return body + struct.pack("<IQQ", zlib.crc32(data), len(data), len(body) + 20)


def _zstd(data: bytes) -> bytes:
    import zstandard  # noqa: PLC0415 - few commands need it

    return zstandard.compress(data)


_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE),
    ".lz": _lzip,
    ".zst": _zstd,
}


def for_the_build(canonical: bytes, entry: PatchEntry, definition: Definition) -> bytes:
    """Rewrite a -p1 patch from the repository's top for the folder and the `-p` that the build uses."""
    root, level = definition.root, definition.strip
    spare = ["src"] * level + (root.split("/") if root else [])
    data = relocate(canonical, root, "/".join(spare[len(spare) - level + 1 :]) if level > 1 else "")
    if level == 0:
        header = rb'(?m)^--- ("?)a/(?=.*\n\+\+\+ )|^\+\+\+ ("?)b/(?=.*\n@@ )|^diff --git a/(.*) b/\3$'
        data = re.sub(header, lambda it: re.sub(rb'(?<=[ "])[ab]/', b"", it[0]), data)
        check_renamed(canonical, data)
    if entry.reverse and entry.data and not read_patch(data).message:
        header = quote_diff_lines(read_patch(entry.data).message)
        data = (header and b"This patch undoes the following change.\n\n" + header) + data
    if (url := redact(entry.url)) and url.encode() not in data:
        data = f"Upstream: {url}\n\n".encode() + data
    if missing := [name for name in entry.parameters if f"@{name}@".encode() not in data]:
        raise InputError(f"The new patch has no @{missing[0]}@ for the definition to fill in.")
    if entry.parameters and entry.data and (new := set(_MARK.findall(data)) - set(_MARK.findall(entry.data))):
        raise InputError(
            f"The new patch has {min(new).decode()}, which the definition must fill in or exempt."
        )
    return data


def compress(data: bytes, suffix: str) -> bytes:
    """The build unpacks a patch by its file's suffix."""
    return _COMPRESSORS.get(suffix, bytes)(data)
