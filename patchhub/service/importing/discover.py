"""The definitions in a file or anywhere under a folder, whatever their format."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.adapter import FORMATS, adapter_for, adapter_named
from patchhub.packaging.model import Definition, Reading, Remark


def read_definitions(path: Path, files: PackageFiles) -> Reading:
    """In the format that the path has. If that finds nothing, in the formats of the folders below."""
    path, adapter = absolute(path), adapter_for(path, files)
    try:
        reading = adapter.read(path)
    except InputError:
        if not (path.is_dir() and (below := _read_below(path, files)).definitions):
            raise
        return below
    if not reading.definitions and path.is_dir() and (below := _read_below(path, files)).definitions:
        return Reading(below.definitions, list(dict.fromkeys([*reading.remarks, *below.remarks])))
    if not (reading.definitions or reading.remarks):
        with suppress(InputError):  # a package that has lost its last patch must lose it in the store too
            return adapter.read_main(adapter.main_file(path))
    return reading


def _read_below(top: Path, files: PackageFiles) -> Reading:
    found: dict[tuple[Path, int, str], Definition] = {}
    remarks: list[Remark] = []
    for name, folder in _outermost(top):
        try:
            reading = adapter_named(name, files).read(folder)
        except InputError as error:
            reading = Reading((), [Remark("unread", files.shown(folder), 1, error.message)])
        found |= {(it.path, it.line, it.attribute): it for it in reading.definitions}
        remarks += reading.remarks
    named = [it for it in found.values() if it.name]
    return Reading(named or list(found.values()), remarks)


def _outermost(top: Path) -> Iterator[tuple[str, Path]]:
    """The folders below the top that a format recognises. The format itself reads what lies deeper."""
    for parent, folders, _ in os.walk(top):
        visible, folders[:] = sorted(it for it in folders if not it.startswith(".")), []
        for folder in (Path(parent, it) for it in visible):
            fitting = (it for it in FORMATS if it != "nix" and _fits(it, folder))
            if not folder.is_symlink() and (name := next(fitting, None)):
                yield name, folder
            else:
                folders.append(folder.name)


def _fits(name: str, folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in FORMATS[name][1:])
