"""Finds the upstream commits that contain a patch. Even one that the patch names needs a matching diff."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Literal, get_args

from patchhub.diff import Provenance
from patchhub.rebase.blobs import Blobs
from patchhub.rebase.code.incidental import is_about_code
from patchhub.rebase.code.syntax import kind
from patchhub.rebase.history.commit_diff import CommitDiff, net_of
from patchhub.rebase.history.commit_messages import NamedCommit, named_commits
from patchhub.rebase.history.timeline import Timeline
from patchhub.rebase.hunks import FileChange, Hunk
from patchhub.rebase.place.placer import FilePlacer
from patchhub.upstream.git import history
from patchhub.upstream.git.history import Commit, FileChanges, Versions

Homes = Mapping[str, Sequence[FileChange]]
"""For each path, old or new, the patch's changes that belong in that file."""

_Grade = Literal["taken", "revised", "rewritten", "disputed", ""]

_COMPARISONS = 200  # of a file with a commit; after that, only named commits are read
_MOST_FILES = 40
_MOST_NAMED = 20
_MOST_PROBES = 24
_MOST_RELOCATED = 6
_RELATED = 0.25
_ALIKE = 0.6


@dataclass(frozen=True)
class Candidate:
    """A commit that contains part of the patch, or that the patch names.

    It has the hunks in `taken` line for line, makes a similar change for those in `revised`, and replaces the
    lines of those in `rewritten` in some other way. Those in `disputed` it has with another meaning, or in
    another function.
    """

    commit: str
    name: NamedCommit | None
    taken: frozenset[Hunk]
    revised: frozenset[Hunk]
    rewritten: frozenset[Hunk]
    disputed: frozenset[Hunk]
    share: float
    undone: bool = False
    """In some file, a later commit only undid part of the patch."""
    restored: frozenset[Hunk] = frozenset()
    """The hunks whose old code a later commit put back."""
    excerpt: bool = False
    """Apart from tests and docs, the commit's change is a subset of the patch's."""
    reworked: frozenset[str] = frozenset()
    """The patch's files in which a named commit makes changes that the patch does not."""
    is_release: bool = False
    """It is an archive, so it holds many commits and no message."""

    @property
    def is_certain(self) -> bool:
        """Whether the commit is this very patch, perhaps revised."""
        return self.name is not None and self.name.certain


@dataclass(frozen=True)
class _Rollback:
    """A later commit that undoes part of the patch, all of it (`reverts`), or puts old code back."""

    commit: str
    undoes_part: bool
    reverts: bool
    restored: frozenset[Hunk]


@dataclass(frozen=True)
class _Later:
    """The commits after a candidate that say they revert it, and those whose lines undo some of it."""

    reverts: Sequence[str]
    rollbacks: Sequence[_Rollback]


class CommitSearch:
    """Finds the candidates for one patch, and caches them."""

    def __init__(
        self, timeline: Timeline, blobs: Blobs, changes: Sequence[FileChange], names: Provenance
    ) -> None:
        self._timeline, self._blobs, self._changes = timeline, blobs, changes
        self._names = names
        self._budget = 0
        self._sizes = {h: len(h.added_keys) + len(h.removed_keys) for change in changes for h in change.hunks}
        self._size = max(sum(self._sizes.values()), 1)
        self._examined: dict[tuple[str, ...], dict[str, Candidate | None]] = {}
        self._searched: dict[tuple[str, ...], list[tuple[Candidate, _Later]]] = {}

    def find(self, onto: str, homes: Homes) -> list[Candidate]:
        """The candidates that are ancestors of `onto` and have not been reverted there."""
        view = self._timeline.view(onto)
        if (view, *homes) not in self._searched:
            self._searched[view, *homes] = list(self._search(view, homes))
        candidates = []
        for found, later in self._searched[view, *homes]:
            if not self._timeline.reaches(found.commit, onto):
                continue
            rollbacks = [it for it in later.rollbacks if self._timeline.reaches(it.commit, onto)]
            undoing = (*later.reverts, *(it.commit for it in rollbacks if it.reverts))
            if not any(self._is_in_effect(commit, onto) for commit in undoing):
                restored = frozenset(hunk for it in rollbacks for hunk in it.restored)
                undone = any(it.undoes_part for it in rollbacks)
                candidates.append(replace(found, undone=undone, restored=restored))
        return candidates

    def _is_in_effect(self, commit: str, onto: str) -> bool:
        undoing = self._timeline.reverts(commit, onto)
        return self._timeline.reaches(commit, onto) and not any(self._is_in_effect(c, onto) for c in undoing)

    def _search(self, view: str, homes: Homes) -> Iterator[tuple[Candidate, _Later]]:
        self._budget = _COMPARISONS + 2 * len(self._changes)
        commits, examined = self._timeline.commits(view), self._examined.setdefault(tuple(homes), {})
        named = dict(islice(named_commits(self._names, commits), _MOST_NAMED))
        if len(named) < len(self._names.subjects) > 1:  # a mailbox, of which some commits are not upstream
            named = {commit: name._replace(certain=False) for commit, name in named.items()}
        touches = self._timeline.touches(view, homes)
        self._blobs.prefetch(entry for touch in touches for pair in touch.files.values() for entry in pair)
        changed = {touch.commit: touch.files for touch in touches}
        order = {commit: number for number, commit in enumerate(changed)}
        rollback = cache(lambda number: self._rollback(touches[number], commits, homes))
        for commit in dict.fromkeys([*named, *changed]):
            if commit not in examined:
                files = self._files(commit, homes) if commit in named else changed[commit]
                examined[commit] = self._examine(commit, files, named.get(commit), homes)
            if found := examined[commit]:
                later = filter(None, map(rollback, range(order.get(commit, len(touches)) + 1, len(touches))))
                yield found, _Later(self._timeline.reverts(commit, view), list(later))

    def _rollback(self, touch: FileChanges, commits: Mapping[str, Commit], homes: Homes) -> _Rollback | None:
        undoes_part = self._undoes_part(touch, commits.get(touch.commit), homes)
        restored = frozenset(self._restored(touch, homes))
        if not undoes_part and not restored:
            return None
        return _Rollback(touch.commit, undoes_part, undoes_part and self._undoes_all(touch, homes), restored)

    def _files(self, commit: str, homes: Homes) -> dict[str, Versions]:
        """A commit's changed files, the patch's paths first. The code may have had another path then."""
        repo = self._timeline.repo
        changed = history.differences(repo, history.first_parent(repo, commit), commit)
        paths = sorted(changed, key=lambda path: path not in homes)
        return {path: changed[path] for path in paths[: len(homes) + _MOST_FILES]}

    def _examine(
        self, commit: str, files: Mapping[str, Versions], name: NamedCommit | None, homes: Homes
    ) -> Candidate | None:
        grades: dict[_Grade, set[Hunk]] = {grade: set() for grade in get_args(_Grade)}
        shares: dict[Hunk, float] = {}
        for path, versions in files.items():
            trusted = name is not None and path in homes
            changes = [
                c for c in homes.get(path) or self._relocatable(path, files) if versions[1] or c.after is None
            ]
            changes = [c for c in changes if trusted or (self._budget > 0 and self._probe(c, versions))]
            changes = [c for c in changes if path in homes or not self._still_needed(c, commit)]
            self._budget -= len(changes)
            if changes:
                delta = CommitDiff(*(self._blobs.text(path, entry) for entry in versions))
                rows = (row for c in changes for row in _grade_hunks(c, delta, trusted=trusted))
                for hunk, grade, share in rows:
                    grades[grade].add(hunk)
                    shares[hunk] = max(share, shares.get(hunk, 0.0))
        share = sum(self._sizes[hunk] * part for hunk, part in shares.items()) / self._size
        if not grades["taken"] and not (name and (name.certain or share >= _RELATED)):
            return None
        taken, revised, rewritten, disputed, _ = map(frozenset, grades.values())
        found = Candidate(
            commit,
            name,
            taken,
            revised,
            rewritten,
            disputed,
            share,
            is_release=self._timeline.is_archive(commit),
        )
        return self._with_extras(found, files, homes) if name else found

    def _with_extras(self, found: Candidate, files: Mapping[str, Versions], homes: Homes) -> Candidate:
        """Note what a commit changes beyond the patch."""
        extras = [
            path
            for path, (old, new) in files.items()
            if not any(self._inverse(path, (new, old), change) for change in homes.get(path, ()))
        ]
        excerpt = all(path not in homes and is_about_code(path) for path in extras)
        reworked = frozenset(change.path for path in extras for change in homes.get(path, ()))
        return replace(found, excerpt=excerpt, reworked=reworked)

    def _relocatable(self, path: str, files: Collection[str]) -> list[FileChange]:
        """The changes that may belong in this other file. If there are many, the file name must match."""
        movable = [c for c in self._changes if c.path not in files and kind(c.path) == kind(path)]
        name = path.rpartition("/")[2]
        return [c for c in movable if len(movable) <= _MOST_RELOCATED or c.path.rpartition("/")[2] == name]

    def _still_needed(self, change: FileChange, commit: str) -> bool:
        """Whether a change still applies to its own file after a commit, which then only changed a copy."""
        entry = self._timeline.repo.entry(commit, change.path)
        places = map(FilePlacer(change, self._blobs.text(change.path, entry)).safe_place, change.hunks)
        return entry is not None and all(place and place.status == "rebased" for place in places)

    def _probe(self, change: FileChange, versions: Versions) -> bool:
        """A quick filter: the commit adds or removes some hunk's longest line, as the patch does."""
        old, new = (self._blobs.squeezed(entry) for entry in versions)
        for hunk in change.hunks[:_MOST_PROBES]:
            gained, lost = net_of(hunk)
            if gained or lost:
                line = b"\n%s\n" % max(gained or lost, key=len)
                if (new.count(line) - old.count(line)) * (1 if gained else -1) > 0:
                    return True
            elif not hunk.blank and old == new:
                return True
        return False

    def _undoes_part(self, touch: FileChanges, commit: Commit | None, homes: Homes) -> bool:
        """Whether a commit undoes part of the patch. In archives, with no messages, a rework counts too."""
        declared = commit is None or "revert" in commit.message.lower()
        return any(
            self._probe(change, (new, old)) and (declared or self._inverse(path, (old, new), change))
            for path, (old, new) in touch.files.items()
            for change in homes[path]
        )

    def _restored(self, touch: FileChanges, homes: Homes) -> Iterator[Hunk]:
        """The hunks that upstream had before a commit, and that apply cleanly again after it."""
        for path, (old, new) in touch.files.items():
            for change in homes[path]:
                if new and self._probe(change, (new, old)):
                    before, after = (FilePlacer(change, self._blobs.text(path, it)) for it in (old, new))
                    for hunk in change.hunks:
                        was = before.safe_place(hunk)
                        now = after.safe_place(hunk) if was and was.status == "upstreamed" else None
                        if now and now.status == "rebased":
                            yield hunk

    def _undoes_all(self, touch: FileChanges, homes: Homes) -> bool:
        """Whether a commit undoes the whole patch and does nothing else, whatever its message says."""
        if self._timeline.is_archive(touch.commit):
            return False
        files = self._files(touch.commit, homes)
        return len(files) == len(self._changes) and all(
            path in homes and any(self._inverse(path, versions, c, whole=True) for c in homes[path])
            for path, versions in files.items()
        )

    def _inverse(self, path: str, versions: Versions, change: FileChange, *, whole: bool = False) -> bool:
        delta = CommitDiff(*(self._blobs.text(path, entry) for entry in reversed(versions)))
        return delta.within(change) and (not whole or delta.has(change))


def _grade_hunks(change: FileChange, delta: CommitDiff, *, trusted: bool) -> list[tuple[Hunk, _Grade, float]]:
    """Equal lines are enough in a named commit. In any other, they must also be at the hunk's place."""
    whole = delta.has(change) and not any(delta.elsewhere(h) or delta.contradicts(h) for h in change.hunks)
    grades = [] if whole and trusted else list(_by_place(change, delta, _RELATED if trusted else _ALIKE))
    if whole and (trusted or any(grade == "taken" for _, grade, _ in grades)):
        return [(hunk, "taken", 1.0) for hunk in change.hunks]
    return grades


def _by_place(change: FileChange, delta: CommitDiff, least: float) -> Iterator[tuple[Hunk, _Grade, float]]:
    before, after = FilePlacer(change, delta.old), FilePlacer(change, delta.new)
    for hunk in change.hunks:
        share = delta.share(hunk)
        if share < least and not delta.replaces(hunk):
            yield hunk, "", share
            continue
        place = after.safe_place(hunk)
        if place and place.status == "upstreamed":
            earlier = before.safe_place(hunk)
            yield hunk, "" if earlier and earlier.status == "upstreamed" else "taken", share
        elif delta.elsewhere(hunk) or delta.contradicts(hunk):
            yield hunk, "disputed", share
        elif place and place.status == "rebased":
            yield hunk, "", share
        elif delta.makes(hunk):
            yield hunk, "taken", share
        else:
            yield hunk, "revised" if share >= _ALIKE else "rewritten" if delta.replaces(hunk) else "", share
