"""Axis values, and the evaluation of one test on one value.

A toolchain version is a prefix: 12.8 covers 12.8.0, 12.8.1 and so on. That is why `cuda == 12.8` is true for
12.8.1, and why `cuda >= 12.8` cannot be decided for 12.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import combinations

from patchhub.conditions.spellings import has_member, lacks_dots, require_dots, toolchain_version
from patchhub.conditions.syntax import AXIS_NAME, TOOLCHAIN_AXES, VERSION, Comparison, Contains, Flag, Test
from patchhub.conditions.versions import numbers_of, strip_zeros
from patchhub.errors import InputError

Axes = Mapping[str, str]
Numbers = tuple[int, ...]

NONE = "none"
_OFF = frozenset({NONE, "false", "off", "no"})
SWITCHES = _OFF | {"true", "on", "yes"}
"""Words that switch an axis on or off. They cannot be used in a comparison."""
_BOUND = re.compile(r"(?:[0-9]{1,12}[:!])?[0-9]{1,40}(?:\.[0-9]{1,40})*(?:\.\*)?")
_EPOCH = re.compile(r"([0-9]{1,12})[:!](?=[0-9])")


class _Sample(str):
    """A generated test value. It is taken literally, with no check for ambiguous spellings."""

    __slots__ = ()


def read_axes(pairs: Iterable[tuple[str, str]], *, stored: bool = False) -> dict[str, str]:
    """Validate and normalise axis values. `stored` values may be ambiguous, so that they still load."""
    axes: dict[str, str] = {}
    for raw_name, raw_value in pairs:
        name, value = raw_name.strip().lower(), raw_value.strip()
        if not AXIS_NAME.fullmatch(name) or name == VERSION:
            raise InputError(f"{raw_name!r} cannot name an axis.", hint="Write it as in cudnn-frontend=1.16.")
        if not value:
            raise InputError(f"The axis {name} has no value.", hint=f"Give one, or `none` for no {name}.")
        if value.lower() in _OFF:
            value = NONE
        elif name in TOOLCHAIN_AXES:
            value = toolchain_version(name, value)
            if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})*(-[0-9]+)?", value):
                raise InputError(
                    f"{raw_value.strip()!r} is not a {name} version.",
                    hint=f"Write numbers and dots, as in 12.8, or `none` for a build without {name}.",
                )
            if not stored:
                require_dots(name, value)
        if axes.setdefault(name, value) != value:
            raise InputError(f"The axis {name} is given as both {axes[name]} and {value}.", hint="Give one.")
    return dict(sorted(axes.items()))


def split_axis(text: str) -> tuple[str, str]:
    """`AXIS=VALUE`, or a bare `FLAG` that is on."""
    name, equals, value = text.partition("=")
    return name, value if equals else "true"


def describe(axes: Axes) -> str:
    return ", ".join(f"{name} {value}" for name, value in axes.items())


def _span(numbers: Numbers) -> tuple[Numbers, Numbers]:
    """The half-open range of the versions that have these numbers as a prefix."""
    return strip_zeros(numbers), (*numbers[:-1], numbers[-1] + 1)


def _numbers(text: str) -> Numbers | None:
    """The epoch, which is 0 unless written, and then the version's own numbers."""
    epoch = _EPOCH.match(text)
    numbers = numbers_of(text[epoch.end() :] if epoch else re.sub(r"^[vV]", "", text))
    return numbers and (int(epoch[1]) if epoch else 0, *numbers)


def _format(numbers: Numbers) -> str:
    epoch, *rest = numbers or (0,)
    return f"{epoch}:" * bool(epoch) + (".".join(map(str, rest)) or "0")


def _bound(test: Test) -> Numbers | None:
    is_version = isinstance(test, Comparison) and _BOUND.fullmatch(test.value)
    return _numbers(is_version[0].removesuffix(".*")) if is_version else None


def limits(test: Test) -> tuple[str, str] | None:
    """The half-open range of the versions that the test's bound is a prefix of."""
    if bound := _bound(test):
        start, end = map(_format, _span(bound))
        return start, end
    return None


def decide(test: Test, value: str) -> bool | None:
    """Whether the test holds for the value; None if the value is too coarse to tell."""
    if value == NONE:
        return False
    if isinstance(test, Flag):
        return value != "0"
    if isinstance(test, Contains):
        if isinstance(value, _Sample):
            return test.value in value.split(",")
        return has_member(test.axis, value, test.value)
    bound, numbers = _bound(test), _numbers(value)
    if bound and numbers:
        if not isinstance(value, _Sample):
            _require_one_meaning(test, value, numbers, bound)
        return _compare(numbers, test.op, bound)
    is_list = bound and value[:1].isdigit() and not isinstance(value, _Sample)
    if is_list or test.op not in {"==", "!="}:
        raise InputError(
            f"`{test}` needs a version, but {test.axis} is {value!r}.",
            hint="Give numbers and dots, or `none`.",
        )
    return (value.lower() == test.value.lower()) == (test.op == "==")


def _require_one_meaning(test: Comparison, value: str, numbers: Numbers, bound: Numbers) -> None:
    if lacks_dots(test.axis, value, test.value) or lacks_dots(test.axis, test.value, value):
        raise InputError(
            f"`{test}` cannot be decided for {value}: one of the two may lack its dots.",
            hint="Write both with dots, as in 3.11.",
        )
    if bool(_EPOCH.match(value)) != bool(_EPOCH.match(test.value)):
        without = _compare((0, *numbers[1:]), test.op, (0, *bound[1:]))
        if without != _compare(numbers, test.op, bound):
            raise InputError(
                f"`{test}` cannot be decided for {value}: only one of the two has an epoch.",
                hint="Write it on both sides, as in 1:2.0, or on neither.",
            )


def _compare(numbers: Numbers, op: str, bound: Numbers) -> bool | None:
    (low, high), (start, end) = _span(numbers), _span(bound)
    places = {"<": low < start, "=": low < end and high > start, ">": high > end}
    accepted = "<>" if op == "!=" else op
    answers = {place in accepted for place, possible in places.items() if possible}
    return answers.pop() if len(answers) == 1 else None


def samples(tests: Iterable[Test], within: str | None = None) -> Iterable[str]:
    """Enough values of one axis to produce every outcome of its tests. Each value decides every test.

    With `within`, only versions that have it as a prefix.
    """
    return map(_Sample, _samples(list(tests), within))


def _samples(tests: list[Test], within: str | None) -> Iterable[str]:
    bounds = [bound for test in tests if (bound := _bound(test))]
    outer = _numbers(within) if within else None
    width = max(3, *map(len, [*bounds, outer or ()]))  # a bare 0 would be a flag that is off
    edges = sorted({(), *(edge for bound in [*bounds, *filter(None, [outer])] for edge in _span(bound))})
    if outer:
        edges = [edge for edge in edges if _span(outer)[0] <= edge < _span(outer)[1]]
    else:
        yield NONE
    if bounds:
        yield from (_format((edge + (0,) * width)[:width]) for edge in edges)
    if outer or any(isinstance(test, Comparison) and test.op not in {"==", "!="} for test in tests):
        return
    yield from sorted({test.value for test in tests if isinstance(test, Comparison) and not _bound(test)})
    members = sorted({test.value for test in tests if isinstance(test, Contains)})
    for size in range(1, len(members) + 1):
        yield from map(",".join, combinations(members, size))
    if not any(test.axis in TOOLCHAIN_AXES for test in tests):
        yield "true" if all(isinstance(test, Flag) for test in tests) else "other"
    elif not bounds:
        yield "1"
