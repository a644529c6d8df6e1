"""Parameters and bodies that several routes share."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request

_LARGEST = 2**31 - 1

Number = Annotated[int, Path(ge=1, le=_LARGEST)]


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
