"""Builds the `Outcome` from the final placements: its status, reason, files and evidence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from patchhub.diff import Patch
from patchhub.diff.apply.exact import exact_result
from patchhub.diff.tree import Files
from patchhub.rebase.assemble import assemble
from patchhub.rebase.blobs import Target
from patchhub.rebase.code.syntax import new_syntax_error
from patchhub.rebase.code.text import Text, as_text
from patchhub.rebase.hunks import Placement
from patchhub.rebase.outcome import Doubt, HunkReport, Outcome
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import PatchCheck, Step
from patchhub.rebase.weigh import Weighed

Blame = Callable[[Placement], Mapping[str, str] | None]
_MOST_LINES = 60
_MOST_BLAMED = 50  # blaming one conflict searches every version of its file


def conclude(patch: Patch, made_for: Files, weighed: Weighed, onto: Target, blame: Blame | None) -> Outcome:
    """If a new patch is needed, the caller renders it from the outcome's `before` and `after`."""
    places = [place for merge in weighed.merges for place in merge.placements]
    files = assemble(weighed.merges, onto)
    before = {path: onto.read(path) for path in files}
    conflicts = [place for place in places if place.status == "conflict"]
    blamed = {id(place): blame(place) for place in conflicts[:_MOST_BLAMED]} if blame else {}
    hunks = tuple(_report(place, blamed.get(id(place))) for place in places)
    known = Outcome("review", "", before=before, after=before, hunks=hunks)
    reviews = [place for place in places if place.status == "review"]

    if weighed.doubt:
        return replace(known, reason=weighed.doubt.message, patch=b"", doubts=(weighed.doubt,))
    if conflicts:
        return replace(known, status="conflict", reason=_first_reason(conflicts, places), marked=files)
    doubts = list(_syntax_doubts(weighed.merges, before, files))
    if doubts or reviews:
        proposal = b"" if files == before else None
        reason = doubts[0].message if doubts else _first_reason(reviews, places)
        return replace(known, reason=reason, patch=proposal, after=files, doubts=tuple(doubts))
    if files != before:
        return _safe_outcome(patch, made_for, onto, replace(known, after=files))
    if any(place.status == "upstreamed" for place in places):
        return replace(known, status="upstreamed", reason=_upstreamed_reason(places))
    return replace(known, reason="Only blank lines are left of the patch, and they do not fit.", patch=b"")


def _upstreamed_reason(places: Sequence[Placement]) -> str:
    later = next((place.evidence for place in places if place.step == Step.UPSTREAM_COMMIT), None)
    return f"{later.capitalize()}." if later else "Upstream has every change of the patch."


def _safe_outcome(patch: Patch, made_for: Files, onto: Target, merged: Outcome) -> Outcome:
    unchanged = made_for.keys() >= merged.after.keys() and all(
        onto.read(path) == file for path, file in made_for.items()
    )
    if unchanged or _applies(patch, onto, merged.after):
        hunks = tuple(replace(hunk, status="clean") for hunk in merged.hunks)
        reason = "The patch applies as it is, in the right place."
        return replace(merged, status="clean", reason=reason, patch=patch.data, hunks=hunks)
    steps = ", ".join(dict.fromkeys(hunk.step for hunk in merged.hunks if hunk.status == "rebased"))
    reason = f"Every hunk has a safe place ({steps})."
    if taken := sum(hunk.status == "upstreamed" for hunk in merged.hunks):
        reason = f"Upstream has {taken} of {len(merged.hunks)} hunks; the rest are kept ({steps})."
    return replace(merged, status="rebased", reason=reason)


def _applies(patch: Patch, onto: Target, files: Files) -> bool:
    """Whether applying the original patch gives exactly the merge's result."""
    result = exact_result(patch, onto)
    return result is not None and all(
        result.get(path, onto.read(path)) == files.get(path, onto.read(path)) for path in {*result, *files}
    )


def _syntax_doubts(merges: Sequence[FileMerge], before: Files, after: Files) -> Iterator[Doubt]:
    for merge in merges:
        new, ours, result = before.get(merge.path), merge.change.after, after.get(merge.destination or "")
        if new and ours and result and result.data not in {new.data, ours.data}:
            problem = new_syntax_error(merge.path, result.data, new.data, ours.data)
            if problem:
                message = f"{merge.path} no longer parses, though both sides do: {problem}."
                yield Doubt(PatchCheck.SYNTAX, message)


def _first_reason(troubled: Sequence[Placement], places: Sequence[Placement]) -> str:
    first = troubled[0]
    more = f" ({len(troubled)} of {len(places)} hunks need a person)" if len(troubled) > 1 else ""
    return f"In {first.hunk.old.path}, {first.evidence}{more}."


def _report(place: Placement, broken_by: Mapping[str, str] | None) -> HunkReport:
    hunk = place.hunk
    report = HunkReport(hunk.old.path, hunk.start + 1, place.status, place.step, place.evidence)
    if place.new.data and place.step != Step.UPSTREAM_COMMIT:
        report = replace(report, onto_path=place.new.path, onto_line=place.span.start + 1)
    if place.status not in {"conflict", "review"}:
        return report
    was = place.was or range(hunk.start, hunk.end)
    added = range(hunk.ours_start, hunk.ours_end)
    above, below = range(was.start, hunk.start), range(hunk.end, was.stop)
    return replace(
        report,
        broken_by=broken_by,
        old=_excerpt((hunk.old, was)),
        upstream=_excerpt((place.new, place.span)),
        ours=_excerpt((hunk.old, above), (hunk.ours, added), (hunk.old, below)),
    )


def _excerpt(*pieces: tuple[Text, range]) -> str:
    spans = [(text, range(span.start, min(span.stop, len(text.lines)))) for text, span in pieces]
    lines = [line for text, span in spans for line in text.cut(span[:_MOST_LINES])]
    more = sum(len(span) for _, span in spans) - _MOST_LINES
    return as_text(lines[:_MOST_LINES]) + (f"[{more} more lines]\n" if more > 0 else "")
