"""conda's recipes for `refresh` and `import`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits, PackageFiles, absolute
from patchhub.packaging.formats.adapter import Adapter, ByHandError, NewRelease, NextStepError
from patchhub.packaging.formats.conda import bump, hashes, removal
from patchhub.packaging.formats.conda.applying import guessed_by_conda_build
from patchhub.packaging.formats.conda.reading import RECIPE_NAMES, CondaDefinition, CondaEntry, Recipe
from patchhub.packaging.model import Definition, PatchEntry, Reading, Remark
from patchhub.upstream.git.repo import Snapshot

_HASH = re.compile(rb"[0-9a-f]{32,128}")
_YAML = {".yaml", ".yml"}
_VARIANT_FILES = {"conda_build_config.yaml", "variants.yaml"}
_CODE = {*_YAML, ".sh", ".bat", ".py", ".nu", ".ps1"}
_SECTION = re.compile(rb"(?:package|source|outputs)\s*:")
_KEY = re.compile(r"[\s-]*(\w+):(?!\S)")


class Conda(Adapter):
    def main_file(self, path: Path) -> Path:
        if not path.is_dir():
            return path
        near = (folder / name for folder in (path, path / "recipe") for name in RECIPE_NAMES)
        found = [it for it in near if it.is_file()][:1] or list(_recipes_under(path))
        if len(found) != 1:
            raise InputError(
                f"{self.files.shown(path)} holds {len(found)} recipes.", hint="Name the folder of one."
            )
        return found[0]

    def read(self, path: Path) -> Reading:
        path = absolute(path)
        if not path.is_dir():
            return Reading(_patched(Recipe(path, self.files)))
        definitions, remarks = list[Definition](), []
        for file in _recipes_under(path):
            try:
                if b"patches" in self.files.read(file):
                    definitions += _patched(Recipe(file, self.files))
            except InputError as error:
                remarks.append(Remark("unread", self.files.shown(file), 1, error.message))
        return Reading(definitions, remarks)

    def defines(self, file: Path) -> bool:
        return bool(_SECTION.search(self.files.read(file)))

    def switched_off(self, file: Path, patch_name: str) -> int | None:
        key = ""
        for number, line in enumerate(self.files.read(file).splitlines(), start=1):
            if (found := _KEY.match(text := os.fsdecode(line))) and found[1] not in {"if", "then", "else"}:
                key = found[1]
            if key == "patches" and removal.names(text, patch_name):
                return number
        return None

    def places(self, top: Path, definitions: Sequence[Path]) -> Sequence[Path]:
        return [it for it in definitions if b"patches" in self.files.read(it)]

    def read_main(self, file: Path) -> Reading:
        return Reading(Recipe(absolute(file), self.files).definitions)

    def further_sources(self, reading: Reading, definition: Definition) -> Sequence[Definition]:
        if not _own(definition).follows:
            return ()
        return [it for it in reading.definitions if it is not definition and _own(it).follows]

    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        assert isinstance(entry, CondaEntry)  # noqa: S101
        file = _own(definition).recipe.file
        return {file.path: file.encoded(removal.without(file, entry.node))}

    def strip_for(self, definition: Definition, patch: bytes, tree: Snapshot) -> int:
        """rattler-build, and the `git am` that conda-build uses in a clone, know `a/` and `b/`."""
        origin = _own(definition).origin
        is_mailed = origin and origin.kind == "git" and re.match(rb"From [0-9a-f]{40}", patch)
        if _own(definition).recipe.is_rattler or is_mailed or guessed_by_conda_build(patch, tree) == 1:
            return 1
        if guessed_by_conda_build(re.sub(rb"(?m)^(--- |\+\+\+ )[ab]/", rb"\1", patch), tree) == 0:
            return 0
        raise ByHandError("conda-build would guess a wrong strip level for it, so write it yourself.")

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        """Recipes that share a patch lie side by side, or under the folder that holds both."""
        folder = definition.path.parent
        top = Path(os.path.commonpath([folder.parent if folder.name != "recipe" else folder, patch_file]))
        for file in _recipes_under(top, depth=2 if patch_file.is_relative_to(folder) else 3):
            try:
                is_named = os.fsencode(patch_file.name) in self.files.read(file)
                if file == definition.path or not (is_named or _has_links(file.parent)):
                    continue
                entries = self.read_main(file).entries
            except InputError:
                continue
            if any(it.path and it.path.resolve() == patch_file.resolve() for _, it in entries):
                return file
        return None

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        """A build script may apply it too, and a branch that is off today may name it."""
        for file in self.files.files_under(definition.path.parent) or ():
            is_code = file.suffix in _CODE and self.files.is_allowed(file)
            if is_code and removal.names(os.fsdecode(self.files.read(file)), patch_file.name):
                return True
        return super().is_named(definition, patch_file)

    def set_version(self, definition: Definition, release: NewRelease) -> Edits:
        try:
            return bump.version_edits(_own(definition), release)
        except InputError as error:
            raise ByHandError(f"Set the version yourself. After the edit: {error.message}") from None

    def set_hashes(self, definition: Definition, release: NewRelease, downloads: Downloads) -> Edits:
        before = Recipe(definition.path, replace(self.files, edits={}))
        edits = hashes.hash_edits(_own(definition), before, downloads)
        if edits and not (release.is_new or self.files.is_edited):
            known = set(_HASH.findall(b"".join(map(self.files.read, edits))))
            found = (
                it.decode() for data in edits.values() for it in _HASH.findall(data or b"") if it not in known
            )
            raise NextStepError(
                f"A hash in {definition.file} is not that of today's download. If you trust that, "
                f"set it to `{'`, `'.join(found)}`.",
                {},
            )
        return edits

    def manual_step(self, definition: Definition, version: str, commit: str) -> str:
        what = (
            f"Point the source at `{commit}`, and set the version"
            if commit
            else f"Set the version to `{version}`"
        )
        return f"{what}, with the source's hash and the build number."

    def leftovers(self, before: PackageFiles) -> Iterable[str]:
        for path, data in self.files.edits.items():
            if (
                data
                and path.suffix in _YAML
                and path.name not in _VARIANT_FILES
                and ".ci_support" not in path.parts
            ):
                yield from _checks(Recipe(path, before), Recipe(path, self.files))
            elif data and path.suffix == ".yaml":
                yield f"{self.files.shown(path)} has changed, so run `conda smithy rerender`."


FORMAT = Conda


def _own(definition: Definition) -> CondaDefinition:
    assert isinstance(definition, CondaDefinition)  # noqa: S101
    return definition


def _checks(old: Recipe, new: Recipe) -> Iterator[str]:
    if old.version == new.version:
        return
    for line in sorted(bump.unreset_numbers(new)):
        yield f"Reset the build number at {new.file.shown}:{line}."
    for number, text in enumerate(new.file.lines, start=1):
        if found := re.match(r"[\s-]*(content_sha\d+)\s*:", text):
            yield f"Update `{found[1]}` at {new.file.shown}:{number}: conda-build reports the new hash."
    if pinned := sorted({it.line for it in new.definitions if it.source and not it.follows}):
        places = ", ".join(f"{new.file.shown}:{line}" for line in pinned)
        yield f"Check whether {new.version} needs newer sources than those pinned at {places}."


def _has_links(folder: Path) -> bool:
    return any(it.is_symlink() for pattern in ("*", "*/*") for it in folder.glob(pattern))


def _patched(recipe: Recipe) -> list[CondaDefinition]:
    return [it for it in recipe.definitions if it.patches or it.unread]


def _recipes_under(top: Path, depth: int = 6) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        is_deepest = len(Path(folder).relative_to(top).parts) >= depth
        folders[:] = [] if is_deepest else sorted(it for it in folders if not it.startswith("."))
        yield from (Path(folder, name) for name in RECIPE_NAMES if name in names)
