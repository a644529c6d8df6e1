"""Calls to a forge's JSON API: with the token, within its rate limits, and to its own host only."""

import json
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

import httpx

from patchhub.errors import StoppedError, UnreachableError
from patchhub.forges.places import origin
from patchhub.upstream.http import requests
from patchhub.upstream.http.download import timeout

LONGEST_WAIT = 120
"""In seconds. If a forge asks for a longer pause, the work is left to the next pass."""
_UNNAMED_WAIT = 60
"""What GitHub's docs ask for when no header names a time. GitLab counts by the minute."""
_TRIES = 4
_MAX_ANSWER = 64 << 20
_MAX_PAGES = 1000


class ForgeError(UnreachableError):
    """The forge refused a call, or gave an answer that is not of its API."""

    status = 0


class Api:
    """Only a call that the forge turned away is repeated: one with a lost reply may have taken effect."""

    def __init__(self, url: str, token: str, stopping: threading.Event, *, guarded: bool) -> None:
        self.url, self._token, self._stopping, self._guarded = url, token, stopping, guarded
        self.headers = {"Accept": "application/json", "Content-Type": "application/json"}
        self.seconds_between_writes = 0
        self._resume_at = self._wrote_at = 0.0

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:  # noqa: ANN401
        """`path` follows the API's address, unless it is an address."""
        return self._call(method, path if "://" in path else self.url + path, body)[0]

    def pages(self, path: str, query: Mapping[str, str | int], most: int = 0) -> Iterator[Any]:
        """The items of every page, or of the first `most` pages."""
        url = httpx.URL(self.url + path, params=query)
        for _ in range(most or _MAX_PAGES):
            items, response = self._call("GET", str(url), None)
            yield from items
            if not (items and "next" in response.links):
                return
            # Behind a proxy, the link may name another host.
            url = url.copy_with(query=httpx.URL(response.links["next"]["url"]).query)
        if not most:
            raise self.failure(f"lists more than {_MAX_PAGES} pages")

    def failure(self, what: str, hint: str = "Check the forge's address and kind.") -> ForgeError:
        return ForgeError(f"The forge at {self.url} {what}.".replace(self._token, "***"), hint=hint)

    def _call(self, method: str, url: str, body: Mapping[str, object] | None) -> tuple[Any, httpx.Response]:
        for _ in range(_TRIES):
            if origin(url) != origin(self.url):
                raise self.failure(f"redirects to {origin(url)}, which does not get the token")
            self._wait(is_write=method != "GET")
            data, response = self._send(method, url, body)
            pause = _pause(response, data)
            self._resume_at = time.time() + (pause or 0)
            if response.has_redirect_location:  # a renamed repository
                url = str(httpx.URL(url).join(response.headers["Location"]))
            elif response.is_success or pause is None:
                break
        if not response.is_success:
            raise self._refusal(method, response, data)
        try:
            return json.loads(data), response
        except ValueError:
            raise self.failure("does not answer with JSON") from None

    def _send(self, method: str, url: str, body: Mapping[str, object] | None) -> tuple[bytes, httpx.Response]:
        headers = self.headers | {"Authorization": f"Bearer {self._token}"}
        content, data = None if body is None else json.dumps(body).encode(), bytearray()
        with requests.request(
            url, headers, seconds=timeout() * 4, guarded=self._guarded, body=content, method=method
        ) as response:
            for piece in response.iter_bytes():
                if len(data := data + piece) > _MAX_ANSWER:
                    raise self.failure(f"answers with more than {_MAX_ANSWER >> 20} MB")
        self._wrote_at = time.time() if method != "GET" else self._wrote_at
        return bytes(data), response

    def _wait(self, *, is_write: bool) -> None:
        until = max(self._resume_at, self._wrote_at + self.seconds_between_writes if is_write else 0)
        if (seconds := until - time.time()) > LONGEST_WAIT:
            raise self.failure(
                f"limits the token's requests for {seconds / 60:.0f} more minutes", "The next pass goes on."
            )
        if self._stopping.wait(max(seconds, 0)):
            raise StoppedError

    def _refusal(self, method: str, response: httpx.Response, data: bytes) -> ForgeError:
        said = " ".join(data.decode(errors="replace").replace(self._token, "***").split())[:300]
        hints = dict.fromkeys((401, 403, 404), "Check that the token is valid, and may write there.")
        error = self.failure(
            f"answers {response.status_code} to {method} {response.url.path}: {said}",
            hints.get(response.status_code, "The next pass tries again."),
        )
        error.status = response.status_code
        return error


def _pause(response: httpx.Response, data: bytes) -> float | None:
    """The seconds for which a rate limit allows no further call. GitLab's headers have no `X-`."""
    headers, status = response.headers, response.status_code
    if status in {403, 429} and (seconds := requests.retry_after(response)) is not None:
        return seconds
    for prefix in ("X-RateLimit", "RateLimit"):
        if headers.get(f"{prefix}-Remaining") == "0" and headers.get(f"{prefix}-Reset", "").isdecimal():
            return max(float(headers[f"{prefix}-Reset"]) - time.time(), 1)
    # GitHub's secondary limit may differ from a missing right only by its message.
    return _UNNAMED_WAIT if status == 429 or (status == 403 and b"rate limit" in data) else None
