"""Each patch's steps on one release: one for each way in which the conditions that affect it can fall.

Only the earlier patches that can affect a patch count. So independent conditions add up, where the
selections of the whole series multiply.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from patchhub.conditions.logic import Case, TooManyCasesError, selections
from patchhub.conditions.syntax import ALWAYS, NEVER, Condition
from patchhub.conditions.values import Axes
from patchhub.packaging.series import Earlier, take_step
from patchhub.store.tables import Patch

if TYPE_CHECKING:
    from patchhub.service.patches.series import Series, SeriesStep

Selection = tuple[bool, ...]
_UNKNOWN_FILES = "\0unknown"


class Choice(NamedTuple):
    """One way in which some conditions can fall, with axis values that make it so."""

    holds: Mapping[Condition, bool]
    axes: Axes
    earlier: list["SeriesStep"]


@dataclass(eq=False)
class PatchVariants:
    patch: Patch
    when: Condition
    needs: set[str]
    """As in `SeriesStep`, over all its steps. So is `marks`."""
    marks: set[str] = field(default_factory=set)
    conditions: tuple[Condition, ...] = ()
    """Those that its step depends on, with its own."""
    steps: dict[Selection, "SeriesStep"] = field(default_factory=dict)
    """By which of `conditions` hold."""
    axes: dict[Selection, Axes] = field(default_factory=dict)
    is_partial: bool = False
    """The conditions have too many combinations, so it has only the step after all of their patches."""


class Variants:
    """Worked out in the order of the series, as far as they are asked for."""

    def __init__(self, series: "Series") -> None:
        self._series = series
        self._known = Earlier[PatchVariants](attrgetter("marks"), attrgetter("needs"))
        self._cases: dict[tuple[Condition, ...], list[Case] | None] = {}

    def first(self, count: int) -> Sequence[PatchVariants]:
        """One for each of the first patches. A patch that the release never gets has no step."""
        start = len(self._known)
        while len(self._known) < count:
            for place in range(start, count):
                self._known.append(self._of(self._series.patches[place], self._series.conditions[place]))
            if self._series.cache.flush():
                self._known.cut(start)
        return self._known[:count]

    def choices(self, count: int, paths: Collection[str]) -> Iterator[Choice]:
        """What the first patches can have done to some files, the fullest first."""
        self.first(count)
        below = self._known.related(paths, before=count)
        return self._choices(below, _conditions(below))

    def _of(self, patch: Patch, when: Condition) -> PatchVariants:
        found = PatchVariants(patch, when, set())
        if when == NEVER:
            return found
        wanted = {*self._series.needs(patch), _UNKNOWN_FILES}
        is_final = all(it.pending for it in patch.anchors)
        below: Sequence[PatchVariants] | None = None
        # A patch that follows moved code may come to depend on more of the earlier ones.
        while below != (below := [] if is_final else self._known.related(wanted)):
            found.conditions, found.steps = _conditions(below, when), {}
            found.is_partial = self._cases_of(below, found.conditions) is None
            for holds, axes, earlier in self._choices(below, found.conditions, when):
                chosen = tuple(holds.values())
                found.steps[chosen], found.axes[chosen] = self._step(patch, earlier), axes
                wanted |= found.steps[chosen].needs
        found.needs = set() if is_final else wanted
        found.marks = {mark for step in found.steps.values() for mark in step.marks}
        # One whose files are unknown blocks every later patch. The first is enough to show that.
        if any(it.stuck and not it.paths for it in found.steps.values()):
            found.marks |= set() if self._known.related([_UNKNOWN_FILES]) else {_UNKNOWN_FILES}
        return found

    def _cases_of(
        self, below: Sequence[PatchVariants], conditions: tuple[Condition, ...]
    ) -> list[Case] | None:
        if any(it.is_partial for it in below):
            return None
        if conditions not in self._cases:
            try:
                self._cases[conditions] = selections(conditions)
            except TooManyCasesError:
                self._cases[conditions] = None
        return self._cases[conditions]

    def _choices(
        self, below: Sequence[PatchVariants], conditions: tuple[Condition, ...], own: Condition = ALWAYS
    ) -> Iterator[Choice]:
        for case in self._cases_of(below, conditions) or [Case((True,) * len(conditions), {})]:
            holds = dict(zip(conditions, case.chosen, strict=True))
            if holds.get(own, True):
                earlier: list[SeriesStep] = []
                for it in (it for it in below if holds.get(it.when, True)):
                    known = it.steps.get(tuple(map(holds.__getitem__, it.conditions)))
                    earlier.append(known or self._step(it.patch, earlier))
                yield Choice(holds, case.axes, earlier)

    def _step(self, patch: Patch, earlier: Sequence["SeriesStep"]) -> "SeriesStep":
        return take_step(patch, self._series, self._series.earlier(earlier))


def _conditions(below: Sequence[PatchVariants], own: Condition = ALWAYS) -> tuple[Condition, ...]:
    """`below` holds all that its members depend on, so their own conditions are all there are."""
    return tuple(it for it in dict.fromkeys([*(it.when for it in below), own]) if it != ALWAYS)
