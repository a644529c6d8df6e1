"""The text of a value, where it has one."""

import re
import shlex
from collections.abc import Callable

from patchhub.packaging.formats.nix.values import Call, Chunk, Const, String, Value, items_of, with_default

_PURE: dict[tuple[str, int], Callable[..., str]] = {
    ("toString", 1): str,
    ("toLower", 1): str.lower,
    ("toUpper", 1): str.upper,
    ("escapeShellArg", 1): shlex.quote,
    ("major", 1): lambda version: "".join(_parts(version)[:1]),
    ("minor", 1): lambda version: "".join(_parts(version)[1:2]),
    ("majorMinor", 1): lambda version: ".".join(_parts(version)[:2]),
    ("removePrefix", 2): lambda prefix, text: text.removeprefix(prefix),
    ("removeSuffix", 2): lambda suffix, text: text.removesuffix(suffix),
}


def _parts(version: str) -> list[str]:
    return re.findall(r"\d+|[^\d.-]+", version)


def literal(value: Value, settle: Callable[[Value], Value] = with_default) -> str | None:
    """`settle` may put another value in the place of any that is met on the way."""
    value = settle(value)
    if isinstance(value, String):
        texts = [part.text if isinstance(part, Chunk) else literal(part(), settle) for part in value.parts]
        return None if None in texts else "".join(filter(None, texts))
    if isinstance(value, Const) and type(value.value) is int:
        return str(value.value)
    if not isinstance(value, Call):
        return None
    if function := _PURE.get((value.name, len(value.args))):
        texts = [literal(argument(), settle) for argument in value.args]
        return None if None in texts else function(*texts)
    return _replaced(value, settle) if (value.name, len(value.args)) == ("replaceStrings", 3) else None


def literals(value: Value, settle: Callable[[Value], Value] = with_default) -> list[str] | None:
    """The texts of a list."""
    items = items_of(settle(value))
    texts = [text for item in items or () if (text := literal(item(), settle)) is not None]
    return texts if items is not None and len(texts) == len(items) else None


def _replaced(call: Call, settle: Callable[[Value], Value]) -> str | None:
    olds, news = (literals(argument(), settle) for argument in call.args[:2])
    text = literal(call.args[2](), settle)
    if not olds or not news or len(olds) != len(news) or text is None:
        return None
    return re.sub("|".join(map(re.escape, olds)), lambda found: news[olds.index(found[0])], text)
