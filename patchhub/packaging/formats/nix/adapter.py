"""Nix expressions as package definitions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from patchhub.packaging.files import Edits, PackageFiles, absolute
from patchhub.packaging.formats.adapter import Adapter
from patchhub.packaging.formats.nix import edits
from patchhub.packaging.formats.nix.model import Derivation, NixEntry
from patchhub.packaging.formats.nix.reading import read_path
from patchhub.packaging.formats.nix.syntax import NixFiles
from patchhub.packaging.model import Definition, PatchEntry, Reading


class Nix(Adapter):
    def main_file(self, path: Path) -> Path:
        if path.is_dir():
            return path / ("package.nix" if (path / "package.nix").exists() else "default.nix")
        return path

    def read(self, path: Path) -> Reading:
        return read_path(path, NixFiles(self.files))

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        element = cast("NixEntry", entry).element
        return {element.document.path: edits.remove_entry(element)}

    def vendor(self, entry: PatchEntry, name: str) -> tuple[Path, Edits]:
        element = cast("NixEntry", entry).element
        return element.document.beside(name), {
            element.document.path: edits.replace_entry(element, f"./{name}")
        }

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        """A Nix file near the expression or the patch, such as another version's, that has its path."""
        entries = cast("Derivation", definition).patches
        own = {definition.path, *(it.document.path for each in entries for it in (each.place, each.element))}
        name = re.escape(os.fsencode(patch_file.name))
        literal = re.compile(rb"(?m)^[^#\n]*?(?<![\w./+-])([\w./+-]*/%b)" % name)
        for file in sorted({*definition.path.parent.rglob("*.nix"), *patch_file.parent.rglob("*.nix")} - own):
            named = literal.findall(self.files.read(file)) if file.is_file() else []
            if any(absolute(file.parent / os.fsdecode(it)) == patch_file for it in named):
                return file
        return None

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        files = (it for it in definition.path.parent.rglob("*.nix") if it.is_file())
        return any(os.fsencode(patch_file.name) in self.files.read(it) for it in files)

    def leftovers(self, before: PackageFiles) -> Iterator[str]:
        old, new = NixFiles(before), NixFiles(self.files)
        for path in self.files.edits:
            if path.suffix == ".nix":
                yield from edits.leftovers(old.document(path), new.document(path))


FORMAT = Nix
