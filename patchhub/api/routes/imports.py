"""Importing package definitions."""

from typing import Annotated

from fastapi import Query

from patchhub.api.access import Writer, router
from patchhub.api.parameters import RawBody, binary
from patchhub.service.importing.load import import_archive
from patchhub.service.importing.model import ArchiveOptions, Imported

routes = router("nix")


@routes.post("/import", openapi_extra={"requestBody": binary("application/gzip")})
def import_packages(hub: Writer, archive: RawBody, options: Annotated[ArchiveOptions, Query()]) -> Imported:
    """Load a tar or zip archive of package definitions with their patches. None of their code runs."""
    return import_archive(hub, archive, options)


@routes.post("/nix/import", openapi_extra={"requestBody": binary("application/gzip")})
def import_expressions(
    hub: Writer, archive: RawBody, options: Annotated[ArchiveOptions, Query()]
) -> Imported:
    """The same as `POST /import`."""
    return import_archive(hub, archive, options)
