"""A bump: its commit, and the body of its pull request."""

from fastapi import Response

from patchhub.service.bot import bumps
from patchhub.service.bot.model import FINISHED
from patchhub.web.rendering import url
from patchhub.web.requests import PageGet, SignedInPost, redirect, router

routes = router()


@routes.get("/packages/{name}/bump")
def _bump(request: PageGet, name: str, version: str | None = None) -> Response:
    bump = bumps.get(request.hub, name, version)
    return request.render("bump", bump=bump, is_made=bump.status in (*FINISHED, "merged", "closed"))


@routes.post("/packages/{name}/bump")
def _retry(request: SignedInPost, name: str) -> Response:
    bump = bumps.retry(request.hub, name, request["version"] or None, build=request["build"] != "no")
    return redirect(url("packages", bump.package, "bump", version=bump.version))
