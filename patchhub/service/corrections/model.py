"""Each correction as data, so that it can be previewed, and then made exactly as it was shown."""

from typing import Annotated, Any, Literal

from pydantic import Field

from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Binary, Name, Origin, Spec
from patchhub.service.corrections import packages, patches, releases
from patchhub.service.packages.packages import update as update_package
from patchhub.service.patches.patches import update as update_patch


class ChangePackage(Spec):
    action: Literal["change package"] = "change package"
    changes: dict[str, Any] = Field(description="A JSON merge patch of its settings.")

    def make(self, hub: Hub, name: str) -> object:
        return update_package(hub, name, self.changes)


class RenamePackage(Spec):
    action: Literal["rename package"] = "rename package"
    to: Name

    def make(self, hub: Hub, name: str) -> object:
        return packages.rename_package(hub, name, self.to)


class RemovePackage(Spec):
    action: Literal["remove package"] = "remove package"

    def make(self, hub: Hub, name: str) -> object:
        return packages.remove_package(hub, name)


class ChangePatch(Spec):
    action: Literal["change patch"] = "change patch"
    patch: str
    changes: dict[str, Any] = {}
    before: str | None = None

    def make(self, hub: Hub, name: str) -> object:
        return update_patch(hub, name, self.patch, self.changes, self.before)


class RenamePatch(Spec):
    action: Literal["rename patch"] = "rename patch"
    patch: str
    to: Name

    def make(self, hub: Hub, name: str) -> object:
        return patches.rename_patch(hub, name, self.patch, self.to)


class ReorderPatches(Spec):
    action: Literal["reorder patches"] = "reorder patches"
    order: list[str]

    def make(self, hub: Hub, name: str) -> object:
        return patches.reorder_patches(hub, name, self.order)


class ReplacePatch(Spec):
    action: Literal["replace patch"] = "replace patch"
    patch: str
    origin: Origin
    base64: Binary | None = Field(default=None, description="The patch's bytes.")

    def make(self, hub: Hub, name: str) -> object:
        return patches.replace_patch(hub, name, self.patch, self.origin, self.base64)


class RemovePatch(Spec):
    action: Literal["remove patch"] = "remove patch"
    patch: str

    def make(self, hub: Hub, name: str) -> object:
        return patches.remove_patch(hub, name, self.patch)


class DropRelease(Spec):
    action: Literal["drop release"] = "drop release"
    version: str

    def make(self, hub: Hub, name: str) -> object:
        return releases.drop_release(hub, name, self.version)


Correction = Annotated[
    ChangePackage
    | RenamePackage
    | RemovePackage
    | ChangePatch
    | RenamePatch
    | ReorderPatches
    | ReplacePatch
    | RemovePatch
    | DropRelease,
    Field(discriminator="action"),
]


def name_after(correction: Correction, name: str) -> str:
    return correction.to if isinstance(correction, RenamePackage) else name
