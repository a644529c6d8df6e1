"""`import`: read, name, and load through `sync`, so that it needs no network and can be repeated."""

import posixpath
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.model import Definition, patch_name
from patchhub.service.catalog.model import CatalogEntry, StoredPackage
from patchhub.service.catalog.reading import MAX_UNPACKED, Catalog
from patchhub.service.catalog.sync import sync
from patchhub.service.core.followed import require_unfollowed
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import PackageSettings, Upstream, validate
from patchhub.service.core.trusted_locations import require_usable
from patchhub.service.importing.discover import read_definitions
from patchhub.service.importing.merge import merge_import
from patchhub.service.importing.model import (
    ArchiveOptions,
    ImportDraft,
    Imported,
    ImportedPackage,
    ImportOptions,
)
from patchhub.service.importing.translate import Translation
from patchhub.service.packages.packages import check_locations
from patchhub.service.records import runs
from patchhub.store import queries
from patchhub.store.columns import Json
from patchhub.store.tables import Package
from patchhub.upstream.archives.commits import unpack
from patchhub.upstream.locations import is_url, redact, same_repo


def import_archive(hub: Hub, data: bytes, options: ArchiveOptions) -> Imported:
    """A tar or zip archive of definitions with their patches."""
    hub.caller.require_admin("import packages")
    with tempfile.TemporaryDirectory() as folder:
        top, files = Path(folder), unpack(data, MAX_UNPACKED)
        try:
            for name, content in files.items():
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                (top / name).write_bytes(content)
        except (OSError, ValueError):
            raise InputError(
                f"The archive's entry {name!r} cannot be a file.", hint="Pack it again."
            ) from None
        if options.path and not any(f"{name}/".startswith(f"{options.path}/") for name in files):
            raise InputError(
                f"The archive holds no {options.path}.", hint="Name one of its files or folders."
            )
        return import_path(hub, top / options.path, options, PackageFiles(top, cwd=top / options.cwd))


def import_path(hub: Hub, path: Path, options: ImportOptions, files: PackageFiles | None = None) -> Imported:
    files = files or PackageFiles()
    reading = read_definitions(path, files)
    chosen = reading.named(options.package) if options.package else reading.definitions
    remarks = [] if options.package and path.is_dir() else reading.remarks
    if len(chosen) == 1 and chosen[0].patches and not (chosen[0].name or options.name):
        raise InputError(f"{chosen[0].file} does not name its package.", hint="Give --name and --base.")
    reports = import_definitions(hub, files, chosen, options)
    unread = any(it.kind == "unread" for each in (remarks, *(it.remarks for it in reports)) for it in each)
    stuck = any(it.status == "held" or it.clashes for it in reports)
    return Imported(packages=reports, remarks=remarks, needs_person=unread or stuck)


def import_definitions(
    hub: Hub, files: PackageFiles, definitions: Sequence[Definition], options: ImportOptions
) -> list[ImportedPackage]:
    """Store each definition as a package, whole or not at all. One that fails is `held`, and stops no other.

    Their addresses are trusted only if the hub's caller is local. For definitions that someone else wrote,
    pass a caller who is not, and `files` that are confined.

    The options that describe one package go to the only one, or to the one that its file gives.
    """
    hub.caller.require_admin("import packages")
    if named := options.upstream:
        named = check_locations(hub, PackageSettings(upstream=named)).upstream
        if named.git:
            require_usable(hub, named.git)
    main = [it for it in definitions if it.is_main] if len(definitions) > 1 else definitions
    if len(main) != 1 and definitions and (named or options.name or options.base):
        raise InputError(
            f"{len(definitions)} packages have patches, and the options can describe only one.",
            hint=f"Choose one with --package, such as {definitions[0].attribute or definitions[0].name}.",
        )
    reports, plain = [], options.model_copy(update={"name": None, "base": None})
    for definition, usual in zip(definitions, package_names(definitions), strict=True):
        hub.stop_if_asked()
        own, upstream = (options, named) if main and definition is main[0] else (plain, None)
        name = own.name or usual
        report = ImportedPackage(
            name=name, file=definition.file, line=definition.line, version=definition.version
        )
        try:
            draft = _draft(hub, files, definition, name, own, upstream)
            report = draft.report
            if draft.entry:
                _load(hub, draft, draft.entry, options, named)
        except Exception as error:  # noqa: BLE001 - a definition may hold anything
            report.hold(str(runs.as_failure(error)))
        reports.append(report)
    return reports


def _draft(
    hub: Hub,
    files: PackageFiles,
    definition: Definition,
    name: str,
    options: ImportOptions,
    upstream: Upstream | None,
) -> ImportDraft:
    if not name:
        raise InputError("It does not name its package.", hint="Import it alone, with --name and --base.")
    validate(ImportOptions, {"name": name})
    require_unfollowed(hub, name, "its patches")
    stored, source = _stored(hub, name)[0], definition.source
    if stored and not upstream and (not source or _is_local(stored.settings.upstream)):
        upstream = stored.settings.upstream
    if not upstream and source and source.kind == "git" and not is_url(source.location):
        require_usable(hub, source.location)
    draft = Translation(files, definition, name, options, upstream).draft()
    if not (draft.report.patches or definition.unread or stored):
        draft.entry, draft.report.status, draft.report.problems = None, "empty", []
    return draft


def _is_local(upstream: Upstream) -> bool:
    return not upstream.pypi and not is_url(upstream.location)


def package_names(definitions: Sequence[Definition]) -> list[str]:
    """Definitions of one name are told apart by their attribute, folder, version or order."""
    names = [it.name for it in definitions]
    for mark in range(4):
        counts = Counter(name.lower() for name in names)
        for index, it in enumerate(definitions):
            if counts[names[index].lower()] > 1:
                folder = it.path.parent.name
                suffix = (it.attribute, folder, it.version, f"{folder}-{index + 1}")[mark]
                whole = suffix if suffix.lower().startswith(it.name.lower()) else f"{it.name}-{suffix}"
                names[index] = patch_name(whole)
    return names


def _stored(hub: Hub, name: str) -> tuple[CatalogEntry | None, Json]:
    """A package as it is stored, and what imports have brought it."""
    with hub.db.read() as session:
        package = queries.one(session, Package, key=name.lower())
        if package is None:
            return None, {}
        return StoredPackage(session, package).entry(), queries.last_import(session, package)


def _follow_renames(hub: Hub, entry: CatalogEntry, report: ImportedPackage) -> CatalogEntry:
    with hub.db.read() as session:
        package = queries.one(session, Package, key=entry.name.lower())
        names = StoredPackage(session, package).new_names(entry) if package else {}
    for patch in report.patches:
        patch.name = names.get(patch.name, patch.name)
    return entry.renamed(names)


def _load(
    hub: Hub, draft: ImportDraft, entry: CatalogEntry, options: ImportOptions, named: Upstream | None
) -> None:
    """Each package is loaded whole or not at all."""
    report, (stored, before) = draft.report, _stored(hub, entry.name)
    entry = _follow_renames(hub, entry, report)
    imported = before.get("patches", [])
    origins = {posixpath.basename(it.origin): it.name for it in report.patches if it.kind != "substitution"}
    brought = {
        "patches": sorted({*imported, *(it.patch.name for it in entry.patches)}),
        "origins": before.get("origins", {}) | origins,
    }
    if stored:
        old, new = stored.settings.upstream, entry.settings.upstream
        is_named = named is not None and named.location == new.location
        if not (is_named or (same_repo(old.location, new.location) and old.subdir == new.subdir)):
            report.hold(
                f"The stored {stored.name} comes from {redact(old.location)} {old.subdir}".rstrip()
                + ". Give this one another --name, or move it with --git, --pypi or --tarball."
            )
            return
        entry = merge_import(entry, stored, imported, report)
        if is_named and (old.location, old.subdir) != (new.location, new.subdir):
            entry.settings.upstream = new
    if options.dry_run:
        return
    try:
        done = sync(hub, Catalog([entry], draft.blobs), force=options.force).packages[0]
    except InputError as error:
        report.hold(error.message)
        return
    report.status, report.changes, report.clashes = "loaded", done.changes, done.clashes
    report.notes += done.notes
    if brought != before:
        with hub.db.write() as session:
            package = queries.one(session, Package, key=entry.name.lower())
            hub.record(session, package, "import", report.file, **brought)
