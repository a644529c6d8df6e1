"""The nightly pass: list releases, rebase every series, build what changed, and say what is new."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal

from filelock import FileLock, Timeout

from patchhub.errors import PatchhubError
from patchhub.service import intake, releases, status
from patchhub.service.findings import Finding, span
from patchhub.service.hub import Hub
from patchhub.service.project import Project, names
from patchhub.service.series import Series
from patchhub.service.specs import Spec
from patchhub.service.trials import Trials
from patchhub.service.verify import build_matrix
from patchhub.service.views import View
from patchhub.store import queries
from patchhub.store.tables import Package

_AT_ONCE = 8
"""Packages mostly wait for their upstreams; the builder keeps compilers within the machine's cores."""

_log = logging.getLogger(__name__)


class NightlyRequest(Spec):
    package: str | None = None
    build: bool = True


class PackageNight(View):
    name: str
    status: Literal["done", "unreachable", "error"]
    new_releases: list[str] = []
    watched: int = 0
    findings: list[Finding]


class Night(View):
    packages: list[PackageNight]


def nightly(hub: Hub, request: NightlyRequest) -> Night:
    """Every step keeps its result at once, so a pass that was killed is simply run again."""
    chosen = names(hub, request.package)
    lock = FileLock(hub.home / "nightly.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        hub.progress("Waiting for the nightly pass that is running")
        lock.acquire()
    try:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            try:
                nights = list(pool.map(lambda name: _guarded(hub, name, build=request.build), chosen))
            except KeyboardInterrupt:
                hub.stopping.set()
                raise
        with hub.db.write() as session:  # only now: what a killed pass found is still new to the next
            for night in nights:
                if night.status != "error":
                    package = queries.every(session, Package, name=night.name)[0]
                    package.reported = sorted({key for finding in night.findings for key in finding.keys})
    finally:
        lock.release()
    return Night(packages=nights)


def _guarded(hub: Hub, name: str, *, build: bool) -> PackageNight:
    """One failing package harms no other."""
    hub.stop_if_asked()
    named = replace(
        hub, progress=lambda text: hub.progress(text if text.startswith(name) else f"{name}: {text}")
    )
    try:
        with Project(named, name) as project:
            return _package(project, build=build)
    except Exception as error:  # noqa: BLE001
        if not isinstance(error, PatchhubError | OSError):
            _log.exception("The nightly pass of %s failed", name)
        named.progress(f"error: {error}")
        finding = Finding(
            package=name, kind="error", patch=None, versions=[], message=str(error),
            next_step=f"patchhub nightly {name}", needs_person=True, new=True,
        )  # fmt: skip
        return PackageNight(name=name, status="error", findings=[finding])


def _package(project: Project, *, build: bool) -> PackageNight:
    known = {release.version for release in project.releases}
    try:
        releases.refresh(project)
    except PatchhubError as error:
        project.hub.progress(f"unreachable. {error.message}")
    else:
        watched = _rebase(project)
        if build and project.builds_nightly:
            _build(project, watched)
    project.reload()
    now = status.of_project(project)
    for finding in now.findings:
        finding.new = not finding.keys.issubset(project.package.reported)
    return PackageNight(
        name=project.name,
        status="unreachable" if project.package.problem else "done",
        new_releases=[
            row.release.version for row in reversed(now.releases) if row.release.version not in known
        ],
        watched=len(now.releases),
        findings=now.findings,
    )


def _rebase(project: Project) -> list[Series]:
    intake.prepare(project)
    watched = Series.load(project, project.watched())
    if watched:
        project.hub.progress(f"rebasing onto {span([series.release.version for series in watched])}")
    for series in watched:
        project.hub.stop_if_asked()
        series.every_step()
    return watched


def _build(project: Project, watched: list[Series]) -> None:
    trials, matrix = Trials(project, project.settings.build), project.settings.toolchains()
    unproven = []
    for series in watched:
        reports = build_matrix(trials, series, matrix)
        if any(need.need == "no evidence" for report in reports for need in report.patches):
            unproven.append(series)
    for series in unproven:  # a later release may have shown the failure since; nothing is compiled again
        build_matrix(trials, series, matrix)
