"""The lock file: each release's series, with only the toolchain conditions left for Nix to decide."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from patchhub.conditions.syntax import ALWAYS, All, Comparison, Condition, Flag, Member, Not

FORMAT = 1


def sri(sha256: str) -> str:
    return "sha256-" + base64.b64encode(bytes.fromhex(sha256)).decode()


@dataclass(frozen=True)
class Locked:
    """One outcome of a patch, and when it holds. A patch's outcomes exclude each other."""

    name: str
    when: Condition
    sha256: str = ""
    refused: str = ""
    """The status that keeps the series from being served; there are no bytes then."""
    parameters: tuple[str, ...] = ()
    why: str = ""

    @property
    def file(self) -> str:
        """Its name when vendored. Releases that share the bytes share the file."""
        return f"{self.name}-{self.sha256[:12]}.patch"


Releases = Mapping[str, Sequence[Locked]]


def _tree(condition: Condition) -> list[object]:
    if isinstance(condition, Flag):
        return ["flag", condition.axis]
    if isinstance(condition, Comparison):
        return [condition.op, condition.axis, condition.value]
    if isinstance(condition, Member):
        return ["in", condition.axis, condition.value]
    if isinstance(condition, Not):
        return ["not", _tree(condition.part)]
    return ["and" if isinstance(condition, All) else "or", *map(_tree, condition.parts)]


def _entry(locked: Locked) -> dict[str, object]:
    entry: dict[str, object] = {"name": locked.name}
    if locked.when != ALWAYS:
        entry["when"] = _Line(_tree(locked.when))
    if locked.refused:
        return entry | {"refused": locked.refused}
    if locked.parameters:
        entry["parameters"] = _Line(locked.parameters)
    return entry | {"hash": sri(locked.sha256), "sha256": locked.sha256}


class _Line(list[object]):
    """A list that is written on one line."""


def _written(value: object, margin: str = "") -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        rows = [f"{inner}{json.dumps(key)}: {_written(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(rows) + f"\n{margin}}}"
    if isinstance(value, list) and value and not isinstance(value, _Line):
        return "[\n" + ",\n".join(inner + _written(item, inner) for item in value) + f"\n{margin}]"
    return json.dumps(value)


def render(packages: Mapping[str, Releases | str], *, url: str | None, vendor: str | None) -> bytes:
    """Packages by name, releases oldest first, and no time: equal series give equal bytes.

    A package with no release to lock has the reason in their place.
    """
    locked = {
        name: {"refused": releases}
        if isinstance(releases, str)
        else {"releases": {version: list(map(_entry, series)) for version, series in releases.items()}}
        for name, releases in sorted(packages.items())
    }
    places = {key: place for key, place in (("url", url), ("vendor", vendor)) if place}
    return (_written({"format": FORMAT, **places, "packages": locked}) + "\n").encode()


def vendored(lock: bytes) -> Iterator[str]:
    """The files that an earlier lock put beside itself, by their path from its folder."""
    try:
        old = json.loads(lock)
        for package, locked in old["packages"].items():
            for series in locked.get("releases", {}).values():
                for entry in series:
                    if "sha256" in entry:
                        file = Locked(entry["name"], ALWAYS, entry["sha256"]).file
                        yield f"{old['vendor']}/{package}/{file}"
    except (ValueError, KeyError, TypeError, AttributeError):
        return
