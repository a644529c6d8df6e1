"""The status grid of a package's releases and patches, from stored results only."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from patchhub.conditions.versions import SCHEMES
from patchhub.service.builds.verify import Report
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import (
    PackageView,
    PatchView,
    ReleaseView,
    View,
    package_view,
    patch_view,
    release_view,
)
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.serving.resolve import fingerprint
from patchhub.service.status.bumps import bump_findings
from patchhub.service.status.findings import Finding, Findings
from patchhub.store import queries
from patchhub.store.tables import Patch, Release, Verification
from patchhub.upstream.locations import redact_json

WORST_FIRST = ("conflict", "review", "error", "blocked", "untested", "rebased", "clean", "upstreamed")


class Cell(View):
    """A patch's status on a release. If it differs between selections, the worst."""

    patch: str
    status: str
    """A verdict's status, or `blocked`, `untested`, `error`, `retired` or `not applicable`."""
    reason: str
    verdict: int | None = None
    checked_at: datetime | None = None


class Row(View):
    release: ReleaseView
    cells: list[Cell]
    builds: list[Report]
    """The builds of the current series only."""


class PackageStatus(View):
    package: PackageView
    patches: list[PatchView]
    toolchains: list[dict[str, str]]
    releases: list[Row]
    """The watched ones, newest first."""
    known_releases: int
    findings: list[Finding]


def _worst_steps(series: Series) -> dict[Patch, SeriesStep]:
    steps = series.every_step()
    return {step.patch: step for step in sorted(steps, key=lambda step: -WORST_FIRST.index(step.status))}


def _cell(series: Series, patch: Patch, step: SeriesStep | None) -> Cell:
    if step is None:
        if series.project.is_retired(patch, series.release.version):
            return Cell(patch=patch.name, status="retired", reason=redact_json(patch.retired_why))
        return Cell(patch=patch.name, status="not applicable", reason=f"It is for `{patch.when}`.")
    cell = Cell(patch=patch.name, status=step.status, reason=step.reason)
    if step.verdict:
        cell.verdict, cell.checked_at = step.verdict.id, step.verdict.created_at
    return cell


def cells(series: Series) -> list[Cell]:
    steps = _worst_steps(series)
    return [_cell(series, patch, steps.get(patch)) for patch in series.project.patches]


@dataclass(frozen=True)
class ReleaseResults:
    """The stored results for one watched release."""

    series: Series
    verifications: list[Verification]
    """The reports for the current series, with the package's own recipe."""

    @cached_property
    def reports(self) -> list[Report]:
        return sorted(
            (Report.model_validate(row.report) for row in self.verifications),
            key=lambda report: [(axis, SCHEMES["dotted"].key(it)) for axis, it in report.axes.items()],
        )


def load(project: LoadedPackage, releases: Sequence[Release] = ()) -> list[ReleaseResults]:
    """By default the watched releases, oldest first."""
    watched, recipe = releases or project.watched(), project.settings.build.key
    rows = defaultdict(list)
    with project.hub.db.read() as session:
        for row in queries.of_releases(session, Verification, watched):
            rows[row.release_id, row.recipe].append(row)
    stored = []
    for series in Series.load(project, watched, compute=False):
        series.verifications = own = rows[series.release.id, recipe]
        stored.append(
            ReleaseResults(
                series, [it for it in own if it.series == fingerprint(series, json.loads(it.axes))]
            )
        )
    return stored


def findings_of(project: LoadedPackage, stored: Sequence[ReleaseResults]) -> list[Finding]:
    findings = Findings(project)
    for it in stored:
        findings.add_release(it.series, list(_worst_steps(it.series).values()), it.reports)
    found = findings.by_rank()
    return sorted([*found, *bump_findings(project, found)], key=lambda it: it.rank)


def status(hub: Hub, name: str) -> PackageStatus:
    project, rows = LoadedPackage(hub, name), []
    stored = load(project)
    for it in stored:
        release = it.series.release
        rows.append(Row(release=release_view(release, [release]), cells=cells(it.series), builds=it.reports))
    toolchains = project.settings.toolchains() if project.builds_nightly else []
    for report in (report for row in rows for report in row.builds):
        if report.axes not in toolchains:
            toolchains.append(report.axes)
    return PackageStatus(
        package=package_view(project.package),
        patches=list(map(patch_view, project.patches)),
        toolchains=toolchains,
        releases=rows[::-1],
        known_releases=len(project.releases),
        findings=findings_of(project, stored),
    )
