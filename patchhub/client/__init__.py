"""The public Python API: a client for a patchhub server. Only the names in `__all__` are public."""

from patchhub.client.client import Client
from patchhub.client.connection import ServerError
from patchhub.client.models import LeftOut, Package, Patch, Resolution, Run, Served, Witness
from patchhub.errors import (
    ForbiddenError,
    InputError,
    NotFoundError,
    PatchhubError,
    RefusedError,
    UnauthorizedError,
)

__all__ = [
    "Client",
    "ForbiddenError",
    "InputError",
    "LeftOut",
    "NotFoundError",
    "Package",
    "Patch",
    "PatchhubError",
    "RefusedError",
    "Resolution",
    "Run",
    "Served",
    "ServerError",
    "UnauthorizedError",
    "Witness",
]
