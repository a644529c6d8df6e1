"""The axes that select toolchain packages, and the packages for each."""

import platform
import re
from collections.abc import Mapping, Sequence

from patchhub.builder.config import PLACEHOLDER, BuildConfig
from patchhub.builder.toolchains.model import GLIBC, UnavailableError
from patchhub.conditions.values import NONE
from patchhub.errors import InputError

PRECISION = {"cuda": 2, "cudnn": 3, "cudnn-frontend": 3, "gcc": 3, "python": 3, "torch": 3}
"""How many numbers of its version each axis can be checked to. The parts of CUDA 12.8.1 do not say ".1"."""

PYTHON = "3.11"
"""The default, where a release's `requires-python` allows it."""

SYSROOT = f"sysroot_linux-{platform.machine().replace('x86_64', '64')}={GLIBC}"

_IMPLIED = (("cudnn-frontend", "cudnn", "9"), ("cudnn", "cuda", "12"))
_NEWEST_GCC = (((11,), 8), ((11, 1), 9), ((11, 5), 10), ((12,), 11))
"""The newest GCC for a CUDA below each version. Only an image or an installed folder has one so old."""


def placeholders(texts: Sequence[str]) -> list[str]:
    return [axis for text in texts for axis in PLACEHOLDER.findall(text)]


def wanted_axes(axes: Mapping[str, str], recipe: BuildConfig) -> dict[str, str]:
    """The axes that decide this recipe's toolchain, checked."""
    packages = [*recipe.conda, *recipe.conda_headers, *recipe.pypi, *recipe.requires, *recipe.tools]
    named = placeholders([recipe.image, *recipe.installed, *packages])
    if missing := [axis for axis in named if axis not in axes]:
        hint = f"Give one, as with --with {missing[0]}=VERSION."
        raise InputError(f"The recipe needs a value for the axis {missing[0]}.", hint=hint)
    chosen = {axis: value for axis, value in sorted(axes.items()) if axis in PRECISION or axis in named}
    for axis, value in chosen.items():
        if not re.fullmatch(r"none|\d+(\.\d+)*" if axis in PRECISION else r"\w[\w.+-]*", value, re.ASCII):
            raise InputError(f"{value!r} is no version of {axis}.", hint="Give one such as 12.8, or none.")
    for axis, needs, _ in _IMPLIED:
        if chosen.get(axis, NONE) != NONE and chosen.get(needs) == NONE:
            raise UnavailableError(f"There is no {axis} without {needs}.", hint=f"Give a version of {needs}.")
    return {axis: value for axis, value in chosen.items() if value != NONE or axis not in ("gcc", "python")}


def with_implied(axes: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    """The headers of cuDNN include CUDA's, so one axis brings another."""
    full = dict(axes)
    for axis, needs, default in _IMPLIED:
        if full.get(axis, NONE) != NONE:
            full.setdefault(needs, present.get(needs, default))
    return dict(sorted(full.items()))


def fill(texts: Sequence[str], axes: Mapping[str, str]) -> list[str]:
    """Substitute values for placeholders. A text that names an axis set to `none` is left out."""
    kept = [text for text in texts if all(axes[axis] != NONE for axis in PLACEHOLDER.findall(text))]
    return [PLACEHOLDER.sub(lambda match: axes[match[1]], text) for text in kept]


def shorten(version: str, numbers: int) -> str:
    return ".".join(version.split(".")[:numbers])


def satisfies(axis: str, asked: str, found: str) -> bool:
    numbers = min(asked.count(".") + 1, PRECISION[axis])
    return shorten(asked, numbers) == shorten(found, numbers)


def cuda_specs(version: str) -> list[str]:
    return [f"cuda-version={shorten(version, 2)}", "cuda-nvcc-impl", "cuda-cudart-dev"]


def compiler_specs(gcc: str | None, cuda: str) -> list[str]:
    """GCC 12 is the newest that every nvcc from 12.0 on accepts, so a bisection does not change it."""
    release = tuple(map(int, re.findall(r"\d+", cuda)))
    newest = next((its for before, its in _NEWEST_GCC if release and release < before), 12)
    return [f"gxx={gcc or newest}", "binutils", SYSROOT]


def wheel_name(axis: str, cuda: str) -> str:
    names = {"cudnn": f"nvidia-cudnn-cu{shorten(cuda, 1)}", "cudnn-frontend": "nvidia-cudnn-frontend"}
    return names.get(axis, axis)
