"""The operators, filters, methods and tests that a recipe's expressions may use, on plain values."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from patchhub.conditions.versions import COMPARE
from patchhub.packaging.formats.conda.values import MAX_SIZE
from patchhub.packaging.model import UnreadableError

_FIELD = re.compile(r"\{(\d?)\}")


def _within(size: int) -> None:
    if size > MAX_SIZE:
        raise UnreadableError("It is too large.")


def _replace(text: object, old: str, new: str, count: int = -1) -> str:
    _within((str(text).count(old) + 1) * len(new))
    return str(text).replace(old, new, count)


def _join(items: Sequence[object], glue: str = "") -> str:
    _within(len(items) * len(glue))
    return glue.join(map(str, items))


def _percent(left: Any, right: Any) -> Any:  # noqa: ANN401
    if isinstance(left, str) and re.search(r"%(?!0?\d?[sdi])", left):
        raise UnreadableError(f"The format {left} is not known.")
    return left % (tuple(right) if isinstance(right, list) else right)


def _format(text: str, *items: object) -> str:
    if set("{}") & set(_FIELD.sub("", text)):
        raise UnreadableError(f"The format {text} is not known.")
    _within(text.count("{") * len(str(items)))
    return text.format(*items)


def _times(left: object, right: object) -> float:
    if not (isinstance(left, int | float) and isinstance(right, int | float)) or abs(left * right) > 1e18:
        raise UnreadableError("Only small numbers are multiplied.")
    return left * right


def _int(thing: str, default: int = 0) -> int:
    return int(float(thing)) if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]*)?", str(thing)) else default


def _range(*bounds: int) -> list[int]:
    _within(len(range(*bounds)))
    return list(range(*bounds))


def _match(version: object, spec: str) -> bool:
    from rattler import Version, VersionSpec  # noqa: PLC0415 - slow to import

    try:
        return VersionSpec(spec).matches(Version(str(version)))
    except Exception as error:  # rattler's errors have no common class
        raise UnreadableError(f"{version} cannot be matched with {spec}.") from error


OPERATORS: dict[str, Callable[..., Any]] = {
    **COMPARE,
    "+": operator.add,
    "-": operator.sub,
    "*": _times,
    "//": operator.floordiv,
    "%": _percent,
    "in": lambda item, items: item in items,
}
METHODS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(str, name)
        for name in "lower upper title capitalize strip lstrip rstrip split rsplit partition rpartition "
        "removeprefix removesuffix isdigit count find".split()
    },
    "startswith": lambda text, it: text.startswith(it if isinstance(it, str) else tuple(it)),
    "endswith": lambda text, it: text.endswith(it if isinstance(it, str) else tuple(it)),
    "zfill": lambda text, width: text.zfill(min(width, MAX_SIZE)),
    "replace": _replace,
    "format": _format,
    "join": lambda glue, items: _join(items, glue),
    "get": dict.get,
    "items": lambda table: [list(it) for it in table.items()],
}
FILTERS: dict[str, Callable[..., Any]] = {
    **{name: METHODS[name] for name in ("lower", "upper", "title", "capitalize", "split")},
    "trim": str.strip,
    "replace": _replace,
    "join": _join,
    "format": lambda text, *items: _percent(text, items),
    "int": _int,
    "float": float,
    "string": str,
    "bool": bool,
    "list": list,
    "length": len,
    "first": operator.itemgetter(0),
    "last": operator.itemgetter(-1),
    "default": lambda thing, *_: thing,
    "version_to_buildstring": lambda text: "".join(text.split(".")[:2]),
}
TESTS: dict[str, Callable[..., Any]] = {
    "defined": lambda _: True,
    "undefined": lambda _: False,
    "none": lambda thing: thing is None,
    "startingwith": METHODS["startswith"],
    "endingwith": METHODS["endswith"],
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "int": _int,
    "float": float,
    "str": str,
    "len": len,
    "range": _range,
    "match": _match,
    "compiler": lambda language: f"compiler({language})",
    "stdlib": lambda language: f"stdlib({language})",
}
