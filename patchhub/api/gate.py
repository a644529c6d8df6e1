"""Middleware for the API and the dashboard: checks the host name, caller, rate, private mode and size.

This is plain ASGI, since its cost is added to every `resolve`.
"""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import quote, urlsplit

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from patchhub import settings
from patchhub.api import bodies
from patchhub.api.access import look_up
from patchhub.api.problems import explain, problem
from patchhub.api.rates import Rates, network_of
from patchhub.auth import READING, SESSION_COOKIE, SIGN_IN, caller_of, has_session
from patchhub.errors import ExplainedError, UnauthorizedError
from patchhub.service.core.callers import ANONYMOUS

_HEALTH = frozenset({"/healthz", "/readyz"})
_FILES = ("/blobs/", "/feeds/")
# Patches and logs are untrusted text: a browser must not render them as HTML or run scripts in them.
_POLICY = b"default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'"


@lru_cache(maxsize=64)
def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return address if isinstance(address, IPv4Address) else address.ipv4_mapped or address


@lru_cache(maxsize=64)
def _is_own_host(host: str, names: frozenset[str], arrived_at: str) -> bool:
    """Guard against DNS rebinding. That needs a host name, so IP addresses are always allowed."""
    local = _address(arrived_at)
    if not host or "*" in names or not (names or (local and local.is_loopback)):
        return True
    try:
        name = (urlsplit(f"//{host.replace('@', '%40')}").hostname or "").removesuffix(".")
    except ValueError:
        return False
    return name in names or f".{name}".endswith(".localhost") or _address(name) is not None


def _limit(scope: Scope, headers: dict[bytes, bytes]) -> int:
    return bodies.limit_for(scope["path"], headers.get(b"content-type", b""))


class Gate:
    def __init__(self, app: ASGIApp, *, private: bool, names: frozenset[str], rate: int) -> None:
        self._app, self._private, self._names, self._rates = app, private, names, Rates(rate)
        # Requests with a token have their own budget, so anonymous uploads cannot use it up.
        self._budgets = {False: bodies.BodyBudget(), True: bodies.BodyBudget()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if scope["method"] == "HEAD":  # the server leaves the body out
            scope = {**scope, "method": "GET"}
        headers = dict(reversed(scope["headers"]))  # the first duplicate wins, as in the routes
        has_auth = b"authorization" in headers or SESSION_COOKIE.encode() in headers.get(b"cookie", b"")

        async def send_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = self._headers(message, scope["method"], has_auth=has_auth)
            await send(message)

        try:
            refusal = (
                None if scope["path"] in _HEALTH else await self._admit(scope, headers, has_auth=has_auth)
            )
        except (ExplainedError, HTTPException) as error:
            refusal = explain(error)
        if refusal:
            await refusal(scope, receive, send_headers)
        elif scope["method"] in READING:
            await self._app(scope, receive, send_headers)
        else:
            budget = self._budgets[bool(headers.get(b"authorization"))]
            with budget.bounded(receive, _limit(scope, headers)) as bounded:
                await self._app(scope, bounded, send_headers)

    async def _admit(self, scope: Scope, headers: dict[bytes, bytes], *, has_auth: bool) -> Response | None:
        """The response that rejects the request, or None to let it through."""
        host = headers.get(b"host", b"").decode("latin-1")
        if not _is_own_host(host, self._names, (scope.get("server") or [""])[0]):
            hint = "If it is this server's, set PATCHHUB_PUBLIC_URL or add it to PATCHHUB_HOSTS."
            return problem(421, "unknown-host", f"This server does not answer to the name {host}.", hint)
        caller, bad_token = ANONYMOUS, None
        if has_auth:
            try:
                caller = await look_up(scope["app"].state.hub, caller_of, HTTPConnection(scope))
            except UnauthorizedError as error:
                bad_token = error
        client = caller.name if caller.role else network_of((scope.get("client") or [""])[0])
        if seconds := self._rates.wait(client):
            detail = f"One client may send {self._rates.per_minute:,} requests a minute."
            refusal = problem(429, "too-many-requests", detail, "Wait, or raise PATCHHUB_RATE_LIMIT.")
            refusal.headers["Retry-After"] = str(seconds)
            return refusal
        if bad_token:
            raise bad_token
        if b"content-length" in headers:
            bodies.check_length(headers[b"content-length"], _limit(scope, headers))
        return await self._require_sign_in(scope, headers) if self._private and caller.role is None else None

    async def _require_sign_in(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        path: str = scope["path"]
        if path == SIGN_IN or path.startswith("/static/"):
            return None
        if not path.startswith("/api/"):
            if scope["method"] not in READING and await run_in_threadpool(has_session, HTTPConnection(scope)):
                return None  # a form; the dashboard checks where it comes from
            if headers.get(b"accept", b"").startswith(b"text/html") and not path.startswith(_FILES):
                here = quote(path) + (
                    f"?{scope['query_string'].decode('latin-1')}" if scope["query_string"] else ""
                )
                back = f"?next={quote(here)}" if scope["method"] in READING else ""
                return RedirectResponse(SIGN_IN + back, 303)
        raise UnauthorizedError.of("This server is private: reading needs a token too.")

    def _headers(self, start: Message, method: str, *, has_auth: bool) -> list[tuple[bytes, bytes]]:
        """Add security headers. By default caches revalidate, and authenticated responses are private."""
        headers = list(start.get("headers", ()))
        own = dict(headers)
        if b"content-security-policy" not in own:
            headers.append((b"content-security-policy", _POLICY))
        if b"x-content-type-options" not in own:
            headers.append((b"x-content-type-options", b"nosniff"))
        caching = own.get(b"cache-control")
        if caching is None:
            caching = b"no-cache" if method in READING and start["status"] < 400 else b"no-store"
        else:
            headers.remove((b"cache-control", caching))
        is_shareable = not self._private and (not has_auth or caching.startswith(b"public"))
        if not (is_shareable or b"no-store" in caching or b"private" in caching):
            caching = b"private, " + caching.removeprefix(b"public, ")
        return [*headers, (b"cache-control", caching)]


def install(app: FastAPI) -> None:
    """The settings are read here, so that a wrong one stops the server from starting."""
    app.add_middleware(
        Gate, private=settings.is_private(), names=settings.host_names(), rate=settings.rate_limit()
    )
