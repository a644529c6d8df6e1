"""Adds the dashboard's routes and error pages to the application."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from patchhub.errors import NotFoundError
from patchhub.web import requests
from patchhub.web.pages import (
    adding,
    admin,
    bumps,
    corrections,
    decisions,
    home,
    packages,
    patches,
    reference,
    repositories,
    runs,
)
from patchhub.web.rendering import STATIC


def install(app: FastAPI) -> None:
    """Call this after the API's error handlers are installed: non-browser requests are passed to them."""
    about_packages = (home, packages, patches, decisions, adding, corrections)
    for module in (*about_packages, repositories, bumps, runs, admin, reference):
        app.include_router(module.routes)
    app.mount("/static", StaticFiles(directory=STATIC))
    for_programs: Any = app.exception_handlers[HTTPException]

    @app.exception_handler(404)
    @app.exception_handler(405)  # a GET of a form's POST address
    async def _missing(request: Request, error: HTTPException) -> Response:
        if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("Accept", ""):
            answer: Response = await for_programs(request, error)
            return answer
        return requests.error_page(
            request, NotFoundError("There is no such page.", hint="Check the address.")
        )
