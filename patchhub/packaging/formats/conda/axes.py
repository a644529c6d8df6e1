"""conda's selector names and variants as conditions on the axes `os`, `arch`, `cuda`, `python` and others."""

import re

from patchhub.conditions.logic import both, either, negate
from patchhub.conditions.syntax import ALWAYS, NEVER, VERSION, Comparison, Condition, Flag
from patchhub.conditions.values import SWITCHES
from patchhub.packaging.formats.conda.values import Variant
from patchhub.packaging.model import UnreadableError

CUDA = "cuda_compiler_version"
_AXES = {CUDA: "cuda", "cuda_version": "cuda", "py": "python", "np": "numpy", VERSION: "variant-version"}
_SYSTEMS = ("linux", "osx", "win", "emscripten", "wasi", "freebsd", "zos")
_ARCHES = ("x86_64", "aarch64", "arm64", "ppc64le", "ppc64", "s390x", "armv6l", "armv7l", "riscv64", "wasm32")
_BITS = {"64": "x86_64", "32": "x86"}
_NUMBERS = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")
_PLATFORMS = {"target_platform": "", "host_platform": "", "build_platform": "build-"}
ALWAYS_SET = {CUDA, "py", "np", "python", *_PLATFORMS}


def _platform(subdir: str, prefix: str = "") -> Condition:
    system, _, arch = subdir.partition("-")
    if system not in _SYSTEMS or not re.fullmatch(r"\w*", arch):
        raise UnreadableError(f"{subdir} is no platform that is known.")
    tests = {"os": system, "arch": _BITS.get(arch, arch)}
    return both(*(Comparison(prefix + axis, "==", value) for axis, value in tests.items() if value))


_SELECTORS: dict[str, Condition] = {
    **{name: _platform(name) for name in _SYSTEMS},
    **{name: Comparison("arch", "==", name) for name in _ARCHES},
    **{name + bits: _platform(f"{name}-{bits}") for name in ("linux", "osx", "win") for bits in _BITS},
    "unix": negate(_platform("win")),
    "x86": either(*(Comparison("arch", "==", it) for it in _BITS.values())),
    "arm": both(
        _platform("linux"), either(*(Comparison("arch", "==", it) for it in _ARCHES if it.startswith("arm")))
    ),
    "py2k": Comparison("python", "==", "2"),
    "py3k": Comparison("python", "==", "3"),
}


def selector(name: str) -> Condition | None:
    """What a name such as `linux64` or `py311` stands for."""
    python = re.fullmatch(r"py([23])(\d{1,2})", name)
    return Comparison("python", "==", f"{python[1]}.{python[2]}") if python else _SELECTORS.get(name)


def axis_of(variant: Variant) -> str:
    name = _AXES.get(variant.name) or variant.name.lower().replace("_", "-").strip("-")
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        raise UnreadableError(f"{variant.name} cannot name an axis.")
    return name


def is_on(variant: Variant) -> Condition:
    if variant.name == CUDA and not variant.form:
        return ALWAYS  # a build without CUDA has the text "None"
    return Flag(axis_of(variant))


def compare(variant: Variant, op: str, other: object) -> Condition:
    if variant.name in _PLATFORMS and op == "==":
        if isinstance(other, Variant) and other.name in _PLATFORMS:
            return ALWAYS if _PLATFORMS[variant.name] == _PLATFORMS[other.name] else negate(Flag("cross"))
        if isinstance(other, str) and "-" in other:
            return _platform(other, _PLATFORMS[variant.name])
    elif isinstance(other, str | int | float | None) and variant.form != "parts":
        return _compare_text(variant, op, str(other))
    raise UnreadableError(f"This test of {variant.name} is not known.")


def _compare_text(variant: Variant, op: str, text: str) -> Condition:
    axis = axis_of(variant)
    if op == "==" and (text.lower() in SWITCHES or not text or (variant.form and text == "0")):
        return Flag(axis) if text.lower() in {"true", "on", "yes"} else negate(Flag(axis))
    if variant.name in {"py", "np"} and text.isdigit():
        text = f"{text[0]}.{text[1:] or 0}"
    if not _NUMBERS.fullmatch(text):
        if op == "==" and axis not in {"cuda", "cudnn"}:
            return Comparison(axis, op, text)
        raise UnreadableError(f"{text} is no version.")
    if variant.name == CUDA and not variant.form:
        if op == "==":
            return Comparison(axis, op, text) if "." in text else NEVER
        if ">" in op:  # texts are compared, and "None" comes after every number
            return either(negate(Flag(axis)), Comparison(axis, op, text))
    elif variant.name == CUDA and "<" in op:  # as a number, "None" is 0
        return either(negate(Flag(axis)), Comparison(axis, op, text))
    return Comparison(axis, op, text)


def starts_with(variant: Variant, prefix: str) -> Condition:
    if variant.name in _PLATFORMS:
        return _platform(prefix, _PLATFORMS[variant.name])
    if prefix == "None":
        return compare(variant, "==", prefix)
    if variant.name == CUDA and prefix == "1":
        return Comparison("cuda", ">=", "10")
    if _NUMBERS.fullmatch(numbers := prefix.removesuffix(".")):
        return Comparison(axis_of(variant), "==", numbers)
    raise UnreadableError(f"Which values of {variant.name} start with {prefix} is not known.")


def matches(variant: Variant, spec: str) -> Condition:
    """rattler-build's `match`, for a spec such as `>=12.4,<13` or `11.*|12.0.*`."""
    return either(*(both(*(_bound(variant, it) for it in part.split(","))) for part in spec.split("|")))


def _bound(variant: Variant, spec: str) -> Condition:
    if spec.strip() == "*":
        return Flag(axis_of(variant))
    found = re.fullmatch(rf"\s*(==|!=|<=|>=|<|>|=|)\s*({_NUMBERS.pattern})(\.?\*)?\s*", spec)
    if not found:
        raise UnreadableError(f"The version spec {spec} is not known.")
    op, bound, is_prefix = found[1], found[2], found[3] or found[1] == "="
    if "." not in bound and not is_prefix and op not in {">=", "<"}:
        bound += ".0"  # on an axis, 12 covers 12.4 too
    return Comparison(axis_of(variant), "==" if op in {"", "="} else op, bound)


def derived(name: str, variant: Variant, *rest: object) -> object:  # noqa: PLR0911
    """What a filter, test or method makes of a variant. None if that needs its values."""
    match name, variant.form, rest:
        case "startswith" | "startingwith", "", [str() | list() as prefixes]:
            listed = [prefixes] if isinstance(prefixes, str) else prefixes
            return either(*(starts_with(variant, it) for it in listed))
        case "match", "", [str(spec)]:
            return matches(variant, spec)
        case "split", "", ["."]:
            return Variant(variant.name, "parts")
        case ("item", "parts", [0]) | ("first", "parts", []):
            return Variant(variant.name, "major")
        case ("int", "major", []) | ("string" | "str", "", []):
            return variant
        case "int", "", [] if re.fullmatch("py|np", variant.name):
            return variant
    return None
