"""Turns axes into a definition's arguments, and checks which versions its derivation really uses."""

import re
from collections.abc import Callable, Mapping

from patchhub.builder.toolchains.axes import PRECISION, satisfies, shorten
from patchhub.builder.toolchains.model import UnavailableError
from patchhub.conditions.values import NONE, SWITCHES

_CUDA_SWITCHES = ("cudaSupport", "enableCuda", "withCuda")
_NAMES = {
    "cuda": r"cuda_nvcc|cuda_cudart|cudatoolkit|cuda-merged",
    "cudnn": r"cudnn",
    "cudnn-frontend": r"cudnn-frontend",
    "gcc": r"gcc-wrapper",
    "python": r"python3?",
    "torch": r"(?:py)?torch",
}
_GATHERS = re.compile(r"stdenv|cuda.*(redist|joined|merged)|.*-env\.drv")
"""Inputs that only bundle others. The inputs of any other input say nothing about this build."""


def _camel(axis: str) -> str:
    return re.sub(r"[-_](.)", lambda it: it[1].upper(), axis)


def arguments(asked: Mapping[str, str]) -> dict[str, object]:
    """The part of override.nix's request that the axes decide."""
    switches = {
        _camel(axis): value != NONE
        for axis, value in asked.items()
        if value.lower() in SWITCHES and axis not in _NAMES
    }
    if "cuda" in asked:
        switches |= dict.fromkeys(_CUDA_SWITCHES, asked["cuda"] != NONE)
    versions = {axis: value for axis, value in asked.items() if re.fullmatch(r"\d[\w.+-]*", value)}
    return {
        "switches": switches,
        "versions": {f"{_camel(axis)}Version": value for axis, value in versions.items()},
        "cudaSet": shorten(versions.get("cuda", ""), 2).replace(".", "_"),
    }


def input_versions(drv: str, references: Callable[[str], list[str]]) -> dict[str, str]:
    """The axes' versions among a derivation's inputs, by nixpkgs' names. Several are joined by ' and '."""

    def name(path: str) -> str:
        return path.rpartition("/")[2].partition("-")[2]

    direct = [path for path in references(drv) if path.endswith(".drv")]
    inputs = [*direct, *(it for path in direct if _GATHERS.match(name(path)) for it in references(path))]
    versions = {
        axis: {
            shorten(match[1], PRECISION[axis])
            for path in inputs
            if (match := re.fullmatch(rf"(?:(?:cuda|python)[\d.]+-)?(?:{form})-(\d[\d.]*)\.drv", name(path)))
        }
        for axis, form in _NAMES.items()
    }
    return {axis: " and ".join(sorted(its)) for axis, its in versions.items() if its}


def require(asked: Mapping[str, str], present: Mapping[str, str], definition: str) -> None:
    """Raise unless the derivation uses the versions that were asked for."""
    for axis in sorted(asked.keys() & _NAMES.keys()):
        value, has = asked[axis], present.get(axis, "")
        if value == NONE:
            fits = not has or axis in {"gcc", "python"}
        else:
            fits = all(satisfies(axis, value, it) for it in has.split(" and "))
        if not fits:
            used = f"{axis} {has}" if has else f"no {axis}"
            raise UnavailableError(
                f"{definition} builds with {used}, not with {axis} {value}.",
                hint=f"Name an attribute that does, or let its file take the argument {_camel(axis)}Version.",
            )
