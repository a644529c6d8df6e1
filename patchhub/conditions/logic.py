"""Partial evaluation of conditions, and the distinct patch selections that they allow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from patchhub.conditions.syntax import (
    ALWAYS,
    NEVER,
    VERSION,
    All,
    Comparison,
    Condition,
    Contains,
    Flag,
    Not,
    Some,
    Test,
    axes_of,
    tests,
)
from patchhub.conditions.values import NONE, Axes, decide, samples
from patchhub.conditions.versions import Scheme

MAX_CASES = 4096
MAX_CHOICES = 64
"""The limit on undecided axes and set members. Each adds a level to the search."""


class TooManyCasesError(Exception):
    """The conditions have too many combinations to enumerate."""


@dataclass(frozen=True)
class Case:
    """Which conditions are true, with example axis values that make them so."""

    chosen: tuple[bool, ...]
    axes: Axes


def _reduce(condition: Condition, answer: Callable[[Test], bool | None]) -> Condition:
    if isinstance(condition, Not):
        part = _reduce(condition.part, answer)
        return NEVER if part == ALWAYS else ALWAYS if part == NEVER else Not(part)
    if isinstance(condition, All | Some):
        neutral, decisive = (ALWAYS, NEVER) if isinstance(condition, All) else (NEVER, ALWAYS)
        parts = [left for part in condition.parts if (left := _reduce(part, answer)) != neutral]
        if decisive in parts:
            return decisive
        return parts[0] if len(parts) == 1 else type(condition)(tuple(parts))
    known = answer(condition)
    return condition if known is None else ALWAYS if known else NEVER


def at_version(condition: Condition, version: str, scheme: Scheme) -> Condition:
    """Evaluate the version tests for one release, and return the remaining condition."""
    return _reduce(
        condition,
        lambda test: (
            scheme.holds(version, test.op, test.value)
            if isinstance(test, Comparison) and test.axis == VERSION
            else None
        ),
    )


def given(condition: Condition, axes: Axes) -> Condition:
    """Evaluate the tests on these axes. Returns ALWAYS, NEVER or the undecided tests."""
    return _reduce(condition, lambda test: decide(test, axes[test.axis]) if test.axis in axes else None)


def both(*parts: Condition) -> Condition:
    flat = [it for part in parts for it in (part.parts if isinstance(part, All) else (part,))]
    implied = {Flag(it.axis) for it in flat if isinstance(it, Comparison)}
    return given(All(tuple(it for it in dict.fromkeys(flat) if it not in implied)), {})


def either(*parts: Condition) -> Condition:
    flat = (it for part in parts for it in (part.parts if isinstance(part, Some) else (part,)))
    return given(Some(tuple(dict.fromkeys(flat))), {})


def negate(part: Condition) -> Condition:
    return part.part if isinstance(part, Not) else given(Not(part), {})


def cases(conditions: Sequence[Condition], axes: Axes | None = None, most: int = MAX_CASES) -> list[Case]:
    """Every combination of outcomes that is consistent with `axes`. Selections may repeat.

    Version tests must already be evaluated, with `at_version`.
    """
    axes = axes or {}
    left = [given(condition, axes) for condition in conditions]
    if len({it if isinstance(it, Contains) else it.axis for one in left for it in tests(one)}) > MAX_CHOICES:
        raise TooManyCasesError
    found = []
    for case in _split(left, axes):
        found.append(case)
        if len(found) > most:
            raise TooManyCasesError
    return found


def _split(conditions: Sequence[Condition], axes: Axes) -> Iterator[Case]:
    open_axes = axes_of(*conditions)
    if not open_axes:
        yield Case(tuple(condition == ALWAYS for condition in conditions), axes)
        return
    axis = open_axes[0]
    seen = set()
    on_axis = [test for condition in conditions for test in tests(condition) if test.axis == axis]
    members = [test for test in on_axis if isinstance(test, Contains)]
    if members == on_axis:
        # One member at a time: a set of n members has too many values to try.
        held = [it for it in axes.get(axis, NONE).split(",") if it != NONE]
        for answer in (False, True):
            left = tuple(
                _reduce(condition, dict[Test, bool]({members[0]: answer}).get) for condition in conditions
            )
            yield from _split(left, {**axes, axis: ",".join(held + [members[0].value] * answer) or NONE})
        return
    for count, value in enumerate(samples(on_axis, axes.get(axis))):
        if count > MAX_CASES:
            raise TooManyCasesError
        left = tuple(given(condition, {axis: value}) for condition in conditions)
        if left not in seen:
            seen.add(left)
            yield from _split(left, {**axes, axis: value})


def selections(
    conditions: Sequence[Condition], axes: Axes | None = None, most: int = MAX_CASES
) -> list[Case]:
    """The distinct selections that the conditions allow, those with the most patches first."""
    places: dict[Condition, int] = {}
    order = [places.setdefault(it, len(places)) for it in conditions]
    distinct: dict[tuple[bool, ...], Case] = {}
    for case in cases(list(places), axes, most):
        if case.chosen not in distinct:
            distinct[case.chosen] = Case(tuple(case.chosen[it] for it in order), case.axes)
    return sorted(distinct.values(), key=lambda case: (sum(case.chosen), case.chosen), reverse=True)


def possible(*conditions: Condition) -> Axes | None:
    """Values for which all the conditions hold, or None if there are none."""
    return next((case.axes for case in cases([All(conditions)]) if case.chosen[0]), None)
