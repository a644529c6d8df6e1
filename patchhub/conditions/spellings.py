"""Axis values as build scripts spell them. nix/conditions.nix reads them the same way, or throws."""

import re
from typing import NamedTuple

from patchhub.errors import InputError

_TOOLCHAIN = re.compile(r"(?i)(?:cudnn|cuda|cu)?[-_]?v?([0-9][0-9._-]*)")
_DOTLESS = {
    # As wheels name it (92, 128), and as CUDA_VERSION does (9020, 12080).
    "cuda": re.compile(r"([5-8])([05])|(9)([0-2])|([1-4]\d)(\d)|([5-9]|[1-4]\d)0(\d)0"),
    # CUDNN_VERSION, before and since 9.
    "cudnn": re.compile(r"([5-8])(\d)(\d\d)|(9|[1-4]\d)(\d\d)(\d\d)"),
}
_GPU_AXIS = re.compile(r"cap|arch|gpu|gencode|compute|target|^(?:cuda[-_]?)?(?:sms?|cc)$")
_ONE_GPU_AXIS = re.compile(r"(?:(?:cuda|gpu|compute)[-_]?)?(?:sm|cc|arch|capability)")
_ARCHITECTURE = re.compile(r"(sm_?|compute_)?([0-9]{1,2})\.?([0-9])([af]?)(\+ptx|-real|-virtual)?")
_SOME_GPUS = re.compile(
    r"(?:all|all-major|native|auto|common|kepler|maxwell|pascal|volta|turing|ampere|ada|hopper|blackwell)"
    r"(?:\+[a-z]+)*"
)


def toolchain_version(axis: str, text: str) -> str:
    """Normalise a spelling such as cu128, 12080 or 12-8 to 12.8, if it has only one meaning."""
    if not (found := _TOOLCHAIN.fullmatch(text)):
        return text
    if dotless := _DOTLESS[axis].fullmatch(found[1]):
        return ".".join(str(int(part)) for part in dotless.groups() if part)
    return found[1] if "." in found[1] else re.sub("[-_]", ".", found[1])


def require_dots(axis: str, version: str) -> None:
    """Reject an ambiguous version without dots: cuDNN 910 may be 9.1.0 or 9.10."""
    if version.isdigit() and int(version) >= 50 and version != "99":  # 99 is a usual name for the far future
        raise InputError(
            f"{version!r} could mean more than one version of {axis}.",
            hint=f"Write it with dots, as in {'12.8' if axis == 'cuda' else '9.10.2'}.",
        )


def lacks_dots(axis: str, bare: str, dotted: str) -> bool:
    """Whether a number such as 311 may be a version like 3.12 without its dots."""
    lead, dot, _ = dotted.partition(".")
    if not (bare.isdigit() and dot and lead.isdigit() and len(lead) < len(bare) <= 6):
        return False
    if _ONE_GPU_AXIS.fullmatch(axis):
        return True
    is_year = re.fullmatch(r"20\d\d", bare)
    return len(bare) > 2 and not is_year and abs(int(bare[: len(lead)]) - int(lead)) <= 2


class _Architecture(NamedTuple):
    number: str
    letter: str
    has_ptx: bool


def _architecture(axis: str, text: str) -> _Architecture | None:
    found = _ARCHITECTURE.fullmatch(text)
    if not found or not (found[1] or found[5] or _GPU_AXIS.search(axis)):
        return None
    return _Architecture(f"{found[2]}.{found[3]}", found[4], found[5] == "+ptx")


def has_member(axis: str, members: str, wanted: str) -> bool:
    """Whether a set contains a value. For GPUs, 9.0+PTX, 9.0a, sm_90 and 90-real all count as 9.0."""
    names = re.findall(r"""[^][,;\s'"]+""", members.lower())
    if wanted.lower() in names:
        return True
    asked = _architecture("sm", wanted.lower())
    if asked is None:
        return False
    for found in filter(None, (_architecture(axis, name) for name in names)):
        if (
            found.number == asked.number
            and asked.letter in {"", found.letter}
            and found.has_ptx >= asked.has_ptx
        ):
            return True
    if _GPU_AXIS.search(axis) and (vague := next(filter(_SOME_GPUS.fullmatch, names), None)):
        raise InputError(
            f"`{vague}` in {axis} does not say whether it has {wanted}.",
            hint=f"Name the architectures, as in {axis}=8.0,9.0.",
        )
    return False
