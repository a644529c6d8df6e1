"""Look through the rest of the target's tree for a file or code that has moved."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from posixpath import basename

from patchhub.diff.memoize import memoize
from patchhub.diff.paths import parents
from patchhub.rebase.blobs import Target
from patchhub.rebase.code.syntax import kind
from patchhub.rebase.code.text import Text, is_distinctive, keys_of, resemblance
from patchhub.rebase.hunks import FileChange, Hunk, Placement, is_text
from patchhub.rebase.place.placer import ambiguous, find_moved, wrong_function
from patchhub.rebase.steps import Step
from patchhub.upstream.git import history
from patchhub.upstream.git.repo import FOLDER, Snapshot, TreeEntry

_PROBES = 12
_COPIED = 0.98  # a file this like another is its copy, the first half of a move
_SCANS = 32  # searches of the changed files, after which an index of them is cheaper

Coexisting = Callable[[str, str], history.Versions | None]
"""As `Timeline.coexisting`, for one target."""


class MovedCodeSearch:
    """Searches the files that changed since the base, or all files if the base is unknown.

    A search that is not `thorough` reads only files with the old file's name or content. `used` is set once a
    result depends on files that the patch does not name, which matters for caching.
    """

    def __init__(
        self,
        base: str | None,
        onto: Target,
        changes: Sequence[FileChange],
        coexisting: Coexisting,
        *,
        thorough: bool,
    ) -> None:
        self._changes, self._scans = changes, 0
        self._base, self._onto, self._blobs, self._coexisting = base, onto, onto.blobs, coexisting
        self._repo, self._commit = onto.snapshot.repo, onto.snapshot.commit
        self._was = cache(self._blobs.text)
        self._thorough = thorough
        self.used = False

    @cached_property
    def _changed(self) -> dict[str, history.Versions]:
        self.used = True
        return history.differences(self._repo, self._base, self._commit)

    def renamed(self, change: FileChange) -> tuple[str, str | None] | None:
        """The new path of a file that is gone, and any reason to doubt it."""
        name = basename(change.path)
        scores = self._rename_scores(change)
        ranked = sorted(scores, key=lambda path: (-scores[path] - 0.1 * (basename(path) == name), path))
        if not ranked:
            return None
        return ranked[0], self._rename_doubt(change.path, ranked, scores)

    def _rename_doubt(self, gone: str, ranked: Sequence[str], scores: dict[str, float]) -> str | None:
        best, same_name = ranked[0], basename(ranked[0]) == basename(gone)
        if len(ranked) > 1 and scores[ranked[1]] > scores[best] - 0.15:
            return f"{gone} is gone, and both {best} and {ranked[1]} resemble it"
        if self._base is None and not same_name:
            return f"{gone} is gone; with no base to compare, {best} may be older"
        if (beside := self._beside(gone, best)) and resemblance(*beside) < _COPIED:
            return f"{gone} is gone; {best} resembles it, but upstream had both at once"
        is_unlike = scores[best] < (0.5 if same_name else 0.8)
        if (is_unlike and not self._has_history) or self._is_one_of_many(gone, best):
            return f"{gone} is gone; with no history to read, {best} may only resemble it"
        return None

    @cached_property
    def _has_history(self) -> bool:
        return bool(history.first_parent(self._repo, self._commit))

    @memoize
    def _is_one_of_many(self, gone: str, other: str) -> bool:
        """Each Makefile.am is much like the next, so only history or its folder tells which one it is."""
        is_same_folder = gone.split("/")[-2:] == other.split("/")[-2:]
        if basename(gone) != basename(other) or is_same_folder or self._has_history:
            return False
        paths = Snapshot(self._repo, self._commit).paths()
        return sum(basename(it) == basename(gone) for it in paths) > 1

    def is_moved_by_patch(self, deleted: FileChange) -> bool:
        """Whether the patch adds much of a file that it deletes to other files."""
        added = {key for change in self._changes for key in change.added_text.vocabulary}
        return 4 * len(deleted.old.vocabulary & added) > len(deleted.old.vocabulary)

    @memoize
    def _beside(self, gone: str, other: str) -> tuple[Text, Text] | None:
        found = self._coexisting(gone, other)
        return (self._was(gone, found[0]), self._was(other, found[1])) if found else None

    def new_folder(self, path: str) -> str | None:
        """For a path in a folder that upstream removed: where its neighbours went, or "" if nowhere."""
        folder, repo = path.rpartition("/")[0], self._repo
        if self._base is None or repo.entry(self._commit, folder) or not repo.entry(self._base, folder):
            return None
        moved_to = self._new_parent(folder)
        return "" if moved_to is None else f"{moved_to}/{basename(path)}".lstrip("/")

    @memoize
    def _new_parent(self, folder: str) -> str | None:
        inside = history.differences(self._repo, self._base, self._commit, folder)
        names = {basename(path) for path in inside if path.rpartition("/")[0] == folder}
        added = (path for name in names for path in self._added(basename).get(name, ()))
        votes = Counter(path.rpartition("/")[0] for path in sorted(added, key=_in_tree_order)).most_common(1)
        return votes[0][0] if votes else None

    def cleared(self, path: str) -> bool:
        """Whether the entry that blocks a path was at the base too, so the patch itself removes it."""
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
            return ambiguous(needed[0])
        doubt = wrong_function(best[0], home)
        beside = self._beside(hunk.old.path, best[0].new.path) if home is None else None
        if beside and find_moved(hunk, beside[1]) and resemblance(*beside) < _COPIED:
            doubt = doubt or f"{best[0].new.path} had these lines too before upstream deleted this file"
        if self._is_one_of_many(hunk.old.path, best[0].new.path):
            doubt = doubt or f"with no history to read, {best[0].new.path} may only resemble this file"
        if self._base is None:
            doubt = doubt or "with no base to compare, these lines may always have been in this other file"
        return best[0].with_doubt(Step.MOVED, doubt) if doubt else best[0]

    @memoize
    def _added(self, trait: Callable[[str], str]) -> dict[str, dict[str, TreeEntry]]:
        """The files that upstream added, grouped by a function of their path."""
        groups: dict[str, dict[str, TreeEntry]] = {}
        for path, (old, new) in self._changed.items():
            if new and not old:
                groups.setdefault(trait(path), {})[path] = new
        return groups

    def _blob_id(self, path: str) -> str:
        new = self._changed[path][1]
        return new.id if new else ""

    def _rename_scores(self, change: FileChange) -> dict[str, float]:
        """Score the added files that resemble the old one. Files with the same name are tried first."""
        blob = change.before.blob_id if change.before and change.before.data else ""
        if same := self._added(self._blob_id).get(blob):
            return dict.fromkeys(same, 1.0)
        path, old = change.path, change.old
        scores = self._resembling(old, self._added(basename).get(basename(path), {}), 0.3)
        if self._thorough and max(scores.values(), default=0) < 0.8:
            scores |= self._resembling(old, self._added(kind).get(kind(path), {}), 0.5)
            others = self._added(_stem).get(_stem(path), {})
            scores |= self._resembling(old, {p: e for p, e in others.items() if kind(p) != kind(path)}, 0.5)
        return scores

    def _resembling(self, old: Text, files: dict[str, TreeEntry], least: float) -> dict[str, float]:
        keys = sorted(old.vocabulary)
        probes = keys[:: max(len(keys) // _PROBES, 1)]
        if len(files) > _SCANS and kind(next(iter(files))) == kind(old.path) and self._is_indexed():
            # A file that is similar enough must have at least one of the rarer lines.
            holders = sorted((self._holders(kind(old.path)).get(key, []) for key in keys), key=len)
            rarer = holders[: len(keys) - int(len(keys) * least / (2 - least)) + 1]
            files = {path: files[path] for paths in rarer for path in paths if path in files}
        self._blobs.prefetch(files.values())
        likely = (path for path, entry in files.items() if 5 * self._hits(entry, probes) > len(probes))
        scores = {path: resemblance(old, text) for path in likely if (text := self._text(path))}
        return {path: score for path, score in scores.items() if score >= least}

    def _places(self, hunk: Hunk, home: Text | None) -> Iterator[Placement]:
        old = hunk.old
        around = [keys_of(old.line(hunk.with_neighbours[end])) for end in (0, -1)]
        needs = [hunk.removed_keys, hunk.added_keys] if hunk.removed_keys else [*around, hunk.added_keys]
        needs = [keys for keys in needs if any(map(is_distinctive, keys))]
        files = self._of_kind(kind(old.path))
        for path in self._holding(needs, kind(old.path), home.path if home else ""):
            if text := self._text(path):
                yield from filter(None, [find_moved(hunk, text, self._was(path, files[path][0]))])

    def _holding(self, runs: Sequence[Sequence[bytes]], like: str, but: str) -> Iterator[str]:
        """The changed files of one type, except `but`, that contain one of these runs of lines."""
        if not self._is_indexed():
            probes = [b"\n%s\n" % b"\n".join(keys) for keys in runs]
            return (p for p, (_, now) in self._of_kind(like).items() if p != but and self._hits(now, probes))
        holders = self._holders(like)
        likely = {path for keys in runs for path in min((holders.get(key, []) for key in keys), key=len)}
        texts = filter(None, map(self._text, sorted(likely - {but}, key=_in_tree_order)))
        return (text.path for text in texts if any(map(text.find, runs)))

    def _is_indexed(self) -> bool:
        self._scans += 1
        return self._scans > _SCANS

    @memoize
    def _holders(self, like: str) -> dict[bytes, list[str]]:
        """An index from each line of the patch's files of one type to the changed files that contain it."""
        changes = [change for change in self._changes if kind(change.path) == like]
        wanted = {key for change in changes for text in (change.old, change.ours) for key in text.keys}
        holders: dict[bytes, list[str]] = {}
        for path, (_, now) in self._of_kind(like).items():
            for key in self._blobs.held(now, wanted):
                holders.setdefault(key, []).append(path)
        return holders

    @memoize
    def _of_kind(self, wanted: str) -> dict[str, history.Versions]:
        files = {path: pair for path, pair in self._changed.items() if pair[1] and kind(path) == wanted}
        self._blobs.prefetch(new for _, new in files.values())
        return files

    def _hits(self, entry: TreeEntry | None, keys: list[bytes]) -> int:
        squeezed = self._blobs.squeezed(entry)
        return sum(key in squeezed for key in keys)

    @memoize
    def _text(self, path: str) -> Text | None:
        file = self._onto.read(path)
        return Text(path, file.data) if file and is_text(file) else None


def _stem(path: str) -> str:
    return basename(path).partition(".")[0]


def _in_tree_order(path: str) -> list[str]:
    return path.split("/")
