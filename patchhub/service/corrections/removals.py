"""What was removed and can still be restored."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.store import queries
from patchhub.store.tables import Package, Patch, Release

Kind = Literal["package", "patch", "release"]


class Removal(View):
    kind: Kind
    name: str
    removed_at: datetime


def _free(kind: Kind, rows: Sequence[Package | Patch | Release], taken: Sequence[str]) -> list[Removal]:
    """For each name that is still free, the last row that had it. The rows come newest first."""
    found = {
        it.plain_name.lower(): Removal(
            kind=kind, name=it.name if isinstance(it, Package) else it.plain_name, removed_at=it.removed_at
        )
        for it in reversed(rows)
        if it.removed_at
    }
    used = set(map(str.lower, taken))
    return sorted((it for key, it in found.items() if key not in used), key=lambda it: it.removed_at)[::-1]


def list_removals(hub: Hub, package: str | None = None) -> list[Removal]:
    """A package's removed patches and dropped pins; with no package, the removed packages."""
    if package is None:
        with hub.db.read() as session:
            rows = queries.removed(session, Package)
            namesakes = queries.select_all(session, Package, Package.key.in_({it.plain_name for it in rows}))
        return _free("package", rows, [it.key for it in namesakes])
    project = LoadedPackage(hub, package)
    with hub.db.read() as session:
        patches = queries.removed(session, Patch, package_id=project.package.id)
        pins = queries.removed(session, Release, package_id=project.package.id, by_hand=True)
    return [
        *_free("patch", patches, [it.name for it in project.patches]),
        *_free("release", pins, [it.version for it in project.releases if it.by_hand]),
    ]
