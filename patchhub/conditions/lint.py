"""Find mistakes in conditions without building: dead ones, overlaps, gaps and misspellings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import combinations
from typing import Literal

from patchhub.conditions.logic import at_version, given, possible
from patchhub.conditions.spellings import require_dots
from patchhub.conditions.syntax import TOOLCHAIN_AXES, VERSION, Comparison, Condition, Some, axes_of, tests
from patchhub.conditions.values import describe, samples
from patchhub.conditions.versions import Scheme, far_apart, is_early, numbers_of
from patchhub.errors import InputError

_FAR_FUTURE = "999999999"
_KNOWN_AXES = {VERSION, *TOOLCHAIN_AXES, "cudnn-frontend"}


@dataclass(frozen=True)
class Fault:
    kind: Literal["dead", "overlap", "gap", "spelling"]
    patches: tuple[str, ...]
    message: str


def _bounds(*conditions: Condition) -> set[str]:
    found = (test for condition in conditions for test in tests(condition))
    return {
        test.value.removesuffix(".*")
        for test in found
        if isinstance(test, Comparison) and test.axis == VERSION
    }


def _with_neighbours(bounds: set[str]) -> set[str]:
    """Versions below, at and above every bound, whether or not they were released."""
    above = {".".join(map(str, (*(numbers_of(bound) or ()), 0, 0, 1))) for bound in bounds}
    return {"0", _FAR_FUTURE, *bounds, *above}


def _hole(values: Sequence[str], covered: Callable[[str], bool]) -> str | None:
    """The first value that is not covered, between two that are."""
    marks = [covered(value) for value in values]
    return next(
        (value for at, value in enumerate(values) if not marks[at] and any(marks[:at]) and any(marks[at:])),
        None,
    )


def require_plain(condition: Condition) -> None:
    """Reject an ambiguous toolchain version. `parse` accepts one, so that stored conditions still load."""
    for test in tests(condition):
        if isinstance(test, Comparison) and test.axis in TOOLCHAIN_AXES:
            require_dots(test.axis, test.value)


def needs_ancestry(condition: Condition, scheme: Scheme) -> bool:
    """Whether ordering the bounds needs git history: for a snapshot, or across a version reset."""
    bounds = _bounds(condition)
    return any(far_apart(one, other) for one in bounds for other in bounds) or (
        len(bounds) > 1 and not all(scheme.is_final(it) or is_early(it) for it in bounds)
    )


class Linter:
    def __init__(self, scheme: Scheme, releases: Sequence[str]) -> None:
        self._scheme, self._releases = scheme, releases

    def _holds(self, version: str, *conditions: Condition) -> Mapping[str, str] | None:
        return possible(*(at_version(condition, version, self._scheme) for condition in conditions))

    def _sorted(self, versions: set[str]) -> list[str]:
        return sorted(versions, key=self._scheme.key)

    def single(self, name: str, condition: Condition) -> Iterator[Fault]:
        for axis in set(axes_of(condition)) - _KNOWN_AXES:
            if near := get_close_matches(axis, _KNOWN_AXES, n=1, cutoff=0.75):
                yield Fault("spelling", (name,), f"`{axis}` is not a known axis. Is `{near[0]}` meant?")
        try:
            require_plain(condition)
        except InputError as error:
            yield Fault("spelling", (name,), str(error))
        snapshots = filter(self._scheme.valid, (f"{it}-unstable" for it in _bounds(condition)))
        versions = self._sorted({*self._releases, *snapshots, *_with_neighbours(_bounds(condition))})
        live = [version for version in versions if self._holds(version, condition) is not None]
        if not live:
            yield Fault("dead", (name,), f"`{condition}` can never hold.")
        elif self._releases and not set(live) & set(self._releases):
            newest = max(map(self._scheme.key, self._releases))
            if self._scheme.key(live[-1]) < newest:
                yield Fault("dead", (name,), f"`{condition}` holds for no release.")

    def group(self, group: str, variants: Mapping[str, Condition]) -> Iterator[Fault]:
        """At most one variant may match a build, and the variants may leave no gap between them."""
        bounds = _bounds(*variants.values())
        everywhere = [*self._releases, *self._sorted(_with_neighbours(bounds))]
        for (one, first), (other, second) in combinations(variants.items(), 2):
            for version in everywhere:
                if (axes := self._holds(version, first, second)) is not None:
                    where = describe({VERSION: version, **axes} if bounds else axes) or "every build"
                    yield Fault("overlap", (one, other), f"Both variants of {group} hold for {where}.")
                    break
        if gap := self._gap(
            Some(tuple(variants.values())), self._sorted({*self._releases, *bounds}) or ["0"]
        ):
            yield Fault(
                "gap",
                tuple(variants),
                f"No variant of {group} holds for {gap}, though some do on both sides.",
            )

    def _gap(self, union: Condition, versions: Sequence[str]) -> str | None:
        ends = self._sorted({"0", _FAR_FUTURE, *versions})
        if version := _hole(ends, lambda it: self._holds(it, union) is not None):
            return f"version {version}"
        for left in dict.fromkeys(at_version(union, version, self._scheme) for version in versions):
            for axis in axes_of(left):
                values = list(filter(numbers_of, samples(test for test in tests(left) if test.axis == axis)))
                covered = {value for value in values if possible(given(left, {axis: value})) is not None}
                if value := _hole(values, covered.__contains__):
                    return f"{axis} {value}"
        return None
