"""A patch as data, and the errors raised when it does not apply."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from patchhub.diff.provenance import Provenance, read_provenance
from patchhub.diff.tree import Files
from patchhub.errors import RefusedError

CONTEXT = " "
REMOVED = "-"
ADDED = "+"
UNMARKED = "?"
"""A line with no marker: context that lost its space, or text that follows the diff."""

USUAL_CONTEXT = 3
CUT_SHORT = "Was it cut short?"
"""Ends each warning about a patch that may have lost its end."""
DECOMPRESSED = "decompressed the patch"
"""The entry of `Patch.repairs` for a patch that arrived compressed."""
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class MisfitError(RefusedError):
    """The patch is well-formed, but does not apply to this tree."""

    code = "misfit"


class TruncatedError(MisfitError):
    """The tree shows that the patch ends too early."""


class AlreadyAppliedError(MisfitError):
    """The tree holds the whole change already."""

    code = "already-applied"


class Line(NamedTuple):
    kind: str
    text: bytes
    """With its line end, unless it is the last line of a file that has none."""

    @property
    def changes(self) -> bool:
        return self.kind in {ADDED, REMOVED}


@dataclass(frozen=True)
class Hunk:
    """The four numbers are those of the `@@` line, which the body may contradict."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    heading: bytes
    lines: tuple[Line, ...]
    surplus: tuple[Line, ...] = ()
    """Lines beyond the counts, after an empty line. They may be more of the hunk, or prose."""
    open_ended: bool = False
    """No header or signature follows, so the text may have been cut off here."""
    numbered: bool = True
    is_detached: bool = False
    """Other lines stand between it and the hunk before it."""
    padding: int = 0
    """How many blank lines at its end stand in for lines that the patch lacks."""

    @cached_property
    def old(self) -> list[bytes]:
        return [text for kind, text in self.lines if kind != ADDED]

    @cached_property
    def new(self) -> list[bytes]:
        return [text for kind, text in self.lines if kind != REMOVED]

    @cached_property
    def leading(self) -> int:
        return sum(1 for _ in takewhile(lambda line: not line.changes, self.lines))

    @cached_property
    def trailing(self) -> int:
        return sum(1 for _ in takewhile(lambda line: not line.changes, reversed(self.lines)))

    @cached_property
    def is_bare(self) -> bool:
        """Whether a context line before a change lacks its marker. Such a line cannot be trailing prose."""
        return any(line.kind == UNMARKED for line in self.lines[: len(self.lines) - self.trailing])

    @property
    def position(self) -> int:
        """The index of the first old line, by the `@@` line."""
        return max(self.old_start - 1, 0) if self.old_count else self.old_start

    def reversed(self) -> "Hunk":
        def flip(lines: tuple[Line, ...]) -> tuple[Line, ...]:
            return tuple(Line({ADDED: REMOVED, REMOVED: ADDED}.get(kind, kind), text) for kind, text in lines)

        return replace(
            self,
            old_start=self.new_start,
            old_count=self.new_count,
            new_start=self.old_start,
            new_count=self.old_count,
            lines=flip(self.lines),
            surplus=flip(self.surplus),
        )


class BinaryData(NamedTuple):
    is_delta: bool
    data: bytes


@dataclass(frozen=True)
class FilePatch:
    """One file's part of a patch. Paths are as the headers give them, before any strip level."""

    old_path: str | None
    """None when the file is created."""
    new_path: str | None
    """None when the file is deleted."""
    old_id: str = ""
    """From the `index` line, often abbreviated. Empty when there is none, or no such file."""
    new_id: str = ""
    old_mode: int | None = None
    new_mode: int | None = None
    renames: bool = False
    copies: bool = False
    uncopies: bool = False
    """The reverse of a copy: the old path is deleted, and the new one already exists."""
    hunks: tuple[Hunk, ...] = ()
    binary: tuple[BinaryData | None, BinaryData | None] | None = None
    """The forward and the reverse data. Both are None for "Binary files differ"."""
    level: int | None = None
    """The strip level, if the form of the headers implies one."""
    commit: int = 0
    """Which commit of a mailbox this belongs to."""
    is_git: bool = False
    crlf: bool = False
    """The headers ended in CRLF, so one CR was taken from every line."""
    absent_old: bool = False
    """The date says "no such file". A real file may be dated 1970 too, so an empty side must confirm it."""
    absent_new: bool = False
    unended: bool = False
    """The text ends within this part's last line."""
    is_unsigned: bool = False
    """It ends a mail that has no signature, and no diffstat that could show it to be whole."""

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path in (self.new_path, self.old_path) if path is not None))

    def reversed(self) -> "FilePatch":
        return replace(
            self,
            old_path=self.new_path,
            new_path=self.old_path,
            old_id=self.new_id,
            new_id=self.old_id,
            copies=self.uncopies,
            uncopies=self.copies,
            old_mode=self.new_mode,
            new_mode=self.old_mode,
            hunks=tuple(hunk.reversed() for hunk in self.hunks),
            binary=self.binary and (self.binary[1], self.binary[0]),
        )


@dataclass(frozen=True)
class Patch:
    data: bytes
    """As received."""
    files: tuple[FilePatch, ...]
    message: bytes
    """The mail headers and description, without a diffstat or a web page's text."""
    repairs: tuple[str, ...]
    warnings: tuple[str, ...]
    portable: bool
    """Whether git and GNU patch would both parse `data` the way we did."""
    is_wrapped: bool = False
    """It had to be decoded, beyond the decompression that packaging tools do too."""
    cut: str = ""
    """The warning, if the text alone shows that it may have lost its end."""

    @cached_property
    def provenance(self) -> Provenance:
        return read_provenance(self.message)


@dataclass(frozen=True)
class Fit:
    """The result of applying a patch to one tree. Paths are relative to the tree's root."""

    before: Files
    after: Files
    write: Callable[[], bytes] = field(compare=False)
    repairs: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    alerts: tuple[str, ...] = ()
    """The warnings that the result may be wrong or incomplete."""
    doubts: tuple[str, ...] = ()
    """The alerts that need a person: GNU patch does other than what the patch says."""
    cut: str = ""
    """The alert, if any, that comes from a sign that the patch has lost its end."""
    fuzz: int = 0
    """The sum over its hunks."""
    is_mended: bool = False
    """The lines of a hunk were repaired against their file."""

    @cached_property
    def canonical(self) -> bytes:
        """The change as a -p1 patch that git and GNU patch both accept. `patchhub apply` never needs it."""
        return self.write()
