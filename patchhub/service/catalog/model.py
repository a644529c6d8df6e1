"""One package's catalog entry, as `sync` compares it and `export` writes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from patchhub.service.core.inputs import NewPatch, Origin, PackageSettings, PinnedRelease, of_row
from patchhub.store import queries
from patchhub.store.tables import Package, Release

FORMAT = 1
MANIFEST = "package.toml"


@dataclass(frozen=True)
class CatalogPatch:
    patch: NewPatch
    origins: list[Origin]
    """The original patch, then its revisions. For a file, `sha256` is set."""


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    settings: PackageSettings
    releases: list[PinnedRelease]
    patches: list[CatalogPatch]
    folder: str = ""
    """The folder of its files; empty for an entry that `import` made."""

    def renamed(self, names: Mapping[str, str]) -> "CatalogEntry":
        """The entry with new names for some patches."""

        def follow(origin: Origin) -> Origin:
            return origin.model_copy(update={"after": [names.get(it, it) for it in origin.after]})

        patches = [
            CatalogPatch(
                it.patch.model_copy(update={"name": names.get(it.patch.name, it.patch.name)}),
                list(map(follow, it.origins)),
            )
            for it in self.patches
        ]
        return replace(self, patches=patches) if names else self


class StoredPackage:
    """A package's rows, read once."""

    def __init__(self, session: Session, package: Package) -> None:
        self.package = package
        self._releases = queries.select_all(session, Release, package_id=package.id, by_hand=True)
        self.patches = sorted(queries.series(session, package), key=lambda patch: patch.position)

    def new_names(self, entry: CatalogEntry) -> dict[str, str]:
        """The entry's patches that the store has renamed since."""
        stated, stored = {it.patch.name for it in entry.patches}, {it.name for it in self.patches}
        return {
            old: patch.name
            for patch in self.patches
            if patch.name not in stated
            for old in [it for it in patch.former_names if it in stated and it not in stored][-1:]
        }

    def entry(self, *, pinned: bool = False) -> CatalogEntry:
        """Origins are as the user gave them; `pinned` adds the hashes and commits that fetching found."""
        releases = [
            PinnedRelease(version=it.version, **{"sha256" if it.kind == "archive" else "commit": it.pin})
            for it in self._releases
        ]
        patches = [
            CatalogPatch(
                of_row(NewPatch, patch),
                [of_row(Origin, it).model_copy(update=it.pins if pinned else {}) for it in patch.anchors],
            )
            for patch in self.patches
        ]
        return CatalogEntry(self.package.name, of_row(PackageSettings, self.package), releases, patches)
