"""A cache of file contents. Searches skip a blob that is missing or over the size limits."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from patchhub.diff.paths import parents
from patchhub.diff.tree import File
from patchhub.rebase.code.text import Text, squeeze
from patchhub.rebase.limits import MAX_LINES
from patchhub.upstream.git import history
from patchhub.upstream.git.process import TooLargeError
from patchhub.upstream.git.repo import FOLDER, SUBMODULE, Repo, Snapshot, TreeEntry

_BUDGET = 64 << 20
_FIRST_BATCH = 16  # small, to learn the average blob size
_BATCH = 500
_BATCH_BYTES = 16 << 20
_FEW_KEYS = 32  # up to this many, searching a blob is faster than splitting it
_FEW = 64  # up to this many, single reads are faster than starting git


def _searchable(data: bytes) -> bytes:
    is_long = len(data) > MAX_LINES and data.count(b"\n") > MAX_LINES
    return b"" if is_long or b"\0" in data else data


class Blobs:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._squeezed: dict[str, bytes] = {}
        self._size = 0

    def text(self, path: str, entry: TreeEntry | None) -> Text:
        return Text(path, _searchable(self._read(entry)) if entry else b"")

    def _read(self, entry: TreeEntry) -> bytes:
        try:
            found = self._repo.object(entry.id)
        except TooLargeError:
            return b""
        return found[1] if found else b""

    def squeezed(self, entry: TreeEntry | None) -> bytes:
        """A blob's non-blank lines without whitespace, each with a newline on both sides."""
        if entry is None:
            return b""
        if entry.id not in self._squeezed:
            self._keep(entry.id, self._read(entry))
        return self._squeezed[entry.id]

    def held(self, entry: TreeEntry | None, keys: set[bytes]) -> set[bytes]:
        """The keys that occur as lines of a blob."""
        squeezed = self.squeezed(entry)
        if len(keys) > _FEW_KEYS:
            return keys.intersection(squeezed.split())
        return {key for key in keys if b"\n%s\n" % key in squeezed}

    def prefetch(self, entries: Iterable[TreeEntry | None]) -> None:
        """Read many blobs at once, as far as they fit in the cache."""
        ids = list(dict.fromkeys(e.id for e in entries if e and e.id not in self._squeezed))
        if len(ids) > _FEW:
            ids = history.readable(self._repo, ids)
        done, count, read = 0, _FIRST_BATCH, 1
        while len(ids) > _FEW and done < len(ids) and 2 * self._size <= _BUDGET:
            for blob, data in history.contents(self._repo, ids[done : done + count]):
                self._keep(blob, data)
                read += len(data)
            done += count
            count = min(_BATCH, _BATCH_BYTES * done // read + 1)

    def _keep(self, blob: str, data: bytes) -> None:
        if self._size > _BUDGET:
            self._squeezed, self._size = {}, 0
        self._squeezed[blob] = b"\n%s\n" % b"\n".join(squeeze(data).split()) if _searchable(data) else b""
        self._size += len(self._squeezed[blob])


@dataclass(frozen=True)
class Target:
    """The tree that a patch is rebased onto."""

    snapshot: Snapshot
    blobs: Blobs

    def state(self, path: str) -> File | TreeEntry | None:
        """A value that identifies a path's content, without reading the blob."""
        tree = self.snapshot
        return tree.overlay[path] if path in tree.overlay else tree.repo.entry(tree.commit, path)

    def read(self, path: str) -> File | None:
        state = self.state(path)
        if isinstance(state, TreeEntry):
            return None if state.mode in {FOLDER, SUBMODULE} else self.snapshot.repo.file(state, path)
        return state

    def submodule(self, path: str) -> str | None:
        """The folder of a path that is a git submodule, if any."""
        states = ((folder, self.state(folder)) for folder in parents(path) if not self.state(path))
        return next((folder for folder, state in states if state and state.mode == SUBMODULE), None)

    def room(self, path: str) -> tuple[bool, bool]:
        """For a file to be created: whether its folder exists, and whether something is in its way."""
        folders = [self.state(folder) for folder in parents(path)]
        blocked = any(state and state.mode != FOLDER for state in folders)
        return all(folders), blocked or (self.state(path) is not None and self.read(path) is None)

    def paths(self) -> Collection[str]:
        return self.snapshot.paths()
