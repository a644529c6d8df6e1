"""Orders candidates by what their builds showed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

BuildResult = Literal["passed", "failed", "untested", "error"]
_WORST_FIRST: tuple[BuildResult, ...] = ("failed", "error", "untested", "passed")
_PASSED = {  # by whether it is a drop, and whether an error is cured
    (False, False): "It compiles.",
    (False, True): "It compiles, and cures the error that the patch was made for.",
    (True, False): "The release compiles without the patch, but no build shows that the patch is obsolete.",
    (True, True): "The release compiles without the patch, and the error that it was made for is gone.",
}


@dataclass(frozen=True)
class CandidateBuild:
    """A candidate, compiled with one toolchain. `passed` means that a compiler read all that it changes."""

    result: BuildResult
    reason: str = ""
    cures: Sequence[str] = ()
    """The errors that the patch was made for and that are gone. For a drop, those of an earlier release."""
    errors: Sequence[str] = ()
    """The first errors of a failed build."""
    is_to_blame: bool = True
    """False if it failed only with errors that the release has without it, and that are not the patch's."""
    axes: Mapping[str, str] = field(default_factory=dict)
    build: int | None = None
    compared_with: int | None = None
    """In a store: the ids of its build, and of the one that showed the cured errors."""


class Rank(IntEnum):
    CURED_UPSTREAM = 0
    CURES = 1
    COMPILES = 2
    UNKNOWN = 3
    FAILS = 4
    UNFOUNDED = 5
    """A drop that neither a proposer nor a build speaks for. It is listed, and never proposed."""


def worst_of(results: Iterable[BuildResult]) -> BuildResult:
    return min(results, key=_WORST_FIRST.index, default="untested")


def result_of(builds: Sequence[CandidateBuild]) -> BuildResult:
    return worst_of(it.result for it in builds)


def rank(builds: Sequence[CandidateBuild], *, is_drop: bool, is_suggested: bool) -> Rank:
    """Any release compiles without a patch that fixes no build error, so a drop gains nothing by that."""
    has_passed = result_of(builds) == "passed"
    if has_passed and any(it.cures for it in builds):
        return Rank.CURED_UPSTREAM if is_drop else Rank.CURES
    if not is_suggested:
        return Rank.UNFOUNDED
    if any(it.result == "failed" and it.is_to_blame for it in builds):
        return Rank.FAILS
    return Rank.COMPILES if has_passed and not is_drop else Rank.UNKNOWN


def summary(builds: Sequence[CandidateBuild], *, is_drop: bool) -> str:
    if not builds:
        return "It has not been compiled."
    result = result_of(builds)
    if result == "passed":
        return _PASSED[is_drop, any(it.cures for it in builds)]
    worst = [it for it in builds if it.result == result]
    if result != "failed":
        what = "It is untested." if result == "untested" else "Its build had an error."
        return f"{what} {worst[0].reason}".strip()
    if is_drop:
        return "The release does not compile without the patch."
    if any(it.is_to_blame for it in worst):
        return "It does not compile."
    return "It does not compile, with errors that the release has without it too."
