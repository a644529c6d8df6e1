"""A bump: its commit, and the body of its pull request."""

from fastapi import Response

from patchhub.service.bot import bumps
from patchhub.service.patches import compare
from patchhub.web import diffs
from patchhub.web.rendering import url
from patchhub.web.requests import Offset, PageGet, SignedInPost, redirect, router

routes = router()


@routes.get("/packages/{name}/bump")
def _bump(request: PageGet, name: str, version: str | None = None, at: Offset = 0) -> Response:
    bump = bumps.get(request.hub, name, version)
    diff = diffs.window(compare.parse_revision(bump.diff.encode()), at) if bump.is_made else None
    return request.render("bump", bump=bump, diff=diff)


@routes.post("/packages/{name}/bump")
def _retry(request: SignedInPost, name: str) -> Response:
    bump = bumps.retry(request.hub, name, request["version"] or None, build=request["build"] != "no")
    return redirect(url("packages", bump.package, "bump", version=bump.version))
