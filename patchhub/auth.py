"""Who sent a request, and to which address. The API and the dashboard share this."""

import binascii
from base64 import b64decode

from starlette.requests import HTTPConnection

from patchhub import settings
from patchhub.errors import UnauthorizedError
from patchhub.service.core.callers import ANONYMOUS, Caller
from patchhub.service.core.hub import Hub
from patchhub.service.records import tokens

SESSION_COOKIE = "patchhub_session"
SIGN_IN = "/sign-in"
"""Private mode leaves this page and /static/ open, and sends a browser here, with its address in `next`."""

READING = frozenset({"GET", "HEAD"})


def _token(authorization: str, method: str) -> str:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    if scheme.lower() != "basic" or method not in READING:  # browsers resend Basic, allowing CSRF
        raise UnauthorizedError.of("This request needs a bearer token.")
    try:
        return b64decode(value.strip(), validate=True).decode().partition(":")[2]
    except (binascii.Error, ValueError):
        return ""


def _identify(request: HTTPConnection) -> Caller:
    hub: Hub = request.app.state.hub
    method = request.scope["method"]
    if authorization := request.headers.get("Authorization"):
        if caller := tokens.authenticate(hub, _token(authorization, method)):
            return caller
        raise UnauthorizedError.of("The token is unknown, expired or revoked.")
    secret = request.cookies.get(SESSION_COOKIE) if method in READING else None
    return (tokens.signed_in(hub, secret) if secret else None) or ANONYMOUS


def own_url(request: HTTPConnection) -> str:
    return (settings.public_url() or str(request.base_url)).rstrip("/")


def has_session(request: HTTPConnection) -> bool:
    """Whether the browser is signed in. That alone must not authorise a change: it could be CSRF."""
    return tokens.signed_in(request.app.state.hub, request.cookies.get(SESSION_COOKIE, "")) is not None


def caller_of(request: HTTPConnection) -> Caller:
    """From a bearer token; for GET and HEAD also from a Basic password, or the session cookie.

    A bad token is refused, and a session that has ended is anonymous. The first call may query the store.
    """
    if "patchhub.caller" not in request.scope:
        request.scope["patchhub.caller"] = _identify(request)
    caller: Caller = request.scope["patchhub.caller"]
    return caller
