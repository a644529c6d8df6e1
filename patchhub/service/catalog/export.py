"""Export the store as catalog files, with accepted revisions and retirements."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from patchhub.diff.paths import require_safe
from patchhub.errors import InputError
from patchhub.files import decode_text, write_files
from patchhub.service.catalog import comments, reading
from patchhub.service.catalog.facts import Sides, facts_of
from patchhub.service.catalog.former import FormerPackages
from patchhub.service.catalog.model import MANIFEST, StoredPackage
from patchhub.service.catalog.reading import Files
from patchhub.service.catalog.writing import Writer, file_stem
from patchhub.service.core.followed import IS_FOLLOWED, require_unfollowed
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Binary
from patchhub.service.core.loaded_package import names
from patchhub.service.core.views import View
from patchhub.service.packages.packages import absolute_path
from patchhub.service.patches import intake
from patchhub.store import queries
from patchhub.store.tables import Blob, Package
from patchhub.upstream.archives.commits import pack
from patchhub.upstream.locations import is_url

_FOLDERS_KEPT = 8
_RIGHT = "export the catalog"


class Exported(View):
    written: list[str]
    unchanged: list[str]
    """Packages whose files already match the store. They are not rewritten."""
    unpinned: list[str] = Field(default=[], description="Each patch that could not be pinned, and why.")
    removed: list[str] = Field(default=[], description="The files of what the store no longer has.")


class Prepared(Exported):
    files: dict[str, Binary] = Field(description="The files to write, in this order, by PACKAGE/PATH.")


def _own_names(hub: Hub, only: str | None) -> list[str]:
    """A package that follows a repository has its files there."""
    if only:
        require_unfollowed(hub, only, "its files")
    with hub.db.read() as session:
        followed = set(session.scalars(select(Package.name).where(IS_FOLLOWED)))
    return [it for it in names(hub, only) if it not in followed]


def as_tarball(hub: Hub, name: str | None = None) -> bytes:
    hub.caller.require_admin(_RIGHT)
    files: dict[str, bytes] = {}
    for each in _own_names(hub, name):
        intake.pin_origins(hub, each)
        with hub.db.read() as session:
            rows = StoredPackage(session, queries.select_all(session, Package, name=each)[0])
            made = Writer(session, {}, {}).package(rows.entry(pinned=True))
        files |= {f"{each}/{path}": data for path, data in made.items()}
    return pack(files)


def _existing_layout(files: Files, name: str) -> tuple[dict[str, str], dict[str, str], str]:
    """Read what to preserve from the existing manifest: path spellings, patch file names and its text."""
    try:
        table = reading.read_toml(manifest := files.contents[f"{name}/{MANIFEST}"])
        places = [table["upstream"], *table.get("sources", {}).values()]
        paths = [it[key] for it in places for key in ("git", "tarball") if key in it and not is_url(it[key])]
        file_names = {}
        for patch in table.get("patch", ()):
            file_names[str(patch["name"])] = patch.get("file")
            for it in patch.get("revision", ()):
                after = it.get("after", [])
                stem = file_stem(
                    patch["name"], str(it["base"]), after if isinstance(after, list) else [after]
                )
                file_names[stem] = it.get("file")
        return (
            {absolute_path(it, files.top / name): it for it in paths},
            {stem: path for stem, file in file_names.items() if file and (path := reading.inner_path(file))},
            decode_text(manifest),
        )
    except (InputError, LookupError, TypeError, AttributeError):
        return {}, {}, ""


def _unsynced(files: Files, name: str) -> InputError:
    return InputError(
        f"{files.top / name} has changes that are not in the store. Nothing was written.",
        hint="Run `patchhub sync` first, or add --force to overwrite them.",
    )


def _is_current(session: Session, rows: StoredPackage, files: Files, folder: str) -> bool:
    """Whether the files match the store. Raises if they contain an edit that was never synced."""
    entry = reading.from_files(files, [folder]).entries[0]
    sides = Sides.of(rows, entry)
    if not sides.only_behind(rows.package):
        namesake = FormerPackages(session).named(entry.name)
        if not (namesake and namesake.covers(entry)):
            raise _unsynced(files, folder)
    return sides.stated == sides.pinned and not rows.new_names(entry)


def _stored_patches(session: Session, files: Files, folder: str) -> list[str]:
    """The folder's patch files whose bytes the store has, so that deleting them loses nothing."""
    return [
        path
        for path, data in files.contents.items()
        if path.startswith(f"{folder}/") and path != f"{folder}/{MANIFEST}"
        if session.get(Blob, hashlib.sha256(data).hexdigest())
    ]


def _former_folders(session: Session, files: Files, *, force: bool) -> dict[str, Package]:
    """The folders of removed and renamed packages."""
    former, found = FormerPackages(session), {}
    for folder in files.folders:
        if (old := former.named(folder)) and not queries.one(session, Package, key=folder.lower()):
            if not (force or old.covers(reading.from_files(files, [folder]).entries[0])):
                raise _unsynced(files, folder)
            found[folder] = old.rows.package
    return found


def delete(files: Files, paths: Sequence[str]) -> None:
    """Delete files that are unchanged since `files` was read, and the folders that this empties."""
    for path in paths:
        target = files.top / require_safe(path)
        if target.is_file() and target.read_bytes() == files.contents.get(path):
            target.unlink()
            with suppress(OSError):
                for folder in Path(path).parents[:-1]:
                    (files.top / folder).rmdir()


def write(files: Files, made: Mapping[str, bytes], *, force: bool) -> None:
    """Write prepared files. Without `force`, a file is overwritten only if it is unchanged since `files`."""
    targets = {files.top / require_safe(path): data for path, data in made.items()}
    for path, target in zip(made, targets, strict=True):
        if (
            not force
            and target.exists()
            and target.read_bytes() not in {made[path], files.contents.get(path)}
        ):
            raise InputError(
                f"{target} is in the way, and its content is not in the store. Nothing was written.",
                hint=f"Move it, or name it in {MANIFEST} and run `patchhub sync`. --force overwrites it.",
            )
    write_files(targets)


def existing_files(folder: Path, name: str | None) -> Files:
    """Read the catalog files that a folder has before an export."""
    top = folder.resolve()
    if top.exists() and not top.is_dir():
        raise InputError(f"{folder} is not a folder.", hint="Name the folder for PACKAGE/package.toml.")
    manifests = top.glob(f"*/{MANIFEST}")
    return reading.gather_files(
        top, (it for it in manifests if not name or it.parent.name.lower() == name.lower())
    )


def _prepare_package(
    hub: Hub, files: Files, name: str, source: str, prepared: Prepared, *, force: bool
) -> None:
    """`source` is the package's present folder. It keeps its name unless the package was renamed."""
    folder = source if source.lower() == name.lower() else name
    intake.pin_origins(hub, name)
    with hub.db.read() as session:
        rows = StoredPackage(session, queries.select_all(session, Package, name=name)[0])
        prepared.unpinned += [
            f"{name} {patch.name} has no pin, so another store may get other bytes. {anchor.problem}"
            for patch in rows.patches
            for anchor in filter(intake.can_change, patch.anchors)
        ]
        if (
            not force
            and f"{folder}/{MANIFEST}" in files.contents
            and _is_current(session, rows, files, folder)
        ):
            prepared.unchanged.append(folder)
            return
        spellings, file_names, text = _existing_layout(files, source)
        made = Writer(session, spellings, file_names).package(rows.entry(pinned=True))
        prepared.removed += [
            it for it in _stored_patches(session, files, folder) if it.partition("/")[2] not in made
        ]
    made[MANIFEST] = comments.carry_comments(text, made[MANIFEST].decode()).encode()
    prepared.written.append(folder)
    # The manifest is last, so that it never names a missing file.
    prepared.files |= {f"{folder}/{path}": data for path, data in reversed(made.items())}


def prepare(hub: Hub, files: Files, name: str | None = None, *, force: bool = False) -> Prepared:
    """Render the files of each package that differs. Edits that were never synced raise an error."""
    hub.caller.require_admin(_RIGHT)
    prepared = Prepared(written=[], unchanged=[], files={})
    with hub.db.read() as session:
        former = _former_folders(session, files, force=force)
        for folder in former:
            prepared.removed += [f"{folder}/{MANIFEST}", *_stored_patches(session, files, folder)]
    renamed = {it.name: folder for folder, it in former.items() if not it.removed_at}
    present = {folder.lower(): folder for folder in files.folders}
    for each in list(renamed) if name and former else _own_names(hub, name):
        source = present.get(each.lower()) or renamed.get(each, each)
        _prepare_package(hub, files, each, source, prepared, force=force)
    return prepared


def remember(hub: Hub, written: Files) -> None:
    """Record what an export wrote, so that the next sync of that folder does not mistake it for an edit."""
    hub.caller.require_admin(_RIGHT)
    entries = reading.from_files(written).entries
    with hub.db.write() as session:
        for entry in entries:
            if package := queries.one(session, Package, key=entry.name.lower()):
                others = [(key, it) for key, it in package.exported.items() if key != entry.folder]
                package.exported = dict([*others[-_FOLDERS_KEPT:], (entry.folder, facts_of(entry))])
