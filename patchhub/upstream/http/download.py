"""Downloads with size limits and timeouts. httpx is imported late: it is slow, and git needs none."""

import hashlib
import io
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from patchhub import settings
from patchhub.errors import InputError, NotFoundError, StoppedError, UnreachableError
from patchhub.upstream.http import guard
from patchhub.upstream.locations import local_path, redact

MAX_DOCUMENT = 64 << 20

_ARCHIVE_SECONDS = 1800
_DOCUMENT_SECONDS = 300


def timeout() -> int:
    """The seconds within which an upstream must answer."""
    return max(1, settings.number("PATCHHUB_UPSTREAM_TIMEOUT", 8))


@contextmanager
def _open(
    location: str, headers: Mapping[str, str], *, seconds: int, guarded: bool
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """The final URL after redirects, and the content."""
    if path := local_path(location):
        path = guard.allowed_path(path) if guarded else path
        if not path.is_file():
            raise NotFoundError(f"There is no file {path}.", hint="Check the path.")
        with path.open("rb") as file:
            yield location, iter(lambda: file.read(1 << 16), b"")
        return
    from patchhub.upstream.http import requests  # noqa: PLC0415

    with requests.get(location, headers, seconds=seconds, guarded=guarded) as (end, response):
        status = f"{redact(location)} answers {response.status_code} {response.reason_phrase}."
        details: dict[str, object] = {"upstream_status": response.status_code}
        if response.status_code in {404, 410}:
            raise NotFoundError(status, hint="Check the address.", details=details)
        if response.status_code != 200:
            hint = "Try again later, or check the address."
            if response.status_code in {401, 403}:
                hint = "A private upstream needs credentials: see docs/upstreams.md."
            raise UnreachableError(status, hint=hint, details=details)
        # Some servers call a .tar.gz "gzip-encoded"; its hash is that of the bytes as sent.
        if headers["Accept-Encoding"] == "identity":
            yield end, response.iter_raw()
        elif response.headers.get("Content-Encoding", "").lower() in {"", "identity", "gzip"}:
            yield end, response.iter_bytes()
        else:  # nested compression could fill the memory from a single chunk
            raise UnreachableError(
                f"{redact(location)} answers in an encoding that was not asked for.",
                hint="Check the address.",
            )


def _limit(location: str, pieces: Iterator[bytes], limit: int, seconds: int) -> Iterator[bytes]:
    size, deadline = 0, time.monotonic() + seconds
    for piece in pieces:
        size += len(piece)
        if size > limit:
            raise InputError(
                f"{redact(location)} is larger than the limit of {limit >> 20} MB.",
                hint="Check that the address is the right one.",
            )
        if time.monotonic() > deadline:
            raise UnreachableError(f"{redact(location)} is too slow.", hint="Try again later.")
        yield piece


def download(location: str, out: IO[bytes], stopping: threading.Event, *, limit: int, guarded: bool) -> str:
    """Write the archive at a URL or a path to `out`, and return its SHA-256."""
    digest, seconds = hashlib.sha256(), 4 * timeout()
    with _open(location, {"Accept-Encoding": "identity"}, seconds=seconds, guarded=guarded) as (_, pieces):
        for piece in _limit(location, pieces, limit, _ARCHIVE_SECONDS):
            if stopping.is_set():
                raise StoppedError
            digest.update(piece)
            out.write(piece)
    return digest.hexdigest()


def page(location: str, accept: str = "*/*", *, guarded: bool = False) -> tuple[str, bytes]:
    """The final URL, against which links resolve, and the content of a small document."""
    headers, out = {"Accept": accept, "Accept-Encoding": "gzip"}, io.BytesIO()
    with _open(location, headers, seconds=timeout(), guarded=guarded) as (end, pieces):
        out.writelines(_limit(location, pieces, MAX_DOCUMENT, _DOCUMENT_SECONDS))
    return end, out.getvalue()


def read(location: str, *, guarded: bool = False) -> bytes:
    return page(location, guarded=guarded)[1]


def post(url: str, body: bytes, headers: Mapping[str, str], *, guarded: bool = True) -> tuple[int, float]:
    """Deliver a webhook, and return the status and Retry-After. Redirects are not followed."""
    from patchhub.upstream.http import requests  # noqa: PLC0415

    with requests.request(url, headers, seconds=10, guarded=guarded, body=body) as response:
        return response.status_code, requests.retry_after(response) or 0
