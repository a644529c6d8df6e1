"""Read-only access to a git repository."""

import os
import re
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple, Self

from patchhub.diff.tree import File, Files
from patchhub.errors import InputError, NotFoundError, PatchhubError
from patchhub.upstream.git.process import Batch, TooLargeError, run_git

FOLDER = 0o040000
SUBMODULE = 0o160000
_FILES_BUDGET = 32 << 20


class MissingObjectError(PatchhubError):
    """The repository lists a file but lacks its content, as a partial clone may."""


class TreeEntry(NamedTuple):
    mode: int
    id: str


@lru_cache(maxsize=1 << 15)
def _tree_row(row: bytes) -> tuple[str, TreeEntry]:
    """Cached, because a folder's versions share most of their rows."""
    head, _, raw = row.partition(b"\0")
    mode, _, name = head.partition(b" ")
    return os.fsdecode(name), TreeEntry(int(mode, 8), raw.hex())


def git_dir(path: Path) -> Path | None:
    dot = path / ".git"
    if dot.is_file():  # a linked work tree or a submodule
        return (path / dot.read_text().removeprefix("gitdir:").strip()).resolve()
    for place in (dot, path):
        if (place / "HEAD").is_file() and ((place / "objects").is_dir() or (place / "commondir").is_file()):
            return place
    return None


class Repo:
    """A repository that is read in place: never fetched from, never written to."""

    def __init__(self, path: Path) -> None:
        found = git_dir(path.resolve())
        if found is None:
            raise InputError(
                f"{path} is not a git repository.",
                hint="Give the top folder of a clone, or a bare repository.",
            )
        self.git_dir = found
        self._lock = threading.Lock()
        self._batch: Batch | None = None
        self._folders: dict[str, dict[str, TreeEntry]] = {}
        self._roots: dict[str, str] = {}
        self._files: dict[TreeEntry, File] = {}
        self._files_size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if batch := self._batch:
            self._batch = None
            batch.close()

    def run(self, *args: str, data: bytes | None = None, ok: Collection[int] = (0,)) -> bytes:
        """Run a git command that only reads."""
        return run_git([f"--git-dir={self.git_dir}", *args], data=data, ok=ok)

    def object(self, name: str, out: IO[bytes] | None = None) -> tuple[str, bytes] | None:
        """The id and content of an object. With `out`, the content is streamed there instead."""
        if "\n" in name:
            return None
        with self._lock:
            batch = self._batch = self._batch or Batch(self.git_dir)
            try:
                found = batch.read(name, out)
                stderr = "" if found else batch.new_errors()
            finally:
                if not batch.is_ready:  # in a partial clone, git ends when it may not fetch an object
                    self.close()
        if stderr:
            self._unreadable(name, stderr)
        return found

    def _unreadable(self, name: str, stderr: str) -> None:
        """Called when git complains about an object. In a user's own clone, that is not an error."""

    def _missing_error(self, what: str, hint: str) -> PatchhubError:
        return MissingObjectError(f"{self.git_dir} lacks {what}.", hint=hint)

    def find(self, revision: str) -> str | None:
        """The commit that a revision names. A tag wins over a branch of the same name."""
        for name in (f"refs/tags/{revision}", revision):
            if found := self.object(f"{name}^{{commit}}"):
                return found[0]
        return None

    def commit(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        raise NotFoundError(
            f"{self.git_dir} has no tag, branch or commit {revision!r}.",
            hint="Check the spelling, or fetch it into the repository first.",
        )

    def refs(self, *prefixes: str) -> dict[str, str]:
        """The commits that the refs under `prefixes` lead to, by full name."""
        fields = "%(refname) %(objecttype) %(objectname) %(*objecttype) %(*objectname)"
        refs = {}
        for line in os.fsdecode(self.run("for-each-ref", f"--format={fields}", *prefixes)).split("\n")[:-1]:
            name, kind, target, inner_kind, inner = line.split(" ")
            if commit := target if kind == "commit" else inner if inner_kind == "commit" else self.find(name):
                refs[name] = commit
        return refs

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.run("merge-base", older, newer, ok=(0, 1)).decode().strip() == older

    def folder(self, tree_id: str) -> Mapping[str, TreeEntry]:
        """The entries of one tree object, by name."""
        if tree_id not in self._folders:
            found = self.object(tree_id)
            if found is None:
                raise self._missing_error(f"the tree {tree_id}", "Use a complete clone.")
            pattern = re.compile(rb"\d+ [^\0]+\0.{%d}" % (len(tree_id) // 2), re.DOTALL)
            self._folders[tree_id] = dict(map(_tree_row, pattern.findall(found[1])))
        return self._folders[tree_id]

    def entry(self, commit: str, path: str) -> TreeEntry | None:
        """A commit's entry for a path, without reading a blob. The empty path is the root."""
        if commit not in self._roots:
            root = self.object(f"{commit}^{{tree}}")
            if root is None:
                if self.find(commit):
                    raise self._missing_error(f"the tree of {commit}", "Use a complete clone.")
                raise MissingObjectError(
                    f"{self.git_dir} lacks the commit {commit}.", hint="Fetch it, or use a complete clone."
                )
            self._roots[commit] = root[0]
        entry: TreeEntry | None = TreeEntry(FOLDER, self._roots[commit])
        for name in path.split("/") if path else ():
            entry = self.folder(entry.id).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def entries(self, commit: str, folder: str = "") -> dict[str, TreeEntry]:
        """Every file and submodule under a folder, by its path from that folder."""
        top = self.entry(commit, folder)
        if top is None or top.mode != FOLDER:
            return {}
        entries = {}
        for row in self.run("ls-tree", "-r", "-z", top.id).split(b"\0")[:-1]:
            info, path = row.split(b"\t", 1)
            mode, _, object_id = info.split()
            entries[os.fsdecode(path)] = TreeEntry(int(mode, 8), object_id.decode())
        return entries

    def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """In bytes, without reading the objects."""
        asked = "".join(f"{it}\n" for it in ids).encode()
        rows = self.run("cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)", data=asked)
        return {name: int(size) for name, size in re.findall(r"(\w+) (\d+)\n", rows.decode())}

    def file(self, entry: TreeEntry, path: str, out: IO[bytes] | None = None) -> File:
        """Cached, since releases share most files. With `out`, the content is streamed there instead."""
        if out:
            return self._read_file(entry, path, out)
        if (file := self._files.get(entry)) is None:
            if self._files_size > _FILES_BUDGET:
                self._files, self._files_size = {}, 0
            file = self._files[entry] = self._read_file(entry, path, None)
            self._files_size += len(file.data)
        return file

    def _read_file(self, entry: TreeEntry, path: str, out: IO[bytes] | None) -> File:
        try:
            found = self.object(entry.id, out)
        except TooLargeError:
            raise TooLargeError.of(path) from None
        if found is None:
            what = f"the content of {path} (blob {entry.id[:12]})"
            raise self._missing_error(what, "Use a clone that has it, or the upstream's URL.")
        return File(found[1], entry.mode)


@dataclass(frozen=True)
class Snapshot:
    """A commit's tree, with the changes of earlier patches laid over it in memory."""

    repo: Repo
    commit: str
    overlay: Files = field(default_factory=dict)

    def read(self, path: str) -> File | None:
        if path in self.overlay:
            return self.overlay[path]
        entry = self.repo.entry(self.commit, path)
        return None if entry is None or entry.mode in {FOLDER, SUBMODULE} else self.repo.file(entry, path)

    def paths(self) -> Collection[str]:
        committed = {p for p, entry in self.repo.entries(self.commit).items() if entry.mode != SUBMODULE}
        return {p for p in committed | self.overlay.keys() if self.overlay.get(p, p) is not None}

    def changed(self, files: Files) -> "Snapshot":
        return replace(self, overlay={**self.overlay, **files})
