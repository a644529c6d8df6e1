"""The routes for packaging scripts: resolve a series, and download its patches."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import to_json

from patchhub.api.access import Handler, Reader, look_up, router
from patchhub.api.parameters import UNCHANGED, binary, conditional_response
from patchhub.api.problems import RESPONSES
from patchhub.conditions.values import read_axes, split_axis
from patchhub.errors import InputError
from patchhub.service.core.hub import Hub
from patchhub.service.patches import patches
from patchhub.service.serving import answer_cache, resolve

routes = router("series")
blobs = APIRouter(tags=["series"], responses=RESPONSES)


def _read_axes(query: Iterable[tuple[str, str]]) -> dict[str, str]:
    """An empty value counts as not given, so that a script can always send `cudnn=$CUDNN`."""
    pairs = [(key, value) for key, value in query if value and key not in {"version", "require_verified"}]
    return read_axes(split_axis(value) if key == "with" else (key, value) for key, value in pairs)


async def _axes(
    request: Request,
    cuda: Annotated[str, Query(description="A version, or `none`.")] = "",  # noqa: ARG001
    cudnn: Annotated[str, Query(description="A version, or `none`.")] = "",  # noqa: ARG001
    _: Annotated[
        list[str] | None, Query(alias="with", description="AXIS=VALUE; `&AXIS=VALUE` is equivalent.")
    ] = None,
) -> dict[str, str]:
    if "require-verified" in request.query_params:  # as an axis, it would quietly require nothing
        raise InputError("The parameter is spelt require_verified.", hint="Write `_` in place of `-`.")
    return _read_axes(request.query_params.multi_items())


Axes = Annotated[dict[str, str], Depends(_axes)]
Version = Annotated[str, Query(min_length=1)]
Verified = Annotated[bool, Query(description="Refuse a series that has passed no build with these values.")]


@lru_cache(maxsize=1024)
def _plain_query(query: bytes) -> tuple[str, dict[str, str]] | None:
    """The version and the axes, if nothing else is asked for."""
    pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
    last = dict(pairs)
    if not last.get("version") or last.keys() & {"require_verified", "require-verified"}:
        return None
    return last["version"], _read_axes(pairs)


class _CachedRoute(APIRoute):
    """Serves a cached answer without FastAPI's dependencies and models, which cost more than the look-up."""

    def get_route_handler(self) -> Handler:
        uncached = super().get_route_handler()

        async def cached(request: Request) -> Response:
            hub: Hub = request.app.state.hub
            query = request.scope["query_string"]
            asked = _plain_query(query) if len(query) < 1000 else None
            if asked and (
                found := await look_up(hub, answer_cache.look_up, hub, request.path_params["name"], *asked)
            ):
                return conditional_response(request, to_json(found), "application/json")
            return await uncached(request)

        return cached


def resolve_series(
    hub: Reader,
    request: Request,
    name: str,
    version: Version,
    axes: Axes,
    *,
    require_verified: Verified = False,
) -> Response:
    """The patches for a version and toolchain, in order. A series that cannot be served whole is a 409."""
    found = resolve.resolve(hub, name, version, axes, require_verified=require_verified)
    return conditional_response(request, to_json(found), "application/json")


routes.add_api_route(
    "/packages/{name}/resolve",
    resolve_series,
    response_model=resolve.Resolution,
    responses=UNCHANGED,
    route_class_override=_CachedRoute,
)


@routes.get(
    "/packages/{name}/series.tar.gz",
    response_class=Response,
    responses={200: binary("application/gzip"), **UNCHANGED},
)
def download_series(
    hub: Reader,
    request: Request,
    name: str,
    version: Version,
    axes: Axes,
    *,
    require_verified: Verified = False,
) -> Response:
    """The same series under `patches/`: numbered files, and a quilt `series` file."""
    found = resolve.resolve(hub, name, version, axes, require_verified=require_verified)
    return conditional_response(request, resolve.as_tarball(hub, found), "application/gzip")


@blobs.get(
    "/blobs/{sha256}.patch", response_class=Response, responses={200: binary("text/plain"), **UNCHANGED}
)
def download_patch(hub: Reader, request: Request, sha256: str) -> Response:
    """The exact bytes, for ever."""
    response = conditional_response(request, patches.content(hub, sha256), "text/plain")
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    return response
