"""HTTP requests, with the address guard applied to each redirect."""

import logging
import netrc
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from pathlib import Path

import httpx

from patchhub.errors import InputError, UnreachableError
from patchhub.upstream.http import guard
from patchhub.upstream.locations import redact

MAX_REDIRECTS = 10

for _name in ("httpx", "httpcore"):  # they would log addresses with their tokens
    logging.getLogger(_name).setLevel(logging.WARNING)


@cache
def ssl_context() -> ssl.SSLContext:
    """The system's CA certificates, which include a company's own; certifi's if Python finds none."""
    paths = ssl.get_default_verify_paths()
    has_own = paths.cafile or (paths.capath and any(Path(paths.capath).iterdir()))
    return ssl.create_default_context() if has_own else httpx.create_ssl_context()


def _stored_login(host: str) -> tuple[str, str] | None:
    """The netrc login for exactly this host. The `default` entry is ignored: it would be sent to anyone."""
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).hosts.get(host):
            return entry[0], entry[2] or ""
    return None


@contextmanager
def request(
    url: str,
    headers: Mapping[str, str],
    *,
    seconds: float,
    guarded: bool,
    body: bytes | None = None,
    method: str = "",
) -> Iterator[httpx.Response]:
    """By default a GET, or the POST of a `body`. No redirect is followed, and the answer is not read yet."""
    pinned = guard.addresses(url) if guarded else []
    try:
        parsed = httpx.URL(url)
        login = (parsed.username, parsed.password) if parsed.userinfo else None
        is_anonymous = not login and body is None and "Authorization" not in headers
        if is_anonymous and (not guarded or guard.is_allowed(guard.target(url))):
            login = _stored_login(parsed.host)
        timeout = httpx.Timeout(seconds, connect=min(seconds, 10))
        with httpx.Client(verify=ssl_context(), timeout=timeout, trust_env=not pinned, auth=login) as client:
            client.headers.update({"User-Agent": "patchhub", **headers, "Host": parsed.netloc.decode()})
            method = method or ("GET" if body is None else "POST")
            yield _send(client, method, parsed.copy_with(userinfo=b""), pinned, body)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError, OverflowError):
        raise InputError(f"{redact(url)} is not a web address.", hint="Use http or https.") from None
    except httpx.HTTPError as error:
        cause = "no answer in time" if isinstance(error, httpx.TimeoutException) else str(error).rstrip(".")
        raise UnreachableError(
            redact(f"Cannot reach {url}: {cause}."), hint="Check the address and the network."
        ) from None


def _send(
    client: httpx.Client, method: str, url: httpx.URL, pinned: list[str], body: bytes | None
) -> httpx.Response:
    def to(place: httpx.URL) -> httpx.Response:
        names = {"sni_hostname": url.raw_host.decode()} if pinned else {}  # the certificate is for the name
        return client.send(client.build_request(method, place, content=body, extensions=names), stream=True)

    *others, last = [url.copy_with(host=address) for address in pinned[:4]] or [url]
    for place in others:
        with suppress(httpx.ConnectError, httpx.ConnectTimeout):
            return to(place)
    return to(last)


def retry_after(response: httpx.Response) -> float | None:
    """The Retry-After header in seconds, whether it is a number or a date."""
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(text):
            return max(mktime_tz(date) - time.time(), 0)
    return None


def _redirect(url: str, response: httpx.Response) -> str | None:
    """A redirect's target. The user name and password are kept only within the same origin."""
    if not response.has_redirect_location:
        return None
    old = httpx.URL(url)
    new = old.join(response.headers["Location"])
    if new.scheme not in {"https", old.scheme}:
        raise InputError(
            f"{redact(url)} redirects to {redact(str(new))}, which is not https.",
            hint="If you trust that address, use it instead.",
        )
    if (new.host, new.port) == (old.host, old.port) and not new.userinfo:
        new = new.copy_with(userinfo=old.userinfo)
    return str(new)


@contextmanager
def get(
    url: str, headers: Mapping[str, str], *, seconds: float, guarded: bool
) -> Iterator[tuple[str, httpx.Response]]:
    """Follow redirects, and yield the final URL and its response. A busy server is retried once."""
    here, may_retry = url, True
    for _ in range(MAX_REDIRECTS + 1):
        with request(here, headers, seconds=seconds, guarded=guarded) as response:
            if there := _redirect(here, response):
                here = there
            elif may_retry and response.status_code in {429, 500, 502, 503, 504}:
                wait, may_retry = retry_after(response), False
                time.sleep(1 if wait is None else min(wait, seconds))
            else:
                yield here, response
                return
    raise UnreachableError(f"{redact(url)} redirects too many times.", hint="Check the address.")
