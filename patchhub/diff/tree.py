"""A source tree as the engines see it: files by path, wherever they are kept."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000


@dataclass(frozen=True, slots=True)
class File:
    """A file's bytes and git mode. A symbolic link's bytes are its target."""

    data: bytes
    mode: int = REGULAR

    @property
    def blob_id(self) -> str:
        """The id that git gives these bytes."""
        return hashlib.sha1(b"blob %d\0" % len(self.data) + self.data, usedforsecurity=False).hexdigest()


Files = Mapping[str, File | None]
"""The state of some paths. None means that the path does not exist."""


class Tree(Protocol):
    """Read-only files under `/`-separated relative paths."""

    def read(self, path: str) -> File | None: ...

    def paths(self) -> Collection[str]:
        """Every file's path. This may be slow on a large tree."""
        ...


@dataclass(frozen=True)
class MemoryTree:
    files: Files

    def read(self, path: str) -> File | None:
        return self.files.get(path)

    def paths(self) -> Collection[str]:
        return [path for path, file in self.files.items() if file is not None]
