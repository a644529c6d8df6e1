"""What a recipe's expression may come to, and where it is written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from patchhub.conditions.logic import TooManyCasesError, both, either, negate, possible
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition, axes_of, tests
from patchhub.packaging.model import UnreadableError

MAX_CHOICES = 64
MAX_SIZE = 10_000
MAX_ITEMS = 500
MAX_TESTS = 200
_MOST_AXES, _MOST_SEARCHED = 5, 16


class LimitError(Exception):
    """The whole recipe is too large to read."""


class Span(NamedTuple):
    """A piece of a file's text. `name` is the variable that it defines, if any."""

    path: Path
    start: int
    end: int
    name: str = ""


@dataclass(frozen=True)
class Variant:
    """A name that the build's variant sets, such as `cuda_compiler_version`."""

    name: str
    form: str = ""
    """`parts` once it is split at its dots, and `major` for the first of those."""


@dataclass(frozen=True)
class Unknown:
    why: str


Choices = Sequence[tuple[Condition, Any]]
"""Each thing that a value may be, with the condition for it. A truth value that varies is a `Condition`."""


class Value(NamedTuple):
    choices: Choices
    spans: tuple[Span, ...] = ()
    """The definitions that it was worked out from."""


def always(thing: object) -> Choices:
    return [(ALWAYS, thing)]


@lru_cache(maxsize=4096)
def can_hold(*conditions: Condition) -> bool:
    """True too where there are so many tests that the search would be slow."""
    when = both(*conditions)
    if (count := len(list(islice(tests(when), MAX_TESTS + 1)))) > MAX_TESTS:
        raise UnreadableError(f"A condition has over {MAX_TESTS} tests.")
    is_large = count > _MOST_SEARCHED or len(axes_of(when)) > _MOST_AXES
    try:
        return when != NEVER and (is_large or possible(when) is not None)
    except TooManyCasesError:
        return True


def narrowed(when: Condition, choices: Choices) -> Choices:
    if when == ALWAYS:
        return choices
    return [(both(when, own), thing) for own, thing in choices if can_hold(when, own)]


def merged(choices: Iterable[tuple[Condition, Any]]) -> Choices:
    """One choice for each distinct thing, within the limits."""
    found: dict[str, tuple[Condition, Any]] = {}
    for when, thing in choices:
        earlier = found.get(key := repr(thing))
        if earlier:
            when = either(earlier[0], when)  # noqa: PLW2901
        if len(key) + len(str(when)) > MAX_SIZE or len(found) > MAX_CHOICES:
            raise UnreadableError("It is too large, or has too many variants.")
        found[key] = (ALWAYS if earlier and not can_hold(negate(when)) else when, thing)
    return list(found.values())


def combined(operands: Sequence[Choices], operation: Callable[..., Any]) -> Choices:
    """The operation's result for each combination of its operands that a build can have."""
    rows: Choices = always(())
    for operand in operands:
        rows = [(when, (*row, it)) for so_far, row in rows for when, it in narrowed(so_far, operand)]
        if len(rows) > MAX_CHOICES:
            raise UnreadableError("It has too many variants.")
    return merged((when, _unknown_in(row) or operation(*row)) for when, row in rows)


def _unknown_in(row: Sequence[object]) -> Unknown | None:
    return next((it for it in row if isinstance(it, Unknown)), None)


def overridden(old: Choices, when: Condition, new: Choices) -> Choices:
    """`new` where the condition holds, and `old` elsewhere."""
    return merged([*narrowed(negate(when), old), *narrowed(when, new)])
