"""Errors as RFC 9457 problem details."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from patchhub.errors import ExplainedError, http_status
from patchhub.service.core.inputs import problems
from patchhub.service.core.views import as_json
from patchhub.upstream.locations import redact_json

MEDIA_TYPE = "application/problem+json"
_DESCRIBED = "/openapi.json describes every request."
_OF_HTTP = {
    403: ("forbidden", ""),
    404: ("not-found", _DESCRIBED),
    413: ("too-large", "Send less at once."),
    429: ("too-many-requests", "Try again after the seconds in Retry-After."),
}
_MAX_DETAIL = 20_000
"""A message may quote what was sent."""


class Problem(BaseModel):
    """A refusal adds `problems`, which names each patch; an undecided condition adds `axes`."""

    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    detail: str
    error: str
    """The cause, for programs: bad-input, not-found, exists, refused, unreachable, fault, and others."""
    hint: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    kind: {"description": "A problem.", "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for kind in ("4XX", "5XX")
}


def problem(status: int, error: str, detail: str, hint: str = "", /, **more: object) -> JSONResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "error": error}
    texts = {"detail": redact_json(detail[:_MAX_DETAIL]), "hint": redact_json(hint[:_MAX_DETAIL])}
    return JSONResponse(as_json(more | body | texts), status, media_type=MEDIA_TYPE)


def explain(error: ExplainedError | HTTPException) -> JSONResponse:
    if isinstance(error, HTTPException):
        code, hint = _OF_HTTP.get(error.status_code, ("bad-input", _DESCRIBED))
        response = problem(error.status_code, code, error.detail, hint)
        response.headers.update(error.headers or {})
        return response
    response = problem(http_status(error), error.code, error.message, error.hint, **error.details)
    if error.code == "unauthorized":
        response.headers["WWW-Authenticate"] = 'Bearer realm="patchhub"'
        response.headers.append("WWW-Authenticate", 'Basic realm="patchhub"')
    return response


def install(app: FastAPI) -> None:
    @app.exception_handler(ExplainedError)
    @app.exception_handler(HTTPException)
    async def _known(_: Request, error: ExplainedError | HTTPException) -> JSONResponse:
        return explain(error)

    @app.exception_handler(RequestValidationError)
    def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        hint = "Send `Content-Type: application/json`." if isinstance(error.body, bytes) else _DESCRIBED
        return problem(400, "bad-input", problems(list(error.errors())), hint)

    @app.exception_handler(ClientDisconnect)
    def _gone(_: Request, __: ClientDisconnect) -> JSONResponse:
        return problem(400, "bad-input", "The client disconnected.")

    @app.exception_handler(Exception)
    def _fault(_: Request, __: Exception) -> JSONResponse:
        return problem(500, "fault", "patchhub failed.", "The server's log has the cause; please report it.")
