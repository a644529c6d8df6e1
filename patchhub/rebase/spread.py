"""Places that upstream has written since the patch was made, and that seem to need the same change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from patchhub.diff.lines import edits
from patchhub.rebase.align import Alignment
from patchhub.rebase.hunks import Change, Hunk, Placement
from patchhub.rebase.ladder import Ladder
from patchhub.rebase.merge import FileMerge
from patchhub.rebase.restyle import restyle
from patchhub.rebase.search import Search
from patchhub.rebase.syntax import declares, nesting
from patchhub.rebase.text import Text, code_of, names, telling

_PIECE = re.compile(rb"\w+|\s+|.", re.DOTALL)
_DISTINCT = 12  # characters from which equal lines are no accident
_SWEEP = 3  # files with the same edit, from which the patch is meant for the whole tree
_MOST_LINES = 400
_SAME_CHANGE = "upstream wrote new code that seems to need the same change, and the proposal makes it"

Edit = tuple[range, Sequence[bytes] | None, str]


def new_places(ladder: Ladder, placements: Sequence[Placement]) -> list[Placement]:
    """The patch leaves no occurrence of some code in a file, and upstream has written more of it."""
    change, new = ladder.change, ladder.new
    busy = {n for place in placements if place.new is new for n in place.span}
    hunks = {
        place.hunk.removed_keys[0]: place.hunk
        for place in placements
        if place.lines is not None and place.hunk.removed_keys
    }
    found = []
    for finder in (_copies, _phrases, _uses):
        for hunk in hunks.values():
            for span, lines, evidence in finder(hunk, change, new):
                if busy.isdisjoint(span) and any(map(ladder.whole.drift.is_new, span)):
                    busy.update(span)
                    found.append(Placement(hunk, "review", "new-place", evidence, new, span, lines))
    return found


def swept(merges: Sequence[FileMerge], search: Search) -> list[FileMerge]:
    """The patch makes one edit in several files, and upstream has added the old code to another."""
    alike: defaultdict[tuple[bytes, bytes], dict[int, Hunk]] = defaultdict(dict)
    for index, merge in enumerate(merges):
        for place in merge.placements:
            hunk = place.hunk
            if place.lines is not None and hunk.added_keys and len(hunk.removed_keys) == 1:
                alike[hunk.removed_keys[0], b"\n".join(hunk.added_keys)][index] = hunk
    touched = {place.new.path for merge in merges for place in merge.placements}
    result = list(merges)
    for (key, _), hunks in alike.items():
        if len(hunks) < _SWEEP:
            continue
        index, hunk = next(iter(hunks.items()))
        more = [
            Placement(hunk, "review", "new-place", evidence, new, span, lines)
            for new in search.gained(hunk.old.path, key)
            if new.path not in touched
            for span, lines, evidence in _copies(hunk, merges[index].change, new)
        ]
        result[index] = replace(result[index], placements=[*result[index].placements, *more])
    return result


def _copies(hunk: Hunk, change: Change, new: Text) -> Iterator[Edit]:
    """The very lines that the hunk replaces."""
    keys = hunk.removed_keys
    if sum(len(key) for key in keys if telling(key)) < _DISTINCT or change.ours.find(keys):
        return
    for run in new.find(keys):
        pair = (hunk.old.lines[hunk.old.solid(hunk.start, 1)], new.lines[run.start])
        yield run, restyle(hunk.added, [pair], hunk.old, new) or hunk.added, _SAME_CHANGE


def _phrases(hunk: Hunk, change: Change, new: Text) -> Iterator[Edit]:
    """A part of a line that the hunk edits."""
    if len(hunk.removed) > _MOST_LINES:
        return
    own = Alignment(hunk.old, hunk.ours, range(hunk.start, hunk.end), range(hunk.ours_start, hunk.ours_end))
    for index in range(hunk.start, hunk.end):
        if (twin := own.counterpart(index)) is None or not code_of([hunk.old.lines[index]]):
            continue
        was, now = (_PIECE.findall(line.strip()) for line in (hunk.old.lines[index], hunk.ours.lines[twin]))
        for edit in edits(was, now):
            phrase, other = b"".join(was[edit.a_start : edit.a_end]), b"".join(now[edit.b_start : edit.b_end])
            if len(phrase.strip()) < 5 or new.data.count(phrase) <= change.old.data.count(phrase):
                continue
            pattern = re.compile(re.sub(rb"^(?=\w)|(?<=\w)$", rb"\\b", re.escape(phrase)))
            if not pattern.search(change.ours.data):
                for at, line in enumerate(new.lines):
                    if pattern.search(line) and code_of([line]):
                        yield range(at, at + 1), [other.join(pattern.split(line))], _SAME_CHANGE


def _uses(hunk: Hunk, change: Change, new: Text) -> Iterator[Edit]:
    """A name whose definition the patch removes."""
    for name in sorted(names(code_of(hunk.removed))):
        if name in change.ours.names or name not in new.names or not declares(b"".join(hunk.removed), name):
            continue
        evidence = f"the patch removes {name.decode()}, and upstream has written a new use of it"
        for at, line in enumerate(new.lines):
            if name in line and name in names(code_of([line])):
                statement = not any(nesting(new.path, [line])) and not hunk.added_keys
                yield range(at, at + 1), [] if statement else None, evidence
