"""The rules by which `debian/watch` turns upstream's versions into Debian's, such as `s/^/0./`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from patchhub.errors import InputError
from patchhub.packaging.model import UnreadableError

_RULE = re.compile(
    r"\s*(s|tr|y)([^\w\s\\])((?:\\.|(?!\2)[^\\])*)\2((?:\\.|(?!\2)[^\\])*)\2([gix]*)\s*(?:;|$)"
)
_PIECE = re.compile(r"[$\\](\d)|\$\{(\d)\}|\\(\W)|([$\\])")
_DEB_EXT = r"[\+~](debian|dfsg|ds|deb)(\.)?(\d+)?$"
_LONGEST = 500
_MOST_REPEATS = 10_000
_SECONDS = 0.2


@dataclass
class Mangling:
    """`auto` is the handling of pre-releases and of `+dfsg` that every version gets here."""

    options: Mapping[str, str]
    fault: str = ""
    """Why a rule cannot be applied, to any version."""

    def to_debian(self, version: str) -> str:
        own = self.options.get("uversionmangle") or self.options.get("versionmangle")
        return self._apply(self._apply(version, own), self.options.get("oversionmangle"))

    def from_debian(self, version: str) -> str:
        return self._apply(version, self.options.get("dversionmangle"))

    def _apply(self, version: str, rules: str | None) -> str:
        if not rules or rules == "auto":
            return version
        try:
            return _run(rules, version)
        except UnreadableError:
            self.fault = f"The rule `{rules[:80]}` in debian/watch cannot be followed."
            return version


def _too_slow() -> InputError:
    return InputError("A rule for versions in debian/watch computes too much.", hint="Simplify it.")


def _run(rules: str, version: str) -> str:
    start = 0
    while rules[start:].strip():
        if len(rules) > _LONGEST or not (rule := _RULE.match(rules, start)):
            raise UnreadableError
        kind, _, old, new, flags = rule.groups()
        version = _substitute(old, new, flags, version) if kind == "s" else _translate(old, new, version)
        if len(version) > _LONGEST:
            raise _too_slow()
        start = rule.end()
    return version


def _substitute(pattern: str, template: str, flags: str, version: str) -> str:
    import regex  # noqa: PLC0415 - unlike `re`, it reads Perl's syntax and has a time limit

    def replacement(found: regex.Match[str]) -> str:
        def piece(it: re.Match[str]) -> str:
            return it[3] or dict(enumerate((found[0], *found.groups()))).get(int(it[1] or it[2])) or ""

        return _PIECE.sub(piece, template)

    if any(it[4] for it in _PIECE.finditer(template)):  # a variable of Perl's, or a change of case
        raise UnreadableError
    counts = re.findall(r"\{([\d\s]+)", pattern)
    if (
        prod(int("".join(it.split()) or 0) + 1 for it in counts) > _MOST_REPEATS
    ):  # compiling has no time limit
        raise UnreadableError
    modes = f"(?{flags.replace('g', '')})" * bool(flags.strip("g"))
    try:
        whole = modes + pattern.replace("@DEB_EXT@", _DEB_EXT)
        return regex.sub(whole, replacement, version, count=0 if "g" in flags else 1, timeout=_SECONDS)
    except TimeoutError:
        raise _too_slow() from None
    except (regex.error, RecursionError):
        raise UnreadableError from None


def _translate(old: str, new: str, version: str) -> str:
    old, new = (re.sub(r"\\(\W)", r"\1", re.sub(r"(?a)(\w)-(\w)", _span, it)) for it in (old, new))
    return version.translate(str.maketrans(old, new.ljust(len(old), new[-1])[: len(old)])) if new else version


def _span(found: re.Match[str]) -> str:
    return "".join(map(chr, range(ord(found[1]), ord(found[2]) + 1)))
