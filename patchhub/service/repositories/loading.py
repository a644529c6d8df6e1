"""Store one definition as its package. Its addresses are untrusted, and it overwrites no other package."""

import posixpath
import re
from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from sqlalchemy.orm import Session

from patchhub.conditions.syntax import ALWAYS
from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.packaging.formats.adapter import adapter_named
from patchhub.packaging.model import Definition, Remark
from patchhub.service.catalog.model import CatalogEntry, StoredPackage
from patchhub.service.catalog.sync import sync_entry
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import validate
from patchhub.service.core.trusted_locations import locations
from patchhub.service.corrections import packages
from patchhub.service.corrections.patches import discard_patch
from patchhub.service.importing.model import ImportDraft, ImportOptions
from patchhub.service.importing.translate import Translation
from patchhub.service.repositories.merge import BARE_COMMIT, Stated, merge
from patchhub.service.repositories.reading import TreeReading, remark_of
from patchhub.store import queries
from patchhub.store.tables import Change, Followed, Package
from patchhub.upstream.http import guard
from patchhub.upstream.locations import local_path


class HeldError(Exception):
    """Why a definition is not loaded."""

    def __init__(self, *remarks: Remark, is_clash: bool = False) -> None:
        self.remarks, self.is_clash = remarks, is_clash


def _upstreams(definition: Definition) -> Iterator[str]:
    sources = (definition.source, *(it.source for it in definition.mounts))
    return (it.location for it in sources if it and it.kind != "pypi")


def _check_address(location: str, *, may_be_local: bool) -> None:
    if (path := local_path(location)) is None:
        guard.check(location)
    elif not may_be_local:
        raise InputError(
            "It names a path on this machine. Only upstreams may be local, and only in a repository "
            "that was itself added as a path, on the command line."
        )
    elif not path.is_absolute():
        raise InputError(f"The upstream {location} is no URL and no absolute path.")


def _check_addresses(definition: Definition, *, may_name_paths: bool) -> None:
    """Before anything looks at them. Host names are checked again at each use."""
    named = [(it, definition.file, definition.line, may_name_paths) for it in _upstreams(definition)]
    named += [(it.url, it.file, it.line, False) for it in definition.patches if it.url]
    for location, file, line, may_be_local in named:
        try:
            _check_address(location, may_be_local=may_be_local)
        except InputError as error:
            raise HeldError(Remark("unread", file, line, str(error))) from None


def _with_version(definition: Definition) -> Definition:
    """A bare commit becomes a pinned release, which upstream's history puts in order."""
    source = definition.source
    if (
        source
        and source.kind == "git"
        and re.fullmatch(r"[0-9a-f]{40}", source.rev)
        and source.rev == definition.version
    ):
        definition = copy(definition)
        definition.versions = [(ALWAYS, f"{BARE_COMMIT}{source.rev[:12]}")]
    return definition


def translate(tree: TreeReading, definition: Definition, name: str, *, may_name_paths: bool) -> ImportDraft:
    """Raises HeldError. The draft has no patches if the definition has only edits that stay its own job."""

    def here(message: str) -> Remark:
        return Remark("unread", definition.file, definition.line, message)

    if not name:
        raise HeldError(*definition.unread, here("It does not name its package."))
    _check_addresses(definition, may_name_paths=may_name_paths)
    validate(ImportOptions, {"name": name})
    draft = Translation(tree.files, _with_version(definition), name, ImportOptions(), None).draft()
    if draft.entry is None:
        unread = [it for it in draft.report.remarks if it.kind == "unread"]
        raise HeldError(*unread, *map(here, draft.causes))
    return draft


def _stated_before(session: Session, package: Package) -> Stated:
    last = queries.newest(session, Change, 1, 0, package_id=package.id, action="import")[0]
    return Stated(**last[0].details.get("stated", {})) if last else Stated()


def _require_readable(tree: TreeReading, row: Followed, before: Stated) -> None:
    """A patch may seem gone only because the shared file that lists it can no longer be read."""
    fresh = [it for it in tree.unread if it.file in before.files and it.message not in before.unread]
    for path in (tree.top / it for it in before.files if row.format == "nix" and not fresh):
        try:
            if path.is_symlink() or path.exists():
                adapter_named(row.format, tree.files).read(path)
        except InputError as error:
            fresh.append(remark_of(error, tree.files.shown(path)))
    if fresh:
        raise HeldError(*fresh)


def _claim(hub: Hub, session: Session, row: Followed) -> Package | None:
    """The row's package, restored if it had gone. None if it is yet to be made."""
    own = session.get_one(Package, row.package_id) if row.package_id else None
    if own and not own.removed_at and row.status != "gone":
        return own
    if other := queries.one(session, Package, key=row.name.lower()):
        raise HeldError(
            Remark(
                "unread",
                row.file,
                row.line,
                f"Another package is named {other.name}. Rename or remove that one, or leave this file out "
                "with `--path`.",
            ),
            is_clash=True,
        )
    if own and own.removed_at and own.name == row.name:
        packages.bring_back(hub, session, own)
        return own
    return None


def _drop_unwanted(hub: Hub, session: Session, rows: StoredPackage, entry: CatalogEntry) -> None:
    """A sync deletes nothing. Where a patch's first origin differs, it replaces all."""
    wanted = {it.patch.name: it.origins for it in entry.patches}
    for patch, stored in zip(rows.patches, rows.entry().patches, strict=True):
        if patch.name not in wanted:
            discard_patch(hub, session, rows.package, patch)
            continue
        for anchor, origin in list(zip(patch.anchors, stored.origins, strict=True))[1:]:
            if origin not in wanted[patch.name]:
                session.delete(anchor)
    session.flush()
    for patch in rows.patches:
        session.expire(patch, ["anchors"])


def store(hub: Hub, session: Session, tree: TreeReading, row: Followed, draft: ImportDraft) -> bool:
    """Make the row's package what the draft says. Returns whether that changed it. Raises HeldError."""
    entry, report = draft.entry, draft.report
    assert entry  # noqa: S101
    now, before, last = Stated.of(entry, report), Stated(), queries.last_id(session, Change)
    now.unread = sorted({it.message for it in tree.unread if it.file in now.files})
    if package := _claim(hub, session, row):
        before, rows = _stated_before(session, package), StoredPackage(session, package)
        if before.conditions.keys() - now.conditions.keys():
            _require_readable(tree, row, before)
        entry = merge(entry, rows.entry(), report, before, now)
        _drop_unwanted(hub, session, rows, entry)
    queries.put_blobs(session, draft.blobs)
    # The addresses have been checked. Of what a local caller vouches for, only the paths stay.
    package = sync_entry(hub.acting(replace(hub.caller, local=True)), session, entry)
    paths = (it for it in locations(entry.settings) if not it.startswith("pypi:") and local_path(it))
    package.vouched, row.package_id = sorted(map(digest, paths)), package.id
    if now != before:
        files = (it for it in report.patches if it.kind != "substitution")
        hub.record(
            session,
            package,
            "import",
            row.file,
            patches=sorted(it.patch.name for it in entry.patches),
            origins={posixpath.basename(it.origin): it.name for it in files},
            stated=now.model_dump(),
        )
    session.flush()
    return queries.last_id(session, Change) != last
