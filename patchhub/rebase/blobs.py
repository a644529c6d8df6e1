"""File contents, read once. A search passes over a blob that the repository lacks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from patchhub.diff.paths import parents
from patchhub.diff.tree import File
from patchhub.rebase.text import Text, squeeze
from patchhub.upstream import history
from patchhub.upstream.git import FOLDER, SUBMODULE, Entry, Repo, Snapshot

_BUDGET = 64 << 20
_BATCH = 500
_FEW = 64  # blobs that are quicker to ask for one by one than to start git for


class Blobs:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._squeezed: dict[str, bytes] = {}
        self._size = 0
        self.file = lru_cache(maxsize=256)(repo.file)

    def text(self, path: str, entry: Entry | None) -> Text:
        found = entry and self._repo.object(entry.id)
        return Text(path, found[1] if found and b"\0" not in found[1] else b"")

    def squeezed(self, entry: Entry | None) -> bytes:
        """The keys of the lines that are not blank, each with a line end on both sides."""
        if entry is None:
            return b""
        if entry.id not in self._squeezed:
            found = self._repo.object(entry.id)
            self._keep(entry.id, found[1] if found else b"")
        return self._squeezed[entry.id]

    def prefetch(self, entries: Iterable[Entry | None]) -> None:
        """Read many blobs at once, as far as they fit in the cache."""
        ids = list(dict.fromkeys(e.id for e in entries if e and e.id not in self._squeezed))
        for start in range(0, len(ids) if len(ids) > _FEW else 0, _BATCH):
            if 2 * self._size > _BUDGET:
                return
            for blob, data in history.contents(self._repo, ids[start : start + _BATCH]):
                self._keep(blob, data)

    def _keep(self, blob: str, data: bytes) -> None:
        if self._size > _BUDGET:
            self._squeezed, self._size = {}, 0
        self._squeezed[blob] = b"" if b"\0" in data else b"\n%s\n" % b"\n".join(squeeze(data).split())
        self._size += len(self._squeezed[blob])


@dataclass(frozen=True)
class Target:
    """The tree that a patch is carried to."""

    snapshot: Snapshot
    blobs: Blobs

    def state(self, path: str) -> File | Entry | None:
        """What stands for a path's content, at no cost."""
        tree = self.snapshot
        return tree.overlay[path] if path in tree.overlay else tree.repo.entry(tree.commit, path)

    def read(self, path: str) -> File | None:
        state = self.state(path)
        if isinstance(state, Entry):
            return None if state.mode in {FOLDER, SUBMODULE} else self.blobs.file(state, path)
        return state

    def room(self, path: str) -> tuple[bool, bool]:
        """For a file to be created: whether its folder exists, and whether something is in its way."""
        folders = [self.state(folder) for folder in parents(path)]
        blocked = any(state and state.mode != FOLDER for state in folders)
        return all(folders), blocked or (self.state(path) is not None and self.read(path) is None)

    def paths(self) -> Collection[str]:
        return self.snapshot.paths()
