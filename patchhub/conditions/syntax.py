"""The syntax tree of a condition, and how it is printed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

VERSION = "version"
"""The axis that holds the package's own version."""

TOOLCHAIN_AXES = ("cuda", "cudnn")
"""Their values must be versions: anything else is an error, not a silent "false"."""

AXIS_NAME = re.compile(r"[a-z_][a-z0-9_-]*")
KEYWORDS = ("and", "or", "not", "in")


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w.*+~/-]+", value) and value.lower() not in KEYWORDS:
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


@dataclass(frozen=True)
class Flag:
    """True when the axis has a value other than `none` or `false`."""

    axis: str

    def __str__(self) -> str:
        return self.axis


@dataclass(frozen=True)
class Comparison:
    axis: str
    op: str
    value: str

    def __str__(self) -> str:
        return f"{self.axis} {self.op} {_quoted(self.value)}"


@dataclass(frozen=True)
class Contains:
    """True when the axis, a comma-separated set, holds the value."""

    axis: str
    value: str

    def __str__(self) -> str:
        return f"{_quoted(self.value)} in {self.axis}"


@dataclass(frozen=True)
class Not:
    part: "Condition"

    def __str__(self) -> str:
        return f"not ({self.part})" if isinstance(self.part, All | Some) else f"not {self.part}"


@dataclass(frozen=True)
class All:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return " and ".join(f"({part})" if isinstance(part, Some) else str(part) for part in self.parts)


@dataclass(frozen=True)
class Some:
    parts: tuple["Condition", ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.parts))


Test = Flag | Comparison | Contains
Condition = Test | Not | All | Some

ALWAYS = All(())
NEVER = Some(())


def tests(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Not):
        yield from tests(condition.part)
    elif isinstance(condition, All | Some):
        for part in condition.parts:
            yield from tests(part)
    else:
        yield condition


def axes_of(*conditions: Condition) -> list[str]:
    return sorted({test.axis for condition in conditions for test in tests(condition)})


def with_bound(condition: Condition, axis: str, bound: Condition) -> Condition:
    """Replace the top-level terms that test only `axis` with `bound`."""
    parts = condition.parts if isinstance(condition, All) else (condition,)
    kept = [part for part in parts if axes_of(part) != [axis]]
    merged = (*kept, *(bound.parts if isinstance(bound, All) else (bound,)))
    return merged[0] if len(merged) == 1 else All(merged)
