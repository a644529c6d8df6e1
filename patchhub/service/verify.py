"""Compile a release with its series, without it, and without each patch, across toolchains."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from pydantic import Field

from patchhub.builder import Recipe, UnavailableError
from patchhub.builder.outcome import Depth, Result
from patchhub.conditions.syntax import NEVER
from patchhub.conditions.values import Axes
from patchhub.errors import InputError, PatchhubError
from patchhub.service import needs
from patchhub.service.hub import Hub, digest
from patchhub.service.needs import Bench, Pair, PatchNeed
from patchhub.service.project import Project
from patchhub.service.resolve import choose, open_series, refusal
from patchhub.service.series import Series, Step
from patchhub.service.specs import PackageSettings, Spec, Texts, checked
from patchhub.service.trials import BuildView, Trial, Trials
from patchhub.service.views import View
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Patch, Verification


class BuildRequest(Spec):
    version: str
    axes: dict[str, Texts] = Field(
        default={}, description="Values to build with; the package's matrix gives the rest."
    )
    recipe: dict[str, object] = Field(
        default={}, description="Added to the package's recipe: lists grow, the rest is replaced."
    )


class Report(View):
    """One release with one toolchain. A series that is refused or unchecked is `error`, never `passed`."""

    axes: dict[str, str]
    toolchain: dict[str, str] = {}
    """The versions that were found in the container."""
    patched: Result = "error"
    unpatched: Result = "error"
    depth: Depth = "nothing"
    """How far the check of the series went."""
    reason: str = ""
    unavailable: bool = False
    refused: bool = False
    unchecked: bool = False
    """No touched file could be compiled, so nothing passed."""
    patches: list[PatchNeed] = []
    patched_build: BuildView | None = None
    unpatched_build: BuildView | None = None
    checked_at: datetime = Field(default_factory=now)


class Verified(View):
    package: str
    version: str
    builds: list[Report]


def extended(recipe: Mapping[str, object], additions: Mapping[str, object]) -> dict[str, object]:
    """Lists grow; any other key is replaced."""
    merged = dict(recipe)
    for key, value in additions.items():
        old = merged.get(key)
        merged[key] = [*old, *value] if isinstance(old, list) and isinstance(value, list) else value
    return merged


def recipe_for(project: Project, additions: Mapping[str, object]) -> Recipe:
    return checked(Recipe, extended(project.package.build, additions))


def toolchains_for(project: Project, axes: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    matrix = project.settings.matrix | {name.strip().lower(): list(values) for name, values in axes.items()}
    return checked(PackageSettings, {"upstream": project.package.upstream, "matrix": matrix}).toolchains()


def verify(hub: Hub, name: str, request: BuildRequest) -> Verified:
    with Project(hub, name) as project:
        trials = Trials(project, recipe_for(project, request.recipe))
        matrix = toolchains_for(project, request.axes)
        series = open_series(project, request.version, {})
        for axes in matrix:
            choose(series, axes)
        return Verified(
            package=project.name, version=series.release.version, builds=build_matrix(trials, series, matrix)
        )


def build_matrix(trials: Trials, series: Series, matrix: Sequence[Axes]) -> list[Report]:
    """Build all that the matrix needs side by side, and keep each toolchain's report."""
    prepared = [_bench(trials, series, axes) for axes in matrix]
    benches = [it for it in prepared if isinstance(it, Bench)]
    try:
        done = iter(_build(trials, series, benches))
    except PatchhubError as error:
        done = iter([Report(axes=dict(bench.axes), reason=str(error)) for bench in benches])
    trials.project.hub.stop_if_asked()
    reports = [next(done) if isinstance(it, Bench) else it for it in prepared]
    for report in reports:
        _keep(trials, series, report)
    return reports


def _bench(trials: Trials, series: Series, axes: Axes) -> Bench | Report:
    try:
        chosen = choose(series, axes)
        toolchain = trials.toolchain(axes)
        if isinstance(toolchain, PatchhubError):
            return Report(
                axes=dict(axes), reason=str(toolchain), unavailable=isinstance(toolchain, UnavailableError)
            )
        return Bench(series, axes, toolchain, chosen)
    except PatchhubError as error:
        return Report(axes=dict(axes), reason=str(error))


def _build(trials: Trials, series: Series, benches: Sequence[Bench]) -> list[Report]:
    release, touched = series.release, needs.touched(series)
    bare = [bench.trial([], "unpatched") for bench in benches]
    others = [{step.patch: _other_tree(bench, step) for step in bench.steps} for bench in benches]
    wanted = [
        *bare,
        *(bench.whole for bench in benches),
        *(it for each in others for it in each.values() if it),
    ]
    built = trials.run(release, touched, wanted)
    # Where the series fails, a patch that its condition left out may be the cure.
    for bench, other in zip(benches, others, strict=True):
        if built[bench.whole].build.result == "failed":
            other.update({patch: bench.toggled(patch) for patch in _left_out(bench)})
    built |= trials.run(
        release, touched, [it for each in others for it in each.values() if it and it not in built]
    )
    pairs = [list(_pairs(bench, other, built)) for bench, other in zip(benches, others, strict=True)]
    for pair in (pair for each in pairs for pair in each):
        needs.remember(trials, pair)
    return [
        _report(trials, bench, built[bench.whole], built[unpatched], each)
        for bench, unpatched, each in zip(benches, bare, pairs, strict=True)
    ]


def _other_tree(bench: Bench, step: Step) -> Trial | None:
    if step.served:
        return bench.toggled(step.patch)
    return bench.proposed(step) if step.status == "review" else None


def _left_out(bench: Bench) -> list[Patch]:
    project, version = bench.series.project, bench.series.release.version
    groups = {step.patch.group for step in bench.steps} - {""}
    return [
        patch
        for patch in project.patches
        if not (bench.step(patch) or project.is_retired(patch, version) or patch.group in groups)
    ]


def _pairs(
    bench: Bench, others: Mapping[Patch, Trial | None], built: Mapping[Trial, BuildView]
) -> Iterator[Pair]:
    whole, left_out = built[bench.whole], _left_out(bench)
    for patch, condition in zip(bench.series.project.patches, bench.series.conditions, strict=True):
        step, trial = bench.step(patch), others.get(patch)
        other = built[trial] if trial else None
        if step and step.served:
            if other:
                yield Pair(patch, bench, whole, other)
        elif (
            step.status in {"review", "conflict"}
            if step
            else patch in left_out and (other or condition != NEVER)
        ):
            yield Pair(patch, bench, other, whole)


def _report(trials: Trials, bench: Bench, whole: BuildView, bare: BuildView, pairs: Sequence[Pair]) -> Report:
    by_name = {pair.patch.name: _need(trials, pair) for pair in pairs}
    for step in bench.steps:
        if step.served and step.patch.name not in by_name:
            note = "A later patch depends on it, so it cannot be taken out alone."
            by_name[step.patch.name] = PatchNeed(
                name=step.patch.name, selected=True, need="no evidence", note=note, with_patch=whole.id
            )
    unchecked = (whole.build.result, whole.build.depth) == ("passed", "nothing")
    refused = refusal(bench.series, bench.steps, bench.axes)
    return Report(
        axes=dict(bench.axes),
        toolchain=bench.toolchain.axes,
        patched="error" if refused or unchecked else whole.build.result,
        unpatched="error" if unchecked and bare.build.depth == "nothing" else bare.build.result,
        unchecked=unchecked,
        depth=whole.build.depth,
        reason=refused.message if refused else whole.build.reason,
        refused=bool(refused),
        patches=[by_name[patch.name] for patch in bench.series.project.patches if patch.name in by_name],
        patched_build=None if refused else whole,
        unpatched_build=bare,
    )


def _need(trials: Trials, pair: Pair) -> PatchNeed:
    patch, step = pair.patch, pair.bench.step(pair.patch)
    need = pair.need(needs.failures_of(trials, patch))
    note = ""
    if need == "needed" and not step:
        note = f"Its condition `{patch.when}` is too narrow."
    elif step and step.stuck and pair.with_patch:
        note = f"The proposal {pair.with_patch.build.result}."
    return PatchNeed(
        name=patch.name,
        selected=bool(step),
        need=need,
        note=note,
        with_patch=pair.with_patch.id if pair.with_patch else None,
        without=pair.without.id,
        symptoms=pair.symptoms,
    )


def _keep(trials: Trials, series: Series, report: Report) -> None:
    hub = trials.project.hub
    identity = {"release_id": series.release.id, "axes": json.dumps(report.axes), "recipe": trials.recipe.key}
    state = fingerprint(series, report.axes)
    with hub.db.write() as session:
        queries.forget(session, Verification, **identity)
        session.add(
            Verification(
                series=state, report=report.model_dump(mode="json"), created_by=hub.actor, **identity
            )
        )


def fingerprint(series: Series, axes: Axes) -> str:
    """A report holds as long as this stays the same."""
    try:
        steps = series.walk(choose(series, axes))
    except InputError:
        steps = []
    outcomes = [
        (step.patch.name, step.patch.purpose, step.stuck, step.verdict and step.verdict.key) for step in steps
    ]
    return digest(series.release.pin, outcomes)
