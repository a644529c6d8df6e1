"""Precompute each package's summary: its findings, its cached answers, and whether work is due."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, product

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from patchhub.conditions.syntax import axes_of
from patchhub.service.builds import necessity, verify
from patchhub.service.core.follow_up import RUN_ACTOR
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import ALL_VERSIONS
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View, as_json
from patchhub.service.packages import ordering
from patchhub.service.patches import pull_requests
from patchhub.service.patches.candidates import needs_decision
from patchhub.service.patches.series import Series, SeriesStep
from patchhub.service.records import runs
from patchhub.service.serving import answer_cache
from patchhub.service.status import status
from patchhub.service.status.findings import FROM_BUILDS, Finding
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Change, Item, Package

_RETRY_UNAVAILABLE = timedelta(days=7)
"""The retry interval for a toolchain that no registry has."""


class Overview(View):
    patches: int = 0
    watched: int = 0
    latest: str | None = None
    """The newest watched release."""
    waiting: int = 0
    """The number of findings that need a person, not counting `blocked`."""
    builds_wait: bool = False
    """Whether there are builds that only a person starts."""
    undecided: list[int] = []
    """The ids of the verdicts that need a person, and so may get candidates."""


def wanted_builds(
    project: LoadedPackage, stored: Sequence[status.ReleaseResults], *, retry: bool = True
) -> Iterator[tuple[datetime, Json]]:
    """Each build that the matrix needs, with its due time. Without `retry`, errors are not repeated."""
    if not project.builds_nightly:
        return
    recipe, matrix = project.settings.build, project.settings.toolchains()
    failures = len(necessity.package_failures(project, recipe))
    for it in stored:
        for axes in matrix:
            row = next((row for row in it.verifications if row.report["axes"] == axes), None)
            report = next((report for report in it.reports if report.axes == axes), None)
            task = {"version": it.series.release.version, "axes": axes, "gpu": recipe.gpu}
            if not (row and report) or row.context != verify.context(project, report, failures):
                yield project.package.created_at, task
            elif retry and report.unavailable:
                yield report.checked_at + _RETRY_UNAVAILABLE, task
            elif retry and (report.is_fault or _awaits_gpu(report) or recipe.nix):
                yield project.package.created_at, task  # a Nix definition may have been edited


def _awaits_gpu(report: verify.Report) -> bool:
    build = report.patched_build
    return bool(build and (build.build.result, build.build.check) == ("passed", "untested"))


def _rebase_due(project: LoadedPackage, stored: Sequence[status.ReleaseResults]) -> bool:
    active = [patch for patch in project.patches if patch.retired_from != ALL_VERSIONS]
    return (
        bool(project.package.fault)
        or ordering.is_due(project)
        or pull_requests.needs_check(project)
        or any(it.pending or not project.known(it.base) for patch in active for it in patch.anchors)
        or not all(it.series.is_final(it.series.every_step()) for it in stored)
    )


def _hidden_keys(project: LoadedPackage, stored: Sequence[status.ReleaseResults]) -> set[str]:
    """The keys of findings that may still hold, but cannot be seen until a verdict or a build exists."""
    unbuilt = {task["version"] for _, task in wanted_builds(project, stored, retry=False)}
    of_builds = [("error", None), *product(FROM_BUILDS, [None, *(it.name for it in project.patches)])]
    hidden = set()
    for it in stored:
        version = it.series.release.version
        if version in unbuilt or any(report.is_fault or report.refused for report in it.reports):
            hidden |= {f"{kind}:{patch}:{version}" for kind, patch in of_builds}
        for step in it.series.every_step():
            if step.status in {"untested", "blocked", "error"}:
                hidden |= {f"{kind}:{step.patch.name}:{version}" for kind in status.WORST_FIRST}
    if project.package.problem or not project.package.listed_at:
        hidden |= {"moved:None:", "error:None:", *(f"error:{it.name}:" for it in project.patches)}
    return hidden


def _still_reported(
    reported: Sequence[str], findings: Sequence[Finding], hidden: Collection[str]
) -> list[str]:
    """The reported findings, minus those known to be gone. One that comes back is then new again."""
    shown = {key for finding in findings for key in finding.keys}
    marks = tuple("{}:{}:=".format(*key.split(":")) for key in reported if key in hidden)
    return [key for key in reported if key in shown or key in hidden or key.startswith(marks)]


def finding_of(item: Item) -> Finding:
    return Finding.model_validate(item.finding | {"marks": item.marks})


def _item(package: Package, finding: Finding, since: datetime) -> Item:
    return Item(
        package_id=package.id,
        kind=finding.kind,
        needs_person=finding.needs_person,
        since=since,
        finding=as_json(finding.model_dump(mode="json")),
        marks=finding.marks,
    )


def _final_walks(series: Series) -> dict[tuple[bool, ...], list[SeriesStep]]:
    """The selections to answer ahead of time. Where there are many, each waits for its first request."""
    is_few = 2 ** len(axes_of(*series.conditions)) <= answer_cache.MAX_WALKS
    found = (series.selections() or []) if is_few else []
    walks = ((case.chosen, series.walk(case.chosen)) for case in found)
    return dict(islice((it for it in walks if series.is_final(it[1])), answer_cache.MAX_WALKS))


def _store_findings(session: Session, package: Package, findings: Sequence[Finding]) -> None:
    old = [
        (finding_of(it).keys, it.since)
        for it in session.scalars(select(Item).filter_by(package_id=package.id))
    ]
    session.execute(delete(Item).filter_by(package_id=package.id))
    moment = now()
    session.add_all(
        _item(package, finding, next((since for keys, since in old if not finding.is_news(keys)), moment))
        for finding in reversed(findings)  # of those that are equally new, the worst comes first
    )


def summarize(hub: Hub, name: str, *, for_display: bool = False) -> None:
    """Compute and store the summary. It is discarded if the package changes meanwhile.

    A running pass does that all the time. `for_display` then keeps the findings, so that the inbox does not
    fall back on those from before a decision.
    """
    project = LoadedPackage(hub, name)
    stored = status.load(project)
    findings = status.findings_of(project, stored)
    finals = [_final_walks(it.series) for it in stored]
    is_unordered = ordering.is_due(project)
    made = [
        answer_cache.compute(it.series, walks)
        for it, walks in zip(stored, finals, strict=True)
        if walks and not is_unordered and project.package.listed_at and it.series.release.commit
    ]
    steps = [step for it in stored for step in it.series.every_step()]
    overview = Overview(
        patches=len(project.patches),
        watched=len(stored),
        latest=next(
            (it.series.release.version for it in stored[::-1] if it.series.release.kind != "branch"), None
        ),
        waiting=sum(it.needs_person and it.kind != "blocked" for it in findings),
        undecided=sorted({it.verdict.id for it in steps if it.verdict and needs_decision(it)}),
        builds_wait=any(report.waiting for it in stored for report in it.reports)
        or (bool(project.patches) and not project.builds_nightly and not any(it.reports for it in stored)),
    )
    rebase_due = _rebase_due(project, stored)
    hidden = _hidden_keys(project, stored) if project.package.reported else set()
    builds_due = min((when for when, _ in wanted_builds(project, stored)), default=None)
    with hub.db.write() as session:
        package = session.get_one(Package, project.package.id)
        if not project.is_current(session):
            if for_display and not package.summarized and package.key == project.package.key:
                _store_findings(session, package, findings)
            return
        package.summarized, package.overview = answer_cache.CACHE_VERSION, overview.model_dump()
        package.rebase_due, package.builds_due = rebase_due, builds_due
        package.reported = _still_reported(package.reported, findings, hidden)
        _store_findings(session, package, findings)
        for answers in made:
            answer_cache.store(session, answers)


def _give_up(hub: Hub, package: Package, fault: Finding) -> None:
    """Store the error in place of the findings, until the next change or nightly pass retries."""
    with hub.db.write() as session:
        if (row := session.get_one(Package, package.id)).key != package.key:  # renamed or removed
            return
        row.summarized = "failed"
        session.execute(delete(Item).filter_by(package_id=package.id))
        session.add(_item(package, fault, now()))


def catch_up(hub: Hub, most: int) -> int:
    """Summarize up to `most` changed packages, those that people changed first. Returns how many wait."""
    changed = select(Package).filter_by(summarized="")
    by_people = select(Change.package_id).where(~Change.created_by.startswith(RUN_ACTOR))
    with hub.db.read() as session:
        total = queries.count(session, changed)
        decided = (
            list(filter(None, session.scalars(by_people.order_by(Change.id.desc()).limit(most))))
            if total > most
            else []
        )
        first = changed.order_by(*[Package.id.in_(decided).desc()] * bool(decided), Package.id.desc())
        stale = session.scalars(first.limit(most)).all()
    for package in stale:
        hub.stop_if_asked()
        try:
            summarize(hub, package.name, for_display=True)
        except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
            _give_up(hub, package, Finding.of_fault(package.name, str(runs.as_failure(error))))
    return total - len(stale)
