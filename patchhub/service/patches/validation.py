"""Offline checks of a patch's settings, shared by the CLI, the API, `sync` and `import`."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from difflib import get_close_matches

from patchhub.conditions.lint import Linter, needs_ancestry
from patchhub.conditions.logic import TooManyCasesError
from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import NEVER, TOOLCHAIN_AXES, VERSION, axes_of
from patchhub.errors import InputError
from patchhub.service.core.loaded_package import scheme_of
from patchhub.store.tables import Package

_COMMON = (VERSION, *TOOLCHAIN_AXES, "cudnn-frontend")
_OTHERS = ("torch", "python", "gcc", "rocm")
_LOOKALIKES = {"cudf", "cudla", "revision", "cudnn-backend"}


def _intended_axis(axis: str, matrix: Collection[str]) -> str | None:
    """The axis that this one is probably a typo for. A longer name, such as cudart or cuda12, is no typo."""
    if axis in {*_COMMON, *_OTHERS, *_LOOKALIKES, *matrix}:
        return None
    for near in get_close_matches(axis, _COMMON, n=1, cutoff=0.75):
        if near not in axis or (len(axis) == len(near) + 1 and axis.replace(near, "").isalpha()):
            return near
    return next((it for it in (*_COMMON, *_OTHERS, *matrix) if sorted(it) == sorted(axis)), None)


def check_condition(package: Package, name: str, when: str) -> None:
    condition = parse(when, package.scheme)
    for axis in axes_of(condition):
        if meant := _intended_axis(axis, package.matrix):
            raise InputError(
                f"The condition of {name} tests `{axis}`. Is `{meant}` meant?",
                hint=f"Correct it. If `{axis}` is an axis of its own, put it in the package's matrix first.",
            )
    scheme = scheme_of(package)
    if package.upstream.get("git") and needs_ancestry(condition, scheme):
        return
    with suppress(TooManyCasesError):
        faults = Linter(scheme, []).single(name, condition) if when else ()
        if condition != NEVER and any(it.kind == "dead" for it in faults):
            raise InputError(
                f"The condition of {name}, `{when}`, can never hold.",
                hint="Correct it. To serve a patch nowhere, retire it from `all`.",
            )


def check_parameters(names: Iterable[str], data: bytes) -> None:
    for name in names:
        if f"@{name}@".encode() not in data:
            raise InputError(f"The patch has no @{name}@.", hint="List only the parameters that it holds.")
