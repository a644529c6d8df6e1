"""Rebases one patch: merges it, checks the result, searches upstream's history, and gives a verdict."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from patchhub.diff import read_patch, render
from patchhub.diff.apply.patch import apply_patch
from patchhub.diff.place.repeats import repeats
from patchhub.diff.tree import File, MemoryTree
from patchhub.rebase import limits
from patchhub.rebase.assemble import mark_overlaps
from patchhub.rebase.blobs import Blobs, Target
from patchhub.rebase.candidates.propose import Proposer, with_candidates
from patchhub.rebase.checks.merged import check_merge
from patchhub.rebase.checks.names import NameCheck, with_findings
from patchhub.rebase.checks.new_uses import Sweep, apply_sweeps, gained_by, sweeps
from patchhub.rebase.code.text import Text, keys_of
from patchhub.rebase.conclude import conclude
from patchhub.rebase.history.timeline import Timeline
from patchhub.rebase.history.upstream_commit import Candidate, CommitSearch, Homes
from patchhub.rebase.hunks import FileChange, Placement, changes_of
from patchhub.rebase.outcome import Outcome, PatchOnBase, UpstreamCommit
from patchhub.rebase.place.files import FileMerge, drop_deleted_code, drop_unshipped, merge_file
from patchhub.rebase.place.moved_code import MovedCodeSearch
from patchhub.rebase.place.placer import FilePlacer
from patchhub.rebase.steps import PatchCheck, Step
from patchhub.rebase.weigh import weigh
from patchhub.upstream.git.cross_check import check_with_git
from patchhub.upstream.git.repo import Repo, Snapshot

_BASES_KEPT = 8
_PATCHES_KEPT = 256
_STATES_KEPT = 16


class Rebaser:
    """Rebases patches within one repository, and caches results by the contents of the touched files.

    `releases` are (name, commit), oldest first. They are used to name the first release that has a fix, and
    as the history of imported archives. With `verdicts_only`, no new patch is written and no conflict is
    traced to its commit. `proposers` are asked about a patch that needs a person. `expected` are the
    files of the patches to come; they save time, and change no result. A Rebaser is not thread-safe.
    """

    def __init__(
        self,
        repo: Repo,
        releases: Sequence[tuple[str, str]] = (),
        *,
        verdicts_only: bool = False,
        proposers: Sequence[Proposer] = (),
        expected: Sequence[str] = (),
    ) -> None:
        self._proposers = proposers
        self._repo, self._blobs, self._verdicts_only = repo, Blobs(repo), verdicts_only
        self._timeline = lru_cache(_BASES_KEPT)(partial(Timeline, repo, releases, expected=expected))
        self._jobs: dict[Hashable, _Job] = {}

    def carry(self, carried: PatchOnBase, onto: Snapshot) -> Outcome:
        key: tuple[Hashable, ...] = (
            carried.patch,
            *carried.before.items(),
            carried.base,
            carried.commits,
            carried.pulls,
        )
        key += (carried.is_approved,)
        job = self._jobs.pop(key, None)
        if job is None:
            base = self._repo.find(carried.base) if carried.base else None
            job = _Job(replace(carried, base=base), self._timeline(base), self._blobs)
        self._jobs[key] = job
        if len(self._jobs) > _PATCHES_KEPT:
            del self._jobs[next(iter(self._jobs))]
        return job.carry(Target(onto, self._blobs), self._proposers, verdicts_only=self._verdicts_only)


class _Job:
    """One patch, with its cached merges and outcomes."""

    def __init__(self, carried: PatchOnBase, timeline: Timeline, blobs: Blobs) -> None:
        limits.enforce(carried.before, carried.before.get)
        self._patch = read_patch(carried.patch)
        after = apply_patch(self._patch, MemoryTree(carried.before), strip=1).after
        self._timeline, self._blobs, self._base = timeline, blobs, carried.base
        self._changes = changes_of(carried.before, after)
        self._paths = sorted(after)
        self._meant = {it.text for it in repeats(carried.before, after)} if carried.is_approved else set()
        self._before = {path: carried.before.get(path) for path in after}
        names = self._patch.provenance
        names = replace(names, commits=carried.commits + names.commits, pulls=carried.pulls + names.pulls)
        self._origins = CommitSearch(timeline, blobs, self._changes, names)
        self._sweeps, self._names = sweeps(self._changes), NameCheck(self._changes, carried.base)
        self._place_hunks = lru_cache(_STATES_KEPT * len(self._changes))(_place_hunks)
        self._gained: dict[Hashable, list[tuple[Sweep, str]]] = {}
        self._merged: dict[Hashable, Sequence[FileMerge]] = {}
        self._outcomes: dict[Hashable, Outcome] = {}

    def carry(self, onto: Target, proposers: Sequence[Proposer], *, verdicts_only: bool) -> Outcome:
        if len(self._outcomes) > _STATES_KEPT:
            self._merged, self._outcomes = {}, {}
        commit = onto.snapshot.commit
        state, merges = self._merge(onto)
        candidates = self._origins.find(commit, _homes(self._changes, merges))
        findings = self._names.findings(state, merges, onto)
        key = (state, findings, *candidates)
        if key not in self._outcomes:
            weighed = weigh(merges, candidates)
            weighed = replace(weighed, merges=with_findings(weighed.merges, findings))
            blame = None if verdicts_only else partial(self._blame, commit)
            outcome = conclude(self._patch, self._before, weighed, onto, blame)
            twice = [str(it) for it in repeats(outcome.before, outcome.after) if it.text not in self._meant]
            outcome = outcome.doubted(PatchCheck.REPEATED, twice)
            if outcome.status in {"rebased", "review"} and outcome.patch is None and not verdicts_only:
                patch = render(outcome.before, outcome.after, self._patch.message)
                check_with_git(patch, outcome.before, outcome.after)
                outcome = replace(outcome, patch=patch)
            origin = self._origin(weighed.origin, commit) if weighed.origin else None
            self._outcomes[key] = replace(outcome, origin=origin)
        outcome = self._outcomes[key]
        if outcome.status not in {"review", "conflict"} or verdicts_only:
            return outcome
        return with_candidates(
            outcome,
            with_findings(merges, findings),
            onto,
            proposers,
            message=self._patch.message,
            check_names=lambda merged: self._names.findings(object(), merged, onto),
        )

    def _merge(self, onto: Target) -> tuple[Hashable, Sequence[FileMerge]]:
        """A cache key that covers all of the merge's inputs, and the merge."""
        thorough = not self._taken_whole(onto.snapshot.commit)
        coexisting = partial(self._timeline.coexisting, onto.snapshot.commit, self._paths)
        search = MovedCodeSearch(self._base, onto, self._changes, coexisting, thorough=thorough)
        folders = tuple(map(onto.state, dict.fromkeys(sweep.folder for sweep in self._sweeps)))
        if folders not in self._gained:
            self._gained[folders] = gained_by(self._sweeps, self._base, onto)
        gained = self._gained[folders]
        paths = [*self._paths, *(path for _, path in gained)]
        rooms = (onto.room(c.destination) for c in self._changes if not c.before or c.path != c.destination)
        state = (thorough, *rooms, *((path, onto.state(path) or onto.submodule(path)) for path in paths))
        if state in self._merged:
            return state, self._merged[state]
        limits.enforce(paths, onto.read)
        merges = [check_merge(merge_file(it, onto, search, self._place_hunks)) for it in self._changes]
        merges = mark_overlaps(drop_deleted_code(apply_sweeps(drop_unshipped(merges, onto), gained, onto)))
        if search.used:
            return (onto.snapshot.commit, *onto.snapshot.overlay.items()), merges
        self._merged[state] = merges
        return state, merges

    def _taken_whole(self, onto: str) -> bool:
        """Whether one upstream commit has the whole patch. If so, a quick search for moved code is enough."""
        hunks = {hunk for change in self._changes for hunk in change.hunks if not hunk.blank}
        found = self._origins.find(onto, _homes(self._changes, ()))
        adds_lines = any(hunk.added_keys for hunk in hunks)
        return adds_lines and any(c.taken >= hunks and not c.undone for c in found)

    def _origin(self, found: Candidate, onto: str) -> UpstreamCommit:
        return UpstreamCommit(
            None if self._timeline.is_archive(found.commit) else found.commit,
            self._timeline.subject(found.commit),
            found.name.by if found.name else "content",
            self._timeline.first_release(found.commit, onto),
        )

    def _blame(self, onto: str, place: Placement) -> Mapping[str, str] | None:
        """The first upstream commit in which the hunk's lines, or an insertion's neighbours, went away."""
        hunk, old = place.hunk, place.hunk.old
        lines = b"\n%s\n" % b"\n".join(hunk.removed_keys or keys_of(old.cut(hunk.with_neighbours)))
        for touch in self._timeline.touches(onto, self._paths):
            if versions := touch.files.get(old.path):
                was, now = (self._blobs.squeezed(entry).count(lines) for entry in versions)
                if (now < was or hunk.blank or not old.data) and self._timeline.reaches(touch.commit, onto):
                    return {"commit": touch.commit, "subject": self._timeline.subject(touch.commit)}
        return None


def _homes(changes: Sequence[FileChange], merges: Sequence[FileMerge]) -> Homes:
    found = {m.change: {p.new.path for p in m.placements if p.step != Step.NEW_PLACE} for m in merges}
    homes: dict[str, list[FileChange]] = {}
    for change in changes:
        for path in sorted({change.path, change.destination, *found.get(change, ())}):
            homes.setdefault(path, []).append(change)
    return homes


def _place_hunks(change: FileChange, path: str, file: File) -> tuple[FilePlacer, Sequence[Placement]]:
    placer = FilePlacer(change, Text(path, file.data))
    return placer, [placer.place(hunk) for hunk in change.hunks]
