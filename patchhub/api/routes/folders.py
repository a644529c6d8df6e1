"""The server side of commands that write to a local folder: `edit`, `save`, `nix lock` and `nix show`."""

from typing import Annotated

from fastapi import Query

from patchhub.api.access import Reader, Writer, router
from patchhub.service.decisions import work_tree
from patchhub.service.serving import nix_lock

routes = router("folders")
_TREE = "/packages/{name}/patches/{patch}/work-tree"


@routes.get(_TREE)
def get_work_tree(
    hub: Writer, name: str, patch: str, version: str, verdict: Annotated[int | None, Query()] = None
) -> work_tree.WorkTree:
    """The files from which `patchhub edit` creates a work tree."""
    return work_tree.edit(hub, name, patch, version, verdict)


@routes.post(_TREE)
def save_work_tree(hub: Writer, name: str, patch: str, edited: work_tree.Edited) -> work_tree.Saved:
    """Store the edited files as the patch for that release, as `patchhub save` does."""
    return work_tree.save(hub, name, patch, edited)


@routes.get("/nix/files/lock")
def nix_lock_files(
    hub: Reader,
    package: Annotated[list[str] | None, Query()] = None,
    version: Annotated[list[str] | None, Query()] = None,
    url: Annotated[str | None, Query(description="Where Nix will fetch the patches.")] = None,
    vendor: Annotated[str | None, Query(description="The patches' folder, relative to the lock.")] = None,
) -> nix_lock.NixFiles:
    """A lock file, with the patches that `patchhub nix lock --vendor` writes beside it."""
    return nix_lock.lock_file(hub, package or (), version or (), url, vendor)


@routes.get("/nix/files/expression")
def nix_expression_files(
    hub: Reader, package: str, version: str, url: str | None = None, vendor: str = "."
) -> nix_lock.NixFiles:
    """An expression, with the patches that `patchhub nix show --vendor` writes."""
    return nix_lock.patches_expression(hub, package, version, url, vendor)
