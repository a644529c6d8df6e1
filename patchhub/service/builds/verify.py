"""Compile a release with its series, without it, and without each patch, across toolchains."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field

from patchhub.builder import BuildConfig, DownloadTooLargeError, UnavailableError
from patchhub.builder.outcome import Depth, Result
from patchhub.conditions.syntax import NEVER
from patchhub.conditions.values import Axes
from patchhub.errors import PatchhubError
from patchhub.files import digest
from patchhub.service.builds import necessity
from patchhub.service.builds.necessity import BuildPair, PatchNeed, ReleaseTrees
from patchhub.service.builds.results import BuildCache, BuildInput, BuildView
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import PackageSettings, Spec, Texts, validate
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View, as_json, patch_etag
from patchhub.service.patches import candidates
from patchhub.service.patches.series import SeriesStep
from patchhub.service.patches.series_loader import open_series
from patchhub.service.serving.answer_cache import refusal
from patchhub.service.serving.resolve import choose, fingerprint
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Patch, Verification

UNASKED_MB = 500
"""The download limit for a build that the nightly pass starts."""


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
    """How thoroughly the series was checked."""
    reason: str = ""
    unavailable: bool = False
    refused: bool = False
    unchecked: bool = False
    """Some changed code was never compiled, so the series has not passed."""
    waiting: bool = False
    """The build needs a large download, so it waits until a person starts it."""
    patches: list[PatchNeed] = []
    patched_build: BuildView | None = None
    unpatched_build: BuildView | None = None
    checked_at: datetime = Field(default_factory=now)

    @property
    def lacks_evidence(self) -> bool:
        return any(need.need == "no evidence" for need in self.patches)

    @property
    def is_fault(self) -> bool:
        """Whether an error in patchhub or on the machine prevented a result."""
        builds = filter(None, (self.patched_build, self.unpatched_build))
        return (
            any(it.build.result == "error" for it in builds)
            or any(need.need == "error" for need in self.patches)
            or not (self.unpatched_build or self.unavailable)
        )


class Verified(View):
    package: str
    version: str
    builds: list[Report]


def extend_recipe(recipe: Mapping[str, object], additions: Mapping[str, object]) -> dict[str, object]:
    """Lists grow; any other key is replaced."""
    merged = dict(recipe)
    for key, value in additions.items():
        old = merged.get(key)
        merged[key] = [*old, *value] if isinstance(old, list) and isinstance(value, list) else value
    return merged


def recipe_for(project: LoadedPackage, additions: Mapping[str, object]) -> BuildConfig:
    """The package's recipe plus additions. A Nix derivation replaces all of it but `limits`."""
    own = {
        key: it for key, it in project.package.build.items() if key == "limits" or not additions.get("nix")
    }
    return validate(BuildConfig, extend_recipe(own, additions))


def toolchains_for(project: LoadedPackage, axes: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    matrix = project.settings.matrix | {name.strip().lower(): list(values) for name, values in axes.items()}
    return validate(PackageSettings, {"upstream": project.package.upstream, "matrix": matrix}).toolchains()


def plan(hub: Hub, package: str, request: Json) -> list[Json]:
    """List the builds for a request. A missing or too coarse axis is refused before any starts."""
    asked = BuildRequest.model_validate(request)
    with LoadedPackage(hub, package) as project:
        gpu = recipe_for(project, asked.recipe).gpu
        series = open_series(project, asked.version, {})
        matrix = toolchains_for(project, asked.axes)
        for axes in matrix:
            choose(series, axes)
        candidates.propose(series)
    return [{"version": series.release.version, "axes": axes, "gpu": gpu} for axes in matrix]


def build(hub: Hub, package: str, version: str, axes: Axes, recipe: Json, budget_mb: int = 0) -> Json:
    """Build a release's trees with one toolchain, and store the report."""
    with LoadedPackage(hub, package) as project:
        cache = BuildCache(project, recipe_for(project, recipe), budget_mb)
        series = open_series(project, version, {})
        failures = 0
        try:
            chosen = choose(series, axes)
            trees = ReleaseTrees(series, axes, cache.toolchain(axes), chosen)
            whole, bare, pairs = _build(cache, trees)
            failures = len(necessity.package_failures(project, cache.recipe))
            report = _report(cache, trees, whole, bare, pairs)
        except PatchhubError as error:
            report = Report(
                axes=dict(axes),
                reason=str(error),
                unavailable=isinstance(error, UnavailableError),
                waiting=isinstance(error, DownloadTooLargeError),
            )
        hub.stop_if_asked()
        identity = {"release_id": series.release.id, "axes": json.dumps(axes), "recipe": cache.recipe.key}
        row = Verification(
            series=fingerprint(series, axes),
            context=context(project, report, failures),
            report=as_json(report.model_dump(mode="json")),
            created_by=hub.actor,
            **identity,
        )
    with hub.db.write() as session:
        queries.forget(session, Verification, **identity)
        session.add(row)
    return row.report


def context(project: LoadedPackage, report: Report, failures: int) -> str:
    """Hash a report's other inputs: all patches' settings and, if it lacks evidence, the known failures."""
    etags = list(map(patch_etag, project.patches))
    return digest(etags, report.lacks_evidence and failures, *project.package.dependencies)


def _build(cache: BuildCache, trees: ReleaseTrees) -> tuple[BuildView, BuildView, list[BuildPair]]:
    release, touched = trees.series.release, necessity.touched_files(trees.series)
    bare = trees.build_input([], "unpatched")
    offered = {step.patch: trees.with_candidates(step) for step in trees.steps}
    others = {step.patch: _other_tree(trees, step, offered[step.patch]) for step in trees.steps}
    more = [*filter(None, others.values()), *(it for each in offered.values() for it in each.values())]
    built = cache.run(release, touched, trees.whole.changes, [bare, trees.whole, *more])
    if built[trees.whole].build.result == "failed":  # an unselected patch may fix it
        others |= {patch: trees.toggle(patch) for patch in _left_out(trees)}
        built |= cache.run(
            release, touched, trees.whole.changes, [it for it in others.values() if it and it not in built]
        )
    pairs = [
        replace(pair, candidates={key: built[it] for key, it in offered.get(pair.patch, {}).items()})
        for pair in _pairs(trees, others, built)
    ]
    for pair in pairs:
        necessity.record_failure(cache, pair)
    return built[trees.whole], built[bare], pairs


def _other_tree(
    trees: ReleaseTrees, step: SeriesStep, offered: Mapping[str, BuildInput]
) -> BuildInput | None:
    if step.served:
        return trees.toggle(step.patch)
    return offered.get(step.verdict.revision.sha256) if step.verdict and step.verdict.revision else None


def _left_out(trees: ReleaseTrees) -> list[Patch]:
    project, version = trees.series.project, trees.series.release.version
    groups = {step.patch.group for step in trees.steps} - {""}
    return [
        patch
        for patch in project.patches
        if not (trees.step(patch) or project.is_retired(patch, version) or patch.group in groups)
    ]


def _pairs(
    trees: ReleaseTrees, others: Mapping[Patch, BuildInput | None], built: Mapping[BuildInput, BuildView]
) -> Iterator[BuildPair]:
    whole, left_out = built[trees.whole], _left_out(trees)
    for patch, condition in zip(trees.series.project.patches, trees.series.conditions, strict=True):
        step, build_input = trees.step(patch), others.get(patch)
        other = built[build_input] if build_input else None
        if step and step.served:
            if other:
                yield BuildPair(patch, trees, whole, other)
        elif (
            step.status in {"review", "conflict"}
            if step
            else patch in left_out and (other or condition != NEVER)
        ):
            yield BuildPair(patch, trees, other, whole)


def _report(
    cache: BuildCache, trees: ReleaseTrees, whole: BuildView, bare: BuildView, pairs: Sequence[BuildPair]
) -> Report:
    by_name = {pair.patch.name: _need(cache, pair) for pair in pairs}
    for step in trees.steps:
        if step.served and step.patch.name not in by_name:
            note = "A later patch depends on it, so it cannot be taken out alone."
            by_name[step.patch.name] = PatchNeed(
                name=step.patch.name, selected=True, need="no evidence", note=note, with_patch=whole.id
            )
    unchecked = whole.build.is_unchecked
    refused = refusal(trees.series, trees.steps, trees.axes)
    return Report(
        axes=dict(trees.axes),
        toolchain=whole.build.axes or trees.toolchain.axes,
        patched="error" if refused or unchecked else whole.build.result,
        unpatched="error" if unchecked and bare.build.depth == "nothing" else bare.build.result,
        unchecked=unchecked,
        waiting=whole.build.waiting,
        depth=whole.build.depth,
        reason=refused.message if refused else whole.build.reason,
        refused=bool(refused),
        patches=[by_name[patch.name] for patch in trees.series.project.patches if patch.name in by_name],
        patched_build=None if refused else whole,
        unpatched_build=bare,
    )


def _need(cache: BuildCache, pair: BuildPair) -> PatchNeed:
    patch, step = pair.patch, pair.trees.step(pair.patch)
    need = pair.need(necessity.failures_of(cache, patch))
    note = ""
    if need == "needed" and not step:
        note = f"Its condition `{patch.when}` is too narrow."
    elif pair.with_patch and pair.with_patch.build.is_guess and need == "no evidence":
        note = "Its build fails, but only under guessed flags or options."
    elif step and step.stuck and pair.with_patch:
        state = pair.with_patch.build.state
        note = f"The proposal {state if state in {'passed', 'failed'} else f'is untested: {state}'}."
    return PatchNeed(
        name=patch.name,
        selected=bool(step),
        need=need,
        note=note,
        with_patch=pair.with_patch.id if pair.with_patch else None,
        without=pair.without.id,
        symptoms=pair.symptoms,
        verdict=step.verdict.id if step and step.verdict and step.stuck else None,
        candidates={sha256[:12]: it.id for sha256, it in pair.candidates.items()},
    )
