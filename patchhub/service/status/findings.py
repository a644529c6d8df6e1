"""A package's findings: each problem or event, with its cause and one next step."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, get_args

from pydantic import Field

from patchhub.conditions.parser import parse
from patchhub.conditions.syntax import TOOLCHAIN_AXES, VERSION, axes_of
from patchhub.service.builds.necessity import package_failures
from patchhub.service.builds.verify import Report
from patchhub.service.core.inputs import ALL_VERSIONS, PinnedRelease
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.service.decisions.review import next_step
from patchhub.service.patches import pull_requests, retirement
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.serving.answer_cache import release_warning
from patchhub.service.serving.build_evidence import describe_toolchain
from patchhub.service.serving.resolve import verify_command
from patchhub.service.status import candidates
from patchhub.store.tables import Failure, Patch, Pull

Kind = Literal[
    "unreachable",
    "error",
    "conflict",
    "review",
    "build fails",
    "too narrow",
    "needed again",
    "moved",
    "origin changed",
    "bump waits",
    "no longer needed",
    "blocked",
    "too wide",
    "origin merged",
    "upstreamed",
    "rebased",
]
_ORDER: tuple[Kind, ...] = get_args(Kind)
NEEDS_PERSON = _ORDER[: _ORDER.index("blocked") + 1]
FROM_BUILDS: tuple[Kind, ...] = ("build fails", "too narrow", "no longer needed", "too wide")


class Finding(View):
    """One cause. The message and the next step are those of the oldest version that shows it."""

    package: str
    kind: Kind
    patch: str | None
    versions: list[str]
    message: str
    next_step: str
    needs_person: bool
    verdict: int | None = None
    build: int | None = None
    axis: str | None = Field(default=None, description="The axis to bisect, if a condition may be wrong.")
    pin: PinnedRelease | None = Field(default=None, description="For a release: the pin that settles this.")
    is_gone: bool = Field(default=False, description="That pin keeps a release which upstream has removed.")
    trial: dict[str, str] | None = Field(default=None, description="Its toolchain, if that can be dismissed.")
    new: bool = False
    marks: list[str] = Field(default=[], exclude=True)
    """Revisions, toolchains, tags or pull request heads. A new one makes the finding new again."""

    @classmethod
    def of_fault(cls, package: str, message: str) -> "Finding":
        step = f"patchhub nightly {package}"
        return cls(
            package=package,
            kind="error",
            patch=None,
            versions=[],
            message=message,
            next_step=step,
            needs_person=True,
        )

    @property
    def _seen_on(self) -> set[str]:
        return {f"{self.kind}:{self.patch}:{version}" for version in self.versions or [""]}

    @property
    def keys(self) -> set[str]:
        return self._seen_on | {f"{self.kind}:{self.patch}:={mark}" for mark in self.marks}

    def is_news(self, reported: Collection[str]) -> bool:
        """Whether to notify. A reported finding is not new just because another release has it too."""
        return self._seen_on.isdisjoint(reported) or not (self.keys - self._seen_on).issubset(reported)

    @property
    def rank(self) -> int:
        return _ORDER.index(self.kind)

    @property
    def subject(self) -> str:
        where = f"on {format_versions(self.versions)}" if self.versions else ""
        return " ".join(filter(None, [self.package, self.patch, where]))


class Findings:
    def __init__(self, project: LoadedPackage) -> None:
        self._project = project
        self._found: dict[tuple[str, str | None], Finding] = {}
        name, problem = project.name, project.package.problem
        if project.package.fault:
            self._found["fault", None] = Finding.of_fault(name, project.package.fault)
        for patch in project.patches:
            if pull := pull_requests.current(project, patch):
                self._add_pull(patch, pull)
        if problem:
            self._add("unreachable", None, None, problem, f"patchhub nightly {name}")
            return
        branch = project.settings.upstream.branch
        named = next((it for it in project.releases if it.version == branch and not it.gone), None)
        if branch and project.package.listed_at and not (named and named.kind == "branch"):
            message = f"{branch} is a release, so that branch is not tracked." if named else ""
            step = f"patchhub package set {name} --branch NAME"
            self._add("moved", None, None, message or f"Upstream has no branch {branch}.", step, branch)
        for patch in project.patches:
            for anchor in patch.anchors if patch.retired_from != ALL_VERSIONS else ():
                if anchor.problem:
                    self._add("error", patch.name, None, anchor.problem, f"patchhub nightly {name}")
                elif project.package.listed_at and not anchor.pending and not project.known(anchor.base):
                    message = f"Its base {anchor.base} is no release."
                    self._add("error", patch.name, None, message, f"patchhub release list {name}")

    def _add_pull(self, patch: Patch, pull: Pull) -> None:
        request = f"Pull request {pull.number}"
        if pull_requests.has_changed(pull) and not pull.dismissed:
            what = "It has new commits that change the fix." if pull.revision else pull.problem
            message = f"{request} is now at {pull.head[:12]}. {what}"
            step = f"patchhub patch origin {self._project.name} {patch.name}"
            mark = pull.revision.change_id if pull.revision else pull.head
            self._add("origin changed", patch.name, None, message, step, mark)
        elif pull.problem and not self._project.package.problem:
            fault = Finding.of_fault(self._project.name, f"{request} cannot be followed. {pull.problem}")
            self._found["pull", patch.name] = fault.model_copy(update={"patch": patch.name})
        if pull.merged_as and not patch.retired_from:
            self._add("origin merged", patch.name, None, f"{request} was merged as {pull.merged_as[:12]}.")

    def _add(
        self,
        kind: Kind,
        patch: str | None,
        version: str | None,
        message: str,
        step: str = "",
        mark: str = "",
        **evidence: Any,  # noqa: ANN401
    ) -> None:
        finding = self._found.setdefault(
            (kind, patch),
            Finding(
                package=self._project.name,
                kind=kind,
                patch=patch,
                versions=[],
                message=message,
                next_step=step,
                needs_person=kind in NEEDS_PERSON,
                **evidence,
            ),
        )
        if mark and mark not in finding.marks:
            finding.marks.append(mark)
        if version and version not in finding.versions:
            finding.versions.append(version)

    def by_rank(self) -> list[Finding]:
        return sorted(self._found.values(), key=lambda finding: finding.rank)

    def add_release(self, series: Series, steps: Sequence[SeriesStep], reports: Sequence[Report]) -> None:
        """Call this oldest release first."""
        name, release = self._project.name, series.release
        version = release.version
        if release.moved_to or release.gone:
            keep = f" --commit {release.commit}" if release.gone and release.kind == "tag" else ""
            pin = f"patchhub release pin {name} {version}{keep}"
            kind = "sha256" if release.kind == "archive" else "commit"
            settling = PinnedRelease(version=version, **{kind: release.moved_to or release.pin})
            evidence = {"pin": settling, "is_gone": not release.moved_to}
            self._add("moved", None, version, release_warning(release), pin, version, **evidence)
        if crowded := next((it.patch.name for it in series.every_patch if it.is_partial), None):
            message = (
                f"The patches that affect {crowded} allow too many selections to rebase it after each; "
                "`resolve` rebases its own."
            )
            self._add("error", None, version, message, f"patchhub lint {name}")
        for step in steps:
            if step.status != "clean" and step.status != "untested":  # noqa: PLR1714
                look = f"patchhub patch show {name} {step.patch.name} --on {version}"
                action = look if step.status == "review" else next_step(name, version, step)
                # On a branch, a hunk's line numbers move every night.
                mark = step.served.sha256 if step.served and release.kind != "branch" else ""
                verdict = step.verdict.id if step.verdict else None
                message, ranked = step.reason, candidates.ranked(series, step, reports)
                if ranked and candidates.outranks_verdict(best := ranked[0], step):
                    message, action = f"{message} The best candidate is `{best.name}`. {best.summary}", look
                self._add(step.status, step.patch.name, version, message, action, mark, verdict=verdict)
            if step.served and self._project.is_retired(step.patch, version):
                undo = f"patchhub retire {name} {step.patch.name} --undo"
                reason = retirement.lapse_reason(step.patch, version)
                self._add("needed again", step.patch.name, version, reason, undo)
        for report in reports:
            self._add_report(version, report)
        for patch in self._project.patches:
            self._add_unneeded(patch, version, reports)

    def _add_report(self, version: str, report: Report) -> None:
        project, where = self._project, describe_toolchain(report.axes)
        build = report.patched_build.id if report.patched_build else None
        command = f"patchhub build {build}" if build else verify_command(project.name, version, report.axes)
        trial = report.axes if project.settings.is_trial(report.axes) else None
        left_out = [it for it in report.patches if it.need == "needed" and not it.selected]
        narrow = [it for it in left_out if not project.is_retired(project.patch(it.name), version)]
        for need in narrow:
            message = f"With {where}, the build fails without it and passes with it. {need.note}"
            self._add_bisect_advice("too narrow", need.name, version, message, where, need.without)
        if report.patched == "failed" and not narrow:
            culprit = next((need.name for need in report.patches if need.need == "breaks the build"), None)
            cause = "It breaks the build" if culprit else "The series does not build"
            if report.patched_build and report.patched_build.build.is_guess:
                cause = "Under guessed flags, the series does not build"
            message = f"{cause} with {where}: {report.reason}"
            self._add("build fails", culprit, version, message, command, where, build=build, trial=trial)
        elif report.patched == "error" and not any(
            (report.unavailable, report.refused, report.unchecked, report.waiting)
        ):
            message = f"No build with {where}: {report.reason}"
            self._add("error", None, version, message, command, build=build, trial=trial)

    @cached_property
    def _failures(self) -> Sequence[Failure]:
        return package_failures(self._project, self._project.settings.build)

    def _add_unneeded(self, patch: Patch, version: str, reports: Sequence[Report]) -> None:
        """Report an unneeded patch. Suggest retiring it only if a toolchain that needed it no longer does."""
        project = self._project
        needs = [(report.axes, it) for report in reports for it in report.patches if it.name == patch.name]
        spare = [axes for axes, it in needs if it.selected and it.need == "not needed here"]
        if not (spare and project.scheme.valid(version)):  # no retirement or condition can name a branch
            return
        failures = [failure for failure in self._failures if failure.patch_id == patch.id]
        earlier = all(
            project.scheme.key(failure.version) < project.scheme.key(version) for failure in failures
        )
        unanimous = all(it.need == "not needed here" for _, it in needs) and all(
            report.unavailable or report.unpatched_build for report in reports
        )
        where = "; ".join(map(describe_toolchain, spare))
        if earlier and unanimous and any(failure.axes in spare for failure in failures):
            message = (
                f"{version} no longer needs it. "
                f"With {where}, it builds without the patch, and {failures[0].version} does not."
            )
            retire = f"patchhub retire {project.name} {patch.name} --from {version}"
            self._add("no longer needed", patch.name, version, message, retire)
        else:
            message = f"Its condition holds for {where}, which builds without it."
            self._add_bisect_advice("too wide", patch.name, version, message)

    def _add_bisect_advice(
        self,
        kind: Kind,
        patch_name: str,
        version: str,
        message: str,
        mark: str = "",
        build: int | None = None,
    ) -> None:
        project = self._project
        tested = axes_of(parse(project.patch(patch_name).when, project.package.scheme))
        axis = next((it for it in [*tested, *project.settings.matrix] if it != VERSION), TOOLCHAIN_AXES[0])
        step = f"patchhub bisect {project.name} {patch_name} --axis {axis} --version {version}"
        self._add(kind, patch_name, version, message, step, mark, axis=axis, build=build)


def format_versions(versions: Sequence[str]) -> str:
    """A list of versions, short enough for one line."""
    if len(versions) > 3:
        return f"{len(versions)} releases from {versions[0]} to {versions[-1]}"
    return ", ".join(versions)
