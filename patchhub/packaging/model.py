"""What a package definition says about its source and patches, in any format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from patchhub.conditions.syntax import ALWAYS, Condition
from patchhub.conditions.versions import SCHEMES, Scheme
from patchhub.errors import NotFoundError

RemarkKind = Literal["unread", "left", "condition", "note"]
Fetcher = Literal["fetchpatch", "fetchpatch2"]
"""A fetcher of nixpkgs that keeps only a part of what it downloads."""


def patch_name(text: str) -> str:
    """A name from a file's, without the number, which changes when a series is renumbered."""
    stem = re.sub(r"(?:\.(?:patch|diff|gz|bz2|xz|lzma|lz|zst))+$", "", text)
    words = re.findall(r"[A-Za-z0-9][A-Za-z0-9._+]*", re.sub(r"^\d{2,4}[-_](?=\D)", "", stem))
    return "-".join(words)[:90] or "patch"


@dataclass(frozen=True)
class Remark:
    """`unread` is a patch that could not be read, `left` an edit that stays the definition's own job."""

    kind: RemarkKind
    file: str
    line: int
    message: str


def empty_patch(name: str, file: str, line: int) -> Remark:
    """GNU patch, quilt and dpkg-source take an empty file, so the package builds."""
    return Remark("left", file, line, f"{name} is empty, so it changes nothing. It may have lost its text.")


class UnreadableError(Exception):
    """Why an entry cannot be read."""


@dataclass(frozen=True)
class Source:
    """Where a source comes from. For git, `rev` is a tag or commit, and may hold `{version}`."""

    kind: Literal["git", "pypi", "tarball"]
    location: str
    rev: str = ""
    has_submodules: bool = False
    is_archive: bool = field(default=False, compare=False)
    """The build unpacks a forge's `git archive` of the commit, and not a checkout."""
    url: str = field(default="", compare=False)
    """The archive that the definition's own version downloads."""
    mirrors: tuple[str, ...] = field(default=(), compare=False)
    """Other addresses of `url`."""
    ref: str = field(default="", compare=False)
    """The tag or commit that the definition's own version fetches, where `rev` may spell it otherwise."""
    repo: str = field(default="", compare=False)
    """For archives: a repository whose tags, of the pattern `rev`, list the releases."""
    strip_components: int = field(default=1, compare=False)
    """For archives: how many folders deep the source lies."""

    @property
    def fetched_as(self) -> Literal["archive", "checkout"] | None:
        return None if self.kind != "git" else "archive" if self.is_archive else "checkout"


@dataclass(frozen=True)
class MountedSource:
    """A further repository, whose `folder` lies at `path` in the main source."""

    source: Source
    path: str
    folder: str = ""


@dataclass(frozen=True, kw_only=True)
class PatchEntry:
    """One patch of a definition: a file or a URL, and how `patch` is to read its paths.

    An adapter subclasses it to remember where the entry is written.
    """

    name: str
    file: str = ""
    line: int = 0
    when: Condition = ALWAYS
    why: str = ""
    link: str = ""
    """Where it is discussed upstream."""
    group: str = ""
    path: Path | None = None
    data: bytes = b""
    url: str = ""
    sha256: str | None = None
    strip: int | None = 1
    """None if the tool guesses it."""
    directory: str = ""
    relative: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    reverse: bool = False
    parameters: tuple[str, ...] = ()
    fetcher: Fetcher | None = None
    doubts: tuple[str, ...] = ()
    """If `data` was fitted to its base already: what looked wrong about that placement."""


@dataclass(frozen=True)
class ReplacementRule:
    """`@version@` stands for the version. None is a text that is known only in the build."""

    old: str | None
    new: str | None
    is_optional: bool = False


@dataclass(frozen=True)
class Replacement:
    """One command that replaces texts, such as `substituteInPlace`, with its files from the source's top."""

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


@dataclass(frozen=True)
class Preparation:
    """A command that changes the source before the patches. `files` are globs or folders, from its top."""

    kind: Literal["dos2unix", "unix2dos", "unknown"]
    files: tuple[str, ...]
    file: str
    line: int
    is_shallow: bool = False
    """As in a shell, `*` matches no `/`."""


@dataclass(kw_only=True)
class Definition:
    """One package with one source."""

    format: str
    """Its key in `FORMATS`."""
    name: str
    """Empty if the format names none."""
    path: Path
    file: str
    """`path` as messages name it."""
    line: int = 1
    attribute: str = ""
    """A second name, which tells it from the other definitions of its file."""
    is_main: bool = False
    """It is the one that its file stands for."""
    description: str = ""
    scheme: Scheme = SCHEMES["dotted"]
    versions: list[tuple[Condition, str]] = field(default_factory=list)
    source: Source | None = None
    no_source: str = "It names no source."
    """Why there is no `source`."""
    mounts: list[MountedSource] = field(default_factory=list)
    other_sources: list[tuple[Condition, str]] = field(default_factory=list)
    """What else the build may fetch, beyond `mounts` and submodules, as a message names it."""
    root: str = ""
    """The folder of the source in which the patches are applied."""
    strip: int = 1
    """The -p for a patch file that we write."""
    allows_fuzz: bool = True
    """Whether the build takes a patch whose context has changed."""
    patches: Sequence[PatchEntry] = ()
    replacements: list[Replacement] = field(default_factory=list)
    preparations: list[Preparation] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    """What it names as needed for the build, in its own spelling."""
    remarks: list[Remark] = field(default_factory=list)

    @property
    def version(self) -> str:
        return self.versions[0][1] if self.versions else ""

    @property
    def read_from(self) -> Path:
        """The file whose reading gives this definition."""
        return self.path

    @property
    def own_path(self) -> Path:
        """The file to refresh. `path` may be a builder that several packages share."""
        return self.path

    @property
    def unread(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind == "unread"]

    def version_of(self, release: str) -> str:
        """The package's name for one of upstream's versions."""
        return release

    def free_name(self, wanted: str) -> str:
        taken = {it.name.lower() for it in self.patches} | {it.name.lower() for it in self.replacements}
        names = (wanted if n == 1 else f"{wanted}-{n}" for n in range(1, len(taken) + 2))
        return next(name for name in names if name.lower() not in taken)


@dataclass
class Reading:
    """The definitions in a file or a folder."""

    definitions: Sequence[Definition] = ()
    remarks: list[Remark] = field(default_factory=list)
    """What belongs to no definition."""

    @property
    def entries(self) -> list[tuple[Definition, PatchEntry]]:
        return [(definition, entry) for definition in self.definitions for entry in definition.patches]

    def named(self, name: str) -> list[Definition]:
        found = [it for it in self.definitions if name.lower() in {it.name.lower(), it.attribute.lower()}]
        if not found:
            names = ", ".join(sorted({it.name for it in self.definitions})[:20]) or "none"
            raise NotFoundError(f"No package {name} has patches here.", hint=f"Those that have: {names}.")
        return found
