"""One request for a page: who sent it, what its form holds, and how an error is shown."""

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
_NOT_TYPED = {"csrf", "token", "etag", "stamp", "back", "verdict", "kept", "pinned", "act", "change", "whole"}


@dataclass
class PageRequest:
    request: Request
    hub: Hub
    form: dict[str, str] = field(default_factory=dict)
    upload: tuple[str, bytes] | None = None

    @property
    def csrf(self) -> str:
        """Only a page of this site can know it, since no script can read the session's cookie."""
        secret = self.request.cookies.get(SESSION_COOKIE, "").encode()
        return hmac.new(secret, b"form", hashlib.sha256).hexdigest()

    @property
    def origin(self) -> str:
        return own_url(self.request)

    def __getitem__(self, name: str) -> str:
        return self.form.get(name, "")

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
        kept = [it for it in self.request.query_params.multi_items() if it[0] not in {*changes, "done"}]
        query = urlencode([*kept, *((key, str(it)) for key, it in changes.items() if it is not None)])
        return quote(self.request.scope["path"]) + (f"?{query}" if query else "")

    def page(self, template: str, error: ExplainedError | None = None, **context: object) -> HTMLResponse:
        caller = self.hub.caller
        if error:
            error.message, error.hint = redact_json(error.message), redact_json(error.hint)
        shared = {"visit": self, "caller": caller, "error": error, "done": None}
        text = templates.get_template(f"{template}.html").render(shared | context)
        status = http_status(error) if error else 200
        return HTMLResponse(text.encode(errors="replace"), _PAGE_STATUS.get(status, status), _HEADERS)

    def failed(self, error: ExplainedError) -> HTMLResponse:
        typed = {name: text for name, text in self.form.items() if text.strip() and name not in _NOT_TYPED}
        sender = urlsplit(self.request.headers.get("Referer", "") if self.form else "")
        again = sender._replace(scheme="", netloc="").geturl()
        return self.page("error", error, typed=typed, again=same_site(again) if again else None)


def same_site(address: str) -> str:
    """An address that a form names is followed only within this site."""
    is_local = address.startswith("/") and address[1:2] not in {"/", "\\"} and address.isprintable()
    return address if is_local else "/"


def redirect(address: str) -> RedirectResponse:
    return RedirectResponse(address, 303)


def _reading(request: Request) -> PageRequest:
    request.state.visit = visit = PageRequest(request, request.app.state.hub.acting(caller_of(request)))
    return visit


def _is_foreign(request: Request) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in {"same-origin", "none"}
    origin = request.headers.get("Origin")
    own = {request.headers.get("Host"), urlsplit(settings.public_url()).netloc} - {""}
    return origin is not None and origin.partition("://")[2] not in own


async def _sending(request: Request) -> PageRequest:
    hub: Hub = request.app.state.hub
    if _is_foreign(request):
        raise ForbiddenError("This form was sent from another site.", hint="Nothing was changed.")
    secret = request.cookies.get(SESSION_COOKIE)
    caller = await run_in_threadpool(tokens.signed_in, hub, secret) if secret else None
    request.state.visit = visit = PageRequest(request, hub.acting(caller or ANONYMOUS))
    async with request.form(max_files=1, max_fields=10_000, max_part_size=_LARGEST_FIELD) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                visit.form[name] = value.replace("\r\n", "\n")
            elif value.filename:
                visit.upload = value.filename, await value.read()
    return visit


def _deciding(visit: Annotated[PageRequest, Depends(_sending)]) -> PageRequest:
    if visit.hub.caller.role is None:
        raise UnauthorizedError(
            "You are not signed in.", hint="Sign in, in another tab, and open the form again."
        )
    if not hmac.compare_digest(visit["csrf"].encode(errors="replace"), visit.csrf.encode()):
        raise ForbiddenError("This form is not from your present session.", hint="Open its page again.")
    visit.hub = visit.hub.acting(visit.hub.caller, visit["etag"] or None)
    return visit


Reading = Annotated[PageRequest, Depends(_reading)]
Sending = Annotated[PageRequest, Depends(_sending)]
"""A form that changes nothing, or that signs in."""
Deciding = Annotated[PageRequest, Depends(_deciding)]


def error_page(request: Request, error: ExplainedError) -> Response:
    visit = getattr(request.state, "visit", None)
    caller = request.scope.get("patchhub.caller", ANONYMOUS)
    return (visit or PageRequest(request, request.app.state.hub.acting(caller))).failed(error)


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def explained(request: Request) -> Response:
            try:
                return await handler(request)
            except RequestValidationError as error:
                return error_page(
                    request, InputError(problems(list(error.errors())), hint="Check the address.")
                )
            except ExplainedError as error:
                return error_page(request, error)

        return explained


def router() -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=_Route)
