"""File contents for searches, which pass over a blob that the repository lacks."""

from patchhub.rebase.text import Text, squeeze
from patchhub.upstream.git import Entry, Repo

_BUDGET = 64 << 20


class Blobs:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._squeezed: dict[str, bytes] = {}
        self._size = 0

    def text(self, path: str, entry: Entry | None) -> Text:
        return Text(path, self._read(entry))

    def squeezed(self, entry: Entry | None) -> bytes:
        """The keys of the lines that are not blank, each with a line end on both sides."""
        if entry is None:
            return b""
        if entry.id not in self._squeezed:
            if self._size > _BUDGET:
                self._squeezed, self._size = {}, 0
            self._squeezed[entry.id] = b"\n%s\n" % b"\n".join(squeeze(self._read(entry)).split())
            self._size += len(self._squeezed[entry.id])
        return self._squeezed[entry.id]

    def _read(self, entry: Entry | None) -> bytes:
        found = entry and self._repo.object(entry.id)
        return found[1] if found and b"\0" not in found[1] else b""
