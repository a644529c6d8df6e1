"""Look through the rest of the target's tree for a file or code that has moved."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from patchhub.diff.paths import parents
from patchhub.rebase.blobs import Target
from patchhub.rebase.hunks import Change, Hunk, Placement, is_text
from patchhub.rebase.ladder import moved, several, strayed
from patchhub.rebase.syntax import kind
from patchhub.rebase.text import Text, resemblance, telling
from patchhub.upstream import history
from patchhub.upstream.git import FOLDER, Entry

_PROBES = 12


class Search:
    """Only files that changed since the base can have received anything. With no base, any file can.

    A search that is not `thorough` reads only files with the name or the bytes of the old one.
    `used` says that an answer depended on more than the files that the patch names.
    """

    def __init__(self, base: str | None, onto: Target, *, thorough: bool) -> None:
        self._base, self._onto, self._blobs = base, onto, onto.blobs
        self._repo, self._commit = onto.snapshot.repo, onto.snapshot.commit
        self._text = cache(self._read)
        self._was = cache(self._blobs.text)
        self._of_kind = cache(self._list_kind)
        self._thorough = thorough
        self.used = False

    @cached_property
    def _changed(self) -> dict[str, history.Versions]:
        self.used = True
        return history.differences(self._repo, self._base, self._commit)

    def renamed(self, change: Change) -> tuple[str, str | None] | None:
        """The file that a vanished file has become, and any reason to doubt that."""
        name = _name(change.path)
        scores = self._heirs(change)
        ranked = sorted(scores, key=lambda path: (-scores[path] - 0.1 * (_name(path) == name), path))
        if not ranked:
            return None
        if len(ranked) > 1 and scores[ranked[1]] > scores[ranked[0]] - 0.15:
            return ranked[0], f"{change.path} is gone, and both {ranked[0]} and {ranked[1]} resemble it"
        if self._base is None and _name(ranked[0]) != name:
            return ranked[0], f"{change.path} is gone; with no base to compare, {ranked[0]} may be older"
        return ranked[0], None

    def new_folder(self, path: str) -> str | None:
        """For a path in a folder that upstream removed: where its neighbours went, or "" if nowhere."""
        folder, repo = path.rpartition("/")[0], self._repo
        if self._base is None or repo.entry(self._commit, folder) or not repo.entry(self._base, folder):
            return None
        names = {_name(other) for other in self._changed if other.rpartition("/")[0] == folder}
        added = (other.rpartition("/") for other, (old, _) in self._changed.items() if old is None)
        votes = Counter(parent for parent, _, name in added if name in names).most_common(1)
        return f"{votes[0][0]}/{_name(path)}".lstrip("/") if votes else ""

    def cleared(self, path: str) -> bool:
        """Whether the same thing was in a path's way at the base, so that the patch itself removes it."""
        self.used = True
        spots = [*parents(path), path]
        base = [self._repo.entry(self._base, spot) if self._base else None for spot in spots]
        return any(
            was and was == self._onto.state(spot) and (spot == path or was.mode != FOLDER)
            for spot, was in zip(spots, base, strict=True)
        )

    def elsewhere(self, hunk: Hunk, home: Text | None) -> Placement | None:
        """The hunk's place in another file."""
        found = list(self._places(hunk, home)) if self._thorough else []
        best = [place for place in found if place.status != "review"] or found
        if not best:
            return None
        if len(best) > 1 and (needed := [place for place in best if place.lines is not None]):
            return several(needed[0])
        doubt = strayed(best[0], home)
        if self._base is None:
            doubt = doubt or "with no base to compare, these lines may always have been in this other file"
        return replace(best[0], status="review", step="moved", evidence=doubt) if doubt else best[0]

    def gained(self, folder: str, like: str, key: bytes) -> Iterator[str]:
        """The files of one kind under a folder that have come to hold a line since the base."""
        changed = history.differences(self._repo, self._base, self._commit, folder) if self._base else {}
        line = b"\n%s\n" % key
        alike = {path: versions for path, versions in changed.items() if kind(path) == kind(like)}
        self._blobs.prefetch(new for _, new in alike.values())
        for path, (old, new) in alike.items():
            if line in self._blobs.squeezed(new) and line not in self._blobs.squeezed(old):
                yield path

    def _heirs(self, change: Change) -> dict[str, float]:
        """New files that resemble the old one. Others are read only if no namesake will do."""
        added = {path: new for path, (old, new) in self._changed.items() if new and not old}
        blob = change.before.blob_id if change.before and change.before.data else ""
        if same := {path: 1.0 for path, entry in added.items() if entry.id == blob}:
            return same
        name = _name(change.path)
        namesakes = {path: entry for path, entry in added.items() if _name(path) == name}
        scores = self._resembling(change.old, namesakes, 0.3)
        if self._thorough and max(scores.values(), default=0) < 0.8:
            stem = name.partition(".")[0]
            others = {
                p: e for p, e in added.items() if kind(p) == kind(name) or _name(p).partition(".")[0] == stem
            }
            scores |= self._resembling(change.old, others, 0.5)
        return scores

    def _resembling(self, old: Text, files: dict[str, Entry], least: float) -> dict[str, float]:
        keys = sorted(old.vocabulary)
        probes = keys[:: max(len(keys) // _PROBES, 1)]
        self._blobs.prefetch(files.values())
        likely = (path for path, entry in files.items() if 5 * self._hits(entry, probes) > len(probes))
        scores = {path: resemblance(old, text) for path in likely if (text := self._text(path))}
        return {path: score for path, score in scores.items() if score >= least}

    def _places(self, hunk: Hunk, home: Text | None) -> Iterator[Placement]:
        old = hunk.old
        around = old.keys[old.solid(hunk.start - 1, -1) :][:1], old.keys[old.solid(hunk.end, 1) :][:1]
        needs = [hunk.removed_keys, hunk.added_keys] if hunk.removed_keys else [*around, hunk.added_keys]
        probes = [b"\n%s\n" % b"\n".join(keys) for keys in needs if any(map(telling, keys))]
        for path, (was, now) in self._of_kind(kind(old.path)).items():
            if (home is None or path != home.path) and self._hits(now, probes) and (text := self._text(path)):
                yield from filter(None, [moved(hunk, text, self._was(path, was))])

    def _list_kind(self, wanted: str) -> dict[str, history.Versions]:
        files = {path: pair for path, pair in self._changed.items() if pair[1] and kind(path) == wanted}
        self._blobs.prefetch(new for _, new in files.values())
        return files

    def _hits(self, entry: Entry | None, keys: list[bytes]) -> int:
        squeezed = self._blobs.squeezed(entry)
        return sum(key in squeezed for key in keys)

    def _read(self, path: str) -> Text | None:
        file = self._onto.read(path)
        return Text(path, file.data) if file and is_text(file) else None


def _name(path: str) -> str:
    return path.rpartition("/")[2]
