"""What upstream did between a patch's base and a target: its commits, or for archives its releases."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise

from patchhub.upstream import history
from patchhub.upstream.git import Repo
from patchhub.upstream.history import Touch


class Timeline:
    """History is read once for all releases, so that a further target costs no further git command."""

    def __init__(self, repo: Repo, releases: Sequence[tuple[str, str]]) -> None:
        self.repo = repo
        self._names = {commit: name for name, commit in reversed(releases)}
        self._order = list(dict.fromkeys(commit for _, commit in releases))
        self._messages = cache(lambda tips, since: history.messages(repo, tips, since))
        self._touches = cache(lambda tips, since, paths: history.touches(repo, tips, since, paths))
        self._descendants = cache(lambda commit, tips: history.descendants(repo, commit, tips))
        self._tips = cache(self._tips_with)
        self.is_archive = cache(lambda commit: history.first_parent(repo, commit) is None)

    def view(self, onto: str) -> str:
        """A commit that gives the same messages and touches as `onto`: one for all releases in git."""
        return self._first_in_git if onto in self._names and not self.is_archive(onto) else onto

    @cached_property
    def _first_in_git(self) -> str:
        return next(commit for commit in self._order if not self.is_archive(commit))

    def messages(self, base: str | None, onto: str) -> Mapping[str, str]:
        """By commit, oldest first. Not all of them lead to `onto`: ask `reaches`."""
        return {} if self.is_archive(onto) else self._messages(self._tips(onto), base)

    def touches(self, base: str | None, onto: str, paths: Collection[str]) -> Sequence[Touch]:
        """The changes to these paths, oldest first. Not all of them lead to `onto`: ask `reaches`."""
        if not self.is_archive(onto):
            return self._touches(self._tips(onto), base, tuple(sorted(paths)))
        if onto not in self._names:
            return []
        start = self._order.index(base) if base in self._names else 0
        found = []
        for old, new in pairwise(self._order[start : self._order.index(onto) + 1]):
            versions = {path: (self.repo.entry(old, path), self.repo.entry(new, path)) for path in paths}
            if files := {path: pair for path, pair in versions.items() if pair[0] != pair[1]}:
                found.append(Touch(new, files))
        return found

    def reaches(self, commit: str, onto: str) -> bool:
        return self.is_archive(onto) or onto in self._descendants(commit, self._tips(onto))

    def first_release(self, commit: str, onto: str) -> str | None:
        holders = {commit} if self.is_archive(onto) else self._descendants(commit, self._tips(onto))
        return next((self._names[release] for release in self._order if release in holders), None)

    def subject(self, commit: str) -> str:
        if self.is_archive(commit) and commit in self._names:
            return f"release {self._names[commit]}"
        return history.subject(self.repo, commit)

    def _tips_with(self, onto: str) -> tuple[str, ...]:
        if onto not in self._names:
            return (*self._tips(self._order[0]), onto) if self._order else (onto,)
        if onto != self._order[0]:
            return self._tips(self._order[0])
        return tuple(commit for commit in self._order if self.repo.object(commit))
