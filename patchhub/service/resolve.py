"""Which patches a version needs with a toolchain: the whole series, or a refusal."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from patchhub.conditions.logic import given
from patchhub.conditions.syntax import ALWAYS, NEVER, axes_of
from patchhub.conditions.values import Axes, describe
from patchhub.errors import InputError, PatchhubError, RefusedError
from patchhub.nix.lock import sri
from patchhub.service import intake, patches, releases
from patchhub.service.hub import Hub
from patchhub.service.project import Project
from patchhub.service.series import Series, Step
from patchhub.service.views import View
from patchhub.store.tables import Release
from patchhub.upstream.archives import pack


class Served(View):
    name: str
    sha256: str
    sri: str
    """The same hash, as Nix writes it."""
    path: str
    """Where a server has its bytes."""
    status: str
    when: str
    parameters: list[str]
    verdict: int
    checked_at: datetime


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


def open_series(project: Project, version: str, axes: Axes) -> Series:
    """A release's series, with every patch fetched that these values may select."""
    release = releases.find(project, version)
    wanted = [
        place
        for place, patch in enumerate(project.patches)
        if given(project.condition(patch, release.version), axes) != NEVER
    ]
    intake.fetch_pending(project, project.patches[: max(wanted, default=-1) + 1])
    return Series.load(project, [releases.find(project, version)])[0]


def choose(series: Series, axes: Axes) -> tuple[bool, ...]:
    """The selection for these values. An axis is needed only if it changes what is served."""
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
    raise _undecided(axes_of(*undecided), axes, str(undecided[0]))


def _answer(steps: Sequence[Step]) -> frozenset[tuple[str, str]]:
    return frozenset(
        (step.patch.name, step.served.sha256 if step.served else "")
        for step in steps
        if step.status != "upstreamed"
    )


def _undecided(names: list[str], axes: Axes, test: str) -> InputError:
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


def refusal(series: Series, steps: Sequence[Step], axes: Axes) -> RefusedError | None:
    stuck = [step for step in steps if step.stuck]
    if not stuck:
        return None
    name, version = series.project.name, series.release.version
    lines = "".join(f"\n  {step.patch.name} ({step.status}): {step.reason}" for step in stuck)
    problems = [
        {
            "name": step.patch.name,
            "status": step.status,
            "reason": step.reason,
            "verdict": step.verdict and step.verdict.id,
        }
        for step in stuck
    ]
    return RefusedError(
        f"The series for {name} {version}{f' ({describe(axes)})' if axes else ''} is refused:{lines}",
        hint=f"`patchhub patch show {name} {stuck[0].patch.name} --on {version}` has the evidence "
        "and the next step.",
        details={"package": name, "version": version, "problems": problems},
    )


def release_warning(release: Release) -> str:
    if release.moved_to:
        return (
            f"Upstream has moved {release.version} to {release.moved_to[:12]}; "
            f"verdicts are still for {(release.pin or '')[:12]}."
        )
    if release.gone:
        return f"Upstream no longer lists {release.version}."
    return f"Upstream has yanked {release.version}." if release.yanked else ""


def warnings(release: Release, steps: Iterable[Step]) -> list[str]:
    binary = [step.patch.name for step in steps if step.served and step.served.binary]
    said = [f"{name} has binary data: `git apply` takes it, GNU patch and so Nix do not." for name in binary]
    return list(filter(None, [release_warning(release), *dict.fromkeys(said)]))


def resolve(hub: Hub, name: str, version: str, axes: Axes) -> Resolution:
    with Project(hub, name) as project:
        try:
            releases.find(project, version)
        except PatchhubError as error:
            details: dict[str, object] = {"package": project.name, "version": version, "problems": []}
            raise RefusedError(error.message, hint=error.hint, details=details) from None
        series = open_series(project, version, axes)
        steps = series.walk(choose(series, axes))
    if refused := refusal(series, steps, axes):
        raise refused
    release = series.release
    served = [
        Served(
            name=step.patch.name,
            sha256=step.served.sha256,
            sri=sri(step.served.sha256),
            path=f"/blobs/{step.served.sha256}.patch",
            status=step.status,
            when=step.patch.when,
            parameters=step.patch.parameters,
            verdict=step.verdict.id,
            checked_at=step.verdict.created_at,
        )
        for step in steps
        if step.served and step.verdict
    ]
    reasons = {step.patch.name: None if step.served else f"Upstreamed. {step.reason}" for step in steps}
    for patch in project.patches:
        is_retired = project.is_retired(patch, release.version)
        otherwise = f"Retired. {patch.retired_why}".strip() if is_retired else f"It is for `{patch.when}`."
        reasons.setdefault(patch.name, otherwise)
    return Resolution(
        package=project.name,
        version=release.version,
        commit=release.commit if release.kind != "archive" else None,
        source_sha256=release.sha256,
        axes=dict(axes),
        patches=served,
        left_out=[LeftOut(name=name, reason=reason) for name, reason in reasons.items() if reason],
        warnings=warnings(release, steps),
    )


def as_files(hub: Hub, resolution: Resolution) -> dict[str, bytes]:
    """Numbered patches, and a quilt `series` file."""
    files = {
        f"{n:04}-{patch.name}.patch": patches.content(hub, patch.sha256)
        for n, patch in enumerate(resolution.patches, 1)
    }
    return files | {"series": "".join(f"{name}\n" for name in files).encode()}


def as_tarball(hub: Hub, resolution: Resolution) -> bytes:
    """`as_files` under `patches/`. The same series always gives the same bytes."""
    return pack({f"patches/{name}": data for name, data in as_files(hub, resolution).items()})
