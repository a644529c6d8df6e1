"""A rebased patch in the form that its definition expects: folder, strip level and compression."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from functools import partial

from patchhub.diff import relocate
from patchhub.errors import InputError
from patchhub.packaging.model import Definition, PatchEntry
from patchhub.upstream.locations import redact

_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".lzma": partial(lzma.compress, format=lzma.FORMAT_ALONE),
}


def for_the_build(canonical: bytes, entry: PatchEntry, definition: Definition) -> bytes:
    """Rewrite a -p1 patch from the repository's top for the folder and the `-p` that the build uses."""
    root, level = definition.root, definition.strip
    spare = ["src"] * level + (root.split("/") if root else [])
    data = relocate(canonical, root, "/".join(spare[len(spare) - level + 1 :]) if level > 1 else "")
    if level == 0:
        header = rb'(?m)^--- ("?)a/(?=.*\n\+\+\+ )|^\+\+\+ ("?)b/(?=.*\n@@ )|^diff --git a/(.*) b/\3$'
        data = re.sub(header, lambda it: re.sub(rb'(?<=[ "])[ab]/', b"", it[0]), data)
    if (url := redact(entry.url)) and url.encode() not in data:
        data = f"Upstream: {url}\n\n".encode() + data
    if missing := [name for name in entry.parameters if f"@{name}@".encode() not in data]:
        raise InputError(f"The new patch has no @{missing[0]}@ for the definition to fill in.")
    return data


def compress(data: bytes, suffix: str) -> bytes:
    """The build unpacks a patch by its file's suffix."""
    return _COMPRESSORS.get(suffix, bytes)(data)
