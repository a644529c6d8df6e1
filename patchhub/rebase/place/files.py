"""Place every change of a patch in the target's files, following files and code that moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from patchhub.diff.tree import SYMLINK, File
from patchhub.rebase.blobs import Target
from patchhub.rebase.code.incidental import is_about_code
from patchhub.rebase.code.syntax import indentation_is_meaning, significant_tokens
from patchhub.rebase.code.text import Text, keys_of, resemblance
from patchhub.rebase.hunks import FileChange, Hunk, Placement, is_text
from patchhub.rebase.outcome import Status
from patchhub.rebase.place.moved_code import MovedCodeSearch
from patchhub.rebase.place.placer import FilePlacer
from patchhub.rebase.steps import Step
from patchhub.upstream.git.history import is_imported

PlaceHunks = Callable[[FileChange, str, File], tuple[FilePlacer, Sequence[Placement]]]
"""Runs the merge steps for a change on one file. The results are cached."""


@dataclass(frozen=True)
class FileMerge:
    """The change is applied to `file` at `path`, and the result goes to `destination`. None deletes it."""

    change: FileChange
    path: str
    file: File | None
    destination: str | None
    placements: Sequence[Placement]
    placer: FilePlacer | None = None
    """None when the file is not merged line by line."""


def merge_file(
    change: FileChange, onto: Target, search: MovedCodeSearch, place_hunks: PlaceHunks
) -> FileMerge:
    if folder := onto.submodule(change.path):
        evidence = f"upstream made {folder} a git submodule, so the patch must go to that repository"
        place = Placement(
            change.file_hunk, "conflict", Step.SUBMODULE, evidence, Text(change.path, b""), range(0)
        )
        return FileMerge(change, change.path, None, None, [place])
    if change.before is None:
        return _merge_created(change, onto, search)
    return _merge_existing(change, onto, search, place_hunks)


def _merge_existing(
    change: FileChange, onto: Target, search: MovedCodeSearch, place_hunks: PlaceHunks
) -> FileMerge:
    path, file, doubt = change.path, onto.read(change.path), None
    if file is None and change.destination != path and (file := onto.read(change.destination)):
        path = change.destination
    elif (file is None or _is_forwarded(change, file)) and (renamed := search.renamed(change)):
        path, doubt = renamed
        file = onto.read(path)
    if change.after is None:
        return _merge_deleted(change, path, file, search)
    if file is None:
        return _merge_without_file(change, search)
    destination = path if change.destination == change.path else change.destination
    if destination != path and (path != change.path or onto.state(destination)):
        return _whole(change, path, file, "conflict", "upstream renamed this file too, or took its new name")
    if not all(is_text(it) for it in (change.before, change.after, file) if it):
        return _merge_blob(change, path, file, destination, doubt)
    placer, placed = place_hunks(change, path, file)
    if _is_stub(placer, placed) and (moved := search.renamed(change)) and (real := onto.read(moved[0])):
        destination = moved[0] if destination == path else destination
        (path, doubt), file = moved, real
        placer, placed = place_hunks(change, path, file)
    placements = [_follow_moved_code(place, search) for place in placed]
    placements += _attributes(change, file, placer.new, destination)
    if path != change.path:
        placements = [_after_rename(place, doubt) for place in placements]
    return FileMerge(change, path, file, destination, placements, placer)


def drop_unshipped(merges: Sequence[FileMerge], onto: Target) -> list[FileMerge]:
    """Leave out changes to tests and docs whose folder an archive lacks, unless they are the whole patch."""
    lacking = [
        merge
        for merge in merges
        if merge.file is None and is_about_code(merge.change.path) and not onto.room(merge.change.path)[0]
        if all(
            place.step == Step.FILE_GONE or (place.step, place.status) == (Step.WHOLE_FILE, "review")
            for place in merge.placements
        )
    ]
    if len(lacking) in {0, len(merges)} or not is_imported(onto.snapshot.repo, onto.snapshot.commit):
        return list(merges)

    def leave_out(merge: FileMerge) -> FileMerge:
        evidence = "the archive does not have this folder of tests or docs, so the hunk is left out"
        return replace(
            merge, placements=[p.left_out("rebased", Step.NOT_SHIPPED, evidence) for p in merge.placements]
        )

    return [leave_out(merge) if merge in lacking else merge for merge in merges]


def drop_deleted_code(merges: Sequence[FileMerge]) -> list[FileMerge]:
    """If most hunks merged, propose to leave out those whose code upstream deleted."""
    places = [place for merge in merges for place in merge.placements]
    if 2 * sum(place.status == "conflict" for place in places) >= len(places):
        return list(merges)

    def drop_if_deleted(place: Placement) -> Placement:
        if (
            place.status != "conflict"
            or place.step in {Step.WHOLE_FILE, Step.SUBMODULE}
            or not place.new.is_blank(place.span)
        ):
            return place
        evidence = "upstream deleted the code that this hunk changes, so the hunk is left out"
        return place.with_doubt(Step.CODE_GONE, evidence)

    return [replace(merge, placements=list(map(drop_if_deleted, merge.placements))) for merge in merges]


def _is_forwarded(change: FileChange, file: File) -> bool:
    """Whether upstream replaced the file with a symbolic link."""
    return file.mode == SYMLINK != change.modes[0] and change.destination == change.path


def _is_stub(placer: FilePlacer, placed: Sequence[Placement]) -> bool:
    """Whether almost none of the file's content is left, as when it only imports its replacement."""
    statuses, change = {place.status for place in placed}, placer.change
    lost = "conflict" in statuses and "rebased" not in statuses
    return lost and placer.new.path == change.path and resemblance(change.old, placer.new) < 0.15


def _follow_moved_code(place: Placement, search: MovedCodeSearch) -> Placement:
    """Look in other files for lines that are gone from this one. Lines that only moved were not removed."""
    removal = place.status == "upstreamed" and not place.hunk.added_keys
    if place.status == "conflict" or removal:
        found = search.elsewhere(place.hunk, place.new)
        if found and not (removal and found.lines is None):
            return found
    return place


def _after_rename(place: Placement, doubt: str | None) -> Placement:
    if doubt and place.status in {"rebased", "upstreamed"}:
        return place.with_doubt(Step.RENAMED_FILE, doubt)
    if place.step == Step.THREE_WAY:
        return replace(
            place, placed_by=Step.RENAMED_FILE, why="upstream renamed the file and kept these lines"
        )
    return place


def _attributes(change: FileChange, file: File, new: Text, destination: str) -> list[Placement]:
    """Changes to a file's name, mode and final line end, as placements of their own."""
    wanted = {
        "name": (change.path != change.destination, new.path == destination),
        "mode": (change.modes[0] != change.modes[1], file.mode == change.modes[1]),
        "final line end": (change.old.open_end != change.ours.open_end, new.open_end == change.ours.open_end),
    }
    theirs = partial(Placement, change.file_hunk, "upstreamed", Step.ALREADY_UPSTREAM, new=new, span=range(0))
    ours = partial(Placement, change.file_hunk, "rebased", Step.THREE_WAY, new=new, span=range(0))
    return [
        theirs(f"upstream has this {what}") if done else ours(f"only the patch changes the {what}")
        for what, (changed, done) in wanted.items()
        if changed
    ]


def _merge_created(change: FileChange, onto: Target, search: MovedCodeSearch) -> FileMerge:
    path, file = change.path, onto.read(change.path)
    if onto.room(path)[1] and not search.cleared(path):
        return _whole(change, path, None, "conflict", "upstream has a folder there, or a file for its folder")
    if file is None:
        other = search.new_folder(path)
        if other is None:
            return _whole(change, path, None, "rebased", "the patch creates this file", path)
        if not (other and (file := onto.read(other))):
            evidence = "upstream removed or renamed the folder in which the patch creates this file"
            return _whole(change, other or path, None, "review", evidence, other or path)
        path = other
    theirs = Text(path, file.data)
    layout_aside = is_text(file) and not indentation_is_meaning(path) and file.mode == change.modes[1]
    if file == change.after or (layout_aside and _same_code(theirs, change.ours)):
        return _whole(change, path, file, "upstreamed", "upstream has this file")
    if resemblance(change.ours, theirs) >= 0.5:
        evidence = "upstream has its own version of this file, which is kept"
        return _whole(change, path, file, "review", evidence)
    return _whole(change, path, file, "conflict", "upstream has another file of this name")


def _same_code(one: Text, other: Text) -> bool:
    same_keys = keys_of(one.lines) == keys_of(other.lines)
    return same_keys and significant_tokens(one.path, one.lines) == significant_tokens(one.path, other.lines)


def _merge_deleted(change: FileChange, path: str, file: File | None, search: MovedCodeSearch) -> FileMerge:
    if file is None:
        return _whole(change, path, None, "upstreamed", "upstream deleted this file too")
    if (path, file) == (change.path, change.before):
        return _whole(change, path, file, "rebased", "upstream left this file alone", None)
    edited = path == change.path and is_text(file) and resemblance(change.old, Text(path, file.data)) >= 0.5
    if edited and not search.is_moved_by_patch(change):
        return _whole(
            change, path, file, "rebased", "the patch deletes this file, which upstream edited", None
        )
    evidence = "the patch deletes a file that upstream moved or rewrote, or moves code that upstream edited"
    return _whole(change, path, file, "review", evidence, None)


def _merge_without_file(change: FileChange, search: MovedCodeSearch) -> FileMerge:
    nothing = Text(change.path, b"")
    placements = [
        search.elsewhere(hunk, None) or _without_file(hunk, nothing)
        for hunk in change.hunks or [change.file_hunk]
    ]
    return FileMerge(change, change.path, None, None, placements)


def _without_file(hunk: Hunk, nothing: Text) -> Placement:
    if hunk.blank and hunk.start + hunk.ours_end:
        return Placement(hunk, "rebased", Step.BLANK_LINES, "it changes only blank lines", nothing, range(0))
    return Placement(hunk, "conflict", Step.FILE_GONE, "upstream has no such file", nothing, range(0))


def _merge_blob(change: FileChange, path: str, file: File, destination: str, doubt: str | None) -> FileMerge:
    if file == change.after and path == destination:
        return _whole(change, path, file, "upstreamed", "upstream has this content")
    if file != change.before:
        return _whole(change, path, file, "conflict", "both sides changed a binary file or a link")
    status: Status = "review" if doubt else "rebased"
    return _whole(change, path, file, status, doubt or "upstream left this file alone", destination)


def _whole(
    change: FileChange, path: str, file: File | None, status: Status, evidence: str, *to: str | None
) -> FileMerge:
    """One verdict for a whole file. With `to`, the patch's version is written there; else nothing is."""
    new = Text(path, file.data if file and is_text(file) else b"")
    step = Step.ALREADY_UPSTREAM if status == "upstreamed" else Step.WHOLE_FILE
    hunk = change.hunks[0] if len(change.hunks) == 1 else change.file_hunk
    lines = change.ours.lines if to else None
    place = Placement(hunk, status, step, evidence, new, range(len(new.lines)), lines)
    return FileMerge(change, path, file, to[0] if to else path, [place])
