"""A package's folder as a `Definition`, by the rules of `pkg-generic.mk` and `apply-patches.sh`."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patchhub.conditions.logic import both, either, negate
from patchhub.conditions.syntax import ALWAYS, NEVER, VERSION, Comparison, Condition
from patchhub.conditions.versions import SCHEMES
from patchhub.diff import read_patch
from patchhub.diff.paths import why_unsafe
from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.buildroot.hash_file import HashFile
from patchhub.packaging.formats.buildroot.hooks import preparations
from patchhub.packaging.formats.buildroot.makefile import decode, lines_of, parse
from patchhub.packaging.formats.buildroot.model import Package, bare_version, file_name, folder_name
from patchhub.packaging.formats.buildroot.source import address, read_source
from patchhub.packaging.formats.buildroot.tree import Tree
from patchhub.packaging.formats.buildroot.variables import Variables, prefix_of
from patchhub.packaging.model import PatchEntry, Remark, UnreadableError, empty_patch, patch_name


def read_package(path: Path, files: PackageFiles) -> Package:
    tree = Tree(path.parent, files)
    variables = Variables(parse(path, files.read(path)), tree.setting)
    name = _name(variables)
    prefix = prefix_of(name)
    if f"{prefix}_VERSION" not in (known := variables.makefile.assignments):
        prefix = f"HOST_{prefix}" if f"HOST_{prefix}_VERSION" in known else prefix
    package = Package(
        format="buildroot",
        name=name,
        path=path,
        file=files.shown(path),
        line=next((it.line for it in known.get(f"{prefix}_VERSION", ())), 1),
        is_main=True,
        scheme=SCHEMES["buildroot"],
        allows_fuzz=tree.allows_fuzz,
        variables=variables,
        prefix=prefix,
        hash_path=path.with_name(f"{name}.hash"),
    )
    _Reader(package, files).read()
    return package


def _name(variables: Variables) -> str:
    """Buildroot goes by the folder's name. A copy of the folder may have another."""
    path, known = variables.makefile.path, variables.makefile.assignments
    return path.stem if f"{prefix_of(path.stem)}_VERSION" in known else path.parent.name


class _Reader:
    def __init__(self, package: Package, files: PackageFiles) -> None:
        self._package, self._variables, self._files = package, package.variables, files
        self._entries: list[PatchEntry] = []
        package.patches = self._entries

    def read(self) -> None:
        package, spellings = self._package, []
        try:
            spellings = self._versions()
            package.source = read_source(package)
        except UnreadableError as error:
            package.no_source = str(error)
        self._downloaded_patches()
        for folder, when in self._patch_folders(spellings):
            self._local_patches(folder, when)
        package.preparations = list(preparations(self._variables, package.name, package.file))
        package.dependencies = list(dict.fromkeys(self._dependencies()))
        self._variables.fixed.pop(f"{package.prefix}_VERSION", None)

    def _remark(self, line: int, message: str, file: str = "") -> None:
        self._package.remarks.append(Remark("unread", file or self._package.file, line, message))

    def _versions(self) -> list[str]:
        package, name = self._package, f"{self._package.prefix}_VERSION"
        if name not in self._variables.makefile.assignments:
            raise UnreadableError(f"It sets no {name}.")
        found: dict[str, Condition] = {}
        is_chosen = any("BR2_" in it.text for it in self._variables.assignments(name))
        folders = self._versioned_folders() if is_chosen else []
        try:
            for when, value in self._variables.choices(name):
                found |= {value.strip(): either(found.get(value.strip(), NEVER), when)} if value else {}
        except UnreadableError as error:
            if not folders:
                raise UnreadableError(f"Its version cannot be read: {error}") from None
        if len(found) == 1:
            found = dict.fromkeys(found, ALWAYS)
        if set(folders) - set(found):  # a choice in Config.in: the patch folders name the versions
            found = {it: Comparison(name.lower(), "==", it) for it in (*found, *folders)}
        if not found or any(len(it.split()) != 1 for it in found):
            raise UnreadableError(f"{name} is not one word.")
        package.versions = [(when, bare_version(it)) for it, when in found.items()]
        package.spelled = self._variables.fixed[name] = next(iter(found))
        versioned = package.folder / folder_name(package.spelled) / package.hash_path.name
        package.hash_path = versioned if self._files.exists(versioned) else package.hash_path
        return list(found)

    def _versioned_folders(self) -> list[str]:
        found = self._files.files_under(self._package.folder) or []
        names = {it.parent.name for it in found if it.parent.parent == self._package.folder and _is_patch(it)}
        scheme = self._package.scheme
        versions = sorted(it for it in names if scheme.valid(bare_version(it)))
        return sorted(versions, key=lambda it: scheme.key(bare_version(it)), reverse=True)

    def _downloaded_patches(self) -> None:
        package = self._package
        assignments = self._variables.makefile.assignments.get(f"{package.prefix}_PATCH", [])
        for index, it in enumerate(assignments):
            replaced = (later for later in assignments[index + 1 :] if later.operator not in {"+=", "?="})
            try:
                holds = both(self._variables.when(it), *(negate(self._variables.when(x)) for x in replaced))
                for when, words in self._variables.expand(it.text) if holds != NEVER else ():
                    for word in words.split():
                        self._downloaded_patch(address(package, word), both(holds, when), it.line)
            except (UnreadableError, InputError) as error:
                if "`BR2_" not in str(error):  # the configuration's own patches are not the package's
                    self._remark(it.line, str(error))

    def _downloaded_patch(self, url: str, when: Condition, line: int) -> None:
        package, name = self._package, file_name(url)
        if re.search(r"\.tar(?:\..*)?$|\.tbz2?$|\.tgz$", name):
            return self._remark(line, f"{name} is an archive of patches, which patchhub does not open.")
        sha256 = HashFile(package.hash_path, self._files).digest(name, "sha256")
        name = package.free_name(patch_name(name))
        entry = PatchEntry(
            name=name, file=package.file, line=line, when=when, url=url, link=url, sha256=sha256
        )
        return self._entries.append(entry)

    def _patch_folders(self, spellings: list[str]) -> Iterator[tuple[Path, Condition]]:
        """A version with a folder of its own gets none of the patches beside the `.mk` file."""
        top = self._package.folder
        others: Condition = ALWAYS
        for (choice, version), spelled in zip(self._package.versions, spellings, strict=True):
            name = folder_name(spelled)
            if not why_unsafe(name) and self._listing(top / name):
                when = ALWAYS if choice == ALWAYS else Comparison(VERSION, "==", version)
                others = both(others, negate(when))
                yield top / name, when
        if others != NEVER:
            yield top, others

    def _listing(self, folder: Path) -> list[Path]:
        planned = [it for it, data in self._files.edits.items() if it.parent == folder and data is not None]
        found = self._files.files_under(folder) or planned
        return sorted((it for it in found if it.parent == folder), key=os.fsencode)

    def _local_patches(self, folder: Path, when: Condition) -> None:
        series, shown = folder / "series", self._files.shown
        listed = [(it, shown(it), 1) for it in self._listing(folder) if _is_patch(it)]
        if self._files.exists(series):
            lines = enumerate(lines_of(decode(self._files.read(series)).removeprefix("\ufeff")), start=1)
            words = [(n, line.split()[0]) for n, line in lines if line.strip() and not line.startswith("#")]
            listed = [(folder / name, shown(series), number) for number, name in words]
        for path, file, line in listed:
            if ".." in path.parts or not path.is_relative_to(folder):
                self._remark(line, f"{path.name} lies outside the package's folder.", file)
                continue
            try:
                if not (data := self._files.read(path)):
                    self._package.remarks.append(empty_patch(path.name, file, line))
                    continue
                header = read_patch(data).provenance
            except InputError as error:
                self._remark(line, f"{path.name}: {error.message}", file)
                continue
            entry = PatchEntry(
                name=self._package.free_name(patch_name(path.name)),
                file=file,
                line=line,
                when=when,
                why=header.reason or header.subject,
                link=header.links[0] if header.links else "",
                path=path,
                data=data,
            )
            self._entries.append(entry)

    def _dependencies(self) -> Iterator[str]:
        """Those of every configuration. The host's package counts only if there is no other."""
        known = self._variables.makefile.assignments
        target, host = self._package.names("DEPENDENCIES")
        for it in known.get(target) or known.get(host, []):
            for word in re.findall(r"(?:\$\((?:[^()]|\([^()]*\))*\)|\S)+", "" if it.guards else it.text):
                with suppress(UnreadableError):
                    yield from (
                        x
                        for when, text in self._variables.expand(word)
                        if when == ALWAYS
                        for x in text.split()
                    )


def _is_patch(path: Path) -> bool:
    return path.suffix == ".patch" and not path.name.startswith(".")
