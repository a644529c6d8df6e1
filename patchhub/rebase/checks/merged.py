"""Checks on hunks that merged as text. Where it can, a check also corrects the proposal."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from patchhub.diff.memoize import memoize
from patchhub.rebase.checks.control_flow import changed_control_flow, other_heading
from patchhub.rebase.checks.new_uses import new_places
from patchhub.rebase.code.languages import language_of
from patchhub.rebase.code.parsing import parsed
from patchhub.rebase.code.renames import new_name
from patchhub.rebase.code.scopes import scopes
from patchhub.rebase.code.syntax import declares, is_condition, nesting
from patchhub.rebase.code.text import (
    NAME,
    Text,
    code_of,
    is_distinctive,
    keys_of,
    likeness,
    names,
    nearest,
)
from patchhub.rebase.hunks import Hunk, Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step

_DISTINCT = 7  # equal lines of at least this many characters are not a coincidence
_PROBES = 8
_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+)")


Check = Callable[[FileMerge], Sequence[Placement]]
"""Returns a file's placements, with doubts added by `Placement.with_doubt`."""


def check_merge(merge: FileMerge) -> FileMerge:
    if merge.placer and merge.placer.new.data == merge.change.old.data:
        return merge
    for check in CHECKS:
        merge = replace(merge, placements=check(merge))
    return merge


def _each_hunk(check: Callable[[Placement, FileMerge], Placement]) -> Check:
    return lambda merge: [check(place, merge) for place in merge.placements]


def _name_left_behind(place: Placement, merge: FileMerge) -> Placement:
    """The hunk moved to another file, and uses a name that only its old file declares."""
    new = place.new
    if place.status != "rebased" or not place.lines or new.path == merge.path:
        return place
    along = _added_to(merge, new.path)
    for name in sorted(names(code_of(place.lines))):
        if not new.has_word(name) and declares(merge.change.ours, name) and not declares(along, name):
            evidence = f"the code moved to {new.path}, which does not declare {name.decode()}"
            return place.with_doubt(Step.MISSING_IDENTIFIER, evidence)
    return place


@memoize
def _added_to(merge: FileMerge, path: str) -> Text:
    return Text(path, b"".join(it for p in merge.placements if p.new.path == path for it in p.lines or ()))


def _crossed_blocks(merge: FileMerge) -> list[Placement]:
    """One hunk opens a block and another closes it, but upstream changed the nesting between them."""
    placements = list(merge.placements)
    opened: list[Placement] = []
    for index, place in enumerate(placements):
        added, removed = (nesting(place.new.path, lines) for lines in (place.hunk.added, place.hunk.removed))
        deeper = added.opens - added.closes - removed.opens + removed.closes
        if opened and (deeper < 0 or added.closes > removed.closes) and _is_crossed(opened.pop(), place):
            evidence = "the block that the patch opens and closes no longer holds the same kind of code"
            placements[index] = place.with_doubt(Step.ENCLOSURE, evidence)
        if deeper > 0 or added.opens > removed.opens:
            opened.append(place)
    return placements


def _is_crossed(first: Placement, last: Placement) -> bool:
    statuses = {first.status, last.status}
    if statuses != {"rebased"}:
        return statuses == {"rebased", "upstreamed"}
    old, new = first.hunk.old, first.new
    if new.path != last.new.path or first.span.stop > last.span.start:
        return True
    was, now = old.lines[first.hunk.end : last.hunk.start], new.lines[first.span.stop : last.span.start]
    if was == now:
        return False
    return nesting(old.path, was) != nesting(new.path, now) or any(keys_of(was)) != any(keys_of(now))


def _binds(hunk: Hunk, name: bytes) -> bool:
    """Whether the hunk brings a local variable of its own with this name."""
    code, rows = parsed(hunk.ours), range(hunk.ours_start, hunk.ours_end)
    if code is None or any(hunk.start <= row < hunk.end for row in hunk.old.mentions(name)):
        return False
    meant = [
        code.resolve(it) if it.qualifier is None else None for it in code.mentions(name) if it.row in rows
    ]
    return bool(meant) and all(it and it.is_local and it.row in rows for it in meant)


def _renamed_identifier(place: Placement, merge: FileMerge) -> Placement:
    """The added lines use a name that upstream has renamed or removed."""
    if not place.lines or not (placer := merge.placer) or place.new is not placer.new:
        return place
    old, new = placer.change.old, placer.new
    lost = {name for name in names(code_of(place.lines)) if not new.has_word(name) and old.has_word(name)}
    if not lost:
        return place
    renames = {name: other for name in lost if (other := new_name(name, [placer.whole.diff]))}
    if renames := {name: other for name, other in renames.items() if not _binds(place.hunk, name)}:
        lines = [NAME.sub(lambda found: renames.get(found[0], found[0]), line) for line in place.lines]
        pairs = ", ".join(f"{was.decode()} to {now.decode()}" for was, now in sorted(renames.items()))
        evidence = f"upstream renamed {pairs}, and the proposal follows it"
        return replace(place, lines=lines).with_doubt(Step.RENAMED_IDENTIFIER, evidence)
    gone = [it for it in sorted(lost) if declares(old, it) and not declares(merge.change.added_text, it)]
    if gone and place.status == "rebased" and not language_of(new.path):  # else see names.py
        evidence = f"the added lines use {gone[0].decode()}, which this file no longer has"
        return place.with_doubt(Step.MISSING_IDENTIFIER, evidence)
    return place


def _added_elsewhere(place: Placement, merge: FileMerge) -> Placement:
    """Upstream has added the hunk's lines at another place, so that they would be there twice."""
    hunk, placer = place.hunk, merge.placer
    distinctive = [] if hunk.removed_keys else list(filter(is_distinctive, hunk.added_keys))
    if not placer or place.lines is None or sum(map(len, distinctive)) < _DISTINCT:
        return place
    if not all(placer.new.has_more(key, hunk.old) for key in distinctive[:_PROBES]):
        return place
    site = placer.home(hunk)
    if all(len(now) > len(then) for then, now in (site.copies([key]) for key in distinctive)):
        evidence = "upstream has added these lines at another place, so the hunk is left out"
        return replace(place, lines=None).with_doubt(Step.ADDED_ELSEWHERE, evidence)
    return place


def _defined_twice(place: Placement, _: FileMerge) -> Placement:
    """Both sides added a function with the same name, in a language that has no grammar here."""
    old, new = place.hunk.old, place.new
    if language_of(new.path):
        return place
    if place.status != "rebased" or not place.lines or place.step == Step.WHOLE_FILE or new.path != old.path:
        return place
    ours = _defined_names(Text(new.path, b"".join(place.lines)))
    shared = {name for name in ours if new.has_word(name) and not old.has_word(name)}
    if shared and (twice := shared & _defined_names(new)):
        evidence = f"upstream now defines {min(twice).decode(errors='replace')} too"
        return place.with_doubt(Step.ADDED_ELSEWHERE, evidence)
    return place


@memoize
def _defined_names(text: Text) -> set[bytes]:
    return {*_DEFINE.findall(text.data), *scopes(text).defined()}


def _new_lines_beside(place: Placement, merge: FileMerge) -> Placement:
    """Upstream inserted lines right beside the hunk's, and they may belong together."""
    hunk = place.hunk
    is_beside = place.step in {Step.ADJACENT_LINES, Step.REFORMATTED}
    if not merge.placer or place.status != "rebased" or not is_beside or not hunk.removed_keys:
        return place
    site, path = merge.placer.home(hunk), place.new.path
    above, below = (site.diff.counterpart(n) for n in site.diff.neighbours(hunk.start, hunk.end))
    over = place.new.lines[above + 1 : place.span.start] if above is not None else []
    under = place.new.lines[place.span.stop : below] if below is not None else []
    if any(inserts and keys_of(lines) for inserts, lines in zip(hunk.inserts, (over, under), strict=True)):
        evidence = "both sides inserted lines beside this one, so their order is a guess"
        return place.with_doubt(Step.BOTH_INSERTED, evidence)
    if keys_of(under) and is_condition(hunk.removed[-1]) and nesting(path, hunk.removed).opens:
        evidence = "upstream put new lines under a condition that the patch changes"
        return place.with_doubt(Step.NEW_CODE, evidence)
    kept = code_of([*hunk.old.line(hunk.start - 1), *hunk.old.line(hunk.end)])
    beside = [] if hunk.added_keys else [*over, *under]
    if beside and any(
        score >= max([0.5, *(likeness([line], [other]) + 0.1 for other in kept)])
        for line, score in zip(beside, nearest(beside, hunk.removed, 0.5), strict=True)
    ):
        evidence = "upstream put a line of the same kind beside those that the patch removes"
        return place.with_doubt(Step.NEW_CODE, evidence)
    return place


CHECKS: Sequence[Check] = (
    _each_hunk(_name_left_behind),
    _crossed_blocks,
    _each_hunk(_renamed_identifier),
    _each_hunk(_added_elsewhere),
    _each_hunk(_new_lines_beside),
    new_places,
    _each_hunk(_defined_twice),
    _each_hunk(other_heading),
    _each_hunk(changed_control_flow),
)
