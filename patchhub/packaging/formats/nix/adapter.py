"""Nix expressions as package definitions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self, cast

from patchhub.errors import InputError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits, PackageFiles
from patchhub.packaging.formats.adapter import Adapter, ByHandError, NewRelease, unknown_format
from patchhub.packaging.formats.nix import edits
from patchhub.packaging.formats.nix.bump import hashes, next_steps, tidy, version
from patchhub.packaging.formats.nix.bump.sharing import Neighbours
from patchhub.packaging.formats.nix.model import Derivation, NixEntry
from patchhub.packaging.formats.nix.reading import PATCH_FILE, read_files, read_path
from patchhub.packaging.formats.nix.syntax import NixFile, NixFiles
from patchhub.packaging.model import Definition, PatchEntry, Reading
from patchhub.upstream.listing import PLACEHOLDER

_OFF = re.compile(r"(?:lib\.)?optionals?\s+false")


@dataclass
class _Known:
    """What lasts from one edit to the next."""

    near: dict[Path, list[Path]] = field(default_factory=dict)
    edited: set[Path] = field(default_factory=set)
    """The expressions that lost an entry or a download. Their names need not end in `.nix`."""


class Nix(Adapter):
    def __init__(self, files: PackageFiles, known: _Known | None = None) -> None:
        super().__init__(files)
        self._known = known or _Known()
        self._neighbours = Neighbours(files, self._known.near)

    def edited(self, edits: Edits) -> Self:
        return type(self)(self.files.edited(edits), self._known)

    def main_file(self, path: Path) -> Path:
        if not path.is_dir():
            return path
        usual = [it for name in ("package.nix", "default.nix") if (it := path / name).exists()]
        found, shown = usual[:1] or sorted(path.glob("*.nix")), self.files.shown(path)
        if len(found) > 1:
            raise InputError(f"{shown} holds several Nix files.", hint=f"Name one, such as {found[0].name}.")
        if not found:
            raise unknown_format(shown)
        return found[0]

    def read(self, path: Path) -> Reading:
        return self._read(path, unpatched=False)

    def places(self, top: Path, definitions: Sequence[Path]) -> Sequence[Path]:
        return [top]  # only the other files tell a package from a part of one

    def switched_off(self, file: Path, patch_name: str) -> int | None:
        with suppress(InputError):
            document = NixFiles(self.files).document(file) if b"false" in self.files.read(file) else None
            for call in document.root.every("apply_expression") if document else ():
                paths = (
                    call["argument"].every("path_expression") if _OFF.fullmatch(call["function"].text) else ()
                )
                for it in (it for it in paths if it.document.beside(it.text) == file.parent / patch_name):
                    return it.line
        return None

    def read_all(self, paths: Sequence[Path]) -> Reading:
        return read_files(paths, NixFiles(self.files))

    def read_main(self, file: Path) -> Reading:
        return self._read(file, unpatched=True)

    def _read(self, path: Path, *, unpatched: bool) -> Reading:
        try:
            return read_path(path, NixFiles(self.files), unpatched=unpatched)
        except InputError as error:
            if "line" in error.details and ".nix" not in path.suffixes:
                raise unknown_format(self.files.shown(path)) from None
            raise

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        element = cast("NixEntry", entry).element
        self._known.edited.add(element.document.path)
        return {element.document.path: edits.remove_entry(element)}

    def vendor(self, entry: PatchEntry, name: str) -> tuple[Path, Edits]:
        element = cast("NixEntry", entry).element
        self._known.edited.add(element.document.path)
        return element.document.beside(name), {
            element.document.path: edits.replace_entry(element, f"./{name}")
        }

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        return self._neighbours.other_user(cast("Derivation", definition), patch_file)

    def check_not_shared(self, definition: Definition, entry: PatchEntry) -> None:
        if other := self._neighbours.other_version(cast("Derivation", definition), cast("NixEntry", entry)):
            raise ByHandError(
                f"{self.files.shown(other)} gets this entry too, so give it a condition on the version."
            )

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        return any(self._neighbours.users(patch_file, definition.path.parent))

    def _changed(self, before: PackageFiles) -> Iterator[tuple[NixFile, NixFile]]:
        old, new = NixFiles(before), NixFiles(self.files)
        return ((old.document(it), new.document(it)) for it in self.files.edits if it in self._known.edited)

    def tidy(self, before: PackageFiles) -> Edits:
        done: dict[Path, bytes | None] = {}
        for old, new in self._changed(before):
            tidied = tidy.tidy(old, new, partial(self._neighbours.is_passed, new.path))
            done[new.path] = tidied.data
            after = Neighbours(self.files.edited(done), self._known.near)
            for path in _patch_files(new) - _patch_files(tidied):
                if (
                    path.is_relative_to(new.path.parent)
                    and self.files.exists(path)
                    and not any(after.users(path, new.path.parent))
                ):
                    done[path] = None
        return done

    def leftovers(self, before: PackageFiles) -> Iterator[str]:
        for old, new in self._changed(before):
            yield from tidy.leftovers(old, new)

    def set_version(self, definition: Definition, release: NewRelease) -> Edits:
        derivation = cast("Derivation", definition)
        changed = version.set_version(derivation, release)
        for path in changed if release.tree else ():
            if other := next(self._neighbours.other_callers(derivation, path), None):
                shown = self.files.shown
                raise ByHandError(f"Set the version in {shown(path)} yourself: {shown(other)} shares it.")
        if changed and release.tree and (other := next(self._neighbours.patching_src(derivation), None)):
            raise ByHandError(
                f"Set the version yourself: {self.files.shown(other)} takes this source, and has patches "
                "or a version of its own."
            )
        return changed

    def manual_step(self, definition: Definition, version: str, commit: str) -> str:
        source = definition.source
        if not commit:
            return f"Set `version` to `{version}`, and update the source's hash."
        if source and source.kind == "git" and PLACEHOLDER not in source.rev:
            return f"Set the source's `rev` to `{commit}`, with its hash and `version`."
        return f"Point the source at `{commit}`, and set `version` and the source's hash."

    def set_hashes(self, definition: Definition, release: NewRelease, downloads: Downloads) -> Edits:
        is_bumped = release.is_new or self.files.is_edited
        return hashes.set_hash(cast("Derivation", definition), release, downloads, is_bumped=is_bumped)

    def next_steps(self, definition: Definition, *, is_changed: bool) -> Iterable[str]:
        if not is_changed:
            return ()
        derivation = cast("Derivation", definition)
        takers = (self.files.shown(it) for it, _ in self._neighbours.taking_src(derivation))
        steps = (f"{it} takes this source too. Build it." for it in takers)
        return dict.fromkeys([*next_steps.next_steps(derivation), *steps])


def _patch_files(document: NixFile) -> set[Path]:
    return {
        document.beside(it.text)
        for it in document.root.every("path_expression")
        if PATCH_FILE.search(it.text)
    }


FORMAT = Nix
