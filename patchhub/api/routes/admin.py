"""The catalog, the tokens and the workers. Even reading these is for admins."""

from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query, Response

from patchhub.api.access import Writer, router
from patchhub.api.parameters import Paging, RawBody, binary
from patchhub.errors import InputError
from patchhub.service.catalog import export, reading, sync
from patchhub.service.core.inputs import Location
from patchhub.service.core.views import Page
from patchhub.service.records import tokens, workers

routes = router("admin")


@routes.get("/catalog.tar.gz", response_class=Response, responses={200: binary("application/gzip")})
def export_catalog(hub: Writer, package: str | None = None) -> Response:
    return Response(export.as_tarball(hub, package), media_type="application/gzip")


def _catalog(
    hub: Writer,
    archive: RawBody,
    folder: Annotated[
        Location | None, Query(description="The caller's catalog folder. Relative paths start there.")
    ] = None,
    machine: Annotated[Location | None, Query(description="The machine that has this folder.")] = None,
) -> reading.Files:
    hub.caller.require_admin("load or export a catalog")  # before anything is unpacked
    return reading.Files(
        Path(folder or Path.cwd()), reading.in_archive(archive) if archive else {}, machine or ""
    )


Catalog = Annotated[reading.Files, Depends(_catalog)]
_ARCHIVE = {"requestBody": binary("application/gzip")}


@routes.post("/catalog", openapi_extra=_ARCHIVE)
def sync_catalog(hub: Writer, files: Catalog, *, force: bool = False) -> sync.Synced:
    """Load a tar or zip archive of a catalog. With `force`, the files override the store."""
    if not files.contents:
        raise InputError("The request holds no archive.", hint="Make one with `tar cz patches`.")
    return sync.sync_files(hub, files, force=force)


@routes.post("/catalog/export", openapi_extra=_ARCHIVE)
def prepare_export(
    hub: Writer, files: Catalog, package: str | None = None, *, force: bool = False
) -> export.Prepared:
    """The files that `patchhub export` would write. Send the folder's current files, if it has any."""
    return export.prepare(hub, files, package, force=force)


@routes.post("/catalog/exported", status_code=204, openapi_extra=_ARCHIVE)
def remember_export(hub: Writer, files: Catalog) -> None:
    """Record that these files were exported, so that a later sync does not treat them as edits."""
    export.remember(hub, files)


@routes.get("/tokens")
def list_tokens(hub: Writer, page: Paging) -> Page[tokens.TokenView]:
    return Page[tokens.TokenView].cut(tokens.list_tokens(hub), page.limit, page.offset)


@routes.post("/tokens", status_code=201)
def create_token(hub: Writer, token: tokens.NewToken) -> tokens.Secret:
    """The token is shown only in this response."""
    return tokens.create(hub, token)


@routes.delete("/tokens/{name}")
def revoke_token(hub: Writer, name: str) -> tokens.TokenView:
    return tokens.revoke(hub, name)


@routes.get("/workers")
def list_workers(hub: Writer, page: Paging) -> Page[workers.WorkerView]:
    """The running workers, and their current tasks."""
    return Page[workers.WorkerView].cut(workers.list_workers(hub), page.limit, page.offset)
