"""Decompress patches and archives in chunks, with bounded memory.

Truncated data raises EOFError, and corrupt data ValueError. An InputError's message is a clause, such as
"it needs more memory", that the caller puts into its own sentence.
"""

import bz2
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import IO, cast

from patchhub.errors import InputError

MAX_MEMORY = 200 << 20
_NEEDS_MEMORY = f"it needs more than {MAX_MEMORY >> 20} MB of memory to unpack"
_INPUT = 1 << 13
_OUTPUT = 1 << 20
_ZSTD_INPUT = 1 << 9
"""zstandard cannot limit its output, which is at most 32,768 times its input."""
_UNSUPPORTED = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x1f\x9d": "compress", b"\x04\x22\x4d\x18": "LZ4"}


class TrailingDataError(ValueError):
    """Other bytes follow the last compressed stream."""


def _gzip(file: IO[bytes]) -> Iterator[bytes]:
    state = zlib.decompressobj(wbits=31)
    while not state.eof:
        if not (data := state.unconsumed_tail or file.read(_INPUT)):
            raise EOFError
        try:
            yield state.decompress(data, _OUTPUT)
        except zlib.error as error:
            raise ValueError(error) from None
    file.seek(-len(state.unused_data), io.SEEK_CUR)


def _drain(state: lzma.LZMADecompressor | bz2.BZ2Decompressor, file: IO[bytes]) -> Iterator[bytes]:
    while not state.eof:
        data = file.read(_INPUT) if state.needs_input else b""
        if state.needs_input and not data:
            raise EOFError
        try:
            yield state.decompress(data, _OUTPUT)
        except (lzma.LZMAError, OSError) as error:  # lzma has no class for its memory limit
            raise (InputError(_NEEDS_MEMORY) if "Memory usage" in str(error) else ValueError(error)) from None
    file.seek(-len(state.unused_data), io.SEEK_CUR)


def _lzip(file: IO[bytes]) -> Iterator[bytes]:
    """A header with the dictionary's size, raw LZMA, and a trailer that starts with the checksum."""
    coded = file.read(6)[-1]
    size, checksum = 1 << (coded & 31), 0
    if (size := max(size - size // 16 * (coded >> 5), 4096)) > MAX_MEMORY:
        raise InputError(_NEEDS_MEMORY)
    filters = [{"id": lzma.FILTER_LZMA1, "dict_size": size, "lc": 3, "lp": 0, "pb": 2}]
    for chunk in _drain(lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters), file):
        checksum = zlib.crc32(chunk, checksum)
        yield chunk
    if file.read(4) != checksum.to_bytes(4, "little") or len(file.read(16)) < 16:
        raise EOFError


def _zstd(file: IO[bytes]) -> Iterator[bytes]:
    import zstandard  # noqa: PLC0415 - few commands need it

    state = zstandard.ZstdDecompressor(max_window_size=MAX_MEMORY).decompressobj()
    while not state.eof:
        if not (data := file.read(_ZSTD_INPUT)):
            raise EOFError
        try:
            yield state.decompress(data)
        except zstandard.ZstdError as error:  # no class for its memory limit either
            raise (InputError(_NEEDS_MEMORY) if "much memory" in str(error) else ValueError(error)) from None
    file.seek(-len(state.unused_data), io.SEEK_CUR)


_FORMATS: dict[bytes, Callable[[IO[bytes]], Iterator[bytes]]] = {
    rb"\x1f\x8b": _gzip,
    rb"BZh\d(?:1AY&SY|\x17rE8P\x90)": lambda file: _drain(bz2.BZ2Decompressor(), file),
    rb"\xfd7zXZ\0|\]\0\0": lambda file: _drain(lzma.LZMADecompressor(memlimit=MAX_MEMORY), file),
    rb"LZIP\x01[\x0c-\xff]": _lzip,
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": _zstd,  # the second is a skippable frame, as pzstd writes
}


def _peek(file: IO[bytes]) -> bytes:
    start = file.read(10)
    file.seek(-len(start), io.SEEK_CUR)
    return start


def _next_stream(file: IO[bytes]) -> Iterator[bytes] | None:
    start = _peek(file)
    return next((read(file) for magic, read in _FORMATS.items() if re.match(magic, start)), None)


def streams(file: IO[bytes]) -> Iterator[Iterator[bytes]]:
    """The chunks of each compressed stream in turn. The file is left at whatever follows their padding."""
    while stream := _next_stream(file):
        yield stream
        while (data := file.read(_INPUT)) and not data.strip(b"\0"):
            pass
        file.seek(-len(data.lstrip(b"\0")), io.SEEK_CUR)


class _Decompressed(io.RawIOBase):
    """A compressed file's content. It can only seek forwards."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._chunk, self._at = file, io.BytesIO(), 0
        self._chunks = (chunk for stream in streams(file) for chunk in stream)

    def read(self, size: int = -1) -> bytes:
        out = bytearray(self._chunk.read(size))
        while len(out) < size and (chunk := next(self._chunks, None)) is not None:
            self._chunk = io.BytesIO(chunk)
            out += self._chunk.read(size - len(out))
        if len(out) < size and _peek(self._file):
            raise TrailingDataError
        self._at += len(out)
        return bytes(out)

    def seek(self, offset: int, _: int = 0) -> int:
        while self._at < offset and self.read(min(_OUTPUT, offset - self._at)):
            pass
        return self._at

    def tell(self) -> int:
        return self._at


def decompress(file: IO[bytes]) -> IO[bytes]:
    """The file's content as a file: the same one, if it is not compressed."""
    if packer := next((name for magic, name in _UNSUPPORTED.items() if _peek(file).startswith(magic)), None):
        raise InputError(f"it is packed with {packer}, and not with gzip, bzip2, xz, zstd, lzip or zip")
    return cast("IO[bytes]", _Decompressed(file)) if _next_stream(file) else file
