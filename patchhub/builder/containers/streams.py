"""Readers for a container's output that use bounded memory."""

import codecs
import io
import time
from collections.abc import Callable, Iterator
from typing import IO, Protocol

_LIVE_BYTES = 4096
_LIVE_SECONDS = 1.0
_PIECE = 1 << 16


class Reader(Protocol):
    def add(self, data: bytes) -> None:
        """Take the next whole characters, in UTF-8 and without NUL."""


class CappedLog:
    """Keeps a stream's start, for the first error, and its end, in a ring buffer."""

    def __init__(self, size: int, file: IO[bytes] | None = None) -> None:
        self._file, self._half, self._seen = file or io.BytesIO(), size // 2, 0

    def add(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            into = self._seen % self._half
            self._file.seek(min(self._seen, self._half + into))
            written = self._file.write(rest[: self._half - into])
            self._seen, rest = self._seen + written, rest[written:]

    def read(self) -> bytes:
        self._file.seek(0)
        if self._seen <= 2 * self._half:
            return self._file.read()
        half, turn, kept = self._half, self._half + self._seen % self._half, io.BytesIO()
        kept.writelines(self._characters((0, half)))
        kept.write(b"\n[%d bytes left out]\n" % (self._seen - 2 * half))
        kept.writelines(self._characters((turn, 2 * half), (half, turn)))
        return kept.getvalue()

    def _characters(self, *spans: tuple[int, int]) -> Iterator[bytes]:
        """Read these spans in chunks, dropping a UTF-8 character that is cut at either end."""
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        for start, end in spans:
            self._file.seek(start)
            for at in range(start, end, _PIECE):
                yield decoder.decode(self._file.read(min(_PIECE, end - at))).encode()


class LiveOutput:
    """Passes on the newest whole lines, about once a second."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._due = show, 0.0
        self._waiting, self._skipped, self._cut = bytearray(), 0, False

    def add(self, data: bytes) -> None:
        self._waiting += data
        if (extra := len(self._waiting) - _LIVE_BYTES) > 0:
            self._cut = self._waiting[extra - 1] != ord("\n")
            self._skipped += extra
            del self._waiting[:extra]

    def flush(self, *, last: bool = False) -> None:
        end = len(self._waiting) if last else self._waiting.rfind(b"\n") + 1
        if not end or (not last and time.monotonic() < self._due):
            return
        # A line that lost its start is skipped whole, unless there is no other.
        start = self._waiting.find(b"\n", 0, end - 1) + 1 if self._cut else 0
        gap = f"[{self._skipped + start} bytes skipped]\n" if self._skipped else ""
        lines = self._waiting[start:end].decode(errors="ignore").removesuffix("\n")
        del self._waiting[:end]
        self._skipped, self._cut, self._due = 0, False, time.monotonic() + _LIVE_SECONDS
        self._show(gap + lines)
