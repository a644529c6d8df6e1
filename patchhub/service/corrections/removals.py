"""What was removed and can still be restored."""

from datetime import datetime
from typing import Literal

from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.store import queries
from patchhub.store.removed import Removable
from patchhub.store.tables import Package, Patch, Release


class Removal(View):
    kind: Literal["package", "patch", "release"]
    name: str
    removed_at: datetime


def list_removals(hub: Hub, package: str | None = None) -> list[Removal]:
    """A package's removed patches and dropped pins, or the removed packages. Newest first."""
    rows: list[Removable]
    with hub.db.read() as session:
        if package is None:
            rows = [*queries.removed(session, Package)]
            names = Package.key.in_([it.plain_name for it in rows])
            taken = {("package", it.key) for it in queries.select_all(session, Package, names)}
        else:
            project = LoadedPackage(hub, package)
            rows = [
                *queries.removed(session, Patch, package_id=project.package.id),
                *queries.removed(session, Release, package_id=project.package.id, by_hand=True),
            ]
            taken = {("patch", it.name.lower()) for it in project.patches}
            taken |= {("release", it.version.lower()) for it in project.releases if it.by_hand}
    found = []
    for row in rows:
        kind, name = type(row).__name__.lower(), row.name if isinstance(row, Package) else row.plain_name
        if (kind, name.lower()) not in taken:
            taken.add((kind, name.lower()))
            found.append(Removal.model_validate({"kind": kind, "name": name, "removed_at": row.removed_at}))
    return sorted(found, key=lambda it: it.removed_at, reverse=True)
