"""The adapter for Buildroot."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from patchhub.errors import InputError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits, PackageFiles
from patchhub.packaging.formats.adapter import Adapter, ByHandError, NewRelease
from patchhub.packaging.formats.buildroot import mentions
from patchhub.packaging.formats.buildroot.hash_file import HashFile
from patchhub.packaging.formats.buildroot.hashes import update_hashes
from patchhub.packaging.formats.buildroot.makefile import decode, encode, lines_of
from patchhub.packaging.formats.buildroot.model import Package, file_name, folder_name
from patchhub.packaging.formats.buildroot.package import read_package
from patchhub.packaging.formats.buildroot.sharing import Sharing
from patchhub.packaging.formats.buildroot.tree import Tree, makefile_in, walk
from patchhub.packaging.formats.buildroot.version import changes_for, rewritten, sdist_changes, spelling
from patchhub.packaging.model import Definition, PatchEntry, Reading, Remark, UnreadableError

_PACKAGE = re.compile(rb"_SITE\s*[:?]?=|-package\)\)")
_IN_STEP = re.compile(r"(?i)\b(?:also|sync\w*|same version|lockstep|together|must match)\b")


class Buildroot(Adapter):
    def __init__(self, files: PackageFiles) -> None:
        super().__init__(files)
        self._steps: list[str] = []
        """What `set_hashes` left to a person. The edited copies of an adapter share it."""

    def edited(self, edits: Edits) -> Self:
        adapter = super().edited(edits)
        adapter._steps = self._steps  # noqa: SLF001
        return adapter

    def main_file(self, path: Path) -> Path:
        if path.suffix == ".mk" and not path.is_dir():
            return path
        if file := makefile_in(path if path.is_dir() else path.parent):
            return file
        raise InputError(
            f"{self.files.shown(path)} is not the folder of one package.",
            hint="Name a folder such as package/busybox.",
        )

    def read(self, path: Path) -> Reading:
        packages, remarks = [], []
        for file in self._patched_under(path) if path.is_dir() else [self.main_file(path)]:
            try:
                packages.append(read_package(file, self.files))
            except (InputError, UnreadableError) as error:
                remarks.append(Remark("unread", self.files.shown(file), 1, str(error)))
        return Reading([it for it in packages if it.patches or it.unread], remarks)

    def defines(self, file: Path) -> bool:
        return file.suffix == ".mk" and bool(_PACKAGE.search(self.files.read(file)))

    def places(self, top: Path, definitions: Sequence[Path]) -> Sequence[Path]:
        return sorted(set(self._patched_under(top)).intersection(definitions))

    def read_main(self, file: Path) -> Reading:
        try:
            return Reading([read_package(file, self.files)])
        except UnreadableError as error:
            raise InputError(f"{self.files.shown(file)}: {error}", hint="Correct the file.") from None

    def _patched_under(self, top: Path) -> list[Path]:
        """The makefiles that have a patch beside them or in a version's folder, or that download one."""
        found: list[Path | None] = []
        for folder, entries in walk(top) if self.files.is_allowed(top) else ():
            if any(it.name.endswith(".patch") or it.name == "series" for it in entries):
                found.append(makefile_in(folder) or (makefile_in(folder.parent) if folder != top else None))
            elif any(it.name.endswith(".mk") for it in entries) and (file := makefile_in(folder)):
                found += [file] if self._downloads_patches(file) else []
        return list(dict.fromkeys(filter(None, found)))

    def _downloads_patches(self, file: Path) -> bool:
        try:
            return bool(re.search(rb"(?<!LIBTOOL)_PATCH\s*[+:?]?=", replace(self.files, seen={}).read(file)))
        except InputError:
            return True  # reading it again reports why

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        package = _own(definition)
        if not entry.path:
            return self._remove_download(package, entry)
        tree = Tree(package.folder, self.files)
        links = tree.links_to(entry.path) if not entry.path.is_symlink() else []
        edits: dict[Path, bytes | None] = {it: None for it in links if self.files.read(it)}
        if self.files.exists(series := entry.path.with_name("series")):
            lines = lines_of(decode(self.files.read(series)))
            edits[series] = encode("".join(lines[: entry.line - 1] + lines[entry.line :]))
        edits[package.path] = encode(mentions.without_patch(package.variables.makefile, entry.path.name))
        return edits | self._ignore_list(tree, dict.fromkeys([entry.path, *links]))

    def _remove_download(self, package: Package, entry: PatchEntry) -> Edits:
        makefile, name = package.variables.makefile, file_name(entry.url)
        found = next(it for it in makefile.assignments[f"{package.prefix}_PATCH"] if it.line == entry.line)
        lines, start, end = lines_of(makefile.text), found.line - 1, found.last_line
        if len(found.text.split()) == 1:
            while start and re.match(r"#(?!#|\s*$)", lines[start - 1]):
                start -= 1
            mentions.remove_lines(lines, start, end)
        else:
            word = rf"(?:[ \t]*\\\r?\n)?[ \t]*(?<![^\s=])(?:\S*/)?{re.escape(name)}(?!\S)"
            lines[start:end] = [re.sub(word, "", "".join(lines[start:end]), count=1)]
        hashes = HashFile(package.hash_path, self.files)
        hashes.remove(name)
        return {package.path: encode("".join(lines)), **hashes.edits}

    def _ignore_list(self, tree: Tree, moved: Mapping[Path, Path | None]) -> dict[Path, bytes | None]:
        if not (tree.top and self.files.exists(path := tree.top / ".checkpackageignore")):
            return {}
        names = {
            str(old.relative_to(tree.top)): str(new.relative_to(tree.top)) if new else None
            for old, new in moved.items()
        }
        return {path: encode(mentions.with_paths(decode(self.files.read(path)), names))}

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        return Sharing(_own(definition), self.files).other_user(patch_file)

    def check_not_shared(self, definition: Definition, entry: PatchEntry) -> None:
        if entry.path and not entry.path.is_symlink() and (other := self.other_user(definition, entry.path)):
            raise ByHandError(f"{self.files.shown(other)} is the same file, so give each a copy of its own.")

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        return False  # deleting a link leaves its target, and `check_not_shared` has seen to the rest

    def set_version(self, definition: Definition, release: NewRelease) -> Edits:
        package = _own(definition)
        if not package.spelled:
            raise ByHandError(f"Set the version yourself. {package.no_source}")
        if (spelled := spelling(package, release)) == package.spelled:
            return {}
        changes = changes_for(package, spelled)
        if not release.tree:  # only the new address is asked for
            return rewritten(changes, self.files)
        changes |= sdist_changes(package, release.version) if release.version else {}
        return Sharing(package, self.files).with_twins(changes, spelled) | self._move_folder(package, spelled)

    def _move_folder(self, package: Package, spelled: str) -> dict[Path, bytes | None]:
        tree = Tree(package.folder, self.files)
        old, new = (package.folder / folder_name(it) for it in (package.spelled, spelled))
        if not (paths := self.files.files_under(old)):
            return {}
        is_shared = old.is_symlink() or any(it.is_symlink() for it in paths) or any(map(tree.links_to, paths))
        if is_shared or os.path.lexists(new) or self._in_configuration(package):
            why = "is shared through a link" if is_shared else f"cannot become {new.name}"
            raise ByHandError(f"Set the version yourself: the folder {self.files.shown(old)} {why}.")
        moved = {it: new / it.relative_to(old) for it in paths}
        edits: dict[Path, bytes | None] = {moved[it]: self.files.read(it) for it in paths}
        return edits | dict.fromkeys(paths) | self._ignore_list(tree, moved)

    def _in_configuration(self, package: Package) -> list[Path]:
        """The `Config.in` files that name the version, as one of a choice or in their help."""
        named = re.compile(rf"(?<![\w.]){re.escape(package.spelled)}(?!\.?\w)")
        paths = (it for it in sorted(package.folder.glob("Config.in*")) if self.files.exists(it))
        return [it for it in paths if named.search(decode(self.files.read(it)))]

    def set_hashes(self, definition: Definition, release: NewRelease, downloads: Downloads) -> Edits:
        package = _own(definition)
        old = read_package(package.path, replace(self.files, edits={}))
        hashes = HashFile(package.hash_path, self.files)
        self._steps[:] = update_hashes(hashes, old, package, release, downloads)
        Sharing(package, self.files).check_hashes(hashes.edits)
        if old.spelled != package.spelled:
            self._steps += _kept_in_step(package)
            self._steps += (
                f"{self.files.shown(it)} names {old.spelled}. Check it." for it in self._in_configuration(old)
            )
        return hashes.edits

    def manual_step(self, definition: Definition, version: str, commit: str) -> str:
        package = _own(definition)
        return (
            f"Set `{package.prefix}_VERSION` to `{commit or version}`, and update {package.hash_path.name}."
        )

    def next_steps(self, definition: Definition, *, is_changed: bool) -> Iterable[str]:
        package = _own(definition)
        folders = {it.parent for it in self.files.files_under(package.folder) or () if it.suffix == ".patch"}
        unused = folders - {it.path.parent for it in package.patches if it.path}
        yield from self._steps
        for it in sorted(it for it in unused if it.parent == package.folder and not makefile_in(it)):
            yield f"No version uses the patches in {self.files.shown(it)}. Rename or remove that folder."

    def leftovers(self, before: PackageFiles) -> Iterator[str]:
        edits = self.files.edits
        kept = {it.name for it, data in edits.items() if data is not None}
        gone = [it.name for it, data in edits.items() if data is None and it.name not in kept]
        for path in (it for it in edits if it.suffix == ".mk"):
            for number, line in enumerate(lines_of(decode(self.files.read(path))), start=1):
                for name in dict.fromkeys(it for it in gone if it in line):
                    yield (
                        f"{self.files.shown(path)}:{number} names the dropped `{name}`. "
                        "Remove that, and the setting below it if nothing else needs it."
                    )


FORMAT = Buildroot


def _own(definition: Definition) -> Package:
    assert isinstance(definition, Package)  # noqa: S101
    return definition


def _kept_in_step(package: Package) -> Iterator[str]:
    """Packages that must have one version often say so only in a comment over it."""
    variables = package.variables.makefile.assignments
    line = min(it[0].line for name, it in variables.items() if name.startswith(f"{package.prefix}_VERSION"))
    above = "".join(lines_of(package.variables.makefile.text)[: line - 1])
    comment = re.search(r"(?m)(?:^#[^#\n].*\n)+\Z", above[-2000:])
    if comment and _IN_STEP.search(comment[0]):
        yield f"Check that what the comment over {package.file}:{line} asks of a bump is done."
