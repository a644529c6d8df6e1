"""git's binary patches: deflated data in base 85, either a whole file or a delta."""

import base64
import re
import zlib
from collections.abc import Iterator, Sequence
from string import ascii_lowercase, ascii_uppercase

from patchhub.diff.limits import MAX_EXPANDED_BYTES, enforce
from patchhub.diff.model import BinaryData
from patchhub.errors import InputError

_LENGTHS = (ascii_uppercase + ascii_lowercase).encode()
_START = re.compile(rb"(literal|delta) (\d{1,15})\s*")
_ROW = re.compile(rb"[A-Za-z](?:[!#-&(-+\-0-9;-Z^-~]{5})+\s*")


def write_binary(block: BinaryData) -> bytes:
    packed = zlib.compress(block.data, 9)
    chunks = (packed[start : start + 52] for start in range(0, len(packed), 52))
    rows = (b"%c%s\n" % (_LENGTHS[len(chunk) - 1], base64.b85encode(chunk, pad=True)) for chunk in chunks)
    return b"%s %d\n%s\n" % (b"delta" if block.is_delta else b"literal", len(block.data), b"".join(rows))


def read_binary(lines: Sequence[bytes], at: int, expanded: int) -> tuple[BinaryData | None, int]:
    """The block at line `at`, if any, and the next line's index. `expanded` counts earlier blocks' bytes."""
    start = _START.fullmatch(lines[at]) if at < len(lines) else None
    if start is None:
        return None, at
    size = int(start[2])
    enforce(expanded + size, MAX_EXPANDED_BYTES, "bytes of binary data")
    end = at + 1
    while end < len(lines) and _ROW.fullmatch(lines[end]):
        end += 1
    inflater = zlib.decompressobj()
    try:
        rows = (
            base64.b85decode(row[1:].rstrip())[: _LENGTHS.index(row[0]) + 1] for row in lines[at + 1 : end]
        )
        data = inflater.decompress(b"".join(rows), size + 1)
    except (ValueError, zlib.error):
        data = None
    if data is None or len(data) != size or not inflater.eof:
        raise InputError(
            f"The binary data at line {at + 1} is corrupt or truncated.", hint="Get the patch again."
        )
    if end < len(lines) and not lines[end].strip():
        end += 1
    return BinaryData(start[1] == b"delta", data), end


def apply_binary(block: BinaryData, source: bytes) -> bytes | None:
    """The new file, or None if a delta was not made for this source."""
    if not block.is_delta:
        return block.data
    stream = iter(block.data)
    result = bytearray()
    try:
        source_size, size = _number(stream), _number(stream)
        enforce(size, MAX_EXPANDED_BYTES, "bytes of binary data")
        for command in stream:
            if command & 0x80:
                fields = bytes([next(stream) if command >> bit & 1 else 0 for bit in range(7)])
                start = int.from_bytes(fields[:4], "little")
                result += source[start : start + (int.from_bytes(fields[4:], "little") or 0x10000)]
            else:
                result += bytes([next(stream) for _ in range(command)])
            if len(result) > size:
                return None
    except StopIteration:
        return None
    return bytes(result) if (len(source), len(result)) == (source_size, size) else None


def _number(stream: Iterator[int]) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = next(stream)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number
