"""HTTP to one server, for the client and the command line: tokens, paging, retries and errors."""

import hashlib
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from patchhub import errors
from patchhub.errors import InputError, NotFoundError, PatchhubError

API = "/api/v1"
TIMEOUT = 600
"""Seconds to wait for an answer. The first request for a package may have to clone it."""
RETRY_SECONDS = 300
"""How long to retry an unreachable server while following one of its runs."""

_PAGE = 1000
_MAX_RATE_LIMIT_WAIT = 60
_HOW_TO_SIGN_IN = (
    "Put a valid token in PATCHHUB_TOKEN, or the path of a file with one in PATCHHUB_TOKEN_FILE."
)

Value = TypeVar("Value")


class ServerError(PatchhubError):
    """The server cannot be reached, or its response cannot be read. A later retry may succeed."""

    code = "no-server"


def token_from_environment() -> str | None:
    token, file = (os.environ.get(name, "").strip() for name in ("PATCHHUB_TOKEN", "PATCHHUB_TOKEN_FILE"))
    if token and file:
        raise InputError("Both PATCHHUB_TOKEN and PATCHHUB_TOKEN_FILE are set.", hint="Unset one.")
    if not file:
        return token or None
    try:
        token = Path(file).expanduser().read_text("utf-8-sig", "replace").strip()
    except OSError as error:  # the value is not shown: it may be the token itself, put in the wrong variable
        raise InputError(
            f"Cannot read PATCHHUB_TOKEN_FILE: {error.strerror}.", hint=_HOW_TO_SIGN_IN
        ) from None
    if not token:
        raise InputError("The file in PATCHHUB_TOKEN_FILE is empty.", hint=_HOW_TO_SIGN_IN)
    return token


def segment(name: object) -> str:
    """Quote a name as one path segment. Reject names such as `..`, which would lead to another route."""
    text = str(name)
    if "/" in text or text in {"", ".", ".."} or not text.isprintable():
        raise NotFoundError(f"Nothing is named {text!r}.", hint="A name has letters, digits and . _ + -.")
    return quote(text, safe="")


def _address(url: str) -> str:
    example = "Write it as in https://patches.example.org."
    if "@" in url:
        raise InputError("A server's address cannot hold a login.", hint=_HOW_TO_SIGN_IN)
    try:
        parsed = httpx.URL(url.strip())
        has_host = re.fullmatch(rb"[\w.:-]+", parsed.raw_host) and (parsed.port or 0) < 65536
        is_valid = parsed.scheme in {"http", "https"} and bool(has_host)
    except (httpx.InvalidURL, UnicodeError):
        is_valid = False
    if not is_valid or parsed.query or parsed.fragment:
        raise InputError(f"{url.partition('?')[0]!r} is not the address of a server.", hint=example)
    return str(parsed).rstrip("/").removesuffix(API)


class Connection:
    """No redirect is followed: one could leak the token to another host, or turn a POST into a GET."""

    def __init__(self, url: str, token: str | None, timeout: float | None = TIMEOUT) -> None:
        self.url, self._timeout = _address(url), timeout
        headers = {"User-Agent": f"patchhub/{version('patchhub')}"}
        if token:
            if not re.fullmatch(r"[!-~]+", token.strip()):
                raise InputError("The token contains invalid characters.", hint=_HOW_TO_SIGN_IN)
            headers["Authorization"] = f"Bearer {token.strip()}"
        limits = httpx.Timeout(timeout, connect=min(timeout or 10, 10))
        try:
            self._http = httpx.Client(headers=headers, timeout=limits)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:  # its text may hold a login
            raise InputError(
                f"The settings for HTTP cannot be used ({type(error).__name__}).",
                hint="Check SSL_CERT_FILE and the *_PROXY variables. A proxy must speak HTTP.",
            ) from None

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, **request: Any) -> httpx.Response:  # noqa: ANN401
        """Return a successful response, or raise the server's error. A 429 is retried for up to a minute."""
        waited = 0
        while (response := self._send(method, path, request)).status_code == httpx.codes.TOO_MANY_REQUESTS:
            asked = response.headers.get("Retry-After", "")
            pause = max(int(asked), 1) if re.fullmatch(r"[0-9]{1,9}", asked) else 1
            if (waited := waited + pause) > _MAX_RATE_LIMIT_WAIT:
                break
            time.sleep(pause)
        if response.is_success or response.status_code == httpx.codes.NOT_MODIFIED:
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise self.unreadable("it is a web page")
            return response
        raise self._error(response)

    def _send(self, method: str, path: str, request: Mapping[str, Any]) -> httpx.Response:
        try:
            return self._http.request(method, self.url + path, **request)
        except UnicodeError:
            raise InputError("A value is not valid Unicode.", hint="Give it in UTF-8.") from None
        except httpx.InvalidURL as error:
            raise InputError(f"The request cannot be sent: {error}.", hint="Ask for less at once.") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            causes = error.__cause__.args if error.__cause__ else ()
            raise ServerError(
                f"Cannot reach {self.url}: {str(error).rstrip('.')}.",
                hint="SSL_CERT_FILE names the certificates to trust."
                if any(isinstance(it, ssl.SSLCertVerificationError) for it in causes)
                else "Check the address, and that `patchhub serve` runs there.",
            ) from None
        except httpx.RequestError as error:
            late = isinstance(error, httpx.TimeoutException)
            cause = f"did not answer in {self._timeout:g} s" if late else "closed the connection early"
            raise ServerError(f"{self.url} {cause}.", hint=_retry_hint(method)) from None

    def _error(self, response: httpx.Response) -> PatchhubError:
        status = f"{response.status_code} {response.reason_phrase}".strip()
        if response.has_redirect_location:
            target = response.headers["Location"].partition("?")[0].partition(f"{API}/")[0]
            return ServerError(
                f"{self.url} redirects to {target or '/'} ({status}).",
                hint="No redirect is followed. If that is the server, name it by that address.",
            )
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            return _from_problem(response.json(), response.status_code, self.url)
        hint = _retry_hint(response.request.method)
        if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            hint = "Send less, or raise the proxy's limit on a request's size."
        elif response.is_client_error:
            hint = "Check the address, and any proxy in front of the server."
        return ServerError(f"{self.url} answered {status}, which is not a patchhub error.", hint=hint)

    def unreadable(self, cause: str) -> ServerError:
        return ServerError(
            f"The answer from {self.url} cannot be read: {cause}.",
            hint="Check that this is a patchhub server; if it is a newer one, upgrade this patchhub.",
        )

    def json(self, response: httpx.Response) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(data := response.json(), dict):
                return data
        raise self.unreadable("it is not a JSON object")

    def pages(
        self, path: str, params: Mapping[str, Any], most: int | None = None
    ) -> Iterator[dict[str, Any]]:
        """The pages of a list, until they hold `most` items."""
        start = offset = params.get("offset", 0)
        while most is None or offset - start < most:
            limit = _PAGE if most is None else min(_PAGE, most - (offset - start))
            page = self.json(self.send("GET", path, params={**params, "limit": limit, "offset": offset}))
            if not isinstance(page.get("items"), list):
                raise self.unreadable("it is not a list")
            yield page
            if not isinstance(following := page.get("next_offset"), int) or following <= offset:
                return
            offset = following

    def blob(self, sha256: str) -> bytes:
        data = self.send("GET", f"/blobs/{segment(sha256)}.patch").content
        if (found := hashlib.sha256(data).hexdigest()) != sha256.lower():
            raise ServerError(
                f"{self.url} sent bytes with the SHA-256 {found} for {sha256}.",
                hint="Something on the way changes them: check any proxy or cache.",
            )
        return data


def _retry_hint(method: str) -> str:
    return "Try again." if method == "GET" else "The change may have been made: check before you repeat it."


def _from_problem(problem: dict[str, Any], status: int, url: str) -> PatchhubError:
    data = {key: it for key, it in problem.items() if key not in {"type", "title", "status", "detail"}}
    data["message"] = problem["detail"]
    if problem["error"] == "unauthorized":
        data["hint"] = _HOW_TO_SIGN_IN
    elif problem["detail"] == problem["title"] and status in {404, 405}:  # no such route
        return ServerError(
            f"{url} does not know this request.",
            hint="Check the address. If the server is older than this patchhub, upgrade it.",
        )
    is_callers = status < 500 and status != httpx.codes.TOO_MANY_REQUESTS
    usual = errors.RefusedError if status in {409, 412} else InputError if is_callers else PatchhubError
    return errors.from_json(data, usual)


def retry(ask: Callable[[], Value], seconds: float, notice: Callable[[str], None] = lambda _: None) -> Value:
    """Retry a read, with backoff, while the server or its database is down, as in a restart."""
    pause, until = 0.0, time.monotonic() + seconds
    while True:
        try:
            return ask()
        except PatchhubError as error:
            if error.code not in {ServerError.code, errors.StoreError.code} or time.monotonic() >= until:
                raise
            if not pause:
                notice(f"{error.message} Trying again for {seconds:.0f} s.")
        pause = min(max(2 * pause, 0.1), 3)
        time.sleep(pause)
