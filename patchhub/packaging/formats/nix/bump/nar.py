"""The hash of a folder as Nix computes it: over its serialisation as a Nix archive (NAR)."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from patchhub.diff.tree import EXECUTABLE, SYMLINK
from patchhub.errors import InputError
from patchhub.upstream.archives.unpacking import Member

_PIECE = 1 << 20


class _File(NamedTuple):
    mode: int
    offset: int
    size: int


_Folder = dict[bytes, "_Folder | _File"]


def _words(*words: bytes) -> bytes:
    return b"".join(len(it).to_bytes(8, "little") + it + bytes(-len(it) % 8) for it in words)


class Nar(ExitStack):
    """Collects the members of archives. Their contents wait in one file, so no name reaches the disk."""

    def __init__(self) -> None:
        super().__init__()
        self._contents = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._top: _Folder = {}

    def add(self, members: Iterable[Member], under: str = "") -> None:
        files: dict[str, _File] = {}
        for member in members:
            path = f"{under}/{member.path}"
            if not member.mode:
                self._folder(path)
                continue
            file = files.get(member.same_as or "") or _File(member.mode, self._contents.tell(), member.size)
            self._contents.writelines(member.pieces)
            folder, _, name = path.rpartition("/")
            self._folder(folder)[os.fsencode(name)] = files[member.path] = file

    def _folder(self, path: str) -> _Folder:
        folder = self._top
        for name in filter(None, path.split("/")):
            inner = folder.setdefault(os.fsencode(name), {})
            if isinstance(inner, _File):
                raise InputError(f"its entry {path!r} lies behind a file or a link")
            folder = inner
        return folder

    def strip_root(self) -> None:
        """As `fetchzip` does: the only folder becomes the top, and an only file stays in it."""
        if len(self._top) != 1:
            raise InputError("it has no single top folder, so `fetchzip` needs `stripRoot = false`")
        (only,) = self._top.values()
        self._top = self._top if isinstance(only, _File) else only

    def digest(self, algorithm: str) -> bytes:
        state = hashlib.new(algorithm, _words(b"nix-archive-1"))
        for piece in self._serialise(self._top):
            state.update(piece)
        return state.digest()

    def _serialise(self, node: _Folder | _File) -> Iterator[bytes]:
        yield _words(b"(", b"type")
        if isinstance(node, _File):
            flag = (b"executable", b"") if node.mode == EXECUTABLE else ()
            yield _words(
                *(b"symlink", b"target") if node.mode == SYMLINK else (b"regular", *flag, b"contents")
            )
            yield node.size.to_bytes(8, "little")
            self._contents.seek(node.offset)
            for left in range(node.size, 0, -_PIECE):
                yield self._contents.read(min(left, _PIECE))
            yield bytes(-node.size % 8)
        else:
            yield _words(b"directory")
            for name in sorted(node):
                yield _words(b"entry", b"(", b"name", name, b"node")
                yield from self._serialise(node[name])
                yield _words(b")")
        yield _words(b")")
