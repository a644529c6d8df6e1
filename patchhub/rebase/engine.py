"""From a patch and a target to a verdict: merge, check, consult history, conclude."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from patchhub.diff import read_patch
from patchhub.diff.applying import apply_patch
from patchhub.diff.tree import File, MemoryTree
from patchhub.rebase.assemble import separated
from patchhub.rebase.blobs import Blobs
from patchhub.rebase.checks import checked
from patchhub.rebase.hunks import Change, Placement, changes_of
from patchhub.rebase.ladder import Ladder
from patchhub.rebase.merge import FileMerge, merge_file
from patchhub.rebase.origin import Origins
from patchhub.rebase.outcome import Carried, Origin, Outcome
from patchhub.rebase.report import conclude
from patchhub.rebase.search import Search
from patchhub.rebase.spread import swept
from patchhub.rebase.text import Text, keys_of
from patchhub.rebase.timeline import Timeline
from patchhub.rebase.verdict import weigh
from patchhub.upstream.git import Repo, Snapshot

_PATCHES_KEPT = 64
_STATES_KEPT = 16


class Rebaser:
    """Carries patches within one repository, and computes each state of a patch's files once.

    `releases` are (name, commit), oldest first. They name the first release that has a fix, and stand
    in for the history that imported archives lack. A Rebaser is for one thread.
    """

    def __init__(self, repo: Repo, releases: Sequence[tuple[str, str]] = ()) -> None:
        self._job = lru_cache(_PATCHES_KEPT)(partial(_Job, Timeline(repo, releases), Blobs(repo)))

    def carry(self, carried: Carried, onto: Snapshot) -> Outcome:
        before = tuple(sorted(carried.before.items()))
        return self._job(carried.patch, before, carried.base, carried.commits, carried.pulls).carry(onto)


class _Job:
    """One patch, and all that is known of it so far."""

    def __init__(
        self,
        timeline: Timeline,
        blobs: Blobs,
        patch: bytes,
        before: tuple[tuple[str, File | None], ...],
        base: str | None,
        commits: tuple[str, ...],
        pulls: tuple[int, ...],
    ) -> None:
        parsed = read_patch(patch)
        after = apply_patch(parsed, MemoryTree(dict(before)), strip=1).after
        self._timeline, self._blobs, self._patch = timeline, blobs, patch
        self._base = timeline.repo.find(base) if base else None
        self._changes = changes_of(dict(before), after)
        self._paths = sorted(after)
        names = parsed.provenance
        names = replace(names, commits=(*commits, *names.commits), pulls=(*pulls, *names.pulls))
        self._origins = Origins(timeline, blobs, self._changes, self._base, names)
        self._climb = lru_cache(_STATES_KEPT * len(self._changes))(_climb)
        self._merged: dict[Hashable, Sequence[FileMerge]] = {}
        self._outcomes: dict[Hashable, Outcome] = {}

    def carry(self, onto: Snapshot) -> Outcome:
        state, merges = self._merge(onto)
        candidates = self._origins.find(onto.commit, self._homes(merges))
        key = (state, *candidates)
        if key in self._outcomes:
            return self._outcomes[key]
        weighed = weigh(merges, candidates)
        outcome = conclude(self._patch, weighed, onto, partial(self._blame, onto.commit))
        if found := weighed.origin:
            commit = None if self._timeline.is_archive(found.commit) else found.commit
            release = self._timeline.first_release(found.commit, onto.commit)
            outcome = replace(
                outcome,
                origin=Origin(
                    commit,
                    self._timeline.subject(found.commit),
                    found.name.by if found.name else "content",
                    release,
                ),
            )
        self._outcomes[key] = outcome
        return outcome

    def _merge(self, onto: Snapshot) -> tuple[Hashable, Sequence[FileMerge]]:
        """The merge, and a key for all that it depended on."""
        state: Hashable = tuple(
            onto.overlay[path] if path in onto.overlay else onto.repo.entry(onto.commit, path)
            for path in self._paths
        )
        if state in self._merged:
            return state, self._merged[state]
        if len(self._outcomes) > _STATES_KEPT:
            self._merged, self._outcomes = {}, {}
        search = Search(self._blobs, self._base, onto)
        merges = [checked(merge_file(change, onto, search, self._climb)) for change in self._changes]
        merges = separated(swept(merges, search))
        if search.used:
            return (onto.commit, *onto.overlay.items()), merges
        self._merged[state] = merges
        return state, merges

    @staticmethod
    def _homes(merges: Sequence[FileMerge]) -> dict[str, list[Change]]:
        homes: dict[str, list[Change]] = {}
        for merge in merges:
            change = merge.change
            for path in sorted(
                {change.path, change.destination, *(place.new.path for place in merge.placements)}
            ):
                homes.setdefault(path, []).append(change)
        return homes

    def _blame(self, onto: str, place: Placement) -> Mapping[str, str] | None:
        """The first upstream commit in which the hunk's lines, or an insertion's neighbours, went away."""
        hunk, old = place.hunk, place.hunk.old
        around = range(old.solid(hunk.start - 1, -1), old.solid(hunk.end, 1) + 1)
        lines = b"\n%s\n" % b"\n".join(hunk.removed_keys or keys_of(old.cut(around)))
        for touch in self._timeline.touches(self._base, onto, self._paths):
            if versions := touch.files.get(old.path):
                was, now = (self._blobs.squeezed(entry).count(lines) for entry in versions)
                if (now < was or not old.data) and self._timeline.reaches(touch.commit, onto):
                    return {"commit": touch.commit, "subject": self._timeline.subject(touch.commit)}
        return None


def _climb(change: Change, path: str, file: File) -> tuple[Ladder, Sequence[Placement]]:
    ladder = Ladder(change, Text(path, file.data))
    return ladder, [ladder.place(hunk) for hunk in change.hunks]
