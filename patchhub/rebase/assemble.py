"""Builds the merged files from placements, with conflict markers where needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from patchhub.diff.tree import File, Files
from patchhub.rebase.blobs import Target
from patchhub.rebase.code.text import Text
from patchhub.rebase.hunks import Placement
from patchhub.rebase.place.files import FileMerge
from patchhub.rebase.steps import Step


def mark_overlaps(merges: Sequence[FileMerge]) -> list[FileMerge]:
    """Turn hunks that were placed on the same lines into conflicts."""
    merges = list(map(_settle_moves, merges))
    edits = _by_file(place for merge in merges for place in merge.placements if place.lines is not None)
    clashing = (p for places in edits.values() for group in _groups(places) if len(group) > 1 for p in group)
    evidence = "two hunks of the patch now fall on the same lines"
    conflicts = {id(p): p.left_out("conflict", Step.OVERLAP, evidence) for p in clashing}
    return [replace(m, placements=[conflicts.get(id(p), p) for p in m.placements]) for m in merges]


def _settle_moves(merge: FileMerge) -> FileMerge:
    """If the patch moves lines and upstream has them at the new place, they must not be removed there."""
    arrived = {
        (place.new.path, row)
        for place in merge.placements
        if place.status == "upstreamed" and place.hunk.added_keys
        for row in place.span
    }

    def settle(place: Placement) -> Placement:
        rows = [
            (place.new.path, row)
            for row in place.span
            if arrived and place.lines is not None and place.new.keys[row]
        ]
        if arrived.isdisjoint(rows):
            return place
        if place.hunk.added_keys or not arrived.issuperset(rows):
            return place.with_doubt(Step.OVERLAP, "this hunk changes lines that another hunk finds upstream")
        return place.left_out("upstreamed", Step.ALREADY_UPSTREAM, "upstream has moved these lines too")

    return replace(merge, placements=list(map(settle, merge.placements)))


def assemble(merges: Sequence[FileMerge], onto: Target) -> Files:
    """The touched files with every placed hunk applied, and diff3 markers around each conflict."""
    files: dict[str, File | None] = {}
    changing = (
        place
        for merge in merges
        for place in merge.placements
        if place.hunk is not merge.change.file_hunk
        if place.status == "conflict" or (place.lines is not None and place.placed_by != Step.WHOLE_FILE)
    )
    by_file = _by_file(changing)
    for path, places in by_file.items():
        new, file = places[0].new, onto.read(path)
        data = _with_end(b"".join(_splice(new, places)), new.newline, open_end=new.open_end)
        files[path] = replace(file, data=data) if file else File(data)
    for merge in merges:
        change, file = merge.change, files.get(merge.path, merge.file)
        if merge.placer and file and change.after:
            new = merge.placer.new
            open_end = change.ours.open_end if change.ours.open_end != change.old.open_end else new.open_end
            mode = change.after.mode if change.modes[0] != change.modes[1] else file.mode
            file = File(_with_end(file.data, new.newline, open_end=open_end), mode)
        elif any(it.placed_by == Step.WHOLE_FILE and it.lines is not None for it in merge.placements):
            file = change.after
        else:
            files.setdefault(merge.path, file)
            continue
        files[merge.path] = None
        if merge.destination:
            files[merge.destination] = file
    return files


def _with_end(data: bytes, newline: bytes, *, open_end: bool) -> bytes:
    if open_end:
        return data.removesuffix(newline)
    return data + newline if data and not data.endswith(b"\n") else data


def _by_file(places: Iterable[Placement]) -> dict[str, list[Placement]]:
    by_file: dict[str, list[Placement]] = {}
    for place in sorted(places, key=lambda place: (place.span.start, place.span.stop)):
        by_file.setdefault(place.new.path, []).append(place)
    return by_file


def _groups(places: Sequence[Placement]) -> list[list[Placement]]:
    """Group sorted placements whose lines overlap."""
    groups: list[list[Placement]] = []
    end = -1
    for place in places:
        joins = place.span.start == end and place.status == groups[-1][-1].status == "conflict"
        if place.span.start < end or joins:
            groups[-1].append(place)
        else:
            groups.append([place])
        end = max(end, place.span.stop)
    return groups


def _splice(new: Text, places: Sequence[Placement]) -> Iterator[bytes]:
    done = 0
    for group in _groups(places):
        span = range(group[0].span.start, max(place.span.stop for place in group))
        yield from new.lines[done : span.start]
        conflict = any(place.status == "conflict" for place in group)
        yield from _conflict_markers(new, span, group) if conflict else group[0].lines or ()
        done = span.stop
    yield from new.lines[done:]


def _conflict_markers(new: Text, span: range, group: Sequence[Placement]) -> Iterator[bytes]:
    yield b"<<<<<<< upstream" + new.newline
    yield from new.cut(span)
    sides = [_sides(places) for places in _by_source(group)]
    yield b"||||||| before the patch" + new.newline
    yield from (line for old, _ in sides for line in old)
    yield b"=======" + new.newline
    yield from (line for _, ours in sides for line in ours)
    yield b">>>>>>> with the patch" + new.newline


def _by_source(group: Sequence[Placement]) -> Iterable[list[Placement]]:
    sources: dict[Text, list[Placement]] = {}
    for place in sorted(group, key=lambda place: place.hunk.start):
        sources.setdefault(place.hunk.old, []).append(place)
    return sources.values()


def _sides(places: Sequence[Placement]) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """The base side and the patched side of a conflict."""
    old = places[0].hunk.old
    spans = [place.was or range(place.hunk.start, place.hunk.end) for place in places]
    start, stop = min(span.start for span in spans), max(span.stop for span in spans)
    ours, done = [], start
    for hunk in dict.fromkeys(place.hunk for place in places):
        ours += [*old.lines[done : hunk.start], *hunk.added]
        done = hunk.end
    was, now, newline = old.lines[start:stop], [*ours, *old.lines[done:stop]], places[0].new.newline
    if old.newline != newline:
        was, now = ([line.rstrip(b"\r\n") + newline for line in side] for side in (was, now))
    return was, now
