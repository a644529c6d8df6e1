"""The lock file: each release's series, with only the toolchain conditions left for Nix to decide."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from patchhub.conditions.syntax import ALWAYS, All, Comparison, Condition, Contains, Flag, Not
from patchhub.files import decode_text

FORMAT = 1

LockEntry = dict[str, Any]


def sri(sha256: str) -> str:
    return "sha256-" + base64.b64encode(bytes.fromhex(sha256)).decode()


@dataclass(frozen=True)
class LockedPatch:
    """One outcome of a patch, and when it holds. A patch's outcomes exclude each other."""

    name: str
    when: Condition
    sha256: str = ""
    refused: str = ""
    """The status that keeps the series from being served; there are no bytes then."""
    parameters: tuple[str, ...] = ()
    why: str = ""
    kept: tuple[str, ...] = ()
    """A template's other @names@, which are to stay as they are."""
    substitutions: tuple[tuple[str, ...], ...] = ()
    """If it was made from those: each one's old text, new text and files."""

    @property
    def file(self) -> str:
        """Its name when vendored. Releases that share the bytes share the file."""
        return f"{self.name}-{self.sha256[:12]}.patch"


Releases = Mapping[str, Sequence[LockedPatch]]


def _tree(condition: Condition) -> list[object]:
    if isinstance(condition, Flag):
        return ["flag", condition.axis]
    if isinstance(condition, Comparison):
        return [condition.op, condition.axis, condition.value]
    if isinstance(condition, Contains):
        return ["in", condition.axis, condition.value]
    if isinstance(condition, Not):
        return ["not", _tree(condition.part)]
    return ["and" if isinstance(condition, All) else "or", *map(_tree, condition.parts)]


def _entry(locked: LockedPatch) -> LockEntry:
    entry: LockEntry = {"name": locked.name}
    if locked.when != ALWAYS:
        entry["when"] = _tree(locked.when)
    if locked.refused:
        return entry | {"refused": locked.refused}
    if locked.parameters:
        entry["parameters"] = list(locked.parameters)
    if locked.kept:
        entry["kept"] = list(locked.kept)
    if locked.substitutions:
        entry["substitutions"] = list(map(list, locked.substitutions))
    return entry | {"hash": sri(locked.sha256), "sha256": locked.sha256}


def _written(value: object, margin: str = "") -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        rows = [f"{inner}{json.dumps(key)}: {_written(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(rows) + f"\n{margin}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _written(item, inner) for item in value) + f"\n{margin}]"
    return json.dumps(value)


@dataclass(frozen=True)
class LockFile:
    """A lock file's content."""

    places: dict[str, str]
    """Where the patches are: `url`, `vendor` or both."""
    packages: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, data: bytes) -> Self | None:
        """None if it is no lock of this format."""
        try:
            top = json.loads(decode_text(data))
            document = cls({key: top[key] for key in ("url", "vendor") if key in top}, top["packages"])
            is_sound = all(entry["name"] for name in document.packages for entry in document.entries(name))
            return document if is_sound and top["format"] == FORMAT else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None

    def releases(self, package: str) -> dict[str, list[LockEntry]]:
        releases: dict[str, list[LockEntry]] = self.packages[package].get("releases", {})
        return releases

    def entries(self, package: str) -> Iterator[LockEntry]:
        for series in self.releases(package).values():
            yield from series

    @property
    def vendored(self) -> dict[str, str]:
        """The SHA-256 of each vendored file, by its path from the lock's folder."""
        return {
            f"{self.places['vendor']}/{name}/{LockedPatch(it['name'], ALWAYS, it['sha256']).file}": it[
                "sha256"
            ]
            for name in self.packages
            for it in self.entries(name)
            if "sha256" in it and "vendor" in self.places
        }

    def render(self) -> bytes:
        """Packages by name, and no time: equal series give equal bytes."""
        packages = dict(sorted(self.packages.items()))
        return (_written({"format": FORMAT, **self.places, "packages": packages}) + "\n").encode()


def render(
    packages: Mapping[str, Releases | str],
    imported: Mapping[str, Mapping[str, str]],
    *,
    url: str | None,
    vendor: str | None,
) -> bytes:
    """A package with no release to lock has the reason in their place.

    `imported` has, for a package, the patch that each file of its Nix expression became.
    """
    locked: dict[str, dict[str, Any]] = {
        name: {"refused": releases}
        if isinstance(releases, str)
        else {"releases": {version: list(map(_entry, series)) for version, series in releases.items()}}
        for name, releases in packages.items()
    }
    for name, origins in imported.items():
        locked[name] |= {"imported": dict(sorted(origins.items()))} if origins else {}
    places = {key: place for key, place in (("url", url), ("vendor", vendor)) if place}
    return LockFile(places, locked).render()
