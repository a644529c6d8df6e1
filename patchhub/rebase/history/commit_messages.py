"""Finds the commits that a patch names by id, pull request or subject, and the commits that revert others."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from patchhub.diff import Provenance
from patchhub.upstream.git.history import Commit

_SHORTEST = 8
_DISTINCT = 20  # equal subjects of at least this many characters are not a coincidence
_REVERTS = re.compile(r"(?i)\breverts?\s+(?:commit\s+)?([0-9a-f]{7,})\b")


class NamedCommit(NamedTuple):
    """`certain` means that the commit is this same fix, and not one that the patch merely cites."""

    by: str
    certain: bool


def named_commits(names: Provenance, commits: Mapping[str, Commit]) -> Iterator[tuple[str, NamedCommit]]:
    subjects = [plain for subject in names.subjects if len(plain := _plain(subject)) >= _SHORTEST]
    pulls = re.compile(rf"(?:[#!]|/pull/|/merge_requests/)(?:{'|'.join(map(str, names.pulls))})\b")
    hints = [max(subject.split(), key=len) for subject in subjects]
    for commit, (_, message) in commits.items() if subjects or names.commits or names.pulls else ():
        title = message.partition("\n\n")[0].lower()
        alike = [
            s for s, hint in zip(subjects, hints, strict=True) if hint in title and _same(s, _plain(title))
        ]
        certain = any(len(subject) >= _DISTINCT for subject in alike)
        if any(commit.startswith(wanted) or f"from commit {wanted}" in message for wanted in names.commits):
            yield commit, NamedCommit("commit id", bool(alike))
        elif names.pulls and pulls.search(message):
            yield commit, NamedCommit("pull request", bool(alike) or pulls.search(title) is not None)
        elif alike:
            yield commit, NamedCommit("subject", certain)


class Reverts:
    """An index of the commits whose messages say that they revert another."""

    def __init__(self, commits: Mapping[str, Commit]) -> None:
        self._commits = commits
        self._order = {commit: number for number, commit in enumerate(commits)}
        self._by_id: dict[str, list[tuple[str, str]]] = {}
        self._by_title: dict[str, list[str]] = {}
        for commit, (_, message) in commits.items():
            cited = _REVERTS.findall(message) if "evert" in message else []
            for name in cited:
                self._by_id.setdefault(name[:7], []).append((name, commit))
            if not cited and message.startswith('Revert "'):
                title = message.partition("\n")[0].removeprefix('Revert "')
                for quote in re.finditer('"', title):
                    self._by_title.setdefault(title[: quote.start()], []).append(commit)

    def of(self, commit: str) -> list[str]:
        title = self._commits[commit].message.partition("\n")[0] if commit in self._commits else ""
        found = [other for name, other in self._by_id.get(commit[:7], ()) if commit.startswith(name)]
        found += self._by_title.get(title, ()) if title else ()
        return [other for other in found if self._order[other] > self._order.get(commit, -1)]


def _plain(subject: str) -> str:
    """A subject without the tags, numbers and punctuation that merging adds."""
    return " ".join(re.findall(r"\w+", re.sub(r"^(?:\[[^]]*\]\s*)+|\(#\d+\)", "", subject.lower())))


def _same(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if short.startswith("revert") != long.startswith("revert"):
        return False
    return short == long or (len(short) >= _DISTINCT and 2 * len(short) > len(long) and short in long)
