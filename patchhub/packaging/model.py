"""What was read from Nix files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.packaging.formats.nix.syntax import Expr

RemarkKind = Literal["unread", "left", "condition", "note"]


@dataclass(frozen=True)
class Remark:
    """`unread` is a patch that could not be read, `left` an edit that stays the expression's own job."""

    kind: RemarkKind
    file: str
    line: int
    message: str

    @classmethod
    def at(cls, place: Expr, kind: RemarkKind, message: str) -> "Remark":
        return cls(kind, place.document.name, place.line, message)


class UnreadableError(Exception):
    """Why an entry cannot be read."""


@dataclass(frozen=True)
class Source:
    """Where a source comes from. For git, `rev` is a tag or commit, and may hold `{version}`."""

    kind: Literal["git", "pypi", "tarball"]
    location: str
    rev: str = ""
    has_submodules: bool = False


@dataclass(frozen=True)
class MountedSource:
    """A further repository, whose `folder` lies at `path` in the main source."""

    origin: Source
    path: str
    folder: str = ""


@dataclass(frozen=True)
class PatchEntry:
    """An entry of `patches`: a file or a URL, and how `patch` is to read its paths."""

    name: str
    place: Expr
    element: Expr
    """The element of a list that gives it."""
    when: Condition = ALWAYS
    why: str = ""
    group: str = ""
    path: Path | None = None
    data: bytes = b""
    url: str = ""
    sha256: str | None = None
    strip: int = 1
    directory: str = ""
    relative: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    reverse: bool = False
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReplacementRule:
    """`@version@` stands for the version. None is a text that is known only in the build."""

    old: str | None
    new: str | None
    is_optional: bool = False


@dataclass(frozen=True)
class Replacement:
    """One `substituteInPlace`, with its files from the source's top."""

    name: str
    file: str
    line: int
    files: tuple[str, ...]
    rules: tuple[ReplacementRule, ...]
    when: Condition
    why: str
    obstacle: str = ""
    """Why it cannot become a patch."""
    is_checkable: bool = True
    """Whether its files are as the source and the patches leave them."""
    is_early: bool = False
    """It runs before the patches."""


@dataclass
class Definition:
    name: str
    place: Expr
    attribute: str = ""
    """The name that it is bound to in its file."""
    is_main: bool = False
    """It is what its file gives."""
    description: str = ""
    versions: list[tuple[Condition, str]] = field(default_factory=list)
    origin: Source | None = None
    mounts: list[MountedSource] = field(default_factory=list)
    root: str = ""
    """The folder of the source in which the patches are applied."""
    strip: int = 1
    """The -p of `patchFlags`."""
    diffs: list[PatchEntry] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    covers: list[Expr] = field(default_factory=list)
    """The syntax that its entries and remarks account for."""

    @property
    def version(self) -> str:
        return self.versions[0][1] if self.versions else ""

    @property
    def unread(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind == "unread"]

    def remark(self, place: Expr, kind: RemarkKind, message: str) -> None:
        if (remark := Remark.at(place, kind, message)) not in self.remarks:
            self.remarks.append(remark)
        if kind in {"unread", "left"}:
            self.covers.append(place)

    def free_name(self, wanted: str) -> str:
        taken = {it.name.lower() for it in self.diffs} | {it.name.lower() for it in self.replacements}
        names = (wanted if n == 1 else f"{wanted}-{n}" for n in range(1, len(taken) + 2))
        return next(name for name in names if name.lower() not in taken)
