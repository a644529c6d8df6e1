"""Correct the order of releases from git history, where version numbers mislead.

The numbers are trusted unless history contradicts them in a way that a maintenance release cannot explain.
"""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from patchhub.conditions.versions import Ancestry, Key, Scheme, far_apart, is_early, numbers_of, strip_zeros
from patchhub.upstream.git.mirror import DEFAULT_BRANCH
from patchhub.upstream.git.repo import Repo

_FRACTION = re.compile(r"(\d+)\.(\d+)(.*)")


class _Place(NamedTuple):
    """A commit in the history."""

    fork: int
    """Its position on the default branch, or that of the commit from which its branch forks."""
    order: int
    """Its topological index, which is higher than that of each ancestor."""
    date: int
    bit: int
    ancestors: int
    """A bit mask of the releases that are its ancestors."""

    def follows(self, other: "_Place") -> bool:
        return bool(self.ancestors & other.bit)

    def passes(self, other: "_Place") -> bool:
        """Like `follows`, but also true if the older release was tagged on a side branch."""
        return self.follows(other) or (self.fork > other.fork and self.date > other.date)


_Places = Mapping[str, _Place]


def read_ancestry(
    repo: Repo, scheme: Scheme, releases: Mapping[str, str], snapshots: Collection[str] = ()
) -> Ancestry:
    """`releases` are commits by version. The names of `snapshots` are not trusted at all."""
    if len(releases) < 2:
        return Ancestry()
    dated = _rows(repo, releases.values(), "--no-walk", "--timestamp")
    dates = {commit: int(date) for date, commit in dated}
    releases = {version: commit for version, commit in releases.items() if commit in dates}
    if not snapshots:  # history is slow to read, and the dates usually show that it is not needed
        newest_first = sorted(releases, key=scheme.key, reverse=True)
        by_date = sorted(dict.fromkeys(map(releases.__getitem__, newest_first)), key=dates.__getitem__)
        line = {it: _Place(0, n, dates[it], 1 << n, (1 << n) - 1) for n, it in enumerate(by_date)}
        if _ancestry(scheme, {version: line[it] for version, it in releases.items()}, ()) == Ancestry():
            return Ancestry()
    places = _places(repo, dates)
    return _ancestry(scheme, {version: places[it] for version, it in releases.items()}, snapshots)


def _rows(repo: Repo, tips: Collection[str], *options: str) -> Iterator[list[str]]:
    data = "".join(f"{tip}\n" for tip in tips).encode()
    listed = repo.run("rev-list", "--ignore-missing", *options, "--stdin", data=data)
    return map(str.split, listed.decode().splitlines())


def _places(repo: Repo, dates: Mapping[str, int]) -> dict[str, _Place]:
    trunk = [*filter(None, map(repo.find, (DEFAULT_BRANCH, "refs/remotes/origin/HEAD", "HEAD")))][:1]
    along = {row[0]: n for n, row in enumerate(_rows(repo, trunk, "--first-parent", "--reverse"), 1)}
    seen: dict[str, tuple[int, int]] = {}
    places: dict[str, _Place] = {}
    for commit, *parents in _rows(repo, [*dates, *trunk], "--parents", "--topo-order", "--reverse"):
        forks, held = zip(*(seen[it] for it in parents if it in seen), (0, 0), strict=True)
        fork, ancestors = along.get(commit) or max(forks), reduce(or_, filter(None, held), 0)
        if commit in dates:
            places[commit] = _Place(fork, len(places), dates[commit], 1 << len(places), ancestors)
            ancestors |= places[commit].bit
        # Most commits share their parent's bits, and so need no memory for them.
        seen[commit] = fork, next((it for it in held if it == ancestors), ancestors)
    return places


def _ancestry(scheme: Scheme, places: _Places, snapshots: Collection[str]) -> Ancestry:
    places = dict(sorted(places.items(), key=lambda it: (it[1].fork, it[1].order, scheme.key(it[0]))))
    tags = {version: place for version, place in places.items() if version not in snapshots}
    loose = {*snapshots, *_previews(scheme, tags)}
    finals = {it: place for it, place in tags.items() if scheme.is_final(it) and it not in loose}
    found = Ancestry(decimal=_is_decimal(finals))
    eras = _eras(scheme.following(found), finals)
    found = replace(found, eras=eras if len(eras) > 1 else ())
    return _with_loose(scheme.following(found), places, loose)


def _previews(scheme: Scheme, tags: _Places) -> Iterator[str]:
    """Releases such as 1.0b that would sort after 1.0, but are its ancestors."""
    bare = {strip_zeros(numbers_of(it) or ()): it for it in tags if re.fullmatch(r"[0-9.]+", it)}
    for version, place in tags.items():
        own = bare.get(strip_zeros(numbers_of(version) or ()))
        if own and tags[own].follows(place) and scheme.key(version) > scheme.key(own):
            yield version


def _is_decimal(finals: _Places) -> bool:
    """Whether minor versions are decimals: 1.15 is an ancestor of 1.2, and no pair is like 1.9 and 1.10."""
    has_evidence = False
    for before, after in pairwise(filter(None, map(_FRACTION.fullmatch, finals))):
        if before[1] == after[1] and finals[after[0]].follows(finals[before[0]]):
            if before[2].ljust(9, "0") >= after[2].ljust(9, "0") and before[2] != after[2]:
                return False
            has_evidence |= int(before[2]) > int(after[2]) and not (before[3] or after[3])
    return has_evidence


def _eras(scheme: Scheme, finals: _Places) -> list[list[str]]:
    """Group releases by numbering. Each joins the newest one that began before it, unless it is a reset."""
    eras: list[list[tuple[Key, str]]] = [[]]
    forks: list[int] = [-1]  # where each numbering begins
    bits = [0]
    for version, place in finals.items():
        era = max(n for n, fork in enumerate(forks) if fork < place.fork or bits[n] & place.ancestors)
        member = (scheme.key(version), version)
        at = bisect_right(eras[era], member[0], key=lambda it: it[0])
        if at < len(eras[era]) and _is_reset(version, [it for _, it in eras[era]], at, finals):
            era += 1
            if era == len(eras):
                eras, forks, bits = [*eras, []], [*forks, place.fork], [*bits, 0]
        eras[era].insert(bisect_right(eras[era], member), member)
        bits[era] |= place.bit
    return [[version for _, version in era] for era in eras]


def _is_reset(version: str, numbering: list[str], at: int, finals: _Places) -> bool:
    """Whether a release that sorts at index `at` among earlier ones continues none of their lines."""
    place, numbers = finals[version], numbers_of(version) or ()
    higher = next((it for it in numbering[at:] if place.passes(finals[it])), None)
    if higher is None:
        return False
    if any(finals[it] != place for it in numbering[:at]):
        is_next = numbering[at] == higher
        return is_next and far_apart(version, higher) and place.follows(finals[higher])
    # A tag such as v1 moves to each new release of its line.
    aliases = (numbers_of(it) or () for it, other in finals.items() if other == place)
    return not any(len(it) > len(numbers) and it[: len(numbers)] == numbers for it in aliases)


def _with_loose(scheme: Scheme, places: _Places, loose: Collection[str]) -> Ancestry:
    """Place each release whose name contradicts its position in history beside its neighbour."""
    todo = [version for version in places if version in loose]
    keys = {it: scheme.key(it) for it in places if todo and it not in loose and _is_trusted(scheme, it)}
    firsts: dict[int, str] = {}  # per branch; a snapshot need not have a branch's later fixes
    for version in filter(scheme.is_final, keys):
        firsts.setdefault(places[version].fork, version)
    for version in todo:
        place = places[version]
        earlier = [it for it in keys if place.follows(places[it]) or place == places[it]]
        earlier += [it for it in firsts.values() if place.passes(places[it])]
        before = max(earlier, key=keys.__getitem__, default="0")
        low = scheme.key(before)
        later = [it for it in keys if places[it].follows(place) and keys[it] > low]
        after = min(later, key=keys.__getitem__, default=None)
        is_date = bool(earlier) and far_apart(before, version) and (numbers_of(version) or (0,))[0] > 999
        if is_date or not scheme.key(version) > low or (after and scheme.key(version) >= keys[after]):
            placed = _beside(scheme, version, before, 1)
            if after and strip_zeros(numbers_of(after) or ()) == strip_zeros(numbers_of(version) or ()):
                ahead = _beside(scheme, version, after, -1)
                placed = ahead if ahead.key(version)[:-1] > low[:-1] else placed
            scheme = placed
        keys[version] = scheme.key(version)
    return scheme.ancestry


def _is_trusted(scheme: Scheme, version: str) -> bool:
    return scheme.is_final(version) or is_early(version)


def _beside(scheme: Scheme, version: str, neighbour: str, side: int) -> Scheme:
    beside = {**scheme.ancestry.beside, version: (neighbour, side)}
    return scheme.following(replace(scheme.ancestry, beside=beside))
