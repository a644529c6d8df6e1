"""The version schemes: how a package's versions are ordered and tested."""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.version import InvalidVersion, Version

SchemeName = Literal["dotted", "pep440", "nix"]
Key = Any
"""Ordered against the other keys of its scheme."""

COMPARE: dict[str, Callable[[Key, Key], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_VERSION = re.compile(r"([0-9]{1,40}(?:[._][0-9]{1,40})*)([0-9A-Za-z._+~-]{0,100})")
_EARLY = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "pre": 3, "preview": 3, "c": 4, "rc": 4}
_LATE = re.compile(r"[a-z]?|[-._]?(?:post|p|pl|patch)[-._]?\d+|(?:-\d+)+")
_NIX_INT_MAX = 2**31 - 1


def trimmed(numbers: Iterable[int]) -> tuple[int, ...]:
    """Without trailing zeros, so that 12.8 equals 12.8.0."""
    parts = list(numbers)
    while parts and not parts[-1]:
        parts.pop()
    return tuple(parts)


def numbers_of(text: str) -> tuple[int, ...] | None:
    """The leading numbers of a version, or None if the text is no version."""
    found = _VERSION.fullmatch(text)
    return tuple(map(int, re.split("[._]", found[1]))) if found else None


@lru_cache(maxsize=4096)
def _dotted_key(text: str) -> Key | None:
    found = _VERSION.fullmatch(text)
    if not found:
        return None
    suffix = found[2].lower()
    words = re.findall(r"[a-z]+|\d+", suffix)
    # A lone letter is a later release (1.1.1a); with a number it is an earlier one (1.0a1).
    early = words and words[0] in _EARLY and len(suffix) > 1
    rest = [(1, int(word), "") if word.isdigit() else (0, 0, word) for word in words[bool(early) :]]
    return trimmed(numbers_of(text) or ()), _EARLY[words[0]] if early else len(_EARLY), tuple(rest)


def _dotted_final(text: str) -> bool:
    found = _VERSION.fullmatch(text)
    return bool(found and _LATE.fullmatch(found[2].lower()))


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


@dataclass(frozen=True)
class Scheme:
    """A name that is no version, such as a tracked branch's, ranks above every version."""

    name: SchemeName
    parse: Callable[[str], Key | None]

    def valid(self, text: str) -> bool:
        return self.parse(text) is not None

    def key(self, text: str) -> Key:
        key = self.parse(text)
        return (1, text) if key is None else (0, key)

    def is_final(self, text: str) -> bool:
        key = self.parse(text)
        return not key.is_prerelease if isinstance(key, Version) else key is not None and _dotted_final(text)

    def holds(self, version: str, op: str, bound: str) -> bool:
        if bound.endswith(".*"):
            prefix = numbers_of(bound[:-2]) or ()
            numbers = numbers_of(version)
            inside = numbers is not None and (numbers + (0,) * len(prefix))[: len(prefix)] == prefix
            return inside == (op == "==")
        if self.name == "pep440" and self.valid(version):
            try:
                return Specifier(op + bound).contains(version, prereleases=True)
            except InvalidSpecifier:  # a local version with < or >: PEP 440 orders it, but has no such test
                pass
        return COMPARE[op](self.key(version), self.key(bound))


SCHEMES: dict[str, Scheme] = {
    "dotted": Scheme("dotted", _dotted_key),
    "pep440": Scheme("pep440", _pep440_key),
    "nix": Scheme("nix", _nix_key),
}


def sort_tags(names: Iterable[str]) -> list[str]:
    """The tags that hold a version, oldest release first, whatever text comes before the number."""
    keys = {}
    for name in names:
        found = re.search(r"(?:^|[-_/]|(?<![A-Za-z])[vVrR])(\d.*)", name) or re.search(r"(\d.*)", name)
        if found and (key := _dotted_key(found[1])):
            keys[name] = key
    return sorted(keys, key=lambda name: (keys[name], name))
