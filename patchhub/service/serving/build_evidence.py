"""What stored builds show about a series, and which toolchains each result applies to."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from pydantic import Field

from patchhub.builder import Build, judge
from patchhub.builder.toolchains.axes import PRECISION, satisfies
from patchhub.conditions.logic import given
from patchhub.conditions.syntax import (
    ALWAYS,
    NEVER,
    TOOLCHAIN_AXES,
    All,
    Comparison,
    Condition,
    Contains,
    Flag,
    Not,
)
from patchhub.conditions.values import NONE, Axes, describe
from patchhub.errors import InputError
from patchhub.files import digest
from patchhub.service.core.views import View
from patchhub.service.patches.candidates import offers
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.store.columns import Json

BREAKS = "breaks the build"
_ON = {"true", "on", "yes", "1"}


class Witness(View):
    """A build of exactly this series, with the package's own recipe."""

    build: int
    axes: dict[str, str]
    toolchain: dict[str, str] = Field(description="The versions that it used, including defaults.")
    state: str = Field(description="`passed`, `failed`, `error`, `waiting`, `unchecked` or `compiled only`.")
    unpatched: str = Field(description="The same for the release without the series.")
    guessed: bool = Field(description="It failed only under guessed flags, which proves nothing.")
    breakers: list[str] = Field(description="The patches that it shows to break the build.")
    reason: str
    checked_at: datetime


def _build_hash(series: Series, steps: Sequence[SeriesStep]) -> str:
    """Hash what a build depends on: the release, the patches' bytes and the sources, but no settings."""
    outcomes = [(it.patch.name, it.served and it.served.sha256) for it in steps if it.served or it.stuck]
    # Unpatched sources are compiled too. Their URLs do not matter, since their commits are pinned.
    sources = sorted(series.project.settings.sources.values(), key=lambda it: it.path)
    return digest(series.release.pin, outcomes, *((it.path, it.subdir, it.tags, it.rev) for it in sources))


def fingerprint(series: Series, steps: Sequence[SeriesStep]) -> str:
    """Hash the build's inputs and the patches' verdicts. A report is valid while this is unchanged."""
    verdicts = [(step.patch.name, step.patch.purpose, step.verdict and step.verdict.key) for step in steps]
    offered = (it.id for step in steps for it in offers(step))
    return f"{_build_hash(series, steps)}:{digest(verdicts, *offered)}"


def reports(series: Series, steps: Sequence[SeriesStep]) -> list[Json]:
    """The stored reports of builds of exactly these steps."""
    state = _build_hash(series, steps) if series.verifications else None
    return [row.report for row in series.verifications if row.series.partition(":")[0] == state]


def builds_of(series: Series, steps: Sequence[SeriesStep]) -> list[dict[str, Any]]:
    """The builds of exactly these steps, as `Witness` JSON."""
    served = [step.patch.name for step in steps if step.served]
    return [
        from_report(report, served).model_dump(mode="json")
        for report in reports(series, steps)
        if report["patched_build"] and report["unpatched_build"]
    ]


def from_report(report: Json, served: list[str]) -> Witness:
    whole, bare = (Build.model_validate(report[it]["build"]) for it in ("patched_build", "unpatched_build"))
    breakers = [it["name"] for it in report["patches"] if it["need"] == BREAKS and it["name"] in served]
    if not breakers and judge(whole, bare, purpose="", reproduced=False) == BREAKS:
        breakers = served  # several are at fault, or the one cannot be taken out alone
    return Witness(
        build=report["patched_build"]["id"],
        axes=report["axes"],
        toolchain=report["toolchain"],
        state=whole.state,
        unpatched=bare.state,
        guessed=whole.is_guess,
        breakers=breakers,
        reason=whole.reason,
        checked_at=report["checked_at"],
    )


def speaks_for(build: Json, asked: Axes, matrix: Collection[str]) -> bool:
    """Whether a `Witness` or `Report` applies to these values. CUDA 12.8 covers 12.8.1, but not 12."""
    stated, used = build["axes"], build["toolchain"]

    def agrees(axis: str, value: str) -> bool:
        if value == stated.get(axis) or {value.lower(), stated.get(axis, "").lower()} <= _ON:
            return True
        if axis in stated and not f"{value}.".startswith(f"{stated[axis]}."):
            return False
        if axis in used and axis in PRECISION:
            return satisfies(axis, value, used[axis]) and ("." in value or axis not in TOOLCHAIN_AXES)
        return axis in stated or value == NONE or not (axis in TOOLCHAIN_AXES or axis in matrix)

    return all(agrees(axis, value) for axis, value in asked.items())


def _has_passed(build: Json) -> bool:
    return build["state"] in {"passed", "compiled only"}


def breaking_build(builds: Sequence[Json], asked: Axes) -> Json | None:
    """The build that shows that the series breaks the build, if any.

    A build is ignored if the caller left one of its axes unset and the series passed with another value.
    """
    has_passed = any(map(_has_passed, builds))
    breaking = (it for it in builds if it["breakers"])
    return next((it for it in breaking if it["axes"].keys() <= asked.keys() or not has_passed), None)


def describe_toolchain(axes: Axes) -> str:
    return describe(axes) or "the default compiler"


def describe_failure(build: Json, cause: str = "") -> str:
    toolchain = describe_toolchain(build["axes"])
    return f"Build {build['build']} with {toolchain} fails{cause}: {build['reason']}"


def warning(build: Json) -> str:
    if build["state"] != "failed":
        return ""
    if build["breakers"]:
        cause = f" because of {', '.join(build['breakers'])}"
    elif build["guessed"]:
        cause = ", but only under guessed flags"
    else:
        cause = ", and so does the release without the series" * (build["unpatched"] == "failed")
    return describe_failure(build, cause)


def _axis_conditions(axes: Axes) -> Iterator[Condition]:
    for axis, value in axes.items():
        if value == NONE:
            yield Not(Flag(axis))
        elif value.lower() in _ON:
            yield Flag(axis)
        elif "," in value:
            yield from (Contains(axis, it) for it in value.split(",") if it)
        else:
            yield Comparison(axis, "==", value.partition("-")[0] if axis in TOOLCHAIN_AXES else value)


def _selection_conditions(series: Series, chosen: Sequence[bool], axes: Axes) -> list[Condition]:
    """The further conditions under which a build's axis values give this selection today."""
    way = [it if wanted else Not(it) for it, wanted in zip(series.conditions, chosen, strict=True)]
    try:
        return [left for it in way if (left := given(it, axes)) != ALWAYS]
    except InputError:  # these values select nothing any more
        return [NEVER]


def _failed_selections(series: Series) -> Iterator[tuple[bool, ...]]:
    """The selections that each failed build's values allow today, or else the one that it had."""
    for report in (it.report for it in series.verifications if it.report["patched"] != "passed"):
        with suppress(InputError):  # these values select nothing any more
            if found := series.selections(report["axes"]):
                yield from (case.chosen for case in found)
            else:
                built = {it["name"] for it in report["patches"] if it["selected"]}
                left = (given(it, report["axes"]) for it in series.conditions)
                yield tuple(
                    when == ALWAYS or (when != NEVER and it.name in built)
                    for it, when in zip(series.patches, left, strict=True)
                )


def breaking_patches(series: Series) -> list[tuple[str, Condition]]:
    """For a lock file: each patch that breaks the build, with the values for which it does."""
    found: dict[tuple[str, Condition], None] = {}
    for chosen in dict.fromkeys(_failed_selections(series)):
        builds = builds_of(series, series.walk(chosen))
        for it in filter(lambda it: it["breakers"], builds):
            finer = [
                Not(All(tuple(_axis_conditions(other["axes"]))))
                for other in filter(_has_passed, builds)
                if not other["axes"].keys() <= it["axes"].keys()
            ]
            if NEVER not in (selecting := _selection_conditions(series, chosen, it["axes"])):
                found[it["breakers"][0], All((*_axis_conditions(it["axes"]), *selecting, *finer))] = None
    return list(found)
