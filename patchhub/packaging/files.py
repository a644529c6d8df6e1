"""The files that reading a package definition may open."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchhub.errors import InputError

MAX_FILE = 64 << 20

Edits = Mapping[Path, bytes | None]
"""New contents by path. None deletes the file."""


def absolute(path: Path) -> Path:
    """With `..` resolved by name, without following links, as Nix does."""
    return Path(os.path.abspath(path))  # noqa: PTH100


@dataclass(frozen=True)
class PackageFiles:
    """With `confine`, only the files under that folder. `edits` stand in for what is on disk."""

    confine: Path | None = None
    edits: Edits = field(default_factory=dict)
    cwd: Path | None = None
    """For an upload unpacked in `confine`: the folder that stands for the caller's working folder."""
    seen: dict[Path, bytes] = field(default_factory=dict)
    """Each file that was read from disk, as it was then."""
    listed: set[Path] = field(default_factory=set)

    def edited(self, edits: Edits) -> "PackageFiles":
        return replace(self, edits={**self.edits, **edits})

    @property
    def is_edited(self) -> bool:
        return any(data != self.seen.get(path) for path, data in self.edits.items())

    def shown(self, path: Path) -> str:
        """The path as messages name it."""
        for folder, start in ((self.cwd or self.confine or Path.cwd(), Path()), (self.confine, Path("/"))):
            if folder and path.is_relative_to(folder):
                return str(start / path.relative_to(folder))
        return str(path)

    def is_allowed(self, path: Path) -> bool:
        return not self.confine or Path(os.path.realpath(path)).is_relative_to(self.confine.resolve())

    def exists(self, path: Path) -> bool:
        return self.edits[path] is not None if path in self.edits else self.is_allowed(path) and path.exists()

    def read(self, path: Path) -> bytes:
        if not self.is_allowed(path):
            raise InputError(f"{path.name} lies outside the package's files.", hint="Put it with them.")
        if path in self.edits:
            if (data := self.edits[path]) is None:
                raise InputError(f"{self.shown(path)} is deleted.")
            return data
        try:
            if path.exists() and (not path.is_file() or path.stat().st_size > MAX_FILE):
                raise InputError(f"{self.shown(path)} is no plain file of at most {MAX_FILE >> 20} MB.")
            return self.seen.get(path) or self.seen.setdefault(path, path.read_bytes())
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(f"Cannot read {self.shown(path)}: {cause}.", hint="Check the path.") from None

    def files_under(self, folder: Path) -> list[Path] | None:
        """Every file at any depth, sorted. None if it is no folder that may be read."""
        if not (self.is_allowed(folder) and folder.is_dir()):
            return None
        found = {it for it in folder.rglob("*") if not it.is_dir()}
        found |= {it for it in self.edits if it.is_relative_to(folder)}
        self.listed.update(found)
        return sorted(it for it in found if self.edits.get(it, b"") is not None)
