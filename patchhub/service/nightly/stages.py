"""The stages of the nightly pass. Each is idempotent, and may run on any worker."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Literal

from pydantic import Field
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from patchhub.errors import PatchhubError
from patchhub.service.bot import bumps
from patchhub.service.bot.model import BumpDetails, BumpView
from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Spec
from patchhub.service.core.loaded_package import LoadedPackage, git_upstream, scheme_of
from patchhub.service.core.views import View, as_json
from patchhub.service.decisions import review
from patchhub.service.packages import releases
from patchhub.service.packages.releases import Listing
from patchhub.service.patches import candidates, intake, pull_requests
from patchhub.service.patches.series import Series
from patchhub.service.records import runs
from patchhub.service.repositories.model import RepositoryNight
from patchhub.service.serving import answer_cache
from patchhub.service.status import status, summaries
from patchhub.service.status.findings import Finding, format_versions
from patchhub.store import queries
from patchhub.store.columns import Json, now
from patchhub.store.tables import Item, Notice, Package, Patch, Pull, Release, Run

_BATCH = 250
_AT_ONCE = 8
"""Parallel listings. Each mostly waits for its upstream."""


class NightlyRequest(Spec):
    package: str | None = None
    build: bool = True
    dry_run: bool = Field(default=False, description="Make the bumps, but push nothing and call no forge.")


class PackageNight(View):
    name: str
    status: Literal["done", "unreachable", "error"]
    new_releases: list[str] = []
    watched: int = 0
    builds_wait: bool = False
    findings: list[Finding]


class Night(View):
    packages: list[PackageNight]
    repositories: list[RepositoryNight] = []
    bumps: list[BumpView] = Field(default=[], description="Those under way, and those that have just ended.")
    unpushed: list[BumpDetails] = Field(default=[], description="In a dry run: what would be proposed.")


def _only(package: str | None) -> ColumnElement[bool]:
    return Package.name == package if package else true()


def batches(hub: Hub, package: str | None) -> list[list[str]]:
    with hub.db.read() as session:
        names = list(session.scalars(select(Package.name).where(_only(package)).order_by(Package.key)))
    return [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]


def _list_upstream(hub: Hub, package: Package, pulls: Sequence[Pull]) -> tuple[Listing, bool]:
    """List upstream's releases, and check whether a pull request moved, with one listing per repository."""
    hub.stop_if_asked()
    own, numbers = package.upstream.get("git") or "", defaultdict(list)
    for pull in pulls:
        numbers[pull.location].append(pull.number)
    try:
        listing = releases.fetch_listing(hub, package, numbers.pop(own, ()))
    except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
        return Listing(failure=runs.as_failure(error)), False
    refs = {own: listing.refs}
    for location, wanted in numbers.items():
        with suppress(PatchhubError, OSError), closing(git_upstream(hub, package, location)) as other:
            refs[location] = other.refs(wanted)
    return listing, any(pull_requests.has_moved(pull, refs.get(pull.location, {})) for pull in pulls)


def survey(hub: Hub, names: Sequence[str], *, build: bool) -> list[str]:
    """List the packages' releases, and return the packages that have work to do."""
    chosen, pulls = Package.name.in_(names), defaultdict(list)
    with hub.db.read() as session:
        packages = queries.select_all(session, Package, chosen)
        unmerged = (
            select(Package.id, Pull).join_from(Pull, Patch).join(Package).where(chosen, Pull.merged_as == "")
        )
        for package_id, pull in session.execute(unmerged.where(Pull.location != "")):
            pulls[package_id].append(pull)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        looks = list(pool.map(lambda package: _list_upstream(hub, package, pulls[package.id]), packages))
    with hub.db.write() as session:
        _held = queries.select_all(session, Package, chosen)  # load them into the session in one query
        for package, (listing, _) in zip(packages, looks, strict=True):
            releases.store_listing(hub, session, package, listing)
    moved = {package.id for package, (_, has_moved) in zip(packages, looks, strict=True) if has_moved}
    with hub.db.read() as session:
        packages = queries.select_all(session, Package, chosen)
        moved |= {
            it.id for it in packages if candidates.any_is_due(session, it.overview.get("undecided", ()))
        }
    for package in packages:
        if package.problem:
            hub.progress(f"{package.name}: unreachable. {package.problem}")
    return [it.name for it in packages if not it.problem and (it.id in moved or _is_due(it, build=build))]


def _is_due(package: Package, *, build: bool) -> bool:
    builds = build and package.builds_due is not None and package.builds_due <= now()
    return package.summarized != answer_cache.CACHE_VERSION or package.rebase_due or builds


def rebase(hub: Hub, package: str, *, build: bool) -> list[Json]:
    """Check the pull requests and compute all missing verdicts. Returns the builds that are then due."""
    with LoadedPackage(hub, package) as project:
        intake.prepare(project)
        pull_requests.follow(project)
        review.carry_over(project)
        watched = project.watched()
        stored = Series.load(project, watched, compute=False)
        todo = [it.release for it in stored if not it.is_final(it.every_step())]
        undecided = [it.release for it in stored if any(map(candidates.needs_decision, it.every_step()))]
        if todo:
            hub.progress(f"rebasing onto {format_versions([release.version for release in todo])}")
        for series in Series.load(project, list(dict.fromkeys([*todo, *undecided]))):
            hub.stop_if_asked()
            series.every_step()
            candidates.propose(series)
    summaries.summarize(hub, package)
    return builds(hub, package, retry=True) if build and project.builds_nightly else []


def builds(hub: Hub, package: str, *, retry: bool) -> list[Json]:
    project = LoadedPackage(hub, package)
    return [
        task
        for when, task in summaries.wanted_builds(project, status.load(project), retry=retry)
        if when <= now()
    ]


def finish_night(
    hub: Hub, run: int, only: str | None, faults: Mapping[str, str], repositories: Sequence[Json] = ()
) -> None:
    """Store the run's result and its notices in one transaction, so that each notice is made once."""
    with hub.db.write() as session:
        known = select(Package.id, Package.name, Package.fault).where(_only(only))
        for package_id, name, fault in session.execute(known).all():
            if fault != faults.get(name, ""):
                session.get_one(Package, package_id).fault = faults.get(name, "")
    with hub.db.read() as session:
        stale = list(
            session.scalars(
                select(Package.name).where(_only(only), Package.summarized != answer_cache.CACHE_VERSION)
            )
        )
    broken = {}
    for name in stale:
        hub.stop_if_asked()
        try:
            summaries.summarize(hub, name)
        except Exception as error:  # noqa: BLE001 - one package's error must not stop the others
            broken[name] = str(runs.as_failure(error))
    with hub.db.write() as session:
        if row := runs.unfinished_run(session, run):
            night = _night(hub, session, row, broken)
            night.repositories = [RepositoryNight(**it) for it in repositories]
            night.bumps = bumps.of_night(session, row.created_at, only)
            night.unpushed = bumps.unpushed(session, only) if row.request.get("dry_run") else []
            runs.close(row, "done", night.model_dump(mode="json"), _summary(night))
            runs.close_covered(session, row)


def _night(hub: Hub, session: Session, run: Run, broken: Mapping[str, str]) -> Night:
    chosen = _only(run.package)
    findings, fresh = defaultdict(list), defaultdict(list)
    for item in session.scalars(select(Item).join(Package).where(chosen).order_by(Item.id.desc())):
        findings[item.package_id].append(summaries.finding_of(item))
    for package_id, version in session.execute(
        select(Package.id, Release.version).join(Release).where(chosen, Release.created_at >= run.created_at)
    ):
        fresh[package_id].append(version)
    nights = []
    for package in session.scalars(select(Package).where(chosen).order_by(Package.key)):
        found = findings[package.id]
        if package.name in broken:
            found.insert(0, Finding.of_fault(package.name, broken[package.name]))
        _add_notices(hub, session, run, package, found)
        failed = package.fault or package.name in broken
        nights.append(
            PackageNight(
                name=package.name,
                status="error" if failed else "unreachable" if package.problem else "done",
                new_releases=sorted(fresh[package.id], key=scheme_of(package).key),
                watched=package.overview.get("watched", 0),
                builds_wait=package.overview.get("builds_wait", False),
                findings=found,
            )
        )
    return Night(packages=nights)


def _add_notices(hub: Hub, session: Session, run: Run, package: Package, findings: Sequence[Finding]) -> None:
    """Make a notice for each new finding but `blocked`. `summarize` forgets the findings that are gone."""
    reported = set(package.reported)
    for finding in findings:
        finding.new = finding.is_news(reported)
        if finding.new and finding.kind != "blocked":
            data = as_json(finding.model_dump(mode="json"))
            session.add(Notice(run_id=run.id, package_id=package.id, finding=data, created_by=hub.actor))
    if fresh := {key for finding in findings for key in finding.keys} - reported:
        package.reported = sorted(reported | fresh)


def _summary(night: Night) -> str:
    findings = sorted((it for package in night.packages for it in package.findings), key=lambda it: it.rank)
    new = Counter(it.kind for it in findings if it.new)
    old = sum(it.needs_person and not it.new for it in findings)
    news = "New: " + ", ".join(f"{count} {kind}" for kind, count in new.items()) if new else "Nothing new"
    unread = "".join(f" The repository {it.name} was not read." for it in night.repositories if it.problem)
    return (f"{news}; {old} still waiting." if old else f"{news}.") + unread
