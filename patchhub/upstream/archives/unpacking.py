"""The files of a tar or zip archive, one at a time and within bounds. Nothing is written to disk."""

import errno
import os
import stat
import struct
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, NamedTuple, TypeVar, cast

from patchhub.compression import TrailingDataError, decompress
from patchhub.diff.tree import EXECUTABLE, REGULAR, SYMLINK
from patchhub.errors import InputError

MAX_ENTRIES = 500_000
MAX_IN_FOLDER = 50_000
"""git's time to import a folder grows with the square of this."""
MAX_DEPTH = 100
MAX_NAMES = 64 << 20
MAX_RATIO = 200
FREE_OF_RATIO = 64 << 20

_T = TypeVar("_T")
_MAX_HEADER = 64 << 10
_MAX_ZIP_INDEX = 16 << 20
_PIECE = 1 << 20
_BROKEN = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, IndexError, OverflowError, RuntimeError, ValueError, OSError),
)


class Member(NamedTuple):
    path: str
    mode: int
    """0 for a folder, a device or anything else that is neither a file nor a link."""
    size: int = 0
    pieces: Iterable[bytes] = ()
    """Read these before the next member."""
    same_as: str | None = None


def _size(count: int) -> str:
    return f"{count >> 30} GB" if count % (1 << 30) == 0 else f"{count >> 20} MB"


class _Budget:
    def __init__(self, packed: int, limit: int) -> None:
        self._most = min(limit, max(FREE_OF_RATIO, packed * MAX_RATIO))
        self._shown = _size(limit) if self._most == limit else f"{MAX_RATIO} times its own size"
        self._sizes: dict[str, int] = {}
        self._folders = Counter({"": 0})
        self._bytes = self._entries = self._names = 0

    def check_size(self, size: int) -> None:
        if size > self._most:
            raise InputError(f"it unpacks to more than {self._shown}")

    def take(self, member: Member) -> None:
        """Count it as it would be on disk: a hard link as a copy, and the folders above it."""
        if member.same_as is not None and member.same_as not in self._sizes:
            raise InputError(f"its entry {member.path!r} links to a file that it lacks")
        size = self._sizes[member.same_as] if member.same_as else member.size
        if member.mode:
            self._sizes[member.path] = size
        self._bytes += size
        self.check_size(self._bytes)
        path, is_new = member.path, True
        while is_new:
            self._entries += 1
            self._names += len(os.fsencode(path))
            path = path.rpartition("/")[0]
            is_new = path not in self._folders
            self._folders[path] += 1
            if self._folders[path] > MAX_IN_FOLDER:
                raise InputError(f"it has more than {MAX_IN_FOLDER:,} entries in one folder")
        if member.path and not member.mode:
            self._folders[member.path] += 0
        if self._entries > MAX_ENTRIES or self._names > MAX_NAMES:
            raise InputError(f"it has more than {MAX_ENTRIES:,} entries, or {_size(MAX_NAMES)} of names")


class _LimitedReader:
    """A file that allows only `allowance` more bytes: tarfile and zipfile read headers of any length."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.allowance, self.last = file, -1, b""
        self.seek, self.tell, self.seekable = file.seek, file.tell, lambda: True

    def read(self, size: int = -1) -> bytes:
        if self.allowance < 0:
            return self._file.read(size)
        self.last = self._file.read(self.allowance + 1 if size < 0 else min(size, self.allowance + 1))
        self.allowance -= len(self.last)
        if self.allowance < 0:
            raise InputError("a header or its index is too long")
        return self.last


def _path(name: str) -> str:
    parts = [part for part in name.split("/") if part not in {"", "."}]
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise InputError(f"its entry {name[:200]!r} lies outside the archive's folder")
    if len(parts) > MAX_DEPTH:
        raise InputError(f"it has folders more than {MAX_DEPTH} deep")
    return "/".join(parts)


def _mode(bits: int) -> int:
    return EXECUTABLE if bits & stat.S_IXUSR else REGULAR


def _pieces(file: IO[bytes] | None, size: int) -> Iterator[bytes]:
    while file and size and (piece := file.read(min(size, _PIECE))):
        size -= len(piece)
        yield piece
    if size:
        raise EOFError


def _zip_members(archive: IO[bytes]) -> Iterator[Member]:
    source = _LimitedReader(archive)
    source.allowance = _MAX_ZIP_INDEX
    with zipfile.ZipFile(cast("IO[bytes]", source)) as zipped:
        source.allowance = -1
        for info in zipped.infolist():
            if info.create_system == 0 and "/" not in info.filename:  # as some packers on Windows write it
                info.filename = info.filename.replace("\\", "/")
            if info.is_dir():
                yield Member(_path(info.filename), 0)
                continue
            # Python unpacks the other methods without a bound.
            if info.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} or info.flag_bits & 1:
                raise InputError("it is encrypted, or packed by another method than deflate")
            mode = SYMLINK if stat.S_ISLNK(bits := info.external_attr >> 16) else _mode(bits)
            with zipped.open(info) as file:
                yield Member(_path(info.filename), mode, info.file_size, _pieces(file, info.file_size))


def _tar_members(plain: IO[bytes], budget: _Budget) -> Iterator[Member]:
    source = _LimitedReader(plain)
    source.allowance = _MAX_HEADER
    with tarfile.TarFile(fileobj=cast("IO[bytes]", source)) as tar:
        while entry := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            source.allowance, path = -1, _path(entry.name)
            budget.check_size(tar.offset)
            if entry.size < 0 or tar.offset < entry.offset_data or len(tar.pax_headers) > 100:
                raise tarfile.HeaderError
            if entry.issym():
                target = os.fsencode(entry.linkname)
                yield Member(path, SYMLINK, len(target), [target])
            elif entry.islnk():
                yield Member(path, _mode(entry.mode), same_as=_path(entry.linkname))
            elif entry.isfile():
                yield Member(path, _mode(entry.mode), entry.size, _pieces(tar.extractfile(entry), entry.size))
            else:
                yield Member(path, 0)
            source.allowance = _MAX_HEADER
    if source.last.strip(b"\0"):  # tarfile takes a damaged header for the end
        raise tarfile.HeaderError
    with suppress(TrailingDataError):  # as tar does
        plain.read(_PIECE)  # the checksum comes last


def _explain_corruption(pieces: Iterable[_T]) -> Iterator[_T]:
    try:
        yield from pieces
    except _BROKEN as error:
        if isinstance(error, OSError) and error.errno not in {None, errno.EINVAL}:
            raise
        raise InputError("it is no whole tar or zip archive") from None


def members(archive: IO[bytes], limit: int, *, with_folders: bool = False) -> Iterator[Member]:
    """The files and links, up to `limit` bytes in all. An InputError's message is only a clause."""
    budget = _Budget(archive.seek(0, os.SEEK_END), limit)
    archive.seek(0)
    start = archive.read(6)
    archive.seek(0)
    is_zip = start.startswith(b"PK\3\4")
    for member in _explain_corruption(
        _zip_members(archive) if is_zip else _tar_members(decompress(archive), budget)
    ):
        budget.take(member)
        if member.mode and not member.path:
            raise InputError("a file in it has no name")
        if member.mode or with_folders:
            yield member._replace(pieces=_explain_corruption(member.pieces))
