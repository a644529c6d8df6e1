"""What an import reads from the caller's disk, as an archive for a server."""

import os
from contextlib import suppress
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.formats.nix.reading import read_path
from patchhub.packaging.formats.nix.syntax import NixFiles
from patchhub.packaging.formats.quilt import read_series, series_file
from patchhub.upstream.archives.commits import pack


def quilt_series(path: Path) -> Path | None:
    """The series file that a path means. In a folder, Nix files come first."""
    series = series_file(path)
    has_nix = path.is_dir() and any(path.glob("*.nix"))
    return series if series and series.is_file() and not has_nix else None


class _Recorded(NixFiles):
    def __init__(self) -> None:
        super().__init__()
        self.files: dict[Path, bytes] = {}

    def read(self, path: Path) -> bytes:
        self.files[path] = data = super().read(path)
        return data

    def files_under(self, folder: Path) -> list[Path] | None:
        found = super().files_under(folder)
        for path in found or ():
            with suppress(InputError):
                self.read(path)
        return found


def pack_upload(path: Path) -> bytes:
    """Only the files that the import opens, wherever they lie, under their paths from the root."""
    seen = _Recorded()
    if series := quilt_series(path):
        for file in (series, *(series.parent / it.name for it in read_series(series, None, ""))):
            seen.files[file] = file.read_bytes()
    else:
        read_path(path, seen)
    return pack({os.path.abspath(file).lstrip("/"): data for file, data in seen.files.items()})  # noqa: PTH100


class Unpacked(NixFiles):
    """Names files as they are named on the caller's machine."""

    def __init__(self, top: Path, cwd: Path) -> None:
        super().__init__(confine=top)
        self._top, self._cwd = top, cwd

    def shown(self, path: Path) -> str:
        for folder, start in ((self._cwd, Path()), (self._top, Path("/"))):
            if path.is_relative_to(folder):
                return str(start / path.relative_to(folder))
        return str(path)
