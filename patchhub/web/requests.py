"""One request for a page: who sent it, what its form holds, and how an error is shown."""

import base64
import hashlib
import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute

from patchhub import settings
from patchhub.auth import SESSION_COOKIE, caller_of, own_url
from patchhub.errors import ExplainedError, ForbiddenError, InputError, UnauthorizedError, http_status
from patchhub.service.core.callers import ANONYMOUS
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import problems
from patchhub.service.records import tokens
from patchhub.upstream.locations import redact_json
from patchhub.web.rendering import templates

Number = Annotated[int, Path(ge=1, lt=2**31)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]

_LARGEST_FIELD = 16 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Vary": "Cookie",
}
_PAGE_STATUS = {401: 403, 412: 409}
"""401 and 412 are answers to HTTP headers, which a form does not use."""
_NOT_TYPED = {
    "csrf",
    "token",
    "etag",
    "stamp",
    "back",
    "verdict",
    "candidate",
    "kept",
    "pinned",
    "act",
    "change",
    "whole",
    "correction",
    "previewed",
}


@dataclass
class PageRequest:
    http: Request
    hub: Hub
    form: dict[str, str] = field(default_factory=dict)
    upload: tuple[str, bytes] | None = None

    @property
    def csrf(self) -> str:
        """The CSRF token. It is derived from the session cookie, which no script can read."""
        secret = self.http.cookies.get(SESSION_COOKIE, "").encode()
        return hmac.new(secret, b"form", hashlib.sha256).hexdigest()

    @property
    def origin(self) -> str:
        return own_url(self.http)

    def __getitem__(self, name: str) -> str:
        return self.form.get(name, "")

    @property
    def kept(self) -> str:
        """The uploaded file as the text of a field."""
        return f"{self.upload[0]}:{base64.b64encode(self.upload[1]).decode()}" if self.upload else ""

    @property
    def axes(self) -> dict[str, str]:
        """The fields named `axis-NAME` that have a value."""
        named = {key: text for key, text in self.form.items() if key.startswith("axis-") and text.strip()}
        return {key.removeprefix("axis-"): text for key, text in named.items()}

    def number(self, name: str) -> int | None:
        if not (text := self[name].strip()):
            return None
        if not (text.isascii() and text.isdecimal() and len(text) < 10):
            raise InputError(
                f"{name}: {text[:40]!r} is not a whole number.", hint="Correct it and try again."
            )
        return int(text)

    def here(self, **changes: object) -> str:
        """The page's address with some of its query changed; None removes a key."""
        kept = [it for it in self.http.query_params.multi_items() if it[0] not in {*changes, "done"}]
        query = urlencode([*kept, *((key, str(it)) for key, it in changes.items() if it is not None)])
        return quote(self.http.scope["path"]) + (f"?{query}" if query else "")

    def render(self, template: str, error: ExplainedError | None = None, **context: object) -> HTMLResponse:
        caller = self.hub.caller
        if error:
            error.message, error.hint = redact_json(error.message), redact_json(error.hint)
        shared = {"request": self, "caller": caller, "error": error, "done": None}
        text = templates.get_template(f"{template}.html").render(shared | context)
        status = http_status(error) if error else 200
        return HTMLResponse(text.encode(errors="replace"), _PAGE_STATUS.get(status, status), _HEADERS)

    def render_error(self, error: ExplainedError) -> HTMLResponse:
        typed = {name: text for name, text in self.form.items() if text.strip() and name not in _NOT_TYPED}
        sender = urlsplit(self.http.headers.get("Referer", "") if self.form else "")
        again = sender._replace(scheme="", netloc="").geturl()
        return self.render("error", error, typed=typed, again=same_site(again) if again else None)


def same_site(address: str) -> str:
    """Prevent open redirects: an address outside this site becomes `/`."""
    is_local = address.startswith("/") and address[1:2] not in {"/", "\\"} and address.isprintable()
    return address if is_local else "/"


def redirect(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)


def _page_get(http: Request) -> PageRequest:
    http.state.page_request = request = PageRequest(http, http.app.state.hub.acting(caller_of(http)))
    return request


def _is_cross_site(http: Request) -> bool:
    if site := http.headers.get("Sec-Fetch-Site"):
        return site not in {"same-origin", "none"}
    origin = http.headers.get("Origin")
    own = {http.headers.get("Host"), urlsplit(settings.public_url()).netloc} - {""}
    return origin is not None and origin.partition("://")[2] not in own


async def _form_post(http: Request) -> PageRequest:
    hub: Hub = http.app.state.hub
    if _is_cross_site(http):
        raise ForbiddenError("This form was sent from another site.", hint="Nothing was changed.")
    secret = http.cookies.get(SESSION_COOKIE)
    caller = await run_in_threadpool(tokens.signed_in, hub, secret) if secret else None
    http.state.page_request = request = PageRequest(http, hub.acting(caller or ANONYMOUS))
    async with http.form(max_files=1, max_fields=10_000, max_part_size=_LARGEST_FIELD) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                request.form[name] = value.replace("\r\n", "\n")
            elif value.filename:
                request.upload = value.filename, await value.read()
    return request


def _signed_in_post(request: Annotated[PageRequest, Depends(_form_post)]) -> PageRequest:
    if request.hub.caller.role is None:
        raise UnauthorizedError(
            "You are not signed in.", hint="Sign in, in another tab, and open the form again."
        )
    if not hmac.compare_digest(request["csrf"].encode(errors="replace"), request.csrf.encode()):
        raise ForbiddenError("This form is not from your current session.", hint="Open its page again.")
    request.hub = request.hub.acting(request.hub.caller, request["etag"] or None)
    return request


PageGet = Annotated[PageRequest, Depends(_page_get)]
FormPost = Annotated[PageRequest, Depends(_form_post)]
"""A form that changes nothing, or that signs in."""
SignedInPost = Annotated[PageRequest, Depends(_signed_in_post)]


def error_page(http: Request, error: ExplainedError) -> Response:
    request = getattr(http.state, "page_request", None)
    caller = http.scope.get("patchhub.caller", ANONYMOUS)
    return (request or PageRequest(http, http.app.state.hub.acting(caller))).render_error(error)


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explained(http: Request) -> Response:
            try:
                return await handler(http)
            except RequestValidationError as error:
                return error_page(http, InputError(problems(list(error.errors())), hint="Check the address."))
            except ExplainedError as error:
                return error_page(http, error)

        return explained


def router() -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=_Route)
