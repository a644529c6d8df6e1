from typing import Annotated, Any

from fastapi import Body

from patchhub.api.access import Reader, Writer, router
from patchhub.api.parameters import Paging
from patchhub.service.core.views import Page
from patchhub.service.repositories import repositories
from patchhub.service.repositories.model import NewRepository, RepositoryDetails, RepositoryView

routes = router("packaging repositories")


@routes.get("/repositories")
def list_repositories(hub: Reader, page: Paging) -> Page[RepositoryView]:
    return Page[RepositoryView].cut(repositories.list_repositories(hub), page.limit, page.offset)


@routes.post("/repositories", status_code=201)
def add_repository(hub: Writer, repository: NewRepository) -> RepositoryView:
    """The next nightly pass imports its patched packages."""
    return repositories.add(hub, repository)


@routes.get("/repositories/{name}")
def get_repository(hub: Reader, name: str) -> RepositoryDetails:
    """With its packages, and what could not be read."""
    return repositories.get(hub, name)


@routes.patch("/repositories/{name}")
def update_repository(hub: Writer, name: str, changes: Annotated[dict[str, Any], Body()]) -> RepositoryView:
    """Only the settings that are given change. Null puts one back to its default."""
    return repositories.update(hub, name, changes)


@routes.delete("/repositories/{name}")
def remove_repository(hub: Writer, name: str, *, keep_packages: bool = False) -> RepositoryView:
    """Its packages are removed too, unless they are kept as ordinary ones."""
    return repositories.remove(hub, name, keep_packages=keep_packages)
