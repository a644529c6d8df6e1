"""Asks the proposers for candidates, checks each one, and makes the first of them the verdict's proposal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from patchhub.diff import render
from patchhub.diff.line_diff import edits
from patchhub.diff.tree import Files
from patchhub.errors import PatchhubError
from patchhub.rebase.blobs import Target
from patchhub.rebase.candidates.conflicts import conflicts_of
from patchhub.rebase.checks.patched import Finding
from patchhub.rebase.code.syntax import new_syntax_error
from patchhub.rebase.code.text import Text, keys_of
from patchhub.rebase.hunks import Placement, is_text
from patchhub.rebase.outcome import Candidate, Outcome, Source
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step
from patchhub.upstream.git.cross_check import check_with_git

CheckNames = Callable[[Sequence[FileMerge]], Sequence[Finding]]


class NoCandidateError(PatchhubError):
    """A proposer tried and has nothing to offer. The message says why."""


class Proposer(Protocol):
    @property
    def source(self) -> Source: ...

    def propose(self, outcome: Outcome, onto: Target) -> tuple[str, Files] | None:
        """A reason, and the files to lay over `outcome.draft`. None if it has no business here."""


def with_candidates(
    outcome: Outcome,
    merges: Sequence[FileMerge],
    onto: Target,
    proposers: Sequence[Proposer],
    *,
    message: bytes,
    check_names: CheckNames,
) -> Outcome:
    outcome = replace(outcome, conflicts=conflicts_of(merges), draft=outcome.marked or outcome.after)
    found, notes = [], []
    for proposer in proposers:
        try:
            proposal = proposer.propose(outcome, onto)
        except NoCandidateError as error:
            notes.append(str(error))
            continue
        if proposal:
            reason, files = proposal
            after = {**outcome.draft, **files}
            before = {path: onto.read(path) for path in after}
            patch = b"" if after == before else render(before, after, message)
            check_with_git(patch, before, after)
            doubts = _doubts(merges, files, check_names)
            found.append(Candidate((proposer.source,), reason, patch, before, after, doubts))
    outcome = replace(outcome, notes=tuple(notes))
    if not found:
        return outcome
    ordered = _distinct(sorted([*found, *outcome.offered], key=_before_builds))
    return replace(outcome, candidates=ordered).proposing(ordered[0])


def _before_builds(it: Candidate) -> tuple[bool, ...]:
    """A person's resolution, then a drop that upstream's history suggests, then the fewest doubts."""
    return "remembered" not in it.sources, bool(it.patch or "steps" not in it.sources), bool(it.doubts)


def _distinct(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    """Proposers that agree share one candidate."""
    kept: dict[object, Candidate] = {}
    for it in candidates:
        key = frozenset(pair for pair in it.after.items() if it.patch and it.before.get(pair[0]) != pair[1])
        first = kept.get(key)
        kept[key] = replace(first, sources=first.sources + it.sources) if first else it
    return tuple(kept.values())


def _doubts(merges: Sequence[FileMerge], files: Files, check_names: CheckNames) -> tuple[str, ...]:
    """A proposer's files get the checks that our own merge gets."""
    doubts: list[str] = []
    replaced = []
    for merge in merges:
        new, ours, result = merge.file, merge.change.after, files.get(merge.path)
        if not (new and ours and result and all(map(is_text, (new, ours, result)))):
            replaced.append(
                replace(merge, placements=[p for p in merge.placements if p.status != "conflict"])
            )
            continue
        if problem := new_syntax_error(merge.path, result.data, new.data, ours.data):
            doubts.append(f"{merge.path} no longer parses, though both sides do: {problem}.")
        doubts += _lost_lines(merge, Text(merge.path, result.data))
        replaced.append(replace(merge, placements=list(_placements(merge, new.data, result.data))))
    doubts += (f"In {it.path}, {it.evidence}." for it in map(_unmended, check_names(replaced)))
    return tuple(dict.fromkeys(doubts))


def _unmended(finding: Finding) -> Finding:
    """Only our own merge follows a rename."""
    if finding.rename:
        old, new = (it.decode() for it in finding.rename)
        return finding._replace(evidence=f"the added lines use {old}, which upstream renamed to {new}")
    return finding


def _lost_lines(merge: FileMerge, result: Text) -> Iterator[str]:
    if merge.file and result.data == Text(merge.path, merge.file.data).data:
        yield f"It leaves out all that the patch does to {merge.path}."
        return
    has = set(result.keys)
    for place in merge.placements:
        is_here = place.status == "rebased" and place.new.path == merge.path
        if is_here and not has.issuperset(keys_of(place.lines or ())):
            hunk = f"{merge.change.path}:{place.hunk.start + 1}"
            yield f"It lacks lines of the hunk at {hunk}, which had no conflict."


def _placements(merge: FileMerge, upstream: bytes, merged: bytes) -> Iterator[Placement]:
    """A merged file as edits of upstream's. Each is put down to the hunk that it is most like."""
    new, result, change = Text(merge.path, upstream), Text(merge.path, merged), merge.change
    for start, end, first, last in edits(new.lines, result.lines):
        lines = result.lines[first:last]
        keys = set(keys_of(lines))
        nearest = max(change.hunks, key=lambda it: len(keys.intersection(it.added_keys)), default=None)
        hunk = nearest or change.file_hunk
        yield Placement(hunk, "review", Step.REWRITTEN, "", new, range(start, end), lines)
