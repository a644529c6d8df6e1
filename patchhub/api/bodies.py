"""Size limits for one request body, and for all the bodies being read at one time."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from patchhub.errors import InputError

MAX_BODY = 64 << 20
MAX_UPLOAD_FORM = 16 << 20
MAX_FORM = 2 << 20
MAX_JSON_VALUES = 100_000
MAX_JSON_DEPTH = 32
MAX_JSON_TEXT = 2 << 20

_SMALL = 1 << 20
_FILE_KEYS = {(1, b'"text"'), (1, b'"base64"'), (3, b'"data"')}
"""The keys that hold a file's content, each with its depth."""
_AFTER_KEY = b": \t\r\n"
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed")
_JSON_PART = re.compile(rb'"(?:[^"\\]++|\\.)*+"?\s*+(:)?|([\[{])|([\]}])|,', re.DOTALL)


def limit_for(path: str, content_type: bytes) -> int:
    """Decoding a form takes up to fifty times its size."""
    if path.startswith("/api/"):
        return MAX_BODY
    return MAX_UPLOAD_FORM if content_type.startswith(b"multipart/form-data") else MAX_FORM


def check_length(announced: bytes, limit: int) -> None:
    if announced.isdigit() and (len(announced) > 20 or int(announced) > limit):
        raise _too_large(f"{limit >> 20} MB")


def _too_large(limit: str) -> HTTPException:
    return HTTPException(413, f"This request may hold at most {limit}.")


def _check_unicode(string: bytes) -> None:
    """JSON allows half of a surrogate pair. It could be stored, but never encoded in a response."""
    try:
        json.loads(string).encode()
    except ValueError:
        raise InputError(
            "The body has a string that is not valid Unicode.", hint="Send JSON in UTF-8."
        ) from None


def check_json(body: bytes) -> None:
    """Check before parsing: small values take twenty times their size, and errors repeat long names."""
    if b"\0" in body[:4]:
        raise InputError("The body is not UTF-8.", hint="Send JSON in UTF-8.")
    depth, in_files, is_file = 0, 0, False
    for count, part in enumerate(_JSON_PART.finditer(body)):
        depth += bool(part[2]) - bool(part[3])
        size = part.end() - part.start()
        in_files += size * is_file
        if part.end() - in_files > MAX_JSON_TEXT:
            raise _too_large(f"{MAX_JSON_TEXT >> 20} MB of JSON beside its patch or files")
        if count > 3 * MAX_JSON_VALUES:  # a key, its value and a comma
            raise _too_large(f"{MAX_JSON_VALUES:,} JSON values")
        if depth > MAX_JSON_DEPTH:
            raise _too_large(f"{MAX_JSON_DEPTH} levels of JSON")
        if not is_file and _SURROGATE.search(body, *part.span()):
            _check_unicode(part[0].rstrip(_AFTER_KEY))
        is_file = bool(part[1]) and size < 99 and (depth, part[0].rstrip(_AFTER_KEY)) in _FILE_KEYS


class BodyBudget:
    """Memory for large bodies: one of the largest size, or several smaller ones. Small ones always fit."""

    def __init__(self) -> None:
        self._used = 0

    @contextmanager
    def bounded(self, receive: Receive, limit: int) -> Iterator[Receive]:
        size = held = 0

        async def counted() -> Message:
            nonlocal size, held
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise _too_large(f"{limit >> 20} MB")
            if size > _SMALL:
                if self._used - held + size > MAX_BODY:
                    raise HTTPException(
                        429, "The server is taking other large uploads.", {"Retry-After": "5"}
                    )
                self._used, held = self._used - held + size, size
            return message

        try:
            yield counted
        finally:
            self._used -= held
            # A reference cycle may keep the body alive, and the collector counts objects, not bytes.
            if held > MAX_FORM:
                gc.collect()
