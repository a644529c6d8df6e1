"""The order of a series: which earlier patches a patch depends on, and which one blocks it.

`rebase`, `refresh` and the store all walk a series here. They differ only in where a verdict comes from:
`carry` computes it in memory, and the store looks in its verdict cache first.
"""

from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from typing import Protocol, TypeVar

from patchhub.diff import exact, fit, read_patch
from patchhub.diff.tree import Files, Tree


class Step(Protocol):
    """One patch on one release."""

    @property
    def paths(self) -> AbstractSet[str]:
        """The files that it changes. Empty if they are unknown."""

    @property
    def stuck(self) -> bool:
        """Whether it has no safe result yet."""


_Patch = TypeVar("_Patch", contravariant=True)  # noqa: PLC0105
_Step = TypeVar("_Step", bound=Step)


class Verdicts(Protocol[_Patch, _Step]):
    def begin(self, patch: _Patch, earlier: Sequence[_Step]) -> tuple[_Step, Iterable[_Step] | None]:
        """The undecided step, and the earlier steps that a build can have with it.

        With None in their place, the step needs no rebase and is final.
        """

    def blocked(self, step: _Step, by: _Step) -> _Step: ...

    def decide(self, step: _Step, earlier: Sequence[_Step]) -> _Step: ...


def walk(patches: Iterable[_Patch], verdicts: Verdicts[_Patch, _Step]) -> list[_Step]:
    """A stuck patch blocks the later ones that touch its files. The others are decided without it."""
    steps: list[_Step] = []
    for patch in patches:
        step, others = verdicts.begin(patch, steps)
        if others is not None:
            blocker = next((it for it in others if it.stuck and _may_overlap(it, step)), None)
            step = verdicts.blocked(step, blocker) if blocker else verdicts.decide(step, steps)
        steps.append(step)
    return steps


def _may_overlap(one: Step, other: Step) -> bool:
    return not (one.paths and other.paths and one.paths.isdisjoint(other.paths))


def dependencies(earlier: Sequence[_Step], paths: AbstractSet[str]) -> list[_Step]:
    """The earlier steps that change these files, and those that they depend on in turn, in order."""
    found, reach = [], set(paths)
    for step in reversed(earlier):
        if not reach.isdisjoint(step.paths):
            found.append(step)
            reach |= step.paths
    return found[::-1]


def apply_served(data: bytes, tree: Tree) -> Files:
    """The files after a -p1 patch that we wrote or checked. `exact` cannot judge binary changes."""
    files = exact(data, tree)
    return fit(read_patch(data), tree, strip=1).after if files is None else files


def same_result(tree: Tree, one: Files, other: Files) -> bool:
    """Whether two sets of changes leave a tree with the same files."""

    def read(changes: Files, path: str) -> object:
        return changes[path] if path in changes else tree.read(path)

    return all(read(one, path) == read(other, path) for path in {*one, *other})
