"""What a format of package definition must supply, and the list of formats.

To add one, write a module here with a subclass of `Adapter` named `FORMAT`, and give it a line in `FORMATS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Self

from patchhub.packaging.files import Edits, PackageFiles
from patchhub.packaging.model import Definition, PatchEntry, Reading

FORMATS = {
    "nix.adapter": ("*.nix",),
    "quilt": ("series",),
}
"""Each adapter's module, and the files by which it is recognised. In a folder, the first that fits wins."""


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

    def main_file(self, path: Path) -> Path:
        """The file that a refresh of this path is about."""
        return path

    @abstractmethod
    def remove(self, definition: Definition, entry: PatchEntry) -> Edits:
        """Take an entry out of its definition. The caller deletes the patch file."""

    def vendor(self, entry: PatchEntry, name: str) -> tuple[Path, Edits] | None:  # noqa: ARG002
        """Make a downloaded entry use a new file of this name. None if the format cannot."""
        return None

    def other_user(self, definition: Definition, patch_file: Path) -> Path | None:  # noqa: ARG002
        """A definition outside this reading that uses the patch file too."""
        return None

    def is_named(self, definition: Definition, patch_file: Path) -> bool:
        """Whether anything still needs a patch file whose entry is gone."""
        return self.other_user(definition, patch_file) is not None

    def leftovers(self, before: PackageFiles) -> Iterable[str]:  # noqa: ARG002
        """What the edits have left unused, for the maintainer."""
        return ()


def adapter_for(path: Path, files: PackageFiles) -> Adapter:
    """A path that no format recognises is taken for Nix, whose files have any name and lie at any depth."""

    def fits(pattern: str) -> bool:
        return any(path.glob(pattern)) if path.is_dir() else path.match(pattern)

    name = next((name for name, patterns in FORMATS.items() if any(map(fits, patterns))), "nix.adapter")
    kind: type[Adapter] = import_module(f"patchhub.packaging.formats.{name}").FORMAT
    return kind(files)
