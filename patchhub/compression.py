"""What a compressed file holds, a piece at a time, without taking whatever memory it asks for."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from patchhub.errors import InputError

MAX_MEMORY = 200 << 20

_PIECE = 1 << 20
_ZSTD_INPUT = 1 << 9
"""Its reader has no bound on what it gives back, which is at most 32,768 times this."""
_UNREAD = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x1f\x9d": "compress", b"\x04\x22\x4d\x18": "LZ4"}


def _greedy() -> InputError:
    return InputError(f"it needs more than {MAX_MEMORY >> 20} MB of memory to unpack")


def _lzma(state: lzma.LZMADecompressor, file: IO[bytes]) -> Iterator[bytes]:
    """One stream. The file is left at its end."""
    while not state.eof:
        data = file.read(1 << 16) if state.needs_input else b""
        if state.needs_input and not data:
            raise EOFError
        try:
            yield state.decompress(data, _PIECE)
        except lzma.LZMAError as error:
            raise _greedy() if "Memory usage limit" in str(error) else error from None
    file.seek(-len(state.unused_data), io.SEEK_CUR)


def _goes_on(file: IO[bytes]) -> bool:
    """Whether another stream follows, after any padding."""
    while data := file.read(1 << 12):
        if rest := data.lstrip(b"\0"):
            file.seek(-len(rest), io.SEEK_CUR)
            return True
    return False


def _xz(file: IO[bytes]) -> Iterator[bytes]:
    while _goes_on(file):
        yield from _lzma(lzma.LZMADecompressor(memlimit=MAX_MEMORY), file)


def _lzip(file: IO[bytes]) -> Iterator[bytes]:
    """Each member is a header that gives the dictionary's size, raw LZMA, and a checksum."""
    while (header := file.read(6)).startswith(b"LZIP\1"):
        size, checksum = 1 << (header[5] & 31), 0
        if (size := size - size // 16 * (header[5] >> 5)) > MAX_MEMORY:
            raise _greedy()
        filters = [{"id": lzma.FILTER_LZMA1, "dict_size": size, "lc": 3, "lp": 0, "pb": 2}]
        for piece in _lzma(lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters), file):
            checksum = zlib.crc32(piece, checksum)
            yield piece
        if file.read(4) != checksum.to_bytes(4, "little") or len(file.read(16)) < 16:
            raise EOFError
    if header.startswith(b"LZ"):
        raise EOFError


def _zstd(file: IO[bytes]) -> Iterator[bytes]:
    import zstandard  # noqa: PLC0415 - few commands need it

    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_MEMORY)
    try:
        while _goes_on(file):
            frame = decompressor.decompressobj()
            while not frame.eof:
                if not (data := file.read(_ZSTD_INPUT)):
                    raise EOFError
                yield frame.decompress(data)
            file.seek(-len(frame.unused_data), io.SEEK_CUR)
    except zstandard.ZstdError as error:
        raise _greedy() if "too much memory" in str(error) else ValueError() from None


class _Joined(io.RawIOBase):
    """Pieces as a file that is read forwards."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece, self._at = pieces, io.BytesIO(), 0

    def read(self, size: int = -1) -> bytes:
        out = bytearray(self._piece.read(size))
        while len(out) < size and (piece := next(self._pieces, None)) is not None:
            self._piece = io.BytesIO(piece)
            out += self._piece.read(size - len(out))
        self._at += len(out)
        return bytes(out)

    def seek(self, offset: int, _: int = 0) -> int:
        while self._at < offset and self.read(min(_PIECE, offset - self._at)):
            pass
        return self._at

    def tell(self) -> int:
        return self._at


_OPENERS: dict[bytes | tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    (b"\xfd7zXZ", b"]\0\0"): lambda file: _Joined(_xz(file)),
    b"LZIP\1": lambda file: _Joined(_lzip(file)),
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): lambda file: _Joined(_zstd(file)),  # the second is pzstd's
}


def decompress(file: IO[bytes]) -> IO[bytes]:
    """The file itself, if it is not compressed. An error's message is a half sentence."""
    start = file.read(6)
    file.seek(0)
    if packer := next((name for magic, name in _UNREAD.items() if start.startswith(magic)), None):
        raise InputError(f"it is packed with {packer}, and not with gzip, bzip2, xz, zstd, lzip or zip")
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    return cast("IO[bytes]", opener(file)) if opener else file
