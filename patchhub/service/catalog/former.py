"""Catalog files that still name what the store has removed or renamed."""

from dataclasses import dataclass

from sqlalchemy import Text, cast, select
from sqlalchemy.orm import Session

from patchhub.service.catalog.facts import Sides
from patchhub.service.catalog.model import CatalogEntry, StoredPackage
from patchhub.store.removed import WITH_REMOVED
from patchhub.store.tables import Package


@dataclass(frozen=True)
class FormerPackage:
    """The package that a folder's name stood for."""

    rows: StoredPackage

    @property
    def fate(self) -> str:
        package = self.rows.package
        return "removed" if package.removed_at else f"renamed to {package.name}"

    def covers(self, entry: CatalogEntry) -> bool:
        """Whether the files hold nothing that this package did not have."""
        return Sides.of(self.rows, entry).only_behind(self.rows.package)


class FormerPackages:
    def __init__(self, session: Session) -> None:
        changed = Package.removed_at.is_not(None) | (cast(Package.former_names, Text) != "[]")
        rows = session.scalars(
            select(Package).where(changed).order_by(Package.id), execution_options=WITH_REMOVED
        )
        self._session, self._by_name = session, dict[str, Package]()
        for package in rows:
            names = {*map(str.lower, package.former_names), package.plain_name} - {package.key}
            self._by_name |= dict.fromkeys(names, package)

    def named(self, name: str) -> FormerPackage | None:
        package = self._by_name.get(name.lower())
        return FormerPackage(StoredPackage(self._session, package)) if package else None
