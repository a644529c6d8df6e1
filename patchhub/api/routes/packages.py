from typing import Annotated, Any

from fastapi import Body, Response

from patchhub.api.access import Editor, Reader, Writer, router
from patchhub.api.parameters import Paging, with_etag
from patchhub.service.core.inputs import NewPackage, PinnedRelease
from patchhub.service.core.views import PackageView, Page, ReleaseView
from patchhub.service.packages import packages, releases
from patchhub.service.patches import lint
from patchhub.service.status import status

routes = router("packages")


@routes.get("/packages")
def list_packages(hub: Reader, page: Paging) -> Page[PackageView]:
    return packages.list_packages(hub, page.limit, page.offset)


@routes.post("/packages", status_code=201)
def add_package(hub: Writer, response: Response, package: NewPackage) -> PackageView:
    return with_etag(response, packages.add(hub, package))


@routes.get("/packages/{name}")
def get_package(hub: Reader, response: Response, name: str) -> PackageView:
    return with_etag(response, packages.get(hub, name))


@routes.patch("/packages/{name}")
def change_package(
    hub: Editor, response: Response, name: str, changes: Annotated[dict[str, Any], Body()]
) -> PackageView:
    """A JSON merge patch of the package's settings: objects merge, and null removes a key."""
    return with_etag(response, packages.update(hub, name, changes))


@routes.get("/packages/{name}/status")
def package_status(hub: Reader, name: str) -> status.PackageStatus:
    """Watched releases against patches and toolchains, and what needs a person."""
    return status.status(hub, name)


@routes.get("/packages/{name}/releases")
def list_releases(hub: Reader, name: str, page: Paging) -> Page[ReleaseView]:
    return Page[ReleaseView].cut(releases.list_releases(hub, name), page.limit, page.offset)


@routes.post("/packages/{name}/refresh")
def refresh_releases(hub: Writer, name: str, page: Paging) -> Page[ReleaseView]:
    """Ask upstream for its releases now."""
    return Page[ReleaseView].cut(
        releases.list_releases(hub, name, ask_upstream=True), page.limit, page.offset
    )


@routes.post("/packages/{name}/releases")
def pin_release(hub: Writer, name: str, release: PinnedRelease) -> ReleaseView:
    """Name a commit as a release, or follow a tag or archive that upstream has replaced."""
    return releases.pin(hub, name, release)


@routes.get("/lint")
def lint_conditions(hub: Reader, package: str | None = None) -> lint.Linted:
    return lint.lint(hub, package)


@routes.get("/history")
def list_history(hub: Reader, page: Paging, package: str | None = None) -> Page[packages.AuditEntry]:
    """Who changed what, newest first."""
    return packages.history(hub, package, page.limit, page.offset)
