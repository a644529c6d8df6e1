"""What packaging scripts call."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from patchhub.api.access import Reader, router
from patchhub.api.parameters import binary
from patchhub.api.problems import RESPONSES
from patchhub.conditions.values import read_axes, split_axis
from patchhub.service import patches, resolve

routes = router("series")
blobs = APIRouter(tags=["series"], responses=RESPONSES)


async def _axes(
    request: Request,
    cuda: Annotated[str, Query(description="A version, or `none`.")] = "",  # noqa: ARG001
    cudnn: Annotated[str, Query(description="A version, or `none`.")] = "",  # noqa: ARG001
    _: Annotated[
        list[str] | None, Query(alias="with", description="AXIS=VALUE; `&AXIS=VALUE` says the same.")
    ] = None,
) -> dict[str, str]:
    """An empty value counts as not given, so that a script can always send `cudnn=$CUDNN`."""
    pairs = [(key, value) for key, value in request.query_params.multi_items() if key != "version" and value]
    return read_axes(split_axis(value) if key == "with" else (key, value) for key, value in pairs)


Axes = Annotated[dict[str, str], Depends(_axes)]
Version = Annotated[str, Query(min_length=1)]


@routes.get("/packages/{name}/resolve")
def resolve_series(hub: Reader, name: str, version: Version, axes: Axes) -> resolve.Resolution:
    """The patches for a version and toolchain, in order. A series that cannot be served whole is a 409."""
    return resolve.resolve(hub, name, version, axes)


@routes.get(
    "/packages/{name}/series.tar.gz", response_class=Response, responses={200: binary("application/gzip")}
)
def download_series(hub: Reader, name: str, version: Version, axes: Axes) -> Response:
    """The same series under `patches/`: numbered files, and a quilt `series` file."""
    return Response(
        resolve.as_tarball(hub, resolve.resolve(hub, name, version, axes)), media_type="application/gzip"
    )


@blobs.head("/blobs/{sha256}.patch", include_in_schema=False)
@blobs.get("/blobs/{sha256}.patch", response_class=Response, responses={200: binary("text/plain")})
def download_patch(hub: Reader, sha256: str) -> Response:
    """The exact bytes, for ever."""
    data = patches.content(hub, sha256)
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "ETag": f'"{sha256}"'}
    return Response(data, media_type="text/plain", headers=headers)
