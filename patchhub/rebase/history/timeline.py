"""Upstream's history between a patch's base and a target. For archives, releases serve as commits."""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import dropwhile, filterfalse, islice, pairwise

from patchhub.rebase.history.commit_messages import Reverts
from patchhub.upstream.git import history
from patchhub.upstream.git.history import Commit, FileChanges, Versions
from patchhub.upstream.git.repo import Repo
from patchhub.upstream.git.tags import is_pre_release

_MOST_PATHS = 200  # git compares each path that it is given with each file that a commit changes


class Timeline:
    """History since one base. It is read once, so each further release needs no git command.

    `expected` are paths that will be asked about. One walk of the history then serves several patches.
    """

    def __init__(
        self, repo: Repo, releases: Sequence[tuple[str, str]], base: str | None, expected: Iterable[str] = ()
    ) -> None:
        self.repo, self._base, self._releases = repo, base, releases
        self._expected = (path for path in expected if base and repo.entry(base, path))
        self._walks: dict[tuple[str, frozenset[str]], Sequence[FileChanges]] = {}
        self._names = {commit: name for name, commit in reversed(releases)}
        self._order = list(dict.fromkeys(commit for _, commit in releases))
        self._rank = {commit: number for number, commit in enumerate(self._order)}
        self._steps: dict[frozenset[str], dict[tuple[str, str], FileChanges]] = {}
        """For archives: each release's changes to a set of paths."""
        self._commits = lru_cache(maxsize=2)(lambda view: history.commits(repo, self._tips(view), base))
        self._reverts = lru_cache(maxsize=2)(lambda view: Reverts(self.commits(view)))
        self._touches = cache(self._read_touches)
        self._holders = cache(self._tips_that_hold)
        self.is_archive = cache(lambda commit: history.first_parent(repo, commit) is None)

    def view(self, onto: str) -> str:
        """A cache key: a commit with the same `commits` and `touches` as `onto`. Git releases share one."""
        return self._in_git[0] if onto in self._names and not self.is_archive(onto) else onto

    def commits(self, onto: str) -> Mapping[str, Commit]:
        """Oldest first. Not all of them lead to `onto`: ask `reaches`."""
        return {} if self.is_archive(onto) else self._commits(self.view(onto))

    def touches(self, onto: str, paths: Collection[str]) -> Sequence[FileChanges]:
        """The changes to these paths, oldest first. Not all of them lead to `onto`: ask `reaches`."""
        if not self.is_archive(onto):
            return self._touches(self.view(onto), tuple(sorted(paths))) if self.commits(onto) else []
        steps = self._steps.setdefault(frozenset(paths), {})
        pairs = list(pairwise(self._lineage(onto)))
        for old, new in filterfalse(steps.__contains__, pairs):
            versions = {path: (self.repo.entry(old, path), self.repo.entry(new, path)) for path in paths}
            steps[old, new] = FileChanges(
                new, {p: pair for p, pair in versions.items() if pair[0] != pair[1]}
            )
        return [steps[pair] for pair in pairs if steps[pair].files]

    def coexisting(self, onto: str, paths: Collection[str], gone: str, other: str) -> Versions | None:
        """Two files just before upstream deleted `gone`, one of `paths`, if `other` was there already."""
        for commit, files in reversed(self.touches(onto, paths)):
            if gone in files and not files[gone][1] and self.reaches(commit, onto):
                parent = self._before(commit, onto)
                entry = self.repo.entry(parent, other) if parent else None
                return (files[gone][0], entry) if entry else None
        return None

    def _before(self, commit: str, onto: str) -> str | None:
        if not self.is_archive(onto):
            return history.first_parent(self.repo, commit)
        return next((old for old, new in pairwise(self._lineage(onto)) if new == commit), None)

    def _lineage(self, onto: str) -> Sequence[str]:
        """The releases that lead from the base to a commit with no parent.

        An imported archive is taken to follow every earlier release. Upstream's own root commit follows none
        that has a history, or git would say so.
        """
        if onto not in self._rank:
            return [self._base, onto] if self._base else []
        releases = self._order[self._rank.get(self._base or "", 0) : self._rank[onto] + 1]
        if history.is_imported(self.repo, onto):
            return releases
        return [it for it in releases if it == self._base or self.is_archive(it)]

    def reverts(self, commit: str, onto: str) -> Sequence[str]:
        """The later commits that say they revert one. Not all of them lead to `onto`: ask `reaches`."""
        return self._reverts(self.view(onto)).of(commit)

    def reaches(self, commit: str, onto: str) -> bool:
        return self.is_archive(onto) or onto in self._holders(commit, self.view(onto))

    def first_release(self, commit: str, onto: str) -> str | None:
        """The first final release that has a commit. Failing that, the first pre-release."""
        if self.is_archive(onto):
            holders = set(dropwhile(commit.__ne__, self._lineage(onto)))
        else:
            holders = self._holders(commit, self.view(onto))
        names = [name for name, release in self._releases if release in holders]
        return next(filterfalse(is_pre_release, names), names[0] if names else None)

    def subject(self, commit: str) -> str:
        if self.is_archive(commit) and commit in self._names:
            return f"release {self._names[commit]}"
        return history.subject(self.repo, commit)

    @cached_property
    def _in_git(self) -> list[str]:
        return [commit for commit in self._order if not self.is_archive(commit)]

    def _read_touches(self, view: str, paths: Collection[str]) -> Sequence[FileChanges]:
        wanted = frozenset(paths)
        found = self._walk(view, wanted)
        ours = (
            FileChanges(commit, {p: v for p, v in files.items() if p in wanted}) for commit, files in found
        )
        return [touch for touch in ours if touch.files]

    def _walk(self, view: str, wanted: frozenset[str]) -> Sequence[FileChanges]:
        """The changes to these paths, and perhaps to others."""
        for (tip, covered), found in self._walks.items():
            if tip == view and wanted <= covered:
                return found
        asked = covered = wanted.union(islice(self._expected, max(_MOST_PATHS - len(wanted), 0)))
        while len(asked) > _MOST_PATHS:
            asked = frozenset(map(posixpath.dirname, asked))
        found = history.touches(self.repo, self._tips(view), self._base, () if "" in asked else sorted(asked))
        if covered != wanted:
            self._walks[view, covered] = found
        return found

    def _tips(self, view: str) -> list[str]:
        return [view, *self._in_git]

    def _tips_that_hold(self, commit: str, view: str) -> set[str]:
        later = {commit}
        for other, (parents, _) in self._commits(view).items():
            if not later.isdisjoint(parents):
                later.add(other)
        return later.intersection(self._tips(view))
