"""Patch files in a package's folder that nothing names. Any sign of a use counts."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.check.entries import PATCH_FILE
from patchhub.packaging.check.report import Finding
from patchhub.packaging.check.tree import Change, Tree
from patchhub.packaging.discover import list_files
from patchhub.packaging.formats.adapter import adapter_named

_DEEPEST = 3
"""A patch that lies more folders below a definition is taken for something else's."""
_NO_PACKAGING = re.compile(r"tests?|testdata|fixtures|examples?|docs?")
_PROSE = re.compile(
    r"(?i)readme.*|change(?:log|s).*|news|copyright|\..*ignore|\.gitattributes|.*\.(?:md|rst|adoc|orig|rej)"
)
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#.*")
_COMPUTED = re.compile(r"\$?\{\{[^}\n]*\}\}|\$\{[^}\n]*\}|\$\([^)\n]*\)|\$\w+|%\w+%|\\?\*")
_LISTS_A_FOLDER = re.compile(r"listFilesRecursive|readDir|[/\"]\s*\+\s*[a-z(].*\.(?:patch|diff)\"")


class Unnamed:
    def __init__(self, tree: Tree, change: Change | None) -> None:
        self._tree, self._change, self._code = tree, change, cache(self._read)
        gone = {it.parent for it in change.definition_files if not it.exists()} if change else set()
        self._folders = tree.package_folders | gone
        self._inside: dict[Path, list[Path]] = {}
        for file in tree.listing:
            for folder in self._owners(file):
                self._inside.setdefault(folder, []).append(file)
        remarks = [*tree.unread, *(it for definition in tree.definitions for it in definition.unread)]
        self._unread = {(tree.top / it.file).parent for it in remarks}

    def findings(self) -> Iterator[Finding]:
        paths = [it for found in self._tree.found for it in found.inputs if PATCH_FILE.search(it.name)]
        links = [it for it in self._tree.listing if it.is_symlink()]
        used = {*paths, *(Path(os.path.realpath(it)) for it in (*paths, *links))}
        left = []
        for patch in self._tree.listing:
            if PATCH_FILE.search(patch.name) and used.isdisjoint((patch, *patch.parents)):
                if not self._is_a_packages(patch):
                    continue
                if off := self._switched_off(patch):
                    yield off
                elif not (self._owners(patch)[0] in self._unread or self._is_used_nearby(patch)):
                    left.append(patch)
        for patch in self._not_named_elsewhere(left):
            message = f"Nothing names {patch.name}, so no build applies it. List it, or delete it."
            yield Finding("unnamed", self._tree.files.shown(patch), 1, message)

    def _owners(self, file: Path) -> list[Path]:
        """The package folders that hold it, the nearest first."""
        return [it for it in file.parents[: _DEEPEST + 1] if it in self._folders]

    def _is_a_packages(self, patch: Path) -> bool:
        """And one that is under check."""
        if not (owners := self._owners(patch)):
            return False
        if any(map(_NO_PACKAGING.fullmatch, patch.relative_to(owners[0]).parts[:-1])):
            return False
        change = self._change
        return not change or (
            change.has(patch)
            or any(map(change.is_near, self._inside[owners[0]]))
            or os.fsencode(patch.name) in change.old_text
        )

    def _read(self, file: Path) -> str:
        """A file that may apply patches, without its comments."""
        if not (PATCH_FILE.search(file.name) or _PROSE.fullmatch(file.name)):
            with suppress(InputError):
                data = replace(self._tree.files, seen={}).read(file)
                if b"\0" not in data[:1000]:
                    return _COMMENT.sub("", os.fsdecode(data))
        return ""

    def _switched_off(self, patch: Path) -> Finding | None:
        files = self._tree.files
        for file in self._inside[self._owners(patch)[0]]:
            if (name := self._tree.definition_files.get(file)) and file.parent == self._owners(patch)[0]:
                adapter = adapter_named(name, files)
                if line := adapter.switched_off(file, patch.relative_to(file.parent).as_posix()):
                    message = f"No build gets {patch.name}: the condition on its entry never holds."
                    return Finding("never-holds", files.shown(file), line, message)
        return None

    def _is_used_nearby(self, patch: Path) -> bool:
        owners = self._owners(patch)
        files = [
            *self._inside[owners[0]],
            *(it for up in owners[1:] for it in self._inside[up] if it.parent == up),
        ]
        for file in files:
            code = self._code(file)
            if _has_name(code, patch):
                return True
            if file.is_relative_to(owners[0]) and _takes_many(code, patch, owners[0]):
                return True
        return False

    def _not_named_elsewhere(self, patches: list[Path]) -> list[Path]:
        """Another package's `fix.patch` is another file, so the folder's name must be there too."""
        top = self._tree.top
        for file in (*list_files(top), *list_files(top / ".github")) if patches else ():
            if patches and (code := self._read(file)):
                patches = [it for it in patches if not _is_named_afar(code, it, self._owners(it)[0])]
        return patches


def _has_name(code: str, patch: Path) -> bool:
    stem = PATCH_FILE.sub("", patch.name)
    if stem != patch.parent.name and f'"{stem}"' in code:  # the suffix may be added elsewhere
        return True
    return patch.name in code and bool(re.search(rf"(?<![\w.+-]){re.escape(patch.name)}(?![\w+-])", code))


def _takes_many(code: str, patch: Path, owner: Path) -> bool:
    """Whether it has a glob or a computed name that fits the patch, or takes a whole folder that holds it."""
    words = re.findall(r"[^\s\"'()\[\];=,:]+", _COMPUTED.sub("*", code).replace("\\", "/"))
    folders = set(patch.relative_to(owner).parts[:-1])
    for word in (it for it in words if "*" in it or "/" in it):
        name = word.rpartition("/")[2]
        if "/" in word and word.rstrip("/*").rpartition("/")[2] in folders:
            return True
        folder = word.removesuffix(name).rstrip("/").rpartition("/")[2]
        is_elsewhere = folder != patch.parent.name and folder not in {"", ".", ".."} and "*" not in folder
        if PATCH_FILE.search(name) and fnmatchcase(patch.name, name) and not is_elsewhere:
            return True
    return bool(_LISTS_A_FOLDER.search(code))


def _is_named_afar(code: str, patch: Path, owner: Path) -> bool:
    if owner.name not in code:
        return False
    folders = (it.relative_to(owner.parent).as_posix() for it in patch.parents if owner in it.parents)
    if patch.name in code and re.search(rf"{(name := re.escape(owner.name))}/|/{name}(?![\w.-])", code):
        return True
    return any(re.search(rf"{re.escape(it)}/?(?![\w./-])", code) for it in folders)
