"""The definitions in a file or anywhere under a folder, whatever their format."""

from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.discover import definition_files, list_files, read_all
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.formats.adapter import adapter_for
from patchhub.packaging.model import Reading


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
    definitions, remarks = definition_files(list(list_files(top)), files)
    readings = [it.reading for it in read_all(top, definitions, files)]
    found = [it for reading in readings for it in reading.definitions]
    remarks += (it for reading in readings for it in reading.remarks)
    return Reading([it for it in found if it.name] or found, remarks)
