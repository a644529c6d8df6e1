"""Guess which of a repository's tags are a package's releases, for commands that have no package."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from patchhub.conditions.versions import SCHEMES, far_apart, is_early
from patchhub.upstream.git.ancestry import read_ancestry
from patchhub.upstream.git.repo import Repo

_DOTTED = SCHEMES["dotted"]
_START = (
    re.compile(r"(?:^|[-_/@]|(?<![A-Za-z])[vVrR]\.?)(\d[^/@]*)$"),
    re.compile(r"(\d[^/@]*)$"),
)
_RELEASE_WORDS = re.compile(r"(?:(?:^|[-_/@])(?:releases?|rel|version|ver|[vrn]))*[-_/@.]*$")


class _Tag(NamedTuple):
    name: str
    commit: str
    family: str
    """The package that its prefix names; empty for a tag such as v1.2 or release-1.2."""
    version: str


def split_tag(name: str) -> tuple[str, str] | None:
    """The package that a tag names, if any, and its version."""
    for found in filter(None, (start.search(name) for start in _START)):
        # In py-3-cli-1.0 and sdk-2-v1.0, the first number belongs to the name.
        inner = re.match(r"\d+(?:[-_][A-Za-z]+)*(?:(?<=[A-Za-z])[-_][vV]?|[-_][vV])(?=\d+\.\d)", found[1])
        start = found.start(1) + (inner.end() if inner else 0)
        if _DOTTED.valid(name[start:]):
            return _RELEASE_WORDS.sub("", name[:start].lower()).replace("_", "-"), name[start:]
    return None


def is_pre_release(name: str) -> bool:
    parts = split_tag(name)
    return bool(parts and is_early(parts[1]))


class Tags:
    """The tags of one package, in a repository that may tag several packages separately.

    The package is chosen by `pattern`, else by the `revisions` that the user named, else by the patches'
    `paths`.
    """

    def __init__(
        self, repo: Repo, revisions: Sequence[str] = (), paths: Collection[str] = (), pattern: str = "*"
    ) -> None:
        self._repo, self._revisions, self._paths, self._pattern = repo, revisions, paths, pattern
        refs = {ref.removeprefix("refs/tags/"): commit for ref, commit in repo.refs("refs/tags").items()}
        self._all = [
            _Tag(name, commit, *parts) for name, commit in refs.items() if (parts := split_tag(name))
        ]

    @cached_property
    def releases(self) -> list[tuple[str, str]]:
        """The package's tags with their commits, oldest release first."""
        own = (
            self._own()
            if self._pattern == "*"
            else [it for it in self._all if fnmatchcase(it.name, self._pattern)]
        )
        commits = {tag.version: tag.commit for tag in own}
        scheme = _DOTTED.following(read_ancestry(self._repo, _DOTTED, commits))
        return [it[:2] for it in sorted(own, key=lambda tag: (scheme.key(tag.version), tag.name))]

    @property
    def foreign(self) -> list[tuple[str, str]]:
        """The other packages' tags."""
        own = set(self.releases)
        return [
            it[:2] for it in sorted(self._all, key=lambda tag: _DOTTED.key(tag.version)) if it[:2] not in own
        ]

    def up_to(self, commit: str) -> list[tuple[str, str]]:
        """The releases that come before a commit, or are it."""
        if at := [n for n, (_, target) in enumerate(self.releases, start=1) if target == commit]:
            return self.releases[: at[-1]]
        held = self._repo.refs(f"--merged={commit}", "refs/tags") if self.releases else {}
        return [release for release in self.releases if f"refs/tags/{release[0]}" in held]

    def _own(self) -> list[_Tag]:
        families: dict[str, list[_Tag]] = {}
        for tag in self._all:
            families.setdefault(tag.family, []).append(tag)
        if len(families) < 2:
            return self._all
        named = [it.removeprefix("refs/tags/") for it in self._revisions]
        commits = set(map(self._repo.find, named))

        def likelihood(family: str) -> tuple[object, ...]:
            tags, folder = families[family], f"/{family.rpartition('/')[2]}/"
            inside = sum(folder in f"/{path.lower().replace('_', '-')}" for path in self._paths)
            return (
                [any(tag.name == name for tag in tags) for name in named],
                bool(family) and inside,
                not family and len(tags) > 1,
                any(tag.commit in commits for tag in tags),
                len(tags),
            )

        own = families.pop(max(families, key=likelihood))
        for other in sorted(families.values(), key=len, reverse=True):
            if self._continues(own, other) or self._continues(other, own):
                own = [*own, *other]
        return own

    def _continues(self, old: Sequence[_Tag], new: Sequence[_Tag]) -> bool:
        """Whether upstream only changed its tag prefix: both the versions and the dates continue."""
        last = max(old, key=lambda tag: _DOTTED.key(tag.version))
        first = min(new, key=lambda tag: _DOTTED.key(tag.version))
        if _DOTTED.key(last.version) > _DOTTED.key(first.version) or far_apart(last.version, first.version):
            return False
        if last.family not in first.family and first.family not in last.family:
            return False
        dates = self._repo.run(
            "show", "-s", "--no-show-signature", "--format=%ct", last.commit, first.commit
        ).split()
        return int(dates[0]) <= int(dates[-1])
