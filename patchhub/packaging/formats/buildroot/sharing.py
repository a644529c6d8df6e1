"""The other packages that have a package's version, hash file or patches, and must not break in a bump."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import Edits, PackageFiles
from patchhub.packaging.formats.adapter import ByHandError
from patchhub.packaging.formats.buildroot.hash_file import HashFile
from patchhub.packaging.formats.buildroot.makefile import Assignment
from patchhub.packaging.formats.buildroot.model import Package, file_name
from patchhub.packaging.formats.buildroot.package import read_package
from patchhub.packaging.formats.buildroot.tree import Tree, makefile_in
from patchhub.packaging.formats.buildroot.version import changes_for, rewritten
from patchhub.packaging.model import UnreadableError


class Sharing:
    def __init__(self, package: Package, files: PackageFiles) -> None:
        self._package, self._files, self._tree = package, files, Tree(package.folder, files)

    def other_user(self, patch_file: Path) -> Path | None:
        """Another name of the file, unless that belongs to a package which moves along with this one."""
        folder = self._package.folder
        if _real(patch_file) != _real(folder) / patch_file.relative_to(folder):
            return _real(patch_file)
        links = self._tree.links_to(patch_file)
        return next((it for it in links if not (it.is_symlink() and self._follows(it.parent))), None)

    def _follows(self, folder: Path) -> bool:
        other = _read(makefile_in(folder), self._files)
        if not other or other.source != self._package.source or self._files.exists(folder / "series"):
            return False
        assigned = other.variables.assignments(f"{other.prefix}_VERSION")
        return [it.text for it in assigned] == [f"$({self._package.prefix}_VERSION)"]

    def with_twins(self, changes: dict[Assignment, str], spelled: str) -> dict[Path, bytes | None]:
        """The edits for a new version, also in each package that repeats it and shares the hashes."""
        if shared := next((it for it in changes if it.path != self._package.path), None):
            shown = self._files.shown(shared.path)
            raise ByHandError(f"Set `{shared.name}` in {shown} yourself: other packages share it.")
        for other in self._hash_users():
            if other.downloads == self._package.downloads:
                changes = changes_for(other, spelled) | changes
                self._require_twin(other)
        edits = rewritten(changes, self._files)
        edited = self._files.edited(edits)
        for file in self._tree.users([it.name for it in changes]):
            before, after = _read(file, self._files), _read(file, edited)
            if before and after and (before.versions, before.downloads) != (after.versions, after.downloads):
                self._require_twin(before)
        return edits

    def _require_twin(self, other: Package) -> None:
        def files_of(package: Package) -> set[Path | str]:
            return {
                _real(package.hash_path),
                *(_real(it.path) if it.path else it.url for it in package.patches),
            }

        if not (other.downloads == self._package.downloads and files_of(other) <= files_of(self._package)):
            raise ByHandError(
                f"{other.file} has this version too, with hashes or patches of its own. "
                "Set the version yourself, and then refresh each package."
            )

    def check_hashes(self, edits: Edits) -> None:
        path = self._package.hash_path
        lost = {*HashFile(path, self._files).names} - {*HashFile(path, self._files.edited(edits)).names}
        for other in self._hash_users() if lost else ():
            if names := lost & {*map(file_name, other.downloads)}:
                raise ByHandError(f"{other.file} still needs the hash of {min(names)}. Set its version too.")

    def _hash_users(self) -> Iterator[Package]:
        real = _real(self._package.hash_path)
        names: Iterable[Path] = (real, *self._tree.links_to(real))
        for folder in sorted({it.parent for it in names if _real(it.parent) != _real(self._package.folder)}):
            if other := _read(makefile_in(folder), self._files):
                yield other


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _read(file: Path | None, files: PackageFiles) -> Package | None:
    with suppress(InputError, UnreadableError):
        return read_package(file, files) if file else None
    return None
