"""Every package definition under a folder, in any mix of formats."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import translate
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import FORMATS, adapter_named
from patchhub.packaging.model import Reading, Remark

_PATTERNS = [(pattern, name) for name, row in FORMATS.items() for pattern in row[1:]]
_NAMES = re.compile("|".join(translate(pattern.rpartition("/")[2]) for pattern, _ in _PATTERNS))


@dataclass(frozen=True)
class Found:
    """What one call of an adapter's `read` gave."""

    format: str
    reading: Reading
    inputs: frozenset[Path]
    """The files that were read for it."""


def list_files(top: Path) -> Iterator[Path]:
    """In order, without hidden folders, and without following links to folders."""
    for parent, folders, names in os.walk(top):
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        yield from (Path(parent, it) for it in sorted(names))


def format_of(file: Path) -> str | None:
    """By its name alone."""
    fitting = (name for pattern, name in _PATTERNS if file.match(pattern))
    return next(fitting, None) if _NAMES.match(file.name) else None


def definition_files(listing: list[Path], files: PackageFiles) -> tuple[dict[Path, str], list[Remark]]:
    """Each with its format, and those that could not be opened."""
    found, remarks = {}, []
    for file in listing:
        if name := format_of(file):
            own = replace(files, seen={})
            try:
                if adapter_named(name, own).defines(file):
                    found[file] = name
            except InputError as error:
                remarks.append(Remark("unread", files.shown(file), 1, error.message))
    return found, remarks


def read_all(top: Path, definitions: Mapping[Path, str], files: PackageFiles) -> Iterator[Found]:
    """A file that an earlier format has read, as Buildroot does a `series`, is no package of its own."""
    taken: set[Path] = set()
    for name in FORMATS:
        own = [file for file, it in definitions.items() if it == name and file not in taken]
        for place in adapter_named(name, replace(files, seen={})).places(top, own) if own else ():
            found = read_place(name, place, files)
            taken |= found.inputs
            yield found


def read_place(name: str, place: Path, files: PackageFiles) -> Found:
    own = replace(files, seen={})
    try:
        reading = adapter_named(name, own).read(place)
    except InputError as error:
        reading = Reading((), [Remark("unread", files.shown(place), 1, error.message)])
    except Exception as error:  # noqa: BLE001 - one definition must stop no other
        message = f"Unexpected {type(error).__name__}: {error}. Please report this."
        reading = Reading((), [Remark("unread", files.shown(place), 1, message)])
    files.seen.update(own.seen)
    return Found(name, reading, frozenset(own.seen))
