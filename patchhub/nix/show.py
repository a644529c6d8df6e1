"""A series as the `patches = ...` that a nixpkgs maintainer would have written."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from patchhub.conditions.syntax import ALWAYS, All, Comparison, Condition, Contains, Flag, Not, Some
from patchhub.conditions.values import limits
from patchhub.nix.lock import LockedPatch, sri

_OF_CUDA = {
    "cuda": "cudaPackages.cudaMajorMinorPatchVersion",
    "cudnn": "cudaPackages.cudnn.version",
    "cudnn-frontend": "cudaPackages.cudnn-frontend.version",
}


def _string(text: str) -> str:
    return '"' + re.sub(r'["\\]|\$(?=\{)', r"\\\g<0>", text) + '"'


def _variable(axis: str) -> str:
    return re.sub(r"-(\w)", lambda found: found[1].upper(), axis)


def _from(axis: str, bound: str, *, at_least: bool) -> str:
    if axis == "cuda" and bound.count(".") < 2:  # these two see major.minor only
        return f"cudaPackages.{'cudaAtLeast' if at_least else 'cudaOlder'} {_string(bound)}"
    version = _OF_CUDA.get(axis) or f"{_variable(axis)}.version"
    return f"lib.{'versionAtLeast' if at_least else 'versionOlder'} {version} {_string(bound)}"


def _comparison(test: Comparison) -> list[str]:
    axis, name = test.axis, _variable(test.axis)
    present = "cudaSupport" if axis in _OF_CUDA else f"{name} != null"
    if (span := limits(test)) is None:
        return [present] * (test.op == "!=") + [f"{name} {test.op} {_string(test.value)}"]
    below, inside = (_from(axis, span[0], at_least=it) for it in (False, True))
    up_to, above = (_from(axis, span[1], at_least=it) for it in (False, True))
    tests = {"<": [below], "<=": [up_to], "==": [inside, up_to], ">=": [inside], ">": [above]}
    return [present, *tests.get(test.op, [f"({below} || {above})"])]


def _all_of(condition: Condition) -> list[str]:
    """Nix expressions that must all hold."""
    if isinstance(condition, All):
        return list(dict.fromkeys(test for part in condition.parts for test in _all_of(part)))
    if isinstance(condition, Some):
        return [f"({' || '.join(' && '.join(_all_of(part)) for part in condition.parts)})"]
    if isinstance(condition, Not):
        return [f"!{_operand(condition.part)}"]
    if isinstance(condition, Flag):
        return ["cudaSupport" if condition.axis in _OF_CUDA else _variable(condition.axis)]
    if isinstance(condition, Contains):
        return [f"builtins.elem {_string(condition.value)} {_variable(condition.axis)}"]
    return _comparison(condition)


def _operand(condition: Condition) -> str:
    text = " && ".join(_all_of(condition))
    return text if isinstance(condition, Flag | Some) else f"({text})"


def _lines(locked: LockedPatch, url: str | None, folder: str) -> Iterator[str]:
    yield from textwrap.wrap(
        locked.why.partition("\n\n")[0],
        90,
        initial_indent="# ",
        subsequent_indent="# ",
        break_long_words=False,
    )
    if locked.refused:
        yield f"(throw {_string(f'The patch {locked.name} needs a person: {locked.refused}')})"
        return
    path = f"{folder}/{locked.file}"
    source = [
        path if re.fullmatch(r"\.\.?(/[\w.+-]+)+", path, re.ASCII) else f"(./. + {_string(f'/{path}')})"
    ]
    if url:
        fields = {
            "name": f"{locked.name}.patch",
            "url": f"{url}/blobs/{locked.sha256}.patch",
            "hash": sri(locked.sha256),
        }
        source = ["(fetchurl {", *(f"  {key} = {_string(value)};" for key, value in fields.items()), "})"]
    if locked.parameters:
        source[0] = f"(replaceVars {source[0]}"
        kept = "".join(f" {_string(name)} = null;" for name in locked.kept)
        source[-1] += f" {{ inherit {' '.join(locked.parameters)};{kept} }})"
    yield from source


def expression(series: Sequence[LockedPatch], *, url: str | None, folder: str = ".") -> str:
    """With a `url`, the patches are fetched; without, they are files in `folder`."""
    lists = []
    for when, group in groupby(series, key=lambda locked: locked.when):
        body = "".join(f"  {line}\n" for locked in group for line in _lines(locked, url, folder))
        lists.append(("" if when == ALWAYS else f"lib.optionals {_operand(when)} ") + f"[\n{body}]")
    return "patches = " + ("\n++ ".join(lists) or "[ ]") + ";"
