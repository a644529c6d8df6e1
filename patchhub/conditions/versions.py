"""The version schemes: how a package's versions are ordered and tested."""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.version import InvalidVersion, Version

SchemeName = Literal["dotted", "pep440", "nix", "debian", "buildroot", "conda"]
Key = Any
"""A sort key, comparable only with keys of the same scheme."""

COMPARE: dict[str, Callable[[Key, Key], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_VERSION = re.compile(r"([0-9]{1,40}(?:[._][0-9]{1,40})*)([0-9A-Za-z._+~-]{0,100})")
_DASHED = re.compile(r"[0-9]+(?:-[0-9]+)+(?![0-9]*[._][0-9])")
_STAGES = (
    ("dev", "devel", "snapshot", "nightly", "canary"),
    ("a", "alpha"),
    ("b", "beta"),
    ("m", "milestone", "ea", "pre", "preview", "prerelease"),
    ("c", "cr", "rc"),
)
_EARLY = {word: stage for stage, words in enumerate(_STAGES) for word in words}
_RELEASED = len(_STAGES)
_SNAPSHOT = frozenset({"unstable", "git", "svn", "hg", "bzr", "cvs"})
_SAYS_FINAL = re.compile(r"[-._]?(?<![a-z])(?:final|release|ga|stable|lts)$")
_LATE = re.compile(
    r"""(?x) z*[a-z]? | (?:-\d+)+ | [-._]?(?:hotfix|bugfix|post)
    | [-._]?(?:post|p|pl|patch|sp|sr|u|update|r|rev|fix|hotfix|bugfix)[-._]?\d+"""
)
_NIX_INT_MAX = 2**31 - 1
_DEBIAN = re.compile(r"(?:([0-9]{1,9}):)?([0-9][0-9A-Za-z.+~:-]{0,200}?)(?:-([0-9A-Za-z.+~]{1,100}))?")
REPACK = re.compile(r"(?:[+~._](?:dfsg|ds|repack|debian|github)(?:[.+]?\d+)*)+$")
"""What Debian adds to the version of an archive that it has packed again."""
COMMIT = re.compile(r"[0-9a-f]{40}|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,39}")


def strip_zeros(numbers: Iterable[int]) -> tuple[int, ...]:
    """Without trailing zeros, so that 12.8 equals 12.8.0."""
    parts = list(numbers)
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def numbers_of(text: str) -> tuple[int, ...] | None:
    """The leading numbers of a version, or None if the text is no version."""
    found = _VERSION.fullmatch(text)
    return tuple(map(int, re.split("[._]", found[1]))) if found else None


def dashes_to_dots(text: str) -> str:
    """Treat dashes as dots if they are the only separators: 74-2 is 74.2."""
    found = _DASHED.match(text)
    return found[0].replace("-", ".") + text[found.end() :] if found else text


def dotted(text: str) -> str:
    """With dots between all its numbers: the tag's 2.19.3-1 is conda's 2.19.3.1."""
    return re.sub(r"(?<=[0-9])[-_](?=[0-9])", ".", text)


def far_apart(low: str, high: str) -> bool:
    """Whether two versions are too far apart to belong to one numbering, as 1.2 and 2024.1 are."""
    return _lead(high) > 4 * (_lead(low) + 1)


def _lead(text: str) -> int:
    return (numbers_of(text) or (0,))[0]


def _parts(text: str) -> tuple[tuple[int, ...], str] | None:
    """The leading numbers and the suffix, without a word such as `final` or `ga`."""
    found = _VERSION.fullmatch(dashes_to_dots(text))
    return (numbers_of(found[1]) or (), _SAYS_FINAL.sub("", found[2].lower())) if found else None


@lru_cache(maxsize=4096)
def _dotted_key(text: str) -> Key | None:
    if not (parts := _parts(text)):
        return None
    numbers, suffix = parts
    words = re.findall(r"[a-z]+|\d+", suffix)
    # A lone letter is a later release (1.1.1a); with a number it is an earlier one (1.0a1).
    early = bool(words) and words[0] in _EARLY and len(suffix) > 1
    stage = _EARLY[words[0]] if early else -1 if suffix.startswith("~") else _RELEASED
    rest = [(1, int(it), "") if it.isdigit() else (-(it in _SNAPSHOT), 0, it) for it in words[early:]]
    return strip_zeros(numbers), stage, tuple(rest)


def _dotted_final(text: str) -> bool:
    parts = _parts(text)
    return bool(parts and _LATE.fullmatch(parts[1]))


def is_early(text: str) -> bool:
    """Whether the suffix marks a pre-release, as in 1.0rc1 or 1.0~git1."""
    key = _dotted_key(text)
    return key is not None and key[1] < _RELEASED


@lru_cache(maxsize=4096)
def _pep440_key(text: str) -> Version | None:
    try:
        return Version(text) if text[:1].isdigit() else None
    except InvalidVersion:
        return None


def _nix_key(text: str) -> Key | None:
    """The order of `builtins.compareVersions`: `pre`, the end, other text, numbers."""
    if not _VERSION.fullmatch(text):
        return None

    def rank(part: str) -> tuple[int, int, str]:
        if part.isdigit() and int(part) <= _NIX_INT_MAX:
            return 2, int(part), ""
        return (0, 0, "") if part == "pre" else (1, 0, part)

    return tuple(map(rank, [*re.findall(r"\d+|[^\d.-]+", text), ""]))


def _debian_key(text: str) -> Key | None:
    """The order of `dpkg --compare-versions`: `~`, the end, letters, other signs."""

    def rank(part: str) -> Key:
        runs = re.findall(r"(\D*)(\d*)", part)  # the last is empty, and stands for the end
        return tuple(
            (
                (*(-1 if it == "~" else ord(it) + 256 * (not it.isalpha()) for it in signs), 0),
                int(digits or 0),
            )
            for signs, digits in runs
        )

    found = _DEBIAN.fullmatch(text)
    return (int(found[1] or 0), rank(found[2]), rank(found[3] or "0")) if found else None


def _buildroot_key(text: str) -> Key | None:
    """Buildroot has no order of its own. A commit is a version there, and its digits say nothing."""
    return None if COMMIT.fullmatch(text) else _dotted_key(text)


@lru_cache(maxsize=4096)
def _conda_key(text: str) -> Key | None:
    from rattler import Version as CondaVersion  # noqa: PLC0415 - slow to import
    from rattler.exceptions import InvalidVersionError  # noqa: PLC0415

    try:
        return CondaVersion(text) if re.fullmatch(r"[0-9][0-9A-Za-z._+!]{0,200}", text) else None
    except InvalidVersionError:
        return None


@dataclass(frozen=True)
class Ancestry:
    """Corrections to the version order, taken from upstream's git history."""

    eras: Sequence[Sequence[str]] = ()
    """After a version reset: the final releases of each numbering, the oldest numbering first."""
    decimal: bool = False
    """The second number is a fraction, so that 1.15 comes before 1.2."""
    beside: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    """Releases that sort directly after (1) or before (-1) another release, regardless of their names."""


@dataclass(frozen=True)
class Scheme:
    """A version order. A name that is not a version, such as a tracked branch, sorts above every version."""

    name: SchemeName
    parse: Callable[[str], Key | None]
    ancestry: Ancestry = field(default_factory=Ancestry)

    def following(self, ancestry: Ancestry) -> "Scheme":
        return replace(self, ancestry=ancestry)

    def valid(self, text: str) -> bool:
        return self.parse(text) is not None

    def key(self, text: str) -> Key:
        name, steps = text, []
        while name in self.ancestry.beside:
            name, side = self.ancestry.beside[name]
            steps.append(side)
        if (spelled := self._parse_key(name)) is None:
            return 1, text
        return 0, self._era(name, spelled), spelled, (*reversed(steps), 0), text if steps else ""

    def same(self, one: str, other: str) -> bool:
        """Whether two spellings name one release, as a tag's 1.0-rc1 and Debian's 1.0~rc1+dfsg do."""
        if self.name not in {"debian", "buildroot"}:
            return one == other
        first, second = (re.findall(r"\d+|[a-z]+", REPACK.sub("", it).lower()) for it in (one, other))
        return first == second

    def is_final(self, text: str) -> bool:
        key = self.parse(text)
        return not key.is_prerelease if isinstance(key, Version) else key is not None and _dotted_final(text)

    def holds(self, version: str, op: str, bound: str) -> bool:
        beside = self.ancestry.beside
        if self.name == "nix" and bound not in beside and self != SCHEMES["nix"]:
            return SCHEMES["nix"].holds(version, op, bound)  # as in the expression that it came from
        if bound.endswith(".*"):
            while version in beside:
                version = beside[version][0]
            prefix = numbers_of(bound[:-2]) or ()
            numbers = numbers_of(version if self.name == "pep440" else dashes_to_dots(version))
            inside = numbers is not None and (numbers + (0,) * len(prefix))[: len(prefix)] == prefix
            return inside == (op == "==")
        one, other = self.key(version), self.key(bound)
        is_plain = one[:2] == other[:2] and not (self.ancestry.decimal or {version, bound} & beside.keys())
        if self.name == "pep440" and is_plain and self.valid(version):
            try:
                return Specifier(op + bound).contains(version, prereleases=True)
            except InvalidSpecifier:  # a local version with < or >: PEP 440 orders it, but has no such test
                pass
        return COMPARE[op](one, other)

    def _parse_key(self, text: str) -> Key | None:
        if self.ancestry.decimal:
            text = re.sub(r"^(\d+\.)(\d+)", lambda found: found[1] + found[2].ljust(9, "0"), text)
        return self.parse(text)

    @cached_property
    def _members(self) -> list[tuple[Key, int, str]]:
        eras = enumerate(self.ancestry.eras)
        return sorted((key, era, it) for era, names in eras for it in names if (key := self._parse_key(it)))

    def _era(self, text: str, spelled: Key) -> int:
        """The index of a version's numbering. An unlisted version takes that of the most similar release."""
        members = self._members
        if not members or spelled == self._parse_key("0"):
            return 0
        at = bisect_right(members, spelled, key=operator.itemgetter(0))
        if at == 0:
            return members[0][1]
        key, era, below = members[at - 1]
        if key == spelled:
            return era
        if at < len(members):
            _, later, above = members[at]
            is_near = far_apart(below, text) and 2 * _lead(text) > _lead(above)
            if is_near or _shared(text, above) > _shared(text, below):
                return later
        return len(self.ancestry.eras) - 1 if far_apart(below, text) else era


def _shared(one: str, other: str) -> int:
    """How many of their leading numbers are the same."""
    pairs = list(zip(numbers_of(one) or (), numbers_of(other) or (), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


SCHEMES: dict[str, Scheme] = {
    "dotted": Scheme("dotted", _dotted_key),
    "pep440": Scheme("pep440", _pep440_key),
    "nix": Scheme("nix", _nix_key),
    "debian": Scheme("debian", _debian_key),
    "buildroot": Scheme("buildroot", _buildroot_key),
    "conda": Scheme("conda", _conda_key),
}
