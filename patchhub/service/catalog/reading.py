"""Parse catalog files into entries. A BOM, CRLF and keys in any letter case are accepted."""

import hashlib
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, time
from functools import partial
from pathlib import Path
from typing import Any

from patchhub.diff import read_patch
from patchhub.errors import InputError
from patchhub.files import decode_text
from patchhub.service.catalog.model import FORMAT, MANIFEST, CatalogEntry, CatalogPatch
from patchhub.service.core.inputs import NewPackage, NewPatch, Origin, PinnedRelease, validate
from patchhub.service.packages.packages import with_absolute_paths
from patchhub.service.patches import patches
from patchhub.upstream.archives.commits import unpack

MAX_UNPACKED = 256 << 20

Table = dict[str, Any]
_NAMED_BY_USERS = ("matrix", "sources")


@dataclass
class Catalog:
    entries: list[CatalogEntry] = field(default_factory=list)
    blobs: dict[str, bytes] = field(default_factory=dict)
    """The patch files, by SHA-256."""


@dataclass(frozen=True)
class Files:
    """A catalog's manifests and the patches that they name, by PACKAGE/PATH."""

    top: Path
    contents: dict[str, bytes]
    machine: str = ""
    """The host that `top` is on, if remote. Exports are remembered per host and folder."""

    @property
    def folders(self) -> list[str]:
        return [path.partition("/")[0] for path in self.contents if path.partition("/")[2] == MANIFEST]

    def place(self, package: str) -> str:
        return f"{self.machine}{self.machine and ':'}{self.top / package}"


def read_toml(data: bytes) -> Table:
    """Keys in any letter case, with - or _. A bare 25.10 stays "25.10", and does not become 25.1."""
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not UTF-8.", hint="Save the file as UTF-8.") from None
    text = re.sub(r"\r+\n?", "\n", text)
    try:
        return _normal(tomllib.loads(text, parse_float=str))
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"line (\d+)", str(error))
        line_text = text.split("\n")[int(found[1]) - 1] if found else ""
        hint = "Correct the TOML."
        if re.search("[“”‘’\xa0]", line_text):  # noqa: RUF001
            hint = "Use plain quotes and spaces; this line has typographic ones."
        elif re.search(r"""=\s*\[?\s*[^\s"'\[{]""", line_text):
            hint = 'Put versions and other text in quotes, as in base = "1.2.0".'
        raise InputError(f"{error}{f': {line_text.strip()}' if line_text else ''}", hint=hint) from None


def _normal(table: Table, *, own_keys: bool = False) -> Table:
    normal: Table = {}
    for raw, value in table.items():
        key = raw.strip() if own_keys else raw.strip().lower().replace("-", "_")
        if key in normal:
            raise InputError(f"The key {key!r} is given twice.", hint="Remove one.")
        normal[key] = _value(value, own_keys=not own_keys and key in _NAMED_BY_USERS)
    return normal


def _value(value: object, *, own_keys: bool = False) -> object:
    if isinstance(value, dict):
        return _normal(value, own_keys=own_keys)
    if isinstance(value, list):
        return list(map(_value, value))
    return value.isoformat() if isinstance(value, date | time) else value  # a bare 2025-01-31 is a version


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error.message}", hint=error.hint) from None


def _tables(table: Table, key: str) -> list[Table]:
    items = table.pop(key, [])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(
            f"{key} must be a list of tables.", hint=f"Start each with [[{key}]], in double brackets."
        )
    return items


def inner_path(file: str) -> str | None:
    path = posixpath.normpath(file.strip().replace("\\", "/"))
    return None if path.startswith(("/", "../")) else path


class _Reader:
    def __init__(self, name: str, read: Callable[[str], bytes], blobs: dict[str, bytes]) -> None:
        self.name, self.read, self.blobs = name, read, blobs

    def entry(self, manifest: bytes, files: Files) -> CatalogEntry:
        table = read_toml(manifest)
        if str(found := table.pop("format", FORMAT)).strip() != str(FORMAT):
            raise InputError(
                f"It has format {found}; this patchhub reads format {FORMAT}.", hint="Upgrade patchhub."
            )
        patch_tables, release_tables = _tables(table, "patch"), _tables(table, "release")
        if str(table.setdefault("name", self.name)).strip().lower() != self.name.lower():
            raise InputError(f"It names {table['name']}, but its folder is {self.name}.", hint="Rename one.")
        package = validate(NewPackage, table)
        entries = []
        for number, each in enumerate(patch_tables, 1):
            with _inside(f"patch {each.get('name', number)}"):
                entries.append(self.patch(each, package))
        names = [entry.patch.name.lower() for entry in entries]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"Two patches are named {twice}.", hint="Rename one.")
        with _inside("release"):
            releases = [validate(PinnedRelease, each) for each in release_tables]
        return CatalogEntry(
            package.name,
            with_absolute_paths(package, files.top / self.name),
            releases,
            entries,
            files.place(self.name),
        )

    def patch(self, table: Table, package: NewPackage) -> CatalogPatch:
        later = _tables(table, "revision")
        first = {key: table.pop(key) for key in [*Origin.model_fields, "file"] if key in table}
        patch = validate(NewPatch, table)
        patches.check(patch, package.scheme)
        if patch.source and patch.source not in package.sources:
            raise InputError(
                f"There is no source {patch.source!r}.", hint=f"Describe it under [sources.{patch.source}]."
            )
        origins = [self.origin(each) for each in (first, *later)]
        if len({bool(origin.substitutions) for origin in origins}) > 1:
            raise InputError("It mixes substitutions and diffs.", hint="Make two patches.")
        if len({(origin.base, *origin.after) for origin in origins[1:]}) < len(later):
            raise InputError("Two revisions have the same base.", hint="Remove one.")
        return CatalogPatch(patch, origins)

    def origin(self, table: Table) -> Origin:
        file = table.pop("file", None)
        origin = validate(Origin, table)
        if origin.is_bytes != isinstance(file, str):
            raise InputError(
                "It needs exactly one of file, url, pull, commit and substitutions.", hint="Give one."
            )
        if not isinstance(file, str):
            return origin
        if (path := inner_path(file)) is None:
            raise InputError(f"{file} lies outside the package's folder.", hint="Move it there.")
        with _inside(path):
            data = self.read(path)
            read_patch(data)
            sha256 = hashlib.sha256(data).hexdigest()
            if origin.sha256 not in {None, sha256}:
                raise InputError(f"Its SHA-256 is {sha256}, not the one given.", hint="Correct one of them.")
        self.blobs[sha256] = data
        return origin.model_copy(update={"sha256": sha256})


def from_files(files: Files, names: Collection[str] | None = None) -> Catalog:
    """Parse all packages, or raise one error that lists each package's problem."""

    def read(package: str, path: str) -> bytes:
        if f"{package}/{path}" not in files.contents:
            raise InputError("There is no such file.", hint="Check its name, letter case included.")
        return files.contents[f"{package}/{path}"]

    catalog, faults = Catalog(), []
    for name in sorted(files.folders if names is None else names):
        try:
            reader = _Reader(name, partial(read, name), catalog.blobs)
            catalog.entries.append(reader.entry(read(name, MANIFEST), files))
        except InputError as error:
            faults.append(f"{name}/{MANIFEST}: {error.message}\n  {error.hint}")
    if faults:
        raise InputError("\n".join(faults), hint="Nothing was loaded.")
    return catalog


def gather_files(top: Path, manifests: Iterable[Path]) -> Files:
    """Read manifests and the patch files that they name. Errors are left for `from_files` to report."""
    contents = {}
    for manifest in manifests:
        name = manifest.parent.name
        contents[f"{name}/{MANIFEST}"] = data = manifest.read_bytes()
        with suppress(InputError):
            for patch in _tables(read_toml(data), "patch"):
                for file in (it.get("file") for it in (patch, *_tables(patch, "revision"))):
                    if isinstance(file, str) and (path := inner_path(file)) and (top / name / path).is_file():
                        contents[f"{name}/{path}"] = (top / name / path).read_bytes()
    return Files(top, contents)


def in_folder(folder: Path) -> Files:
    """A catalog's top folder, or the folder of one package."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder.", hint="Name the folder that holds PACKAGE/package.toml."
        )
    found = [path for path in folder.glob("*") if path.name.lower() == MANIFEST]
    top = folder.parent if found else folder
    found = found or [path for path in folder.glob("*/*") if path.name.lower() == MANIFEST]
    if not found:
        raise InputError(
            f"{folder} holds no PACKAGE/{MANIFEST}.", hint="`patchhub export DIR` writes a catalog."
        )
    return gather_files(top, found)


def from_folder(folder: Path) -> Catalog:
    return from_files(in_folder(folder))


def in_archive(data: bytes) -> dict[str, bytes]:
    """A tar or zip archive of a catalog's top folder, or of what is in it."""
    files = unpack(data, MAX_UNPACKED)
    tops = {posixpath.dirname(posixpath.dirname(path)) for path in files if path.endswith(f"/{MANIFEST}")}
    if len(tops) != 1:
        raise InputError(
            f"The archive must hold one catalog of PACKAGE/{MANIFEST}.", hint="Make it with `tar cz patches`."
        )
    top = tops.pop()
    return {posixpath.relpath(path, top or "."): content for path, content in files.items()}
