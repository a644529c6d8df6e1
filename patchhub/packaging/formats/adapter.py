"""What a format of package definition must supply, and the list of formats.

To add one, write a module here with a subclass of `Adapter` named `FORMAT`, and give it a line in `FORMATS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self

from patchhub.errors import InputError
from patchhub.packaging.downloads import Downloads
from patchhub.packaging.files import Edits, PackageFiles, absolute
from patchhub.packaging.model import Definition, PatchEntry, Reading
from patchhub.upstream.git.repo import Snapshot

_CONDA_FOLDERS = ("", "*/", "recipes/*/", "*/recipe/", "*/*/recipe/")
FORMATS = {
    "nix": ("nix.adapter", "*.nix"),
    "conda": (
        "conda.adapter",
        *(f"{folder}{it}.yaml" for folder in _CONDA_FOLDERS for it in ("meta", "recipe")),
    ),
    "debian": (
        "debian.adapter",
        *(f"debian/{it}" for it in ("changelog", "control", "watch")),
        "debian/patches",
        "debian/patches/*series",
        "debian",
        "source/format",
    ),
    "buildroot": ("buildroot.adapter", "*.mk", "*.hash", "package/Config.in", "package/*/*.mk"),
    "quilt": ("quilt", "series", "patches/series"),
}
"""Each format's module, then the files by which it is recognised. The nearest file wins, then the first."""


class ByHandError(Exception):
    """Why an edit is left to the maintainer, with what to do."""


class NextStepError(Exception):
    """A hash is left to the maintainer, with what to do. The bump goes on with `edits`."""

    def __init__(self, step: str, edits: Edits) -> None:
        super().__init__(step)
        self.edits = edits


@dataclass(frozen=True)
class NewRelease:
    """What a definition is bumped to."""

    version: str
    """Empty for a commit that is no release."""
    tree: Snapshot | None = None
    commit: str = ""
    """Empty for an archive, as the rest is."""
    tag: str = ""
    previous: str = ""
    """The newest release up to the commit."""
    day: str = ""
    """The commit's date, as 2026-01-31."""
    is_new: bool = False
    """The caller has named another release as the old one, so a hash that differs is that release's."""


class Adapter(ABC):
    """Reads a definition and proposes edits. It runs none of it, and opens files only through `files`.

    No edit is trusted: `refresh` reads the edited files again, and compares what they say.
    """

    def __init__(self, files: PackageFiles) -> None:
        self.files = files

    def edited(self, edits: Edits) -> Self:
        return type(self)(self.files.edited(edits))

    @abstractmethod
    def read(self, path: Path) -> Reading:
        """The definitions in a file, or under a folder."""

    def defines(self, file: Path) -> bool:
        """Whether a file with one of the format's names is a definition."""
        return True

    def places(self, top: Path, definitions: Sequence[Path]) -> Sequence[Path]:
        """The paths to `read` for the patched packages among the definitions under a folder."""
        return definitions

    def switched_off(self, file: Path, patch_name: str) -> int | None:
        """The line that lists a patch of which `read` gives no entry, since no build gets it."""
        return None

    def read_all(self, paths: Sequence[Path]) -> Reading:
        """As `read`, for paths whose definitions may build on one another."""
        readings = list(map(self.read, paths))
        return Reading(
            [it for each in readings for it in each.definitions],
            [it for each in readings for it in each.remarks],
        )

    def read_main(self, file: Path) -> Reading:
        """As `read`, but with the file's own definition even if that has no patches."""
        return self.read(file)

    def further_sources(self, reading: Reading, definition: Definition) -> Sequence[Definition]:
        """The package's other sources, which a bump of `definition` moves too."""
        return ()

    def main_file(self, path: Path) -> Path:
        """The file that a refresh of this path is about."""
        return path

    @abstractmethod
    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        """Take an entry out of its definition. The caller deletes the patch file."""

    def use_plain_patch(self, definition: Definition, entry: PatchEntry) -> Edits:
        """Its file becomes a forward patch for `definition.strip`, so drop the options that disagree."""
        return {}

    def strip_for(self, definition: Definition, patch: bytes, tree: Snapshot) -> int:
        """The `-p` in which to write a -p1 patch for this tree. May raise `ByHandError`."""
        return definition.strip

    def vendor(self, entry: PatchEntry, name: str) -> tuple[Path, Edits] | None:
        """Make a downloaded entry use a new file of this name. None if the format cannot."""
        return None

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:
        """A definition outside this reading that uses the patch file too."""
        return None

    def check_not_shared(self, definition: Definition, entry: PatchEntry) -> None:
        """Raise `ByHandError` if another package or version gets this entry, as from a shared builder."""
        return

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        """Whether anything still needs a patch file whose entry is gone."""
        return self.other_user(definition, patch_file) is not None

    def tidy(self, before: PackageFiles) -> Edits:
        """Remove what the edits have left empty or unused."""
        return {}

    def set_version(self, definition: Definition, release: NewRelease) -> Edits:
        """Point the definition at a release, with all that the format resets then. May raise `ByHandError`.

        A format that names no version edits nothing. For the current version, no byte may change.
        """
        return {}

    def set_hashes(self, definition: Definition, release: NewRelease, downloads: Downloads) -> Edits:
        """`definition` was read after `set_version`. A hash that is right already keeps its spelling."""
        return {}

    def manual_step(self, definition: Definition, version: str, commit: str) -> str:
        """How to point the definition at a commit, or with none at a version, where a refresh did not."""
        return f"The patches are now for `{commit or version}`. Move the source there."

    def next_steps(self, definition: Definition, *, is_changed: bool) -> Iterable[str]:
        """What only a build can finish, such as a `cargoHash`."""
        return ()

    def leftovers(self, before: PackageFiles) -> Iterable[str]:
        """What the edits have left unused, for the maintainer."""
        return ()


def adapter_for(path: Path, files: PackageFiles) -> Adapter:
    """A path that no format recognises is taken for Nix, whose files have any name and lie at any depth."""

    def fits(pattern: str) -> bool:
        return absolute(path).match(pattern) or (path.is_dir() and any(path.glob(pattern)))

    patterns = [(it, name) for name, row in FORMATS.items() for it in row[1:]]
    patterns.sort(key=lambda it: 0 if absolute(path).match(it[0]) else it[0].count("/"))
    other = "conda" if path.suffix in {".yaml", ".yml"} and not path.is_dir() else "nix"
    return adapter_named(next((name for pattern, name in patterns if fits(pattern)), other), files)


def unknown_format(shown: str) -> InputError:
    return InputError(
        f"{shown} is no package definition that patchhub knows.",
        hint="Name a Nix file, a conda recipe, a Buildroot package's folder, debian/ or a quilt series.",
    )


def adapter_named(name: str, files: PackageFiles) -> Adapter:
    kind: type[Adapter] = import_module(f"patchhub.packaging.formats.{FORMATS[name][0]}").FORMAT
    return kind(files)
