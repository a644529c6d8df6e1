"""A quilt series: read it, carry it in order, and write it again."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchhub.diff import read_patch
from patchhub.diff.paths import why_unsafe
from patchhub.errors import InputError
from patchhub.rebase.engine import Rebaser
from patchhub.rebase.history.find_base import Base, PatchInput
from patchhub.rebase.outcome import Outcome, PatchOnBase
from patchhub.upstream.git.repo import Snapshot

SERIES = "series"


@dataclass(frozen=True)
class Entry:
    """One patch of a series on the target. With no outcome, it is blocked by an earlier one."""

    name: str
    outcome: Outcome | None
    accepted: bool = False

    @property
    def status(self) -> str:
        return self.outcome.status if self.outcome else "blocked"

    @property
    def settled(self) -> bool:
        return self.accepted or self.status in {"clean", "rebased", "upstreamed"}


def series_file(path: Path) -> Path | None:
    """The series file that a path means, if it means one."""
    return path / SERIES if path.is_dir() else path if path.name == SERIES else None


def listed(path: Path) -> set[str]:
    """The names in a series file, if there is one."""
    lines = _read(path).decode(errors="surrogateescape").splitlines() if path.is_file() else []
    return {name for line in lines for name in _words(line)[:1]}


def read_series(path: Path, strip: int | None, directory: str) -> list[PatchInput]:
    sources: dict[str, PatchInput] = {}
    for number, line in enumerate(_read(path).decode(errors="surrogateescape").splitlines(), start=1):
        name, *options = _words(line) or [""]
        if not name:
            continue
        levels = [int(option[2:]) for option in options if re.fullmatch(r"-p\d{1,2}", option)]
        if why_unsafe(name) or len(levels) + options.count("-R") != len(options):
            raise InputError(
                f"Line {number} of {path} is not a patch in this folder with -pN or -R: {line.strip()}",
                hint="Correct the line. Guards and other options are not supported.",
            )
        if name in sources:
            raise InputError(f"{path} lists {name} twice.", hint=f"Remove line {number}.")
        try:
            patch = read_patch(_read(path.parent / name))
        except InputError as error:
            raise InputError(f"{name}: {error.message}", hint=error.hint) from None
        sources[name] = PatchInput(name, patch, levels[-1] if levels else strip, directory, "-R" in options)
    if not sources:
        raise InputError(f"{path} lists no patch.", hint="Put one file name on each line.")
    return list(sources.values())


def carry_series(
    rebaser: Rebaser, sources: Sequence[PatchInput], base: Base, onto: Snapshot, accept: Collection[str] = ()
) -> list[Entry]:
    """Each patch goes on top of those before it. After one that needs a person, the rest are blocked."""
    entries: list[Entry] = []
    for source, found in zip(sources, base.fits, strict=True):
        if entries and not entries[-1].settled:
            entries.append(Entry(source.name, None))
            continue
        outcome = rebaser.carry(PatchOnBase(found.canonical, found.before, base.commit), onto)
        if outcome.status == "clean" and found.repairs:
            outcome = replace(outcome, status="rebased", reason="The patch applies once it is repaired.")
        entries.append(Entry(source.name, outcome, outcome.status == "review" and source.name in accept))
        onto = onto.changed(outcome.after)
    return entries


def series_status(entries: Sequence[Entry]) -> str:
    """That of the patch that needs a person; else the one that all share; else "rebased"."""
    statuses = {"rebased" if entry.accepted else entry.status for entry in entries}
    stuck = (entry.status for entry in entries if not entry.settled)
    return next(stuck, statuses.pop() if len(statuses) == 1 else "rebased")


def series_output(original: Path, entries: Sequence[Entry]) -> dict[str, bytes]:
    """The files of the new series, whole; or only the proposal that holds it up, if there is one."""
    patches = {e.name: e.outcome.patch for e in entries if e.outcome and e.outcome.patch is not None}
    if stuck := [entry.name for entry in entries if not entry.settled]:
        return {f"{stuck[0]}.proposal": patches[stuck[0]]} if stuck[0] in patches else {}
    lines = []
    for line in _read(original).decode(errors="surrogateescape").splitlines():
        name, *options = _words(line) or [""]
        if not name or patches.get(name):
            lines.append(f"{name if options else line}\n")  # every written patch is -p1
    kept = {name: patch for name, patch in patches.items() if patch}
    return kept | {SERIES: "".join(lines).encode(errors="surrogateescape")}


def _words(line: str) -> list[str]:
    return re.sub(r"(?:^|\s)#.*", "", line).split()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}.",
            hint="Give a patch, or a folder with a series file and the patches that it lists.",
        ) from None
