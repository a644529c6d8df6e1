"""Importing Nix expressions and quilt series."""

from typing import Annotated

from fastapi import Query

from patchhub.api.access import Writer, router
from patchhub.api.parameters import RawBody, binary
from patchhub.service.importing.load import import_archive
from patchhub.service.importing.model import ArchiveOptions, Imported

routes = router("nix")


@routes.post("/nix/import", openapi_extra={"requestBody": binary("application/gzip")})
def import_expressions(
    hub: Writer, archive: RawBody, options: Annotated[ArchiveOptions, Query()]
) -> Imported:
    """Load a tar or zip archive of Nix files with their patches, or of a quilt series. No Nix code runs."""
    return import_archive(hub, archive, options)
