"""Apply what changed in the catalog files since the last sync. Nothing is deleted or brought back.

A value that changed both in the files and in the store is a conflict (a "clash"). The store's value is kept
until a person chooses.
"""

from sqlalchemy.orm import Session

from patchhub.errors import InputError
from patchhub.service.catalog.facts import Sides, revision_key
from patchhub.service.catalog.former import FormerPackages
from patchhub.service.catalog.model import CatalogEntry, CatalogPatch, StoredPackage
from patchhub.service.catalog.reading import Catalog, Files, from_files
from patchhub.service.core.followed import home_of
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Origin, PackageSettings, PatchSettings, PinnedRelease, validate
from patchhub.service.core.views import RESTORE, View
from patchhub.service.packages import packages, releases
from patchhub.service.patches import patches
from patchhub.store import queries
from patchhub.store.tables import Package, Patch, Release

_TIDY = "`patchhub export` takes it out of the files; `sync --force` adds it again."


class PackageSync(View):
    name: str
    changes: list[str] = []
    clashes: list[str] = []
    notes: list[str] = []


class Synced(View):
    packages: list[PackageSync]


class _Sync:
    def __init__(self, hub: Hub, session: Session, entry: CatalogEntry, *, force: bool) -> None:
        self.hub, self.session, self.entry, self.force = hub, session, entry, force
        self.result = PackageSync(name=entry.name)
        package = queries.one(session, Package, key=entry.name.lower())
        if package is None:
            package = packages.create(hub, session, entry.name, entry.settings)
            self.result.changes.append("added")
        self.package, self.rows = package, StoredPackage(session, package)
        self.sides = sides = Sides.of(self.rows, entry)
        self.entry = sides.entry
        self.stated, self.stored, self.last = sides.stated, sides.stored, sides.last
        self.clashed: set[str] = set()
        self.left_out: set[str] = set()

    def wins(self, key: str, *, decided: bool = False) -> bool:
        """Whether the files' value of a fact is to be applied."""
        if self.sides.agree(key) or not (self.force or self.sides.edited(key)):
            return False
        untouched = key not in self.stored or self.sides.store_has(key, self.last)
        if not self.force and (decided or not untouched):
            return self.clash(key)
        self.result.changes.append(key)
        return True

    def clash(self, key: str, cause: str = "and also in the store since the last sync") -> bool:
        self.clashed.add(key)
        self.result.clashes.append(f"{key} changed in the files, {cause}.")
        return False

    def run(self) -> PackageSync:
        if changed := {key: self.stated[key] for key in PackageSettings.model_fields if self.wins(key)}:
            kept = {key: self.stored[key] for key in PackageSettings.model_fields}
            packages.alter(self.hub, self.session, self.package, validate(PackageSettings, kept | changed))
        for release in self.entry.releases:
            if not self.was_dropped(release) and self.wins(f"release {release.version}"):
                releases.set_pin(self.hub, self.session, self.package, release)
        rows = {row.name: row for row in self.rows.patches}
        for each in self.entry.patches:
            if row := rows.get(each.patch.name):
                self.change(row, each)
        if new := self.without_removed([it for it in self.entry.patches if it.patch.name not in rows]):
            self.add(new)
        self.order()
        for key in self.stored.keys() - self.stated.keys():
            if key.startswith("release") or key.endswith(": content") or ": revision" in key:
                self.result.notes.append(f"{key.removesuffix(': content')} is in the store alone, and stays.")
        self.result.notes.sort()
        exported = dict(self.package.exported)
        seen = self.package.synced | exported.pop(self.entry.folder, {})
        seen |= {key: it for key, it in self.stated.items() if key not in self.clashed}
        if self.entry.folder:
            self.package.synced, self.package.exported = seen | self.sides.mark, exported
        else:  # an import counts as a change in the store, which the catalog's next sync must not undo
            self.package.exported = exported | {"": seen}
        return self.result

    @property
    def heeds_removals(self) -> bool:
        """An import is asked for by name, and so may use a freed name again."""
        return bool(self.entry.folder) and not self.force and "added" not in self.result.changes

    def was_dropped(self, release: PinnedRelease) -> bool:
        if not self.heeds_removals or self.sides.agree(f"release {release.version}"):
            return False
        dropped = queries.removed(self.session, Release, release.version, package_id=self.package.id)
        if is_dropped := any(it.by_hand and it.pin == (release.commit or release.sha256) for it in dropped):
            self.result.notes.append(f"release {release.version} was dropped from the store. {_TIDY}")
        return is_dropped

    def without_removed(self, entries: list[CatalogPatch]) -> list[CatalogPatch]:
        if not (entries and self.heeds_removals):
            return entries
        rows = queries.removed(self.session, Patch, package_id=self.package.id)
        removed = {name.lower() for it in rows for name in (it.plain_name, *it.former_names)}
        for name in (it.patch.name for it in entries if it.patch.name.lower() in removed):
            if self.sides.edited(content := f"patch {name}: content"):
                self.clash(content, "but that patch was removed from the store")
                self.clashed |= {key for key in self.stated if key.startswith(f"patch {name}: ")}
            else:
                self.result.notes.append(f"patch {name} was removed from the store. {_TIDY}")
            self.left_out.add(name)
        return [it for it in entries if it.patch.name not in self.left_out]

    def add(self, entries: list[CatalogPatch]) -> None:
        """Insert in bulk: a first sync may add ten thousand patches, and it blocks other writers."""
        rows = patches.create(self.hub, self.session, self.package, [it.patch for it in entries])
        for row, entry in zip(rows, entries, strict=True):
            self.result.changes.append(f"patch {row.name}")
            for origin in entry.origins:
                patches.add_anchor(self.hub, self.session, row, origin, None)
                self.record(row, origin)

    def change(self, row: Patch, entry: CatalogPatch) -> None:
        hub, session, name = self.hub, self.session, row.name
        content, origins = f"patch {name}: content", entry.origins
        won = [key for key in PatchSettings.model_fields if self.wins(f"patch {name}: {key}")]
        if won:
            patches.alter(hub, session, self.package, row, {key: getattr(entry.patch, key) for key in won})
        replaces = self.replaces(name)
        if "parameters" in won and not replaces:
            patches.check_parameters(session, row, row.parameters)
        if replaces:
            dropped = patches.drop_anchors(session, row)
            del dropped[RESTORE]  # the files are the place to undo this
            hub.record(session, self.package, "replace patch", name, **dropped)
            row.source = entry.patch.source
        elif content in self.clashed:
            self.clashed |= {revision_key(name, origin) for origin in origins[1:]}
            return
        else:
            replaced = not self.sides.agree(content)
            origins = [it for it in origins[1:] if self.wins(revision_key(name, it), decided=replaced)]
        for origin in origins:
            patches.set_anchor(hub, session, row, origin, None)
            self.record(row, origin)

    def record(self, row: Patch, origin: Origin) -> None:
        details = {"base": origin.base, "sha256": origin.sha256}
        self.hub.record(self.session, self.package, "set origin", row.name, **details)

    def replaces(self, name: str) -> bool:
        """Whether to replace a patch's content. It is a clash if a revision would be lost or left stale."""
        sides, content, prefix = self.sides, f"patch {name}: content", f"patch {name}: revision"
        if sides.agree(content):
            return False
        stale = [key for key in self.stated if key.startswith(prefix) and sides.agree(key)]
        if stale and sides.edited(content) and not self.force:
            return self.clash(
                content, f"but its {stale[0].partition(': ')[2]} did not, and would still be served"
            )
        revisions = [key for key in self.stored if key.startswith(prefix)]
        return self.wins(content, decided=not all(sides.store_has(key, self.last) for key in revisions))

    def order(self) -> None:
        stated, stored, last = self.stated["order"], self.stored["order"], self.last.get("order", [])
        if stated[: len(stored)] == stored or (stated == last and not self.force):
            return
        stated = [name for name in stated if name not in self.left_out]
        known = set(stated) & set(stored) & set(last)
        now, wanted, before = ([name for name in names if name in known] for names in (stored, stated, last))
        if now not in (wanted, before) and not self.force:
            self.clash("order")
            return
        if [name for name in stored if name in stated] != [name for name in stated if name in stored]:
            self.result.changes.append("order")
        patches.reorder(self.hub, self.session, self.package, stated)


def _left_behind(session: Session, former: FormerPackages, entry: CatalogEntry) -> PackageSync | None:
    """The result for the folder of a removed or renamed package. It fills no namesake either."""
    if not (entry.folder and (old := former.named(entry.name))):
        return None
    namesake = queries.one(session, Package, key=entry.name.lower())
    if namesake and (namesake.synced or any(namesake.exported)):
        return None
    if old.covers(entry):
        return PackageSync(name=entry.name, notes=[f"The package of these files was {old.fate}. {_TIDY}"])
    clash = f"The files changed, but their package was {old.fate} in the store."
    return None if namesake else PackageSync(name=entry.name, clashes=[clash])


def _followed(session: Session, entry: CatalogEntry) -> PackageSync | None:
    if not (home := home_of(session, entry.name)):
        return None
    clash = (
        f"It follows {home.file} in the packaging repository {home.repository}. Take it out of the catalog."
    )
    return PackageSync(name=entry.name, clashes=[clash])


def sync_entry(hub: Hub, session: Session, entry: CatalogEntry) -> Package:
    """Let one entry win wherever the store differs, in the caller's transaction."""
    (done := _Sync(hub, session, entry, force=True)).run()
    return done.package


def sync(hub: Hub, catalog: Catalog, *, force: bool = False) -> Synced:
    """Sync in one transaction, offline. Patches are fetched and applied to their bases at first use."""
    hub.caller.require_admin("load a catalog")
    results = []
    with hub.db.write() as session:
        queries.put_blobs(session, catalog.blobs)
        former = FormerPackages(session)
        for entry in catalog.entries:
            try:
                skipped = _followed(session, entry) or (
                    None if force else _left_behind(session, former, entry)
                )
                results.append(skipped or _Sync(hub, session, entry, force=force).run())
            except InputError as error:
                raise InputError(f"{entry.name}: {error}", hint="Nothing was loaded.") from None
    return Synced(packages=results)


def sync_files(hub: Hub, files: Files, *, force: bool = False) -> Synced:
    return sync(hub, from_files(files), force=force)
