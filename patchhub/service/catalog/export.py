"""Export the store as catalog files, with accepted revisions and retirements."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from patchhub.diff.paths import require_safe
from patchhub.errors import InputError
from patchhub.files import decode_text, write_files
from patchhub.service.catalog import comments, reading
from patchhub.service.catalog.facts import Sides, facts_of
from patchhub.service.catalog.former import FormerPackages
from patchhub.service.catalog.model import FORMAT, MANIFEST, CatalogEntry, CatalogPatch, StoredPackage
from patchhub.service.catalog.reading import Files
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Binary, Origin
from patchhub.service.core.loaded_package import names
from patchhub.service.core.views import View
from patchhub.service.packages.packages import absolute_path
from patchhub.service.patches import intake
from patchhub.store import queries
from patchhub.store.tables import Blob, Package
from patchhub.upstream.archives.commits import pack
from patchhub.upstream.locations import is_url, redact_json

_WIDTH = 100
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


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        items = list(map(_value, value))
        line = f"[{', '.join(items)}]"
        return line if len(line) < _WIDTH - 20 else "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return tomli_w.dumps({"k": value}, multiline_strings="\r" not in str(value))[4:].removesuffix("\n")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)


def _table(header: str, values: Mapping[str, object]) -> str:
    """One table at a time: tomli-w would pack a short `[[patch]]` into one line, which reviews badly."""
    return "".join(
        [f"{header}\n" * bool(header), *(f"{_key(key)} = {_value(it)}\n" for key, it in values.items())]
    )


def _stem(name: str, base: str, after: Sequence[str]) -> str:
    return "@".join([name, base.replace("/", "-"), *after])


def _plain(model: BaseModel, **options: Any) -> dict[str, Any]:  # noqa: ANN401
    return dict(redact_json(model.model_dump(mode="json", exclude_defaults=True, **options)))


class _Writer:
    def __init__(self, session: Session, spellings: Mapping[str, str], file_names: Mapping[str, str]) -> None:
        """From the existing manifest: its spelling of local paths, and its patch file names by stem."""
        self.session, self.spellings, self.file_names = session, spellings, file_names
        self.files: dict[str, bytes] = {}

    def origin(self, origin: Origin, stem: str) -> dict[str, Any]:
        if not origin.is_bytes:
            return _plain(origin)
        data = queries.blob(self.session, origin.sha256 or "")
        fresh = (f"{stem}{f'-{n}' * (n > 1)}.patch" for n in count(1))
        free = (it for it in fresh if it not in self.file_names.values())
        names = chain(filter(None, [self.file_names.get(stem)]), free)
        file = next(it for it in names if self.files.setdefault(it, data) == data)
        return {"file": file} | _plain(origin, exclude={"sha256"})

    def patch(self, entry: CatalogPatch) -> Iterator[str]:
        name, (first, *later) = entry.patch.name, entry.origins
        yield _table("[[patch]]", {"name": name} | self.origin(first, name) | _plain(entry.patch))
        for origin in later:
            yield _table("[[patch.revision]]", self.origin(origin, _stem(name, origin.base, origin.after)))

    def package(self, entry: CatalogEntry) -> dict[str, bytes]:
        top = _plain(entry.settings)
        for place in (top["upstream"], *top.get("sources", {}).values()):
            place |= {
                key: self.spellings.get(place[key], place[key]) for key in ("git", "tarball") if key in place
            }
        if entry.settings.upstream.pypi:
            top["scheme"] = entry.settings.scheme
        tables = [_table(f"[{key}]", top.pop(key)) for key in ("upstream", "matrix", "build") if key in top]
        tables += [_table(f"[sources.{_key(name)}]", it) for name, it in top.pop("sources", {}).items()]
        tables += [_table("[[release]]", _plain(release)) for release in entry.releases]
        tables += [table for patch in entry.patches for table in self.patch(patch)]
        return {MANIFEST: "\n".join([_table("", {"format": FORMAT} | top), *tables]).encode(), **self.files}


def as_tarball(hub: Hub, name: str | None = None) -> bytes:
    hub.caller.require_admin(_RIGHT)
    files: dict[str, bytes] = {}
    for each in names(hub, name):
        intake.pin_origins(hub, each)
        with hub.db.read() as session:
            rows = StoredPackage(session, queries.select_all(session, Package, name=each)[0])
            made = _Writer(session, {}, {}).package(rows.entry(pinned=True))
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
                stem = _stem(patch["name"], str(it["base"]), after if isinstance(after, list) else [after])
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


def _is_current(session: Session, rows: StoredPackage, files: Files) -> bool:
    """Whether the files match the store. Raises if they contain an edit that was never synced."""
    entry = reading.from_files(files, [rows.package.name]).entries[0]
    sides = Sides.of(rows, entry)
    if not sides.only_behind(rows.package):
        namesake = FormerPackages(session).named(entry.name)
        if not (namesake and namesake.covers(entry)):
            raise _unsynced(files, rows.package.name)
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
    for folder in (path.partition("/")[0] for path in files.contents if path.partition("/")[2] == MANIFEST):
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


def prepare(hub: Hub, files: Files, name: str | None = None, *, force: bool = False) -> Prepared:
    """Render the files of each package that differs. Edits that were never synced raise an error."""
    hub.caller.require_admin(_RIGHT)
    prepared = Prepared(written=[], unchanged=[], files={})
    with hub.db.read() as session:
        folders = _former_folders(session, files, force=force)
        for folder in folders:
            prepared.removed += [f"{folder}/{MANIFEST}", *_stored_patches(session, files, folder)]
    moved_from = {it.name: folder for folder, it in folders.items() if not it.removed_at}
    for each in list(moved_from) if name and folders else names(hub, name):
        intake.pin_origins(hub, each)
        with hub.db.read() as session:
            rows = StoredPackage(session, queries.select_all(session, Package, name=each)[0])
            prepared.unpinned += [
                f"{each} {patch.name} has no pin, so another store may get other bytes. {anchor.problem}"
                for patch in rows.patches
                for anchor in filter(intake.can_change, patch.anchors)
            ]
            is_there = f"{each}/{MANIFEST}" in files.contents
            if not force and is_there and _is_current(session, rows, files):
                prepared.unchanged.append(each)
                continue
            entry = rows.entry(pinned=True)
            spellings, file_names, text = _existing_layout(
                files, each if is_there else moved_from.get(each, each)
            )
            made = _Writer(session, spellings, file_names).package(entry)
            unused = _stored_patches(session, files, each)
            prepared.removed += [it for it in unused if it.partition("/")[2] not in made]
        made[MANIFEST] = comments.carry_comments(text, made[MANIFEST].decode()).encode()
        prepared.written.append(each)
        # The manifest is last, so that it never names a missing file.
        prepared.files |= {f"{each}/{path}": data for path, data in reversed(made.items())}
    return prepared


def remember(hub: Hub, written: Files) -> None:
    """Record what an export wrote, so that the next sync of that folder does not mistake it for an edit."""
    hub.caller.require_admin(_RIGHT)
    entries = reading.from_files(written).entries
    with hub.db.write() as session:
        for entry in entries:
            if package := queries.one(session, Package, name=entry.name):
                others = [(key, it) for key, it in package.exported.items() if key != entry.folder]
                package.exported = dict([*others[-_FOLDERS_KEPT:], (entry.folder, facts_of(entry))])
