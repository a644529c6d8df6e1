"""Every patched package of a tree, in any mix of formats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from patchhub.files import digest
from patchhub.packaging.discover import definition_files, list_files
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.adapter import FORMATS, adapter_named
from patchhub.packaging.model import Definition, PatchEntry, Reading, Remark
from patchhub.service.records import runs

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
    listing = [it for root in sorted(tree.roots) for it in (list_files(root) if _is_folder(root) else [root])]
    formats, unopened = definition_files(listing, tree.files)
    tree.unread += unopened
    for name in FORMATS:  # what an earlier format has read, such as a `series`, is no package of its own
        own = [file for file, it in formats.items() if it == name and file not in tree.files.seen]
        places = adapter_named(name, PackageFiles(top)).places(top, own) if own else []
        for batch in [own] if places == [top] else [[it] for it in places]:
            for reading in _read(tree.files, name, batch):
                tree.definitions += reading.definitions
                tree.unread += [it for it in reading.remarks if it.kind == "unread"]
    tree.unread = list(dict.fromkeys(tree.unread))
    return tree


def _matches(top: Path, glob: str) -> set[Path]:
    """A link is a second name for what lies elsewhere, so no match passes through one."""
    return {it for it in top.glob(glob) if it.parent.resolve() == it.parent}


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _read(files: PackageFiles, name: str, paths: Sequence[Path]) -> Iterator[Reading]:
    """If an adapter fails, its paths are halved until the one at fault stands alone."""
    try:
        yield adapter_named(name, files).read_all(paths)
    except Exception as error:  # noqa: BLE001 - a definition may hold anything
        if len(paths) == 1:
            yield Reading((), [remark_of(error, files.shown(paths[0]))])
        else:
            yield from _read(files, name, paths[: len(paths) // 2])
            yield from _read(files, name, paths[len(paths) // 2 :])


def fingerprint(definition: Definition, top: Path, *more: object) -> str:
    """A hash of all that the definition says, wherever that is written."""
    said = {it.name: getattr(definition, it.name) for it in fields(Definition)}
    said["patches"] = [[getattr(each, it.name) for it in fields(PatchEntry)] for each in definition.patches]
    said["scheme"] = definition.scheme.name
    return digest(repr(said).replace(str(top), ""), *more)
