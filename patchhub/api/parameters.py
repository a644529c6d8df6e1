"""Parameters and bodies that several routes share."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request, Response

from patchhub.service.core.views import PackageView, PatchView

Tagged = TypeVar("Tagged", PackageView, PatchView)

_LARGEST = 2**31 - 1

Number = Annotated[int, Path(ge=1, le=_LARGEST)]
After = Annotated[int, Query(ge=0, le=_LARGEST, description="The `id` of the last line that was read.")]


@dataclass
class _Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    offset: Annotated[int, Query(ge=0, le=_LARGEST, description="A page's `next_offset`.")] = 0


async def _body(request: Request) -> bytes:
    return await request.body()


Paging = Annotated[_Paging, Depends()]
RawBody = Annotated[bytes, Depends(_body)]


def binary(media_type: str) -> dict[str, Any]:
    """OpenAPI's description of a body that is not JSON."""
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


UNCHANGED: dict[int | str, dict[str, Any]] = {304: {"description": "If-None-Match has the current ETag."}}


def conditional_response(request: Request, body: bytes, media_type: str) -> Response:
    """The body with its ETag; or 304, if the client has these bytes already."""
    etag = f'"{hashlib.sha256(body).hexdigest()}"'
    known = request.headers.get("if-none-match", "")
    if etag in known or known == "*":
        return Response(status_code=304, headers={"etag": etag})
    return Response(body, media_type=media_type, headers={"etag": etag})


def with_etag(response: Response, view: Tagged) -> Tagged:
    """Set an ETag for If-Match. It does not cover computed fields, so the response must not be cached."""
    response.headers.update({"ETag": f'"{view.etag}"', "Cache-Control": "no-store"})
    return view
