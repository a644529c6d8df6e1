"""Parse a condition. An error points at the column of the mistake."""

import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from patchhub.conditions.spellings import toolchain_version
from patchhub.conditions.syntax import (
    ALWAYS,
    AXIS_NAME,
    KEYWORDS,
    TOOLCHAIN_AXES,
    VERSION,
    All,
    Comparison,
    Condition,
    Contains,
    Flag,
    Not,
    Some,
)
from patchhub.conditions.values import SWITCHES
from patchhub.conditions.versions import COMPARE, SCHEMES
from patchhub.errors import InputError

MAX_LENGTH = 2000
MAX_DEPTH = 32

_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|(?:\d+[:!](?=\d))?[\w.*+/-][\w.*+~/-]*|[<>=!~]+|&+|\|+|\S)""")
_NUMBERS = re.compile(r"([0-9]{1,12}[:!])?[0-9]{1,12}(\.[0-9]{1,12})*(\.\*)?")
_MEANT = {
    "=": "==",
    "===": "==",
    "=>": ">=",
    "=<": "<=",
    "<>": "!=",
    "≥": ">=",
    "≤": "<=",
    "&": "and",
    "&&": "and",
    ",": "and",
    "|": "or",
    "||": "or",
    "!": "not",
}
_EXAMPLE = "A condition looks like: version < 26 and (cuda >= 12.8 or not cudnn)"


class _Token(NamedTuple):
    text: str
    start: int

    @property
    def value(self) -> str | None:
        """The token's value as an operand, or None if it cannot be one."""
        if len(self.text) > 1 and self.text[0] in "'\"":
            return self.text[1:-1].strip()
        is_word = re.match(r"[\w.*+/-]", self.text) and self.text.lower() not in KEYWORDS
        return self.text if is_word else None


class _Parser:
    def __init__(self, text: str, scheme: str) -> None:
        self.text = text
        self.scheme = SCHEMES[scheme]
        self.tokens = [_Token(found[1], found.start(1)) for found in _TOKEN.finditer(text)]
        self.tokens.append(_Token("", len(text)))
        self.at = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self, word: str) -> bool:
        found = self.next.text.lower() == word
        self.at += found
        return found

    def fail(self, token: _Token, problem: str, hint: str = _EXAMPLE) -> NoReturn:
        if meant := _MEANT.get(token.text):
            hint = f"Write `{meant}` in place of `{token.text}`."
        numbers = re.finditer(r"(?:\d+\.)*\d+(?:,\d+)+(?![\d.])", self.text)
        if typed := next((it[0] for it in numbers if it.start() < token.start < it.end()), None):
            hint = f"Write `{typed.replace(',', '.')}` in place of `{typed}`."
        marker = " " * token.start + "^" * max(len(token.text), 1)
        raise InputError(
            f"Bad condition at column {token.start + 1}: {problem}.\n  {self.text}\n  {marker}",
            hint=hint,
            details={"column": token.start + 1},
        )

    def expected(self, what: str) -> NoReturn:
        found = f"`{self.next.text}`" if self.next.text else "the end"
        self.fail(self.next, f"expected {what}, found {found}")

    def whole(self) -> Condition:
        condition = self.some(0)
        if self.next.text:
            bare = isinstance(condition, Flag)
            self.expected("a comparison such as `>=`, `and` or `or`" if bare else "`and` or `or`")
        return condition

    def some(self, depth: int) -> Condition:
        parts = [self.all(depth)]
        while self.take("or"):
            parts.append(self.all(depth))
        return parts[0] if len(parts) == 1 else Some(tuple(parts))

    def all(self, depth: int) -> Condition:
        parts = [self.single(depth)]
        while self.take("and"):
            parts.append(self.single(depth))
        return parts[0] if len(parts) == 1 else All(tuple(parts))

    def single(self, depth: int) -> Condition:
        if depth > MAX_DEPTH:
            self.fail(self.next, f"nested more than {MAX_DEPTH} deep", "Write it with fewer brackets.")
        if self.take("not"):
            return Not(self.single(depth + 1))
        if self.take("("):
            inner = self.some(depth + 1)
            return inner if self.take(")") else self.expected("`)`")
        first, value = self.operand("an axis such as `cuda`")
        if self.take("in"):
            token = self.operand("the name of a set")[0]
            if (axis := self.axis(token)) in (VERSION, *TOOLCHAIN_AXES):
                self.fail(token, f"`{axis}` is a version, not a set", f"Write `{axis} == {value}`.")
            return Contains(axis, value)
        axis, op = self.axis(first), self.next
        if op.text not in COMPARE:
            if axis == VERSION:
                self.expected("a comparison such as `>=`")
            return Flag(axis)
        self.at += 1
        return self.comparison(axis, op.text)

    def operand(self, what: str) -> tuple[_Token, str]:
        token = self.next
        if not (value := token.value):
            self.expected(what)
        self.at += 1
        return token, value

    def axis(self, token: _Token) -> str:
        name = token.text.lower()
        if not AXIS_NAME.fullmatch(name) or name in {"true", "false", "none"}:
            hint = "Each test starts with its axis, as in `cuda >= 12 and cuda < 13`."
            self.fail(token, f"`{token.text}` is not the name of an axis", hint)
        return name

    def comparison(self, axis: str, op: str) -> Comparison:
        token, value = self.operand("a value")
        if axis in TOOLCHAIN_AXES:
            value = toolchain_version(axis, value)
        if value.lower() in SWITCHES:
            hint = f"Write `{axis}` for a build with it, and `not {axis}` for one without."
            self.fail(token, f"`{value}` cannot be compared", hint)
        if value.endswith("*") and not (op in {"==", "!="} and _NUMBERS.fullmatch(value)):
            self.fail(token, "`*` must follow numbers, with `==` or `!=`", f"Write `{axis} == 12.*`.")
        if axis == VERSION:
            if not self.scheme.valid(value.removesuffix(".*")) or re.search(r"!.*\*", value):
                hint = "Write the version as in 1.2.0, with no `v` before it."
                self.fail(token, f"`{value}` is not a version in the {self.scheme.name} scheme", hint)
        elif (axis in TOOLCHAIN_AXES or op not in {"==", "!="}) and not _NUMBERS.fullmatch(value):
            self.fail(token, f"`{value}` is not a version", "Write numbers and dots, as in 12.8.")
        return Comparison(axis, op, value)


@lru_cache(maxsize=16384)
def parse(text: str, scheme: str = "dotted") -> Condition:
    """Parse a condition with the package's version scheme. Empty text is always true."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"The condition has {len(text)} characters; the limit is {MAX_LENGTH}.",
            hint="Use ranges in place of lists of versions.",
        )
    text = re.sub(r"\s", " ", text).strip()
    return _Parser(text, scheme).whole() if text else ALWAYS
