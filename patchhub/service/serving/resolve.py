"""Which patches a version needs with a toolchain: the whole series, or a refusal."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

from pydantic import Field

from patchhub.conditions.logic import given
from patchhub.conditions.syntax import ALWAYS, NEVER, axes_of
from patchhub.conditions.values import Axes, describe
from patchhub.errors import InputError, PatchhubError, RefusedError, StoreError
from patchhub.quilt_output import as_series
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.service.packages import releases
from patchhub.service.packages.mounts import mount
from patchhub.service.patches import patches
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.patches.series_loader import open_series
from patchhub.service.serving import answer_cache, build_evidence
from patchhub.service.serving.answer_cache import Served
from patchhub.service.serving.build_evidence import Witness
from patchhub.store.tables import Release
from patchhub.upstream.archives.commits import pack


class LeftOut(View):
    name: str
    reason: str


class Resolution(View):
    package: str
    version: str
    commit: str | None
    source_sha256: str | None
    axes: dict[str, str]
    patches: list[Served]
    left_out: list[LeftOut]
    warnings: list[str]
    build: int | None = Field(description="If a verified series was required, the build in which it passed.")
    builds: list[Witness] = Field(default=[], description="The builds of this series that match the axes.")


def choose(series: Series, axes: Axes) -> tuple[bool, ...]:
    """Select the patches for these axis values. An axis is required only if it changes what is served."""
    left = [given(condition, axes) for condition in series.conditions]
    undecided = [condition for condition in left if condition not in {ALWAYS, NEVER}]
    if not undecided:
        return tuple(condition == ALWAYS for condition in left)
    if found := series.selections(axes):
        fullest = series.walk(found[0].chosen)
        if all(_answer(series.walk(case.chosen)) == _answer(fullest) for case in found[1:]):
            return found[0].chosen
        upstreamed = [step.patch for step in fullest if step.status == "upstreamed"]
        undecided = [
            condition
            for place, (patch, condition) in enumerate(zip(series.project.patches, left, strict=True))
            if patch not in upstreamed and len({case.chosen[place] for case in found}) > 1
        ] or undecided
    else:  # too many to try, but a patch that upstream has taken never matters
        matters = [
            any(it.status != "upstreamed" for it in each.steps.values()) for each in series.every_patch
        ]
        undecided = [it for it in compress(left, matters) if it not in {ALWAYS, NEVER}]
        if not undecided:
            return tuple(condition == ALWAYS for condition in left)
    raise _undecided_error(axes_of(*undecided), axes, str(undecided[0]))


def _answer(steps: Sequence[SeriesStep]) -> frozenset[tuple[str, str]]:
    return frozenset(
        (step.patch.name, step.served.sha256 if step.served else "")
        for step in steps
        if step.status != "upstreamed"
    )


def _undecided_error(names: list[str], axes: Axes, test: str) -> InputError:
    causes = [
        f"{name} {axes[name]} is too coarse" if name in axes else f"{name} is missing" for name in names
    ]
    options = [f"--{name} VERSION" if name in {"cuda", "cudnn"} else f"--with {name}=VALUE" for name in names]
    return InputError(
        f"Cannot decide `{test}`: {' and '.join(causes)}.",
        hint=f"Give {' '.join(options)}, with more digits where it is coarse, "
        "or `none` for a build without it.",
        details={"axes": names},
    )


def fingerprint(series: Series, axes: Axes) -> str:
    """A stored report for these axis values is valid while this hash is unchanged."""
    try:
        steps = series.walk(choose(series, axes))
    except InputError:
        steps = []
    return build_evidence.fingerprint(series, steps)


def verify_command(name: str, version: str, axes: Axes) -> str:
    options = "".join(f" --with {axis}={value}" for axis, value in axes.items())
    return f"patchhub verify {name} {version}{options}"


def _passed_build(series: Series, steps: Sequence[SeriesStep], axes: Axes) -> int | None:
    """The build in which exactly this series passed, with the package's own recipe and its check.

    An empty series needs none, unless the release is known to fail without a patch.
    """
    project, release = series.project, series.release
    reports = [
        it
        for it in build_evidence.reports(series, steps)
        if build_evidence.speaks_for(it, axes, project.package.matrix)
    ]
    failed = next((it for it in reports if it["patched"] == "failed"), None)
    builds = [] if failed else [it["patched_build"] for it in reports if it["patched"] == "passed"]
    if whole := next((it for it in builds if it["build"]["check"] != "untested"), None):
        return int(whole["id"])
    if not (failed or any(step.served for step in steps)):
        return None
    report = failed or next(iter(reports), None)
    cause = (
        f"{describe(report['axes']) or 'Its build'}: {report['reason']}"
        if report
        else "It has not been built."
    )
    raise RefusedError(
        f"The series for {project.name} {release.version} is not verified. {cause}",
        hint=f"Run `{verify_command(project.name, release.version, axes)}`.",
        details={"package": project.name, "version": release.version, "problems": []},
    )


def resolve(hub: Hub, name: str, version: str, axes: Axes, *, require_verified: bool = False) -> Resolution:
    if not require_verified and (stored := answer_cache.look_up(hub, name, version, axes)):
        return Resolution.model_validate(stored)
    with LoadedPackage(hub, name) as project:
        try:
            releases.confirm(project)
            confirm_archive(project, releases.find(project, version))
        except PatchhubError as error:
            details: dict[str, object] = {"package": project.name, "version": version, "problems": []}
            raise RefusedError(error.message, hint=error.hint, details=details) from None
        series = open_series(project, version, axes)
        chosen = choose(series, axes)
        steps = series.walk(chosen)
        answers = answer_cache.compute(series, {chosen: steps})
        if series.is_final(steps) and series.release.commit:
            _cache(project, answers)
        found = Resolution.model_validate(answer_cache.answer(answers, answer_cache.label(chosen), axes))
        if require_verified:
            found.build = _passed_build(series, steps, axes)
    return found


def confirm_archive(project: LoadedPackage, release: Release) -> None:
    """Download a tarball whose URL changed, to check that it still has the pinned hash."""
    if project.settings.upstream.tarball and release.sha256 and not (release.commit or release.moved_to):
        with suppress(PatchhubError):
            mount(project, release)
        project.reload()


def _cache(project: LoadedPackage, answers: answer_cache.CachedAnswers) -> None:
    if not answer_cache.is_stored(project.hub, answers):
        with suppress(StoreError), project.hub.db.write() as session:  # still answer on a full disk
            if project.is_current(session):
                answer_cache.store(session, answers)


def as_tarball(hub: Hub, resolution: Resolution) -> bytes:
    """The series' files under `patches/`. The same series always gives the same bytes."""
    files = as_series((it.name, patches.content(hub, it.sha256)) for it in resolution.patches)
    return pack({f"patches/{name}": data for name, data in files.items()})
