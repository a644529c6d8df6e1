"""A cache of compiler runs.

A result is reused when the toolchain, the command, the names in the tree and the bytes of every file
that the compiler read are the same. So a patch recompiles only the units that it reaches.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from patchhub.builder.config import Frozen, cache_key
from patchhub.builder.diagnostics import SOURCE
from patchhub.builder.outcome import Diagnostic
from patchhub.builder.strategies.calls import Unit
from patchhub.builder.workspace import Workspace
from patchhub.files import write_files


class Compiled(Frozen):
    """`read` is None where the compiler stopped before it could list the files that it read."""

    code: int
    log: str
    errors: tuple[Diagnostic, ...]
    read: tuple[str, ...] | None


class _Stored(Frozen):
    inputs: str
    compiled: Compiled


def files_read(rule: str, folder: str) -> tuple[str, ...] | None:
    """The files of the tree in the make rule that a compiler wrote, as it spelled them."""
    words = re.findall(r"(?:\\ |\S)+", rule.replace("\\\n", " ").partition(":")[2])
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words)
    paths = (name if name.startswith("/") else f"{folder}/{name}" for name in names)
    inside = {path.removeprefix(SOURCE + "/") for path in paths if path.startswith(SOURCE + "/")}
    return tuple(sorted(inside)) or None


class Results:
    """The results for one tree and one toolchain."""

    def __init__(self, folder: Path, tree: Workspace, recording: str, whole: str) -> None:
        """`whole` is the whole tree's key. The `recording` key covers files that are read but not listed."""
        self._folder, self._tree, self._whole = folder, tree, whole
        self._names = cache_key(tree.files, tree.links, recording)
        self._hashes: dict[str, str] = {}

    def lock_file(self, unit: Unit, headers: Iterable[str]) -> Path:
        """A lock file, so that two jobs do not compile the same thing side by side."""
        return self._place(unit) / f"{self._inputs([unit.path, *headers])}.lock"

    def get(self, unit: Unit) -> Compiled | None:
        for path in self._place(unit).glob("*.json"):
            with suppress(ValueError):
                stored = _Stored.model_validate_json(path.read_bytes())
                if stored.inputs == self._inputs(stored.compiled.read):
                    os.utime(path.parent)
                    return stored.compiled
        return None

    def put(self, unit: Unit, compiled: Compiled) -> None:
        if not all(map(self._hash, compiled.read or ())):
            return  # It read through a link that climbs out of the tree.
        inputs = self._inputs(compiled.read)
        with suppress(ValueError):  # JSON cannot hold a file name that is not UTF-8.
            text = _Stored(inputs=inputs, compiled=compiled).model_dump_json()
            write_files({self._place(unit) / f"{inputs}.json": text.encode()})

    def _place(self, unit: Unit) -> Path:
        return self._folder / cache_key(self._names, unit.argv, unit.folder)

    def _inputs(self, paths: Iterable[str] | None) -> str:
        return self._whole if paths is None else cache_key([[path, self._hash(path)] for path in paths])

    def _hash(self, path: str) -> str:
        if path not in self._hashes:
            data, real = self._tree.read(path), self._tree.real(path)
            outside = real if real.startswith("/") else ""  # The toolchain decides what is there.
            self._hashes[path] = outside if data is None else hashlib.sha256(data).hexdigest()
        return self._hashes[path]
