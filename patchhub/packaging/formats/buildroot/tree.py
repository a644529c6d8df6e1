"""The Buildroot tree around a package, as far as it is there: its other packages, and what they share."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from patchhub.errors import InputError
from patchhub.packaging.files import PackageFiles
from patchhub.packaging.formats.buildroot.makefile import Makefile, parse
from patchhub.packaging.model import UnreadableError

_PACKAGE_FOLDERS = ("package", "boot", "linux", "toolchain")
_MOST_PARENTS = 5


def walk(top: Path) -> Iterator[tuple[Path, list[os.DirEntry[str]]]]:
    """Each folder with its entries, in order, without hidden folders, links and Buildroot's own output."""
    try:
        entries = sorted(os.scandir(top), key=lambda it: it.name)
    except OSError:
        return
    yield top, entries
    is_top = any(it.name == "package" for it in entries) and (top / "Config.in").is_file()
    for it in entries:
        is_skipped = it.name.startswith(".") or (is_top and it.name in {"output", "dl", "support", "docs"})
        if it.is_dir(follow_symlinks=False) and not is_skipped:
            yield from walk(Path(it.path))


def makefile_in(folder: Path) -> Path | None:
    """The `.mk` file named after the folder, or else the only one."""
    if (named := folder / f"{folder.name}.mk").is_file():
        return named
    found = list(folder.glob("*.mk"))
    return found[0] if len(found) == 1 and found[0].name != "external.mk" else None


class Tree:
    def __init__(self, folder: Path, files: PackageFiles) -> None:
        self._folder, self._files = folder, files
        self._parsed: dict[Path, Makefile | None] = {}

    @cached_property
    def top(self) -> Path | None:
        """The folder that holds `package/`."""
        near = [self._folder, *self._folder.parents][:_MOST_PARENTS]
        found = [
            it.parent for it in near if it.name in _PACKAGE_FOLDERS and self._files.is_allowed(it.parent)
        ]
        return next((it for it in found if it != it.parent), None)

    @property
    def allows_fuzz(self) -> bool:
        """Older releases of Buildroot do. Without the tree, it cannot be told."""
        script = self.top and self.top / "support/scripts/apply-patches.sh"
        return not (script and self._files.exists(script) and b" -F0 " in self._files.read(script))

    def setting(self, name: str) -> Makefile | None:
        """The makefile that sets a variable: that of a folder above, or of the package in its name."""
        if name.startswith("BR2_") or not re.fullmatch(r"\w+", name):
            return None
        words = name.lower().split("_")
        owners = ["-".join(words[:count]) for count in range(len(words) - 1, 0, -1)]
        places = [self._folder.parent, *([self.top / "package"] if self.top else [])]
        folders = [*self._folder.parents[:2], *(place / it for place in places for it in owners)]
        found = (self._makefile(it / f"{it.name}.mk") for it in folders)
        return next((it for it in found if it and name in it.assignments), None)

    def _makefile(self, path: Path) -> Makefile | None:
        if path not in self._parsed:
            self._parsed[path] = None
            with suppress(InputError, UnreadableError, OSError):
                self._parsed[path] = parse(path, self._files.read(path)) if self._files.exists(path) else None
        return self._parsed[path]

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        tops = [self.top / it for it in (*_PACKAGE_FOLDERS, "board")] if self.top else [self._folder]
        return [it for top in tops for _, entries in walk(top) for it in entries]

    def links_to(self, path: Path) -> list[Path]:
        """The other names of a file or a folder: links to it, or to a folder in the package that holds it."""
        real, found = Path(os.path.realpath(path)), []
        own = Path(os.path.realpath(self._folder))
        for link in (Path(it.path) for it in self._entries if it.is_symlink()):
            target = Path(os.path.realpath(link))
            if real == target or (real.is_relative_to(target) and target.is_relative_to(own)):
                found.append(link / real.relative_to(target))
        return [it for it in found if it != path]

    def users(self, variables: list[str]) -> Iterator[Path]:
        """The other packages' makefiles that mention one of the variables."""
        pattern = re.compile(rf"\$[({{](?:{'|'.join(map(re.escape, variables))})\b".encode())
        for path in (Path(it.path) for it in self._entries if it.name.endswith(".mk")):
            with suppress(OSError):
                is_readable = path.parent != self._folder and path.is_file() and self._files.is_allowed(path)
                if is_readable and pattern.search(path.read_bytes()):
                    yield path
