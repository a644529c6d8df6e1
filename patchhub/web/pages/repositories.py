"""Packaging repositories: their packages, what could not be read, and their pull requests."""

from fastapi import Response

from patchhub.errors import ExplainedError, PatchhubError
from patchhub.service.bot import bumps
from patchhub.service.core.inputs import validate
from patchhub.service.nightly import start
from patchhub.service.nightly.stages import NightlyRequest
from patchhub.service.repositories import repositories
from patchhub.service.repositories.model import NewRepository
from patchhub.service.status import inbox
from patchhub.web.rendering import url
from patchhub.web.requests import Offset, PageGet, PageRequest, SignedInPost, redirect, router

routes = router()

_TEXTS = ("git", "branch", "fork", "forge", "forge_api", "token_variable")
_ROWS = 50


def _settings(request: PageRequest) -> dict[str, object]:
    """None stands for a setting's default."""
    return {key: request[key].strip() or None for key in _TEXTS} | {
        "paths": [it.strip() for it in request["paths"].split("\n") if it.strip()],
        "push": request["push"] == "yes",
        "max_open": request.number("max_open"),
    }


def _list(request: PageRequest, error: ExplainedError | None = None) -> Response:
    return request.render("repositories", error, listed=repositories.list_repositories(request.hub))


@routes.get("/repositories")
def _repositories(request: PageGet) -> Response:
    return _list(request)


@routes.post("/repositories")
def _add(request: SignedInPost) -> Response:
    request.hub.caller.require_admin(repositories.MANAGE)
    try:
        given = {key: it for key, it in _settings(request).items() if it is not None}
        made = repositories.add(request.hub, validate(NewRepository, given | {"name": request["name"]}))
    except PatchhubError as error:
        return _list(request, error)
    start.start(request.hub, None, NightlyRequest())
    return redirect(url("repositories", made.name))


def _page(
    request: PageRequest,
    name: str,
    error: ExplainedError | None = None,
    offsets: tuple[int, int, int] = (0, 0, 0),
) -> Response:
    return request.render(
        "repository",
        error,
        it=repositories.get(request.hub, name),
        bumps=bumps.list_bumps(request.hub, _ROWS, offsets[0], repository=name),
        offsets=offsets,
        size=_ROWS,
        running=inbox.under_way(request.hub),
    )


@routes.get("/repositories/{name}")
def _repository(
    request: PageGet, name: str, offset: Offset = 0, unread: Offset = 0, packages: Offset = 0
) -> Response:
    return _page(request, name, offsets=(offset, unread, packages))


@routes.post("/repositories/{name}")
def _change(request: SignedInPost, name: str) -> Response:
    request.hub.caller.require_admin(repositories.MANAGE)
    try:
        return redirect(url("repositories", repositories.update(request.hub, name, _settings(request)).name))
    except PatchhubError as error:
        return _page(request, name, error)


@routes.post("/repositories/{name}/remove")
def _remove(request: SignedInPost, name: str) -> Response:
    repositories.remove(request.hub, name, keep_packages=request["packages"] != "remove")
    return redirect("/repositories")
