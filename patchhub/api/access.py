"""Authentication for routes. A change's token is checked before its body is read; use cases check roles."""

import re
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Header, Request, Response, params
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.utils import get_flat_params
from fastapi.openapi.models import HTTPBearer
from fastapi.routing import APIRoute
from fastapi.security.base import SecurityBase

from patchhub.api.bodies import check_json
from patchhub.api.problems import RESPONSES
from patchhub.auth import READING, caller_of
from patchhub.errors import InputError, UnauthorizedError
from patchhub.service.core.callers import Caller
from patchhub.service.core.hub import Hub

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
Found = TypeVar("Found")


async def look_up(hub: Hub, query: Callable[..., Found], *args: object) -> Found:
    """Run one indexed query. On SQLite a read never blocks, and is faster than a switch to a thread."""
    return query(*args) if hub.db.is_sqlite else await run_in_threadpool(query, *args)


def _require_token(request: Request) -> Caller:
    caller = caller_of(request)
    if caller.role is None:
        raise UnauthorizedError.of("This needs a token.")
    return caller


async def _reader(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub.acting(caller_of(request))


class _Bearer(SecurityBase):
    model = HTTPBearer()
    scheme_name = "token"

    async def __call__(self, request: Request) -> Hub:
        hub: Hub = request.app.state.hub
        return hub.acting(_require_token(request))


Reader = Annotated[Hub, Depends(_reader)]
Writer = Annotated[Hub, Depends(_Bearer())]


async def _editor(
    hub: Writer,
    if_match: Annotated[
        str | None, Header(description="The `etag` that was read, or `*`. If it is out of date: 412.")
    ] = None,
) -> Hub:
    if if_match is None or if_match == "*":
        return hub
    # A proxy that compresses makes the tag weak; it still identifies one version.
    if found := re.fullmatch(r'(?:W/)?"([^"]+)"|(\w+)', if_match):
        return hub.acting(hub.caller, found[1] or found[2])
    raise InputError("If-Match takes one etag.", hint="Copy the ETag header of a GET.")


Editor = Annotated[Hub, Depends(_editor)]
"""A writer whose use case compares If-Match with what is stored."""


def _check_query(request: Request, names: list[str]) -> None:
    """Reject unknown parameters, so that a change never silently ignores a misspelt one."""
    for key in request.query_params:
        if key not in names:
            hint = f"It takes {', '.join(names)}." if names else "It takes none: values go into the body."
            raise InputError(f"This request has no query parameter {key!r}.", hint=hint)


class _OpenRoute(APIRoute):
    guarded = False

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        elsewhere = params.Path | params.Header  # the fields of a model are not marked as Query
        names = [
            it.alias for it in get_flat_params(self.dependant) if not isinstance(it.field_info, elsewhere)
        ]

        async def checked(request: Request) -> Response:
            if request.method not in READING:
                if self.guarded:
                    _require_token(request)
                _check_query(request, names)
                if self.body_field:
                    check_json(await request.body())
            return await handler(request)

        return checked


class _GuardedRoute(_OpenRoute):
    guarded = True


def router(tag: str, *, only_reads: bool = False) -> APIRouter:
    """`only_reads` is for routes that take a body, yet change nothing."""
    route_class = _OpenRoute if only_reads else _GuardedRoute
    return APIRouter(prefix="/api/v1", tags=[tag], responses=RESPONSES, route_class=route_class)
