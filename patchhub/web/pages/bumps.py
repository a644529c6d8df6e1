"""A bump: its commit, and the body of its pull request."""

from fastapi import Response

from patchhub.service.bot import bumps
from patchhub.web.rendering import url
from patchhub.web.requests import PageGet, SignedInPost, redirect, router

routes = router()


@routes.get("/packages/{name}/bump")
def _bump(request: PageGet, name: str, version: str | None = None) -> Response:
    return request.render("bump", bump=bumps.get(request.hub, name, version))


@routes.post("/packages/{name}/bump")
def _retry(request: SignedInPost, name: str) -> Response:
    bump = bumps.retry(request.hub, name, request["version"] or None, build=request["build"] != "no")
    return redirect(url("packages", bump.package, "bump", version=bump.version))
