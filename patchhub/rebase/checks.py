"""Reasons to doubt hunks that merged as text. Each check amends the proposal where it can."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from patchhub.diff.lines import edits
from patchhub.rebase.hunks import Change, Hunk, Placement
from patchhub.rebase.ladder import Ladder
from patchhub.rebase.merge import FileMerge
from patchhub.rebase.restyle import restyle
from patchhub.rebase.text import NAME, Text, keys_of, names, telling, tokens


def checked(merge: FileMerge) -> FileMerge:
    ladder = merge.ladder
    if ladder is None or ladder.new.data == merge.change.old.data:
        return merge
    placements = [_doubled(_renamed(place, ladder), ladder) for place in merge.placements]
    return replace(merge, placements=[*placements, *_new_places(ladder, placements)])


def _renamed(place: Placement, ladder: Ladder) -> Placement:
    """The added lines use a name that upstream has renamed or removed."""
    if not place.lines or place.new is not ladder.new:
        return place
    old, new = ladder.change.old, ladder.new
    lost = {name for name in names(_code(place.lines)) if name in old.names and name not in new.names}
    renames = _renames(ladder, lost) if lost else {}
    if renames:
        lines = [NAME.sub(lambda found: renames.get(found[0], found[0]), line) for line in place.lines]
        pairs = ", ".join(f"{was.decode()} to {now.decode()}" for was, now in sorted(renames.items()))
        evidence = f"upstream renamed {pairs}, and the proposal follows it"
        return replace(place, status="review", step="renamed-identifier", evidence=evidence, lines=lines)
    ours = b"".join(line for hunk in ladder.change.hunks for line in hunk.added)
    gone = [name for name in sorted(lost) if _declares(old.data, name) and not _declares(ours, name)]
    if gone and place.status == "rebased":
        evidence = f"the added lines use {gone[0].decode()}, which upstream no longer has in this file"
        return replace(place, status="review", step="missing-identifier", evidence=evidence)
    return place


def _code(lines: Sequence[bytes]) -> list[bytes]:
    return [line for line in lines if not re.match(rb"\s*(?://|/\*|\* |# |dnl )", line)]


def _declares(data: bytes, name: bytes) -> bool:
    typed = rb"(?!\s*(?:return|else|goto|case|delete)\b)\s*(?:[\w:<>]+[ \t*&]+)+%s\s*[;=\[(]" % name
    return bool(re.search(rb"(?m)^(?:\s*%s\s*[:?]?=[^=]|#\s*define\s+%s\b|%s)" % (name, name, typed), data))


def _renames(ladder: Ladder, lost: set[bytes]) -> dict[bytes, bytes]:
    """What upstream wrote in place of each lost name, where it was consistent."""
    old, new, drift = ladder.change.old, ladder.new, ladder.whole.drift
    votes: dict[bytes, Counter[bytes]] = {name: Counter() for name in lost}
    gaps = {
        drift.gap(n, n) for n, line in enumerate(old.lines) if n not in drift.match and lost & names([line])
    }
    for was, now in ((tokens(old.cut(a)), tokens(new.cut(b))) for a, b in gaps):
        for edit in edits(was, now):
            if edit.a_end - edit.a_start == edit.b_end - edit.b_start == 1 and was[edit.a_start] in lost:
                votes[was[edit.a_start]][now[edit.b_start]] += 1
    best = {name: counted.most_common(1)[0] for name, counted in votes.items() if counted}
    return {
        name: other
        for name, (other, times) in best.items()
        if NAME.fullmatch(other) and 2 * times >= old.names[name] and other not in old.names
    }


def _doubled(place: Placement, ladder: Ladder) -> Placement:
    """Upstream has added the hunk's lines at another place, so that they would be there twice."""
    hunk = place.hunk
    said = [key for key in hunk.added_keys if telling(key) and key not in hunk.removed_keys]
    if place.lines is None or not said or hunk.removed_keys:
        return place
    site = ladder.home(hunk)
    if all(
        len(site.new.find([key], site.new_frame)) > len(site.old.find([key], site.old_frame)) for key in said
    ):
        evidence = "upstream has added these lines at another place, so the hunk is left out"
        return replace(place, status="review", step="added-elsewhere", evidence=evidence, lines=None)
    return place


def _new_places(ladder: Ladder, placements: Sequence[Placement]) -> Iterator[Placement]:
    """The patch changes every occurrence of some code, and upstream has written more of it."""
    change, new = ladder.change, ladder.new
    busy = {n for place in placements if place.new is new for n in place.span}
    pending = [place.hunk for place in placements if place.lines is not None]
    for hunk in pending:
        for span, lines in (*_copies(hunk, change, new), *_uses(hunk, change, new)):
            if busy.isdisjoint(span) and any(map(ladder.whole.drift.is_new, span)):
                busy.update(span)
                evidence = (
                    "upstream wrote new code that seems to need the same change, and the proposal makes it"
                )
                yield Placement(hunk, "review", "new-place", evidence, new, span, lines)


def _copies(hunk: Hunk, change: Change, new: Text) -> Iterator[tuple[range, Sequence[bytes]]]:
    keys = hunk.removed_keys
    if (
        keys == hunk.added_keys
        or sum(len(key) for key in keys if telling(key)) < 12
        or change.ours.find(keys)
    ):
        return
    for run in new.find(keys):
        pair = (hunk.old.lines[hunk.old.solid(hunk.start, 1)], new.lines[run.start])
        yield run, restyle(hunk.added, [pair], hunk.old, new) or hunk.added


def _uses(hunk: Hunk, change: Change, new: Text) -> Iterator[tuple[range, Sequence[bytes]]]:
    was, now = tokens(hunk.removed), tokens(hunk.added)
    for edit in edits(was, now):
        if edit.a_end - edit.a_start != 1 or edit.b_end - edit.b_start != 1:
            continue
        name, other = was[edit.a_start], now[edit.b_start]
        if (
            NAME.fullmatch(name)
            and name not in change.ours.names
            and new.names[name] > change.old.names[name]
        ):
            pattern = re.compile(rb"\b%s\b" % name)
            for index, line in enumerate(new.lines):
                if pattern.search(line) and keys_of(_code([line])):
                    yield range(index, index + 1), [other.join(pattern.split(line))]
