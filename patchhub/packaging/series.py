"""The order of a series: which earlier patches a patch depends on, and which one blocks it.

`rebase`, `refresh` and the store all walk a series here. They differ only in where a verdict comes from:
`carry` computes it in memory, and the store looks in its verdict cache first.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from collections.abc import Set as AbstractSet
from fnmatch import fnmatchcase
from heapq import heappop, heappush
from operator import attrgetter
from typing import Protocol, TypeVar

from patchhub.diff import exact, fit, read_patch
from patchhub.diff.paths import parents
from patchhub.diff.tree import Files, Tree

_GLOB = re.compile(r"[*?[]")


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


_Item = TypeVar("_Item")


class Earlier(list[_Item]):
    """The steps so far, with an index that finds those that can affect a patch. Add to it with `append`.

    `marks` gives the paths that a step changes, and `needs` those that it depends on. Either may also
    hold other keys, which start with a NUL.
    """

    def __init__(
        self,
        marks: Callable[[_Item], Iterable[str]] = attrgetter("paths"),
        needs: Callable[[_Item], Iterable[str]] = attrgetter("paths"),
    ) -> None:
        self._marks, self._needs = marks, needs
        self._places: dict[str, list[int]] = {}
        self.stuck: list[_Item] = []

    def append(self, item: _Item) -> None:
        for key in self._keys(item):
            self._places.setdefault(key, []).append(len(self))
        self.stuck += [item] if getattr(item, "stuck", False) else []
        super().append(item)

    def cut(self, count: int) -> None:
        """Keep only the first steps."""
        self.stuck = [it for it in self.stuck if it in self[:count]]
        for item in self[count:]:
            for key in self._keys(item):
                self._places[key].pop()
        del self[count:]

    def related(self, paths: Iterable[str], *, before: int | None = None) -> list[_Item]:
        """The steps that change these files, and those that they depend on in turn, in order."""
        if not self._places:
            return []
        asked: set[str] = set()
        found: set[int] = set()
        waiting: list[int] = []
        end = len(self) if before is None else before
        while True:  # from the last step back, so a path is first asked for with its latest end
            for path in set(paths) - asked:
                asked.add(path)
                for places in self._touching(path):
                    for place in set(places[: bisect_left(places, end)]) - found:
                        found.add(place)
                        heappush(waiting, -place)
            if not waiting:
                return [self[place] for place in sorted(found)]
            end = -heappop(waiting)
            paths = self._needs(self[end])

    def _keys(self, item: _Item) -> set[str]:
        return {it for path in self._marks(item) for it in (path, *(f"{top}/" for top in parents(path)))}

    def _touching(self, path: str) -> Iterator[list[int]]:
        """Also where a file is in the way of a folder, or a folder of a file. The path may be a glob."""
        keys = [path, f"{path}/", *parents(path)]
        if is_glob(path):
            keys += (it for it in self._places if fnmatchcase(it, path.replace("**/", "*")))
        return filter(None, map(self._places.get, keys))


class Verdicts(Protocol[_Patch, _Step]):
    def begin(self, patch: _Patch, earlier: Earlier[_Step]) -> tuple[_Step, Iterable[_Step] | None]:
        """The undecided step, and the stuck steps that a build can have with it.

        With None in their place, the step needs no rebase and is final.
        """

    def blocked(self, step: _Step, by: _Step) -> _Step: ...

    def decide(self, step: _Step, earlier: Earlier[_Step]) -> _Step: ...


def walk(
    patches: Iterable[_Patch], verdicts: Verdicts[_Patch, _Step], steps: Earlier[_Step] | None = None
) -> list[_Step]:
    steps = Earlier() if steps is None else steps
    for patch in patches:
        steps.append(take_step(patch, verdicts, steps))
    return list(steps)


def take_step(patch: _Patch, verdicts: Verdicts[_Patch, _Step], earlier: Earlier[_Step]) -> _Step:
    """A stuck patch blocks the later ones that touch its files. The others are decided without it."""
    step, stuck = verdicts.begin(patch, earlier)
    if stuck is None:
        return step
    blocker = next((it for it in stuck if may_overlap(it, step)), None)
    return verdicts.blocked(step, blocker) if blocker else verdicts.decide(step, earlier)


def is_glob(path: str) -> bool:
    return _GLOB.search(path) is not None and not path.startswith("\0")


def may_overlap(one: Step, other: Step) -> bool:
    return not (one.paths and other.paths and one.paths.isdisjoint(other.paths))


def apply_served(data: bytes, tree: Tree) -> Files:
    """The files after a -p1 patch that we wrote or checked. `exact` cannot judge binary changes."""
    files = exact(data, tree)
    return fit(read_patch(data), tree, strip=1).after if files is None else files


def same_result(tree: Tree, one: Files, other: Files) -> bool:
    """Whether two sets of changes leave a tree with the same files."""

    def read(changes: Files, path: str) -> object:
        return changes[path] if path in changes else tree.read(path)

    return all(read(one, path) == read(other, path) for path in {*one, *other})
