"""Bounded downloads."""

import hashlib
import io
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import httpx

from patchhub.errors import InputError, NotFoundError, UnreachableError
from patchhub.upstream.locations import is_url, redacted

_TIMEOUT = httpx.Timeout(30, connect=5)
_TOTAL_SECONDS = 1800
_CHUNK = 1 << 16


@cache
def trust() -> ssl.SSLContext:
    """The system's authorities, which hold a company's own; certifi's where Python finds none."""
    paths = ssl.get_default_verify_paths()
    has_own = paths.cafile or (paths.capath and any(Path(paths.capath).iterdir()))
    return ssl.create_default_context() if has_own else httpx.create_ssl_context()


def local_path(location: str) -> Path | None:
    if location.startswith("file://"):
        return Path("/", unquote(location.removeprefix("file://").partition("/")[2]))
    return None if is_url(location) else Path(location)


@contextmanager
def _chunks(location: str, headers: Mapping[str, str], *, quick: bool) -> Iterator[Iterator[bytes]]:
    shown = redacted(location)
    if path := local_path(location):
        if not path.is_file():
            raise NotFoundError(f"There is no file {path}.", hint="Check the path.")
        with path.open("rb") as file:
            yield iter(lambda: file.read(_CHUNK), b"")
        return
    try:
        with httpx.stream(
            "GET",
            location,
            headers={"User-Agent": "patchhub", **headers},
            follow_redirects=True,
            timeout=httpx.Timeout(8, connect=5) if quick else _TIMEOUT,
            verify=trust(),
        ) as response:
            status = f"{shown} answers {response.status_code} {response.reason_phrase}."
            details: dict[str, object] = {"upstream_status": response.status_code}
            if response.status_code in {404, 410}:
                raise NotFoundError(status, hint="Check the address.", details=details)
            if not response.is_success:
                raise UnreachableError(status, hint="Try again later, or check the address.", details=details)
            # Some servers call a .tar.gz "gzip-encoded"; its hash is that of the bytes as sent.
            as_sent = headers.get("Accept-Encoding") == "identity"
            yield response.iter_raw(_CHUNK) if as_sent else response.iter_bytes(_CHUNK)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
        raise InputError(f"{shown} is not a web address: {error}", hint="Use http or https.") from None
    except httpx.HTTPError as error:
        cause = "no answer in time" if isinstance(error, httpx.TimeoutException) else str(error).rstrip(".")
        raise UnreachableError(
            redacted(f"Cannot reach {location}: {cause}."), hint="Check the address and the network."
        ) from None


def download(
    location: str,
    out: IO[bytes],
    *,
    limit: int,
    headers: Mapping[str, str] | None = None,
    quick: bool = False,
) -> str:
    """Write a URL's or a path's content to `out`, and return its SHA-256. `quick` gives up sooner."""
    digest, size, deadline = hashlib.sha256(), 0, time.monotonic() + _TOTAL_SECONDS
    with _chunks(location, headers or {}, quick=quick) as chunks:
        for chunk in chunks:
            size += len(chunk)
            if size > limit:
                raise InputError(
                    f"{redacted(location)} is larger than the limit of {limit >> 20} MB.",
                    hint="Check that the address is the right one.",
                )
            if time.monotonic() > deadline:
                raise UnreachableError(f"{redacted(location)} is too slow.", hint="Try again later.")
            digest.update(chunk)
            out.write(chunk)
    return digest.hexdigest()


def read(location: str, *, limit: int = 64 << 20, headers: Mapping[str, str] | None = None) -> bytes:
    """A small document, such as a patch or an index page."""
    out = io.BytesIO()
    download(location, out, limit=limit, headers=headers, quick=True)
    return out.getvalue()
