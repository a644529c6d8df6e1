"""Find the upstream commits that hold a patch. A name only points at a commit; its lines confirm it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from patchhub.diff import Provenance
from patchhub.rebase.blobs import Blobs
from patchhub.rebase.delta import Delta, net
from patchhub.rebase.hunks import Change, Hunk
from patchhub.rebase.ladder import Ladder
from patchhub.rebase.syntax import kind
from patchhub.rebase.timeline import Timeline
from patchhub.upstream import history
from patchhub.upstream.history import Touch, Versions

_MOST_FILES = 40
_MOST_NAMED = 20
_MOST_PROBES = 24
_RELATED = 0.25


@dataclass(frozen=True)
class Candidate:
    """A commit that has some of the patch.

    It has the hunks in `taken` line for line, and makes a like change for those in `touched`.
    """

    commit: str
    found_by: str
    taken: frozenset[Hunk]
    touched: frozenset[Hunk]
    share: float
    undone: bool = False
    """A later commit did nothing to a file but take some of the patch back."""

    @property
    def named(self) -> bool:
        return self.found_by != "content"


class Origins:
    """The search for one patch."""

    def __init__(
        self, timeline: Timeline, blobs: Blobs, changes: Sequence[Change], base: str | None, names: Provenance
    ) -> None:
        self._timeline, self._blobs, self._changes, self._base, self._names = (
            timeline,
            blobs,
            changes,
            base,
            names,
        )
        self._examined: dict[tuple[str, ...], Candidate | None] = {}
        self._named: dict[int, dict[str, str]] = {}

    def find(self, onto: str, paths: Mapping[str, Collection[Change]]) -> list[Candidate]:
        """The commits before `onto` that have some of the patch and were not reverted, oldest first.

        `paths` says which changes belong in which file, under the old names and the new.
        """
        messages = self._timeline.messages(self._base, onto)
        if id(messages) not in self._named:
            self._named[id(messages)] = dict(self._by_name(messages))
        named = self._named[id(messages)] if messages else {}
        touches = {touch.commit: touch for touch in self._timeline.touches(self._base, onto, paths)}
        found = []
        for commit in dict.fromkeys([*touches, *list(named)[:_MOST_NAMED]]):
            key = (commit, *paths)
            if key not in self._examined:
                self._examined[key] = self._examine(
                    touches.get(commit, Touch(commit, {})), named.get(commit), paths
                )
            candidate = self._examined[key]
            if (
                candidate
                and self._timeline.reaches(commit, onto)
                and not self._reverted(commit, onto, messages)
            ):
                found.append(replace(candidate, undone=self._undone(commit, onto, paths)))
        return found

    def _by_name(self, messages: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        ids, pulls = self._names.commits, "|".join(map(str, self._names.pulls))
        subjects = [plain for subject in self._names.subjects if len(plain := _plain(subject)) >= 8]
        for commit, message in messages.items():
            if any(commit.startswith(wanted) or f"from commit {wanted}" in message for wanted in ids):
                yield commit, "commit id"
            elif pulls and re.search(rf"(?:[#!]|/pull/|/merge_requests/)(?:{pulls})\b", message):
                yield commit, "pull request"
            elif subjects and (theirs := _plain(message.partition("\n\n")[0])):
                if any(_same_subject(ours, theirs) for ours in subjects):
                    yield commit, "subject"

    def _reverted(self, commit: str, onto: str, messages: Mapping[str, str]) -> bool:
        title = messages.get(commit, "").partition("\n")[0]
        order = iter(messages.items())
        next((None for other, _ in order if other == commit), None)
        for other, message in order:
            if (
                "evert" in message
                and self._undoes(message, commit, title)
                and self._timeline.reaches(other, onto)
            ):
                if not self._reverted(other, onto, messages):
                    return True
        return False

    @staticmethod
    def _undoes(message: str, commit: str, title: str) -> bool:
        if cited := re.findall(r"(?i)\breverts?\s+(?:commit\s+)?([0-9a-f]{7,})\b", message):
            return commit.startswith(tuple(cited))
        return bool(title) and message.startswith(f'Revert "{title}"')

    def _examine(
        self, touch: Touch, name: str | None, paths: Mapping[str, Collection[Change]]
    ) -> Candidate | None:
        files = self._files(touch.commit, paths) if name else touch.files
        taken: set[Hunk] = set()
        touched: set[Hunk] = set()
        shares: dict[Hunk, float] = {}
        for path, versions in files.items():
            strays = [c for c in self._changes if c.path not in files and kind(c.path) == kind(path)]
            changes = [c for c in paths.get(path, strays) if versions[1] or c.after is None]
            if not any(name or self._probe(change, versions) for change in changes):
                continue
            delta = Delta(*(self._blobs.text(path, entry) for entry in versions))
            for change in changes:
                if name and path in paths and delta.has(change):
                    taken.update(change.hunks)
                    shares.update(dict.fromkeys(change.hunks, 1.0))
                    continue
                before, after = Ladder(change, delta.old), Ladder(change, delta.new)
                for hunk in change.hunks:
                    share = delta.share(hunk)
                    shares[hunk] = max(share, shares.get(hunk, 0.0))
                    status = after.place(hunk).status if share > 0 else "rebased"
                    if status == "upstreamed" and before.place(hunk).status != status:
                        taken.add(hunk)
                    elif status in {"review", "conflict"} and delta.makes(hunk):
                        taken.add(hunk)
                    elif status != "rebased" and share >= 0.5:
                        touched.add(hunk)
        sizes = {hunk: len(hunk.added_keys + hunk.removed_keys) for c in self._changes for hunk in c.hunks}
        share = sum(size * shares.get(hunk, 0.0) for hunk, size in sizes.items()) / max(
            sum(sizes.values()), 1
        )
        if not taken and not (name and share >= _RELATED):
            return None
        return Candidate(touch.commit, name or "content", frozenset(taken), frozenset(touched), share)

    def _files(self, commit: str, paths: Collection[str]) -> dict[str, Versions]:
        """What a commit changes, our own paths first. It may have found the code under another name."""
        repo = self._timeline.repo
        changed = history.differences(repo, history.first_parent(repo, commit), commit)
        return {
            path: changed[path]
            for path in sorted(changed, key=lambda p: p not in paths)[: len(paths) + _MOST_FILES]
        }

    def _probe(self, change: Change, versions: Versions, direction: int = 1) -> bool:
        """A cheap first test: some hunk's longest line comes or goes in this commit, as in the patch."""
        old, new = (self._blobs.squeezed(entry) for entry in versions[::direction])
        for hunk in change.hunks[:_MOST_PROBES]:
            gained, lost = net(hunk.removed_keys, hunk.added_keys)
            if gained or lost:
                line = b"\n%s\n" % max(gained or lost, key=len)
                if (new.count(line) - old.count(line)) * (1 if gained else -1) > 0:
                    return True
            elif not hunk.blank and old == new:
                return True
        return False

    def _undone(self, commit: str, onto: str, paths: Mapping[str, Collection[Change]]) -> bool:
        """Archives cannot tell a rework from a revert, so there any step back counts as one."""
        touches = self._timeline.touches(self._base, onto, paths)
        messages = self._timeline.messages(self._base, onto)
        for touch in takewhile(lambda touch: touch.commit != commit, reversed(touches)):
            for path, versions in touch.files.items():
                for change in (c for c in paths[path] if self._probe(c, versions, -1)):
                    declared = "revert" in messages.get(touch.commit, "revert").lower()
                    delta = Delta(*(self._blobs.text(path, entry) for entry in reversed(versions)))
                    if (declared or delta.within(change)) and self._timeline.reaches(touch.commit, onto):
                        return True
        return False


def _plain(subject: str) -> str:
    """A subject without the tags, numbers and punctuation that merging adds."""
    return " ".join(re.findall(r"\w+", re.sub(r"^(?:\[[^]]*\]\s*)+|\(#\d+\)", "", subject.lower())))


def _same_subject(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= 20 and 2 * len(short) > len(long) and short in long)
