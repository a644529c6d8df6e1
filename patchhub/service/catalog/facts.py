"""Flatten a catalog entry into keyed values ("facts") for a three-way merge of files, store and last sync."""

from dataclasses import dataclass, replace
from typing import Any

from patchhub.service.catalog.model import CatalogEntry, CatalogPatch, StoredPackage
from patchhub.service.core.inputs import Model, Origin, PackageSettings, PatchSettings
from patchhub.service.packages import packages
from patchhub.store.tables import Package
from patchhub.upstream.locations import redact_json, restore_logins

Facts = dict[str, Any]

LAST_SYNC = "last sync"
"""The key under which the last sync's folder, revisions and releases are recorded."""


def _origin(origin: Origin) -> Facts:
    return origin.model_dump(mode="json", exclude_defaults=True)


def revision_key(name: str, origin: Origin) -> str:
    return f"patch {name}: revision for {origin.base}" + (
        f" after {', '.join(origin.after)}" if origin.after else ""
    )


def facts_of(entry: CatalogEntry) -> Facts:
    facts: Facts = packages.columns(entry.settings)
    facts |= {f"release {it.version}": it.model_dump(exclude_none=True) for it in entry.releases}
    for each in entry.patches:
        name, (first, *later) = each.patch.name, each.origins
        settings = each.patch.model_dump(include=set(PatchSettings.model_fields))
        facts |= {f"patch {name}: {key}": value for key, value in settings.items()}
        facts[f"patch {name}: content"] = _origin(first) | {"source": each.patch.source}
        facts |= {revision_key(name, origin): _origin(origin) for origin in later}
    return facts | {"order": [each.patch.name for each in entry.patches]}


def _renamed(facts: Facts, old: str, new: str) -> Facts:
    def follow(names: list[str]) -> list[str]:
        return [new if it == old else it for it in names]

    moved = {}
    for key, value in facts.items():
        if key.startswith(f"patch {new}: "):  # of a patch that had the name before
            continue
        head, separator, after = key.replace(f"patch {old}: ", f"patch {new}: ", 1).partition(" after ")
        fact = follow(value) if key == "order" else value
        if key == LAST_SYNC:
            fact = value | {"tables": list(_renamed(dict.fromkeys(value["tables"]), old, new))}
        elif key.startswith("patch ") and isinstance(value, dict) and "after" in value:
            fact = value | {"after": follow(value["after"])}
        moved[head + separator + ", ".join(follow(after.split(", ")))] = fact
    return moved


def rename_patch(package: Package, old: str, new: str) -> None:
    """Keep what was last synced and exported under a patch's new name."""
    package.synced = _renamed(package.synced, old, new)
    package.exported = {folder: _renamed(it, old, new) for folder, it in package.exported.items()}


def _defaults(entry: CatalogEntry) -> Facts:
    """The merge base for a package or patch that was never synced: the default settings."""
    facts = packages.columns(PackageSettings(upstream=entry.settings.upstream))
    del facts["upstream"]
    defaults = PatchSettings().model_dump()
    return facts | {
        f"patch {it.patch.name}: {key}": value for it in entry.patches for key, value in defaults.items()
    }


def _with_login(given: Model, stored: Model) -> Model:
    return type(given).model_validate(restore_logins(given.model_dump(), stored.model_dump()))


def _with_logins(entry: CatalogEntry, stored: CatalogEntry) -> CatalogEntry:
    """Put back the credentials that an export redacts, in URLs that otherwise equal the stored ones."""
    known = {it.patch.name: it for it in stored.patches}

    def whole(each: CatalogPatch) -> CatalogPatch:
        old = known.get(each.patch.name, each)
        urls = {redact_json(it.url): it.url for it in old.origins}
        origins = [it.model_copy(update={"url": urls.get(it.url, it.url)}) for it in each.origins]
        return CatalogPatch(_with_login(each.patch, old.patch), origins)

    settings = _with_login(entry.settings, stored.settings)
    return replace(entry, settings=settings, patches=list(map(whole, entry.patches)))


def _tables(facts: Facts) -> list[str]:
    return [key for key in facts if key.startswith("release ") or ": revision" in key]


def _exports(package: Package) -> list[Facts]:
    """Newest first."""
    return [facts for folder, facts in reversed(package.exported.items()) if folder]


@dataclass(frozen=True)
class Sides:
    """One package's facts on each side of the merge: the files, the store, and the base (`last`)."""

    entry: CatalogEntry
    """The files' entry, with credentials and new names from the store."""
    written: Facts
    stated: Facts
    """`written`, with credentials restored from the store."""
    stored: Facts
    pinned: Facts
    """`stored`, with the hashes and commits that fetching found. Those never cause a conflict."""
    last: Facts

    @classmethod
    def of(cls, rows: StoredPackage, entry: CatalogEntry) -> "Sides":
        package, own, entry = rows.package, rows.entry(), entry.renamed(rows.new_names(entry))
        stored, pinned = facts_of(own), facts_of(rows.entry(pinned=True))
        written = stated = facts_of(entry)
        if redact_json(stored) != stored:
            stated = facts_of(entry := _with_logins(entry, own))
        # The folder may be a clone of an export, so the base for unsynced facts is the most similar export.
        starts = [_defaults(entry), *(_exports(package) if entry.folder else ())]
        start = max(starts, key=lambda facts: sum(facts.get(key) == it for key, it in written.items()))
        last = starts[0] | start | package.synced | package.exported.get(entry.folder, {})
        return cls(entry, written, stated, stored, pinned, last)

    @property
    def mark(self) -> Facts:
        return {LAST_SYNC: {"folder": self.entry.folder, "tables": _tables(self.stated)}}

    def store_has(self, key: str, side: Facts) -> bool:
        return any(
            side.get(key) in (it.get(key), redact_json(it.get(key))) for it in (self.stored, self.pinned)
        )

    def agree(self, key: str) -> bool:
        """Whether the files and the store agree. Removing a pin from the files counts as a change."""
        was_pinned = redact_json(self.last.get(key)) == redact_json(self.pinned.get(key))
        unpinned = was_pinned and self.pinned.get(key) != self.stated.get(key)
        return self.store_has(key, self.stated) and not unpinned

    def edited(self, key: str, since: Facts | None = None) -> bool:
        old = (self.last if since is None else since).get(key)
        return self.stated.get(key) != old and self.written.get(key) not in (old, redact_json(old))

    def only_behind(self, package: Package) -> bool:
        """Whether the files are an unedited state that the store once synced or exported."""
        synced, exports = package.synced, _exports(package)
        mark = synced.get(LAST_SYNC, {"folder": self.entry.folder, "tables": []})
        if own := package.exported.get(self.entry.folder):
            states = [(own, _tables(own))]
        elif synced and mark["folder"] == self.entry.folder:
            states = [(synced, mark["tables"])]
        else:  # a clone: after an export, files equal to the last sync may be a deliberate revert
            states = [(it, _tables(it)) for it in exports] or [(synced, mark["tables"])]
        differing = [key for key in self.stated if not self.agree(key)]
        return any(
            not any(self.edited(key, facts) for key in differing)
            and all(key in self.stated or key not in self.stored for key in tables)
            for facts, tables in states
        )
