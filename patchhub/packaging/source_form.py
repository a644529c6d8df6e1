"""How the files that a build patches differ from those in git: by upstream's attributes, and by line ends."""

import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from patchhub.diff.paths import parents
from patchhub.diff.tree import SYMLINK, File, Files
from patchhub.packaging.model import Preparation
from patchhub.upstream.archives.commits import MAX_UNPACKED, unpack
from patchhub.upstream.git.export import git_archive
from patchhub.upstream.git.repo import Snapshot

_CHANGES_FILES = re.compile(rb"export-|eol=crlf|\bident\b|working-tree-encoding")
_COMMIT_HEADER = 1024
"""The size of an archive's first entry. If all files are left out, no other follows."""


@dataclass(frozen=True)
class SourceForm:
    fetched_as: Literal["archive", "checkout"] | None = None
    """None for the files as they are stored."""
    preparations: Sequence[Preparation] = ()

    def __bool__(self) -> bool:
        return bool(self.fetched_as or self.preparations)

    def changes(self, tree: Snapshot, paths: Collection[str]) -> Files:
        """Those of the paths that the build has in another form, or not at all."""
        if not self:
            return {}
        files = dict(
            _exported(tree, paths, as_checkout=self.fetched_as == "checkout") if self.fetched_as else {}
        )
        for command in self.preparations:
            for path in paths if command.kind != "unknown" else ():
                if touches(command, path) and (file := files[path] if path in files else tree.read(path)):
                    files[path] = _convert(file, command.kind)
        return {path: file for path, file in files.items() if file != tree.read(path)}


def touches(command: Preparation, path: str) -> bool:
    if command.is_shallow:
        return any(fnmatchcase(path, glob) and path.count("/") == glob.count("/") for glob in command.files)
    return any(fnmatchcase(path, glob) or path.startswith(f"{glob}/") for glob in command.files)


def _convert(file: File, kind: str) -> File:
    if file.mode == SYMLINK or b"\0" in file.data:
        return file
    plain = file.data.replace(b"\r\n", b"\n")
    return File(
        plain.replace(b"\n", b"\r\n") if kind == "unix2dos" else plain.removeprefix(b"\xef\xbb\xbf"),
        file.mode,
    )


def _exported(tree: Snapshot, paths: Collection[str], *, as_checkout: bool) -> Files:
    """What upstream's `.gitattributes` make of the files."""
    folders = {"", *(f"{folder}/" for path in paths for folder in parents(path))}
    rules = (tree.read(f"{folder}.gitattributes") for folder in folders)
    if not any(it and _CHANGES_FILES.search(it.data) for it in rules):
        return {}
    present = {path: file for path in paths if (file := tree.read(path)) and file.mode != SYMLINK}
    if not present:
        return {}
    with tempfile.NamedTemporaryFile() as out:
        git_archive(tree.repo, tree.commit, Path(out.name), present, as_checkout=as_checkout)
        data = out.read()
    archived = unpack(data, MAX_UNPACKED) if data[_COMMIT_HEADER:].strip(b"\0") else {}
    return {
        path: File(archived[path], file.mode) if path in archived else None for path, file in present.items()
    }
