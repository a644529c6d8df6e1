"""Reuses what a person made of a conflict wherever it comes back, as `git rerere` does."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from patchhub.diff.tree import File, Files, Tree
from patchhub.errors import InputError
from patchhub.rebase.blobs import Target
from patchhub.rebase.candidates.propose import NoCandidateError
from patchhub.rebase.outcome import FileConflict, Outcome
from patchhub.upstream.git.merge_file import merge_texts
from patchhub.upstream.git.worktree import refuse_markers


@dataclass(frozen=True)
class FileResolution:
    """One file in conflict, as the person found it and left it, with the other files that they changed."""

    key: str
    path: str
    before: Files
    after: Files
    origin: str = ""
    """Where it was made, to follow "A person resolved the same conflict"."""


def resolutions_of(outcome: Outcome, onto: Tree, result: Files, origin: str = "") -> Iterator[FileResolution]:
    """`result` is what the person's patch does to `onto`."""
    paths = {*outcome.draft, *result, *(it.path for it in outcome.conflicts)}
    before, after = (
        {path: files[path] if path in files else onto.read(path) for path in paths}
        for files in (outcome.draft, result)
    )
    others = {it for it in paths if before[it] != after[it]} - {it.path for it in outcome.conflicts}
    for conflict in outcome.conflicts:
        own = sorted({conflict.path, *others})
        sides = ({path: side[path] for path in own} for side in (before, after))
        yield FileResolution(conflict.key, conflict.path, next(sides), next(sides), origin)


@dataclass(frozen=True)
class Remembered:
    find: Callable[[str], Iterable[FileResolution]]
    """The resolutions of a conflict's key, newest first."""
    source: Literal["remembered"] = "remembered"

    def propose(self, outcome: Outcome, onto: Target) -> tuple[str, Files] | None:
        known = {it: list(self.find(it.key)) for it in outcome.conflicts}
        if not any(known.values()):
            return None
        files: dict[str, File | None] = {}
        origins = []
        for conflict, resolutions in known.items():
            origin, replayed = _first_that_fits(conflict, resolutions, {**outcome.draft, **files}, onto)
            files |= replayed
            origins.append(origin)
        return f"A person resolved the same conflict {' and '.join(dict.fromkeys(origins))}.", files


def _first_that_fits(
    conflict: FileConflict, resolutions: list[FileResolution], draft: Files, onto: Target
) -> tuple[str, Files]:
    for it in resolutions:
        with suppress(_ClashError, InputError):
            return it.origin, _replay(it, conflict, draft, onto)
    if resolutions:
        raise NoCandidateError(
            f"A person resolved the conflict in {conflict.path} {resolutions[0].origin}, "
            "but upstream changed the lines around it."
        )
    raise NoCandidateError(
        f"Only some of the conflicts were resolved before; that in {conflict.path} is new."
    )


class _ClashError(Exception):
    pass


def _replay(
    it: FileResolution, conflict: FileConflict, draft: Mapping[str, File | None], onto: Target
) -> Files:
    files = {}
    for recorded, before in it.before.items():
        path = conflict.path if recorded == it.path else recorded
        files[path] = file = _merge(
            before, it.after[recorded], draft[path] if path in draft else onto.read(path)
        )
        if file:
            refuse_markers(path, file, it.after[recorded])
    return files


def _merge(before: File | None, after: File | None, now: File | None) -> File | None:
    if now in (before, after):
        return after
    data = merge_texts(before.data, now.data, after.data) if before and after and now else None
    if data is None or not (before and after and now):
        raise _ClashError
    return File(data, now.mode if before.mode == after.mode else after.mode)
