from typing import Annotated, Any

from fastapi import Query, Request, Response
from fastapi.responses import PlainTextResponse

from patchhub.api.access import Reader, router
from patchhub.auth import own_url
from patchhub.nix.show import expression
from patchhub.service.serving.nix_lock import build_lock, server_url

routes = router("nix")

Url = Annotated[str | None, Query(description="Where Nix will fetch the patches; by default this server.")]


@routes.get("/nix/lock", response_model=dict[str, Any])
def nix_lock(
    hub: Reader,
    request: Request,
    package: Annotated[list[str] | None, Query()] = None,
    version: Annotated[list[str] | None, Query()] = None,
    url: Url = None,
) -> Response:
    """The file that `patchhub nix lock` writes. A refused release is recorded in it as refused."""
    made = build_lock(hub, package or (), version or ())
    return Response(made.render(url=url or own_url(request)), media_type="application/json")


@routes.get("/packages/{name}/nix", response_class=PlainTextResponse)
def nix_expression(hub: Reader, request: Request, name: str, version: str, url: Url = None) -> str:
    """A release's series as a plain `patches = ...`."""
    series = build_lock(hub, [name], [version]).only
    return expression(series, url=server_url(url or own_url(request))) + "\n"
