"""Finds code that upstream added since the patch's base, and that seems to need the same change."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from patchhub.diff.line_diff import edits
from patchhub.diff.memoize import memoize
from patchhub.rebase.blobs import Target
from patchhub.rebase.code.align import Alignment
from patchhub.rebase.code.syntax import declares, kind, nesting
from patchhub.rebase.code.text import Text, code_of, is_distinctive, names
from patchhub.rebase.hunks import FileChange, Hunk, Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.place.restyle import restyle
from patchhub.rebase.steps import Step
from patchhub.upstream.git import history

_PIECE = re.compile(rb"\w+|\s+|.", re.DOTALL)
_DISTINCT = 12  # equal lines of at least this many characters are not a coincidence
_SWEEP = 3  # an edit made in this many files is taken to be meant for their whole folder
_MOST_LINES = 400
_SAME_CHANGE = "upstream wrote new code that seems to need the same change, and the proposal makes it"

Edit = tuple[range, Sequence[bytes] | None, str]


class Sweep(NamedTuple):
    """An edit that is meant for a whole folder: the key of its old line, and one hunk that makes it."""

    folder: str
    key: bytes
    change: FileChange
    hunk: Hunk


def new_places(merge: FileMerge) -> Sequence[Placement]:
    """The patch changes every occurrence of some code in a file, and upstream has added more."""
    if not (placer := merge.placer):
        return merge.placements
    change, new, placements = merge.change, placer.new, list(merge.placements)
    busy = {n for span in {place.span for place in placements if place.new is new} for n in span}
    hunks = {
        place.hunk.removed_keys[0]: place.hunk
        for place in placements
        if place.lines is not None and place.hunk.removed_keys
    }
    for finder in (_copies, partial(_phrases, busy=busy, tried=set()), partial(_uses, tried=set())):
        for hunk in hunks.values():
            for span, lines, evidence in finder(hunk, change, new):
                if busy.isdisjoint(span) and any(map(placer.whole.diff.is_new, span)):
                    busy.update(span)
                    placements.append(Placement(hunk, "review", Step.NEW_PLACE, evidence, new, span, lines))
    return placements


def sweeps(changes: Sequence[FileChange]) -> list[Sweep]:
    """The one-line edits that the patch repeats in several files."""
    alike: defaultdict[tuple[bytes, bytes], dict[FileChange, Hunk]] = defaultdict(dict)
    for change in changes:
        for hunk in change.hunks:
            if hunk.added_keys and len(hunk.removed_keys) == 1:
                alike[hunk.removed_keys[0], b"\n".join(hunk.added_keys)][change] = hunk
    return [
        Sweep(posixpath.commonpath([change.path for change in hunks]), key, *next(iter(hunks.items())))
        for (key, _), hunks in alike.items()
        if len(hunks) >= _SWEEP
    ]


def gained_by(sweeps: Sequence[Sweep], base: str | None, onto: Target) -> list[tuple[Sweep, str]]:
    """Pair each sweep with the files of its type and folder that gained its line since the base."""
    wanted: dict[tuple[str, str], set[bytes]] = {}
    for sweep in sweeps if base else ():
        wanted.setdefault((sweep.folder, kind(sweep.change.path)), set()).add(sweep.key)
    found: dict[tuple[str, str, bytes], list[str]] = {}
    for (folder, like), keys in wanted.items():
        changed = history.differences(onto.snapshot.repo, base, onto.snapshot.commit, folder)
        alike = {path: versions for path, versions in changed.items() if kind(path) == like}
        onto.blobs.prefetch(new for _, new in alike.values())
        for path, (old, new) in alike.items():
            held = onto.blobs.held(new, keys)
            for key in held and held - onto.blobs.held(old, held):
                found.setdefault((folder, like, key), []).append(path)
    return [(s, path) for s in sweeps for path in found.get((s.folder, kind(s.change.path), s.key), ())]


def apply_sweeps(
    merges: Sequence[FileMerge], gained: Sequence[tuple[Sweep, str]], onto: Target
) -> list[FileMerge]:
    """Apply each sweep to the files that gained its line and that the patch does not touch."""
    reached = {place.new.path for merge in merges for place in merge.placements}
    needed = {place.hunk for merge in merges for place in merge.placements if place.lines is not None}
    more: defaultdict[FileChange, list[Placement]] = defaultdict(list)
    text = cache(Text)
    for sweep, path in gained:
        if path not in reached and sweep.hunk in needed and (file := onto.read(path)):
            new = text(path, file.data)
            for span, lines, evidence in _replace_copies(sweep.hunk, new):
                place = Placement(sweep.hunk, "review", Step.NEW_PLACE, evidence, new, span, lines)
                more[sweep.change].append(place)
    return [replace(merge, placements=[*merge.placements, *more[merge.change]]) for merge in merges]


def _copies(hunk: Hunk, change: FileChange, new: Text) -> Iterator[Edit]:
    """New copies of the lines that the hunk replaces."""
    keys = hunk.removed_keys
    size = sum(len(key) for key in keys if is_distinctive(key))
    if size >= _DISTINCT and new.has_more(max(keys, key=len), change.old):
        yield from () if change.ours.find(keys) else _replace_copies(hunk, new)


def _replace_copies(hunk: Hunk, new: Text) -> Iterator[Edit]:
    for run in new.find(hunk.removed_keys):
        pair = (hunk.old.lines[hunk.old.nonblank(hunk.start, 1)], new.lines[run.start])
        yield run, restyle(hunk.added, [pair], hunk.old, new) or hunk.added, _SAME_CHANGE


def _phrases(hunk: Hunk, change: FileChange, new: Text, busy: set[int], tried: set[bytes]) -> Iterator[Edit]:
    """New occurrences of the part of a line that the hunk edits."""
    for phrase, other in _rephrasings(hunk):
        if phrase in tried or not all(map(new.has_word, names([phrase]))):
            continue
        tried.add(phrase)
        rows = new.mentions(phrase)
        if busy.issuperset(rows):
            continue
        pattern = re.compile(re.sub(rb"^(?=\w)|(?<=\w)$", rb"\\b", re.escape(phrase)))
        if any(pattern.search(change.ours.lines[row]) for row in change.ours.mentions(phrase)):
            continue
        rows = [row for row in rows if pattern.search(new.lines[row]) and code_of(new.line(row))]
        if not busy.issuperset(rows) and new.data.count(phrase) > change.old.data.count(phrase):
            for row in rows:
                yield range(row, row + 1), [other.join(pattern.split(new.lines[row]))], _SAME_CHANGE


@memoize
def _rephrasings(hunk: Hunk) -> list[tuple[bytes, bytes]]:
    if len(hunk.removed) > _MOST_LINES:
        return []
    own = Alignment(hunk.old, hunk.ours, range(hunk.start, hunk.end), range(hunk.ours_start, hunk.ours_end))
    found: dict[bytes, bytes] = {}
    for index in range(hunk.start, hunk.end):
        if (partner := own.counterpart(index)) is not None and code_of([hunk.old.lines[index]]):
            was = _PIECE.findall(hunk.old.lines[index].strip())
            now = _PIECE.findall(hunk.ours.lines[partner].strip())
            for a, a_end, b, b_end in edits(was, now):
                found[b"".join(was[a:a_end])] = b"".join(now[b:b_end])
    return [(phrase, other) for phrase, other in found.items() if len(phrase.strip()) >= 5]


def _uses(hunk: Hunk, change: FileChange, new: Text, tried: set[bytes]) -> Iterator[Edit]:
    """New uses of a name whose definition the patch removes."""
    for name in sorted(names(code_of(hunk.removed)) - tried):
        if change.ours.has_word(name) or not new.has_word(name) or not declares(hunk.removed_text, name):
            continue
        tried.add(name)
        evidence = f"the patch removes {name.decode()}, and upstream has written a new use of it"
        for row in new.mentions(name):
            if name in names(code_of(new.line(row))):
                statement = not any(nesting(new.path, new.line(row))) and not hunk.added_keys
                yield range(row, row + 1), [] if statement else None, evidence
