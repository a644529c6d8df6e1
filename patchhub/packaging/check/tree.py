"""The packaging tree under check: its files, its definitions, and which of them a change touches."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchhub.errors import InputError, NotFoundError
from patchhub.packaging.discover import Found, definition_files, format_of, list_files, read_all, read_place
from patchhub.packaging.files import PackageFiles, absolute
from patchhub.packaging.model import Definition, Remark
from patchhub.upstream.git.repo import Repo, Snapshot, git_dir

STAND_IN = b"--- a/\x7fmissing\n+++ b/\x7fmissing\n@@ -1 +1 @@\n-old\n+new\n"
"""The content of a patch file that is not there, so that its entry is read with its line and condition."""


@dataclass(frozen=True)
class _CheckedFiles(PackageFiles):
    def is_allowed(self, path: Path) -> bool:
        """In CI, `.git` holds the token of the checkout."""
        if not self.confine:
            return True
        real, top = Path(os.path.realpath(path)), self.confine.resolve()
        return real.is_relative_to(top) and ".git" not in real.relative_to(top).parts

    def read(self, path: Path) -> bytes:
        is_missing = path not in self.seen and not os.path.exists(path)  # noqa: PTH110 - it never raises
        if is_missing and not format_of(path) and self.is_allowed(path):
            return self.seen.setdefault(path, STAND_IN)
        return super().read(path)


def _top_of(folder: Path) -> Path:
    """The git work tree. With none, the working folder if the path lies in it."""
    trees = (it for it in (folder, *folder.parents) if os.path.lexists(it / ".git"))
    here = Path.cwd()
    return next(trees, here if folder.is_relative_to(here) and here != here.parent else folder)


class Tree:
    def __init__(self, path: Path, *, trusted: bool) -> None:
        if not (path := absolute(path)).exists():
            raise NotFoundError(f"There is no {path}.", hint="Name a packaging repository, or a part of one.")
        self.folder = path if path.is_dir() else path.parent
        self.top = _top_of(self.folder)
        self.files: PackageFiles = _CheckedFiles(None if trusted else self.top, cwd=self.top)
        if not self.files.is_allowed(self.folder):
            raise InputError(f"{path} leads out of {self.top}.", hint="Name the folder that it leads to.")
        self.listing = list(list_files(self.folder))
        self.definition_files, self._unopened = definition_files(self.listing, self.files)

    @cached_property
    def found(self) -> list[Found]:
        return list(read_all(self.folder, self.definition_files, self.files))

    @cached_property
    def definitions(self) -> list[Definition]:
        return [it for found in self.found for it in found.reading.definitions if it.patches or it.unread]

    @cached_property
    def unread(self) -> list[Remark]:
        """What belongs to no definition."""
        remarks = (it for found in self.found for it in found.reading.remarks)
        return [*self._unopened, *(it for it in remarks if it.kind == "unread")]

    def holds(self, path: Path) -> bool:
        return absolute(path).is_relative_to(self.folder)

    def texts_of(self, definition: Definition) -> Iterator[bytes]:
        """The format's own files in its folder."""
        for folder in {definition.path.parent, definition.read_from.parent}:
            for file in self._by_folder.get(folder, ()):
                with suppress(InputError):
                    yield self.files.read(file)

    @cached_property
    def _by_folder(self) -> dict[Path, list[Path]]:
        found: dict[Path, list[Path]] = {}
        for file in filter(format_of, self.listing):
            found.setdefault(file.parent, []).append(file)
        return found

    @cached_property
    def package_folders(self) -> set[Path]:
        return {it.parent for it in self.definition_files}


class Change:
    """Some files that were added, edited or deleted. `old_text` is what the definitions among them said."""

    def __init__(self, tree: Tree, paths: Collection[Path], old_text: bytes = b"") -> None:
        self._tree, self.old_text = tree, old_text
        self.paths = {it for path in paths for it in (path, Path(os.path.realpath(path)))}
        self.paths |= {it for it in tree.listing if it.is_symlink() and self.has(it)}
        self.definition_files = {it for it in self.paths if format_of(it)}
        self._folders = {
            next((it for it in path.parents if it in tree.package_folders), None)
            for path in self.paths
            if path not in tree.definition_files
        }

    def has(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        return not self.paths.isdisjoint((path, real, *path.parents, *real.parents))

    def definitions(self) -> Iterator[Definition]:
        """Those for which a changed file is read, or in whose folder a file has come or gone."""
        wanted = set(map(id, self._tree.definitions))
        for found in self._tree.found:
            changed = set(filter(self.has, found.inputs))
            for it in found.reading.definitions:
                is_near = not self._folders.isdisjoint((it.path.parent, it.read_from.parent))
                if id(it) in wanted and (is_near or (changed and self._reads(found, it, changed))):
                    yield it

    def _reads(self, found: Found, definition: Definition, changed: set[Path]) -> bool:
        if len(found.reading.definitions) == 1 or definition.read_from in changed:
            return True
        return not changed.isdisjoint(read_place(found.format, definition.read_from, self._tree.files).inputs)

    def is_near(self, file: Path) -> bool:
        return self.has(file) or file.parent in self._folders


def change_since(tree: Tree, revision: str, more: Collection[Path]) -> Change:
    """From where the work tree's branch left `revision`, with what is not committed."""
    if not git_dir(tree.top):
        raise InputError(f"{tree.folder} is in no git work tree.", hint="Name the changed files instead.")
    with Repo(tree.top) as repo:
        if not (start := repo.find(revision)):
            raise NotFoundError(
                f"The repository has no commit {revision!r}.",
                hint="Check the name. In CI, fetch the history too, as with `fetch-depth: 0`.",
            )
        start = repo.run("merge-base", start, "HEAD", ok=(0, 1)).decode().strip() or start
        here = ("-C", str(tree.top), "--work-tree=.", "-c", "core.fsmonitor=false")
        output = repo.run(*here, "diff", "--name-only", "--no-renames", "-z", start, "--")
        output += repo.run(*here, "ls-files", "--others", "--exclude-standard", "-z")
        names = [os.fsdecode(it) for it in output.split(b"\0") if it]
        old = (Snapshot(repo, start).read(it) for it in names if format_of(tree.top / it))
        return Change(
            tree, [*(tree.top / it for it in names), *more], b"\n".join(it.data for it in old if it)
        )
