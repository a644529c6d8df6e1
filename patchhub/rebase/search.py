"""Look through the rest of the target's tree for a file or code that has moved."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from patchhub.rebase.blobs import Blobs
from patchhub.rebase.hunks import Change, Hunk, Placement, is_text
from patchhub.rebase.ladder import moved, several, strayed
from patchhub.rebase.syntax import kind
from patchhub.rebase.text import Text, resemblance, telling
from patchhub.upstream import history
from patchhub.upstream.git import Entry, Snapshot

_PROBES = 12


class Search:
    """Only files that changed since the base can have received anything. With no base, any file can."""

    def __init__(self, blobs: Blobs, base: str | None, onto: Snapshot) -> None:
        self._blobs, self._base, self._onto = blobs, base, onto
        self.used = False

    @cached_property
    def _changed(self) -> dict[str, history.Versions]:
        self.used = True
        return history.differences(self._onto.repo, self._base, self._onto.commit)

    def renamed(self, change: Change) -> tuple[str, str | None] | None:
        """The file that a vanished file has become, and any reason to doubt that."""
        added = {path: new for path, (old, new) in self._changed.items() if new and not old}
        name = PurePosixPath(change.path).name
        blob = change.before.blob_id if change.before else ""
        scores = {path: 1.0 for path, entry in added.items() if entry.id == blob and change.old.data}
        keys = sorted(change.old.vocabulary)
        probes = keys[:: max(len(keys) // _PROBES, 1)]
        namesakes_first = sorted(added, key=lambda path: path.rpartition("/")[2] != name)
        for path in () if scores else namesakes_first:
            entry, namesake = added[path], path.rpartition("/")[2] == name
            if not namesake and max(scores.values(), default=0) >= 0.8:
                break
            alike = kind(path) == kind(change.path) or f"/{name.partition('.')[0]}." in f"/{path}"
            if alike and 5 * self._hits(entry, probes) > len(probes) and (text := self._text(path)):
                if (score := resemblance(change.old, text)) >= (0.3 if namesake else 0.5):
                    scores[path] = score
        ranked = sorted(scores, key=lambda p: (-scores[p] - 0.1 * (PurePosixPath(p).name == name), p))
        if not ranked:
            return None
        if len(ranked) > 1 and scores[ranked[1]] > scores[ranked[0]] - 0.15:
            return ranked[0], f"{change.path} is gone, and both {ranked[0]} and {ranked[1]} resemble it"
        if self._base is None and PurePosixPath(ranked[0]).name != name:
            return ranked[0], f"{change.path} is gone; with no base to compare, {ranked[0]} may be older"
        return ranked[0], None

    def new_folder(self, path: str) -> str | None:
        """For a path in a folder that upstream removed: where its neighbours went, or "" if nowhere."""
        folder, repo = path.rpartition("/")[0], self._onto.repo
        self.used = True
        if self._base is None or repo.entry(self._onto.commit, folder) or not repo.entry(self._base, folder):
            return None
        names = {p.rpartition("/")[2] for p in self._changed if p.rpartition("/")[0] == folder}
        added = (p.rpartition("/") for p, (old, _) in self._changed.items() if old is None)
        votes = Counter(parent for parent, _, name in added if name in names).most_common(1)
        return f"{votes[0][0]}/{path.rpartition('/')[2]}".lstrip("/") if votes else ""

    def elsewhere(self, hunk: Hunk, home: Text | None) -> Placement | None:
        """The hunk's place in another file."""
        found = list(self._places(hunk, home))
        best = [place for place in found if place.status != "review"] or found
        if not best:
            return None
        place = best[0]
        if len(best) > 1 and any(other.status != "upstreamed" for other in best):
            return several(next(other for other in best if other.status != "upstreamed"))
        doubt = strayed(place, home)
        if self._base is None:
            doubt = doubt or "with no base to compare, these lines may always have been in this other file"
        return replace(place, status="review", step="moved", evidence=doubt) if doubt else place

    def gained(self, like: str, key: bytes) -> Iterator[Text]:
        """The files of one kind that have come to hold a line since the base."""
        line = b"\n%s\n" % key
        for path, (old, new) in self._changed.items() if self._base else ():
            if kind(path) == kind(like) and line in self._blobs.squeezed(new):
                if line not in self._blobs.squeezed(old) and (text := self._text(path)):
                    yield text

    def _places(self, hunk: Hunk, home: Text | None) -> Iterator[Placement]:
        near = hunk.old.keys[max(hunk.start - 3, 0) : hunk.end + 3]
        probes = sorted({*filter(telling, [*near, *hunk.added_keys])}, key=len)[-_PROBES:]
        for path, (old, new) in self._changed.items():
            if not new or (home and path == home.path) or kind(path) != kind(hunk.old.path):
                continue
            if self._hits(new, probes) and (text := self._text(path)):
                yield from moved(hunk, text, self._blobs.text(path, old))

    def _hits(self, entry: Entry, keys: list[bytes]) -> int:
        squeezed = self._blobs.squeezed(entry)
        return sum(key in squeezed for key in keys)

    def _text(self, path: str) -> Text | None:
        file = self._onto.read(path)
        return Text(path, file.data) if file and is_text(file) else None
