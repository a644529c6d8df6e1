"""Putting a mistake right. `POST …/preview` shows what each would do to the served series."""

from typing import Annotated

from fastapi import Body, Response
from pydantic import Field

from patchhub.api.access import Editor, Reader, Writer, router
from patchhub.api.parameters import Paging, with_etag
from patchhub.api.routes.patches import Content
from patchhub.service.core.inputs import NewName, Spec
from patchhub.service.core.views import Page, PatchView
from patchhub.service.corrections import model, packages, patches, preview, releases, removals, trials
from patchhub.service.corrections.outcome import Corrected

routes = router("corrections")
_PACKAGE = "/packages/{name}"
_PATCH = "/packages/{name}/patches/{patch}"


class Order(Spec):
    order: list[str] = Field(description="Some patches, first to last. The others keep their places.")


class Trial(Spec):
    axes: dict[str, str]


@routes.post(f"{_PACKAGE}/preview")
def preview_correction(
    hub: Editor, name: str, correction: Annotated[model.Correction, Body()]
) -> preview.CorrectionPreview:
    """What a correction would do to the served series. Nothing is changed."""
    return preview.preview_correction(hub, name, correction)


@routes.post(f"{_PACKAGE}/rename")
def rename_package(hub: Editor, name: str, new: NewName) -> Corrected:
    return packages.rename_package(hub, name, new.to)


@routes.delete(_PACKAGE)
def remove_package(hub: Editor, name: str) -> Corrected:
    """The name is free at once. Patches that were served stay at their hashes."""
    return packages.remove_package(hub, name)


@routes.post(f"{_PACKAGE}/restore")
def restore_package(hub: Writer, name: str) -> Corrected:
    """Undo a package's removal, unless its name is in use again."""
    return packages.restore_package(hub, name)


@routes.post(f"{_PATCH}/rename")
def rename_patch(hub: Editor, name: str, patch: str, new: NewName) -> Corrected:
    return patches.rename_patch(hub, name, patch, new.to)


@routes.post(f"{_PACKAGE}/reorder")
def reorder_patches(hub: Writer, name: str, order: Order) -> Corrected:
    return patches.reorder_patches(hub, name, order.order)


@routes.post(f"{_PATCH}/replace")
def replace_patch(hub: Editor, response: Response, name: str, patch: str, content: Content) -> PatchView:
    """The patch keeps its settings and its place, and loses its accepted revisions. `undo` reverses this."""
    return with_etag(response, patches.replace_patch(hub, name, patch, content, content.data))


@routes.delete(_PATCH)
def remove_patch(hub: Editor, name: str, patch: str) -> Corrected:
    """The name is free at once. Until it is used again, `undo` restores the patch."""
    return patches.remove_patch(hub, name, patch)


@routes.delete(_PACKAGE + "/releases/{version}")
def drop_release(hub: Writer, name: str, version: str) -> Corrected:
    """Drop a release that was pinned by hand."""
    return releases.drop_release(hub, name, version)


@routes.post(_PACKAGE + "/releases/{version}/restore")
def restore_release(hub: Writer, name: str, version: str) -> Corrected:
    return releases.restore_release(hub, name, version)


@routes.post(f"{_PACKAGE}/dismiss")
def dismiss_trial(hub: Writer, name: str, trial: Trial) -> Corrected:
    """Forget the builds and findings of a toolchain that is not in the package's matrix."""
    return trials.dismiss_trial(hub, name, trial.axes)


@routes.get("/removals")
def list_removals(hub: Reader, page: Paging, package: str | None = None) -> Page[removals.Removal]:
    """What can still be restored: a package's patches and pins, or with no `package`, packages."""
    return Page[removals.Removal].cut(removals.list_removals(hub, package), page.limit, page.offset)
