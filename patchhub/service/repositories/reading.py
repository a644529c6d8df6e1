"""Every patched package of a tree, in any mix of formats."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import adapter_named
from patchhub.packaging.model import Definition, PatchEntry, Reading, Remark
from patchhub.service.records import runs

_RECIPES = {"meta.yaml", "recipe.yaml"}
_TELLING = re.compile(r"\.(?:nix|mk|yaml)$|^(?:series|changelog)$")
_LONGEST_MESSAGE = 1000


@dataclass
class TreeReading:
    top: Path
    files: PackageFiles
    roots: set[Path]
    """The files and folders that are followed. None lies in another."""
    definitions: list[Definition] = field(default_factory=list)
    unread: list[Remark] = field(default_factory=list)
    """What belongs to no definition."""


def remark_of(error: Exception, file: str) -> Remark:
    failure = runs.as_failure(error)
    return Remark(
        "unread", file, int(str(failure.details.get("line", 1))), failure.message[:_LONGEST_MESSAGE]
    )


def read_tree(top: Path, globs: Sequence[str]) -> TreeReading:
    matches = {glob: _matches(top, glob) for glob in globs} or {"": {top}}
    every = set().union(*matches.values())
    tree = TreeReading(top, PackageFiles(top), {it for it in every if every.isdisjoint(it.parents)})
    tree.unread += [
        Remark("unread", it, 1, "This path matches nothing.") for it in matches if not matches[it]
    ]
    found: dict[str, list[Path]] = {}
    for root in sorted(tree.roots):
        for name, path in _starts(root, tree.files):
            found.setdefault(name, []).append(path)
    for name, paths in found.items():
        for reading in _read(tree.files, name, list(dict.fromkeys(paths))):
            tree.definitions += reading.definitions
            tree.unread += [it for it in reading.remarks if it.kind == "unread"]
    tree.unread = list(dict.fromkeys(tree.unread))
    return tree


def _matches(top: Path, glob: str) -> set[Path]:
    """A link is a second name for what lies elsewhere, so no match passes through one."""
    return {it for it in top.glob(glob) if it.parent.resolve() == it.parent}


def _files_under(root: Path) -> Iterator[Path]:
    if root.is_symlink() or not root.is_dir():
        yield root
        return
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(it for it in folders if not it.startswith("."))
        yield from (Path(parent, it) for it in sorted(names) if _TELLING.search(it))


def _starts(root: Path, files: PackageFiles) -> Iterator[tuple[str, Path]]:
    """Each format with the paths to give its adapter."""
    found = list(_files_under(root))
    if is_buildroot := any(it.suffix == ".mk" and _holds(files, it, b"-package))") for it in found):
        yield "buildroot", root
    for path in found:
        near = (
            list(filter(files.is_allowed, path.parents[:2])) if path.name in {"series", "changelog"} else []
        )
        debian = next((it for it in near if _is_debian(it)), None)
        if path.suffix == ".nix":
            yield "nix", path
        elif path.name in _RECIPES and _holds(files, path, b"patches"):
            yield "conda", path
        elif debian:
            yield "debian", debian / "changelog"
        elif path.name == "series" and not (is_buildroot and any(any(it.glob("*.mk")) for it in near)):
            yield "quilt", path


def _is_debian(folder: Path) -> bool:
    return os.path.lexists(folder / "changelog") and (
        folder.name == "debian" or (folder / "control").exists()
    )


def _holds(files: PackageFiles, path: Path, text: bytes) -> bool:
    try:
        return text in PackageFiles(files.confine).read(path)
    except InputError:
        return True  # its adapter reports why


def _read(files: PackageFiles, name: str, paths: Sequence[Path]) -> Iterator[Reading]:
    """If an adapter fails, its paths are halved until the one at fault stands alone."""
    try:
        yield adapter_named(name, files).read_all(paths)
    except Exception as error:  # noqa: BLE001 - a definition may hold anything
        if len(paths) == 1:
            yield Reading((), [remark_of(error, files.shown(paths[0]))])
            if below := sorted(it for it in paths[0].glob("[!.]*/") if it.is_dir() and not it.is_symlink()):
                yield from _read(files, name, below)
        else:
            yield from _read(files, name, paths[: len(paths) // 2])
            yield from _read(files, name, paths[len(paths) // 2 :])


def fingerprint(definition: Definition, top: Path, *more: object) -> str:
    """A hash of all that the definition says, wherever that is written."""
    said = {it.name: getattr(definition, it.name) for it in fields(Definition)}
    said["patches"] = [[getattr(each, it.name) for it in fields(PatchEntry)] for each in definition.patches]
    said["scheme"] = definition.scheme.name
    return digest(repr(said).replace(str(top), ""), *more)
