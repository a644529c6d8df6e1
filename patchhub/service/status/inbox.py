"""The inbox: findings of all packages that need a person, paged from the stored summaries."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, true, tuple_, union
from sqlalchemy.orm import Session

from patchhub.service.core.hub import Hub
from patchhub.service.core.inputs import Upstream
from patchhub.service.core.views import Page, View, patch_etag
from patchhub.service.records import runs
from patchhub.service.serving import answer_cache
from patchhub.service.status import summaries
from patchhub.service.status.findings import NEEDS_PERSON, Finding, Kind
from patchhub.service.status.summaries import Overview
from patchhub.store import queries
from patchhub.store.columns import now
from patchhub.store.tables import Item, Line, Package, Patch, Repository, Run
from patchhub.upstream.locations import redact, redact_json

PAGE = 100
MOST_COUNTED = 100
"""Counts are capped here, so that their cost is bounded."""
NAMED = 10

_COUNTED_ONLY = ("unreachable", "blocked")
"""One cause can produce many of these, so they are only counted unless asked for."""
_SETTLED = 20
_CATCH_UP = 25


class InboxItem(View):
    finding: Finding
    since: datetime
    etag: str = ""
    """The patch's etag, if the finding can be acted on directly from the inbox."""


class Inbox(View):
    waiting: list[InboxItem]
    """Newest first."""
    next_offset: int | None
    counts: dict[Kind, int]
    settled: list[InboxItem]
    more_settled: bool
    behind: int
    """The number of changed packages whose findings are not yet recomputed."""
    unjudged: list[str]
    """Some packages that lack a verdict or a build, so that the list may be incomplete."""
    unread_repositories: list[str]
    has_packages: bool
    night: runs.RunBrief | None
    """The last pass that ended, also if it failed or was cancelled."""


class PackageLine(Overview):
    name: str
    description: str
    upstream: str
    trouble: str
    """Why the counts may be incomplete: `unreachable`, `error` or `untested`."""
    listed_at: datetime | None


def _capped(rows: Select[Any]) -> ColumnElement[int]:
    return select(func.count()).select_from(rows.limit(MOST_COUNTED).subquery()).scalar_subquery()


def _tasks(session: Session, limit: int, offset: int, *where: ColumnElement[bool]) -> list[InboxItem]:
    rows = select(Item).where(*where).order_by(Item.since.desc(), Item.id.desc()).limit(limit).offset(offset)
    items = session.scalars(rows).all()
    etags = {}
    if spare := [(it.package_id, it.finding["patch"]) for it in items if it.kind == "no longer needed"]:
        own = (
            Patch.package_id.in_({package for package, _ in spare}),
            tuple_(Patch.package_id, Patch.name).in_(spare),
        )
        for patch in session.scalars(select(Patch).join(Package).where(*own, Package.summarized != "")):
            etags[patch.package_id, patch.name] = patch_etag(patch)
    return [
        InboxItem(
            finding=summaries.finding_of(it),
            since=it.since,
            etag=etags.get((it.package_id, it.finding["patch"]), ""),
        )
        for it in items
    ]


def _last_night(session: Session) -> runs.RunBrief | None:
    """The last pass over all packages; if there never was one, the last pass over one package."""
    ended = select(Run).where(Run.kind == "nightly", Run.status.not_in(runs.ACTIVE))
    last = ended.order_by(Run.id.desc()).limit(1)
    run = session.scalar(last.filter_by(package=None)) or session.scalar(last)
    return runs.RunBrief.model_validate(run) if run else None


def _unjudged(session: Session, keys: Collection[str] | None) -> list[str]:
    """Each test is a query of its own, so that it uses its index."""
    tests = (
        Package.rebase_due == true(),
        Package.summarized < answer_cache.CACHE_VERSION,
        Package.summarized > answer_cache.CACHE_VERSION,
        Package.listed_at.is_(None),
        Package.builds_due <= now(),
    )
    own = select(Package.name).where(*([] if keys is None else [Package.key.in_(keys)])).limit(NAMED + 1)
    found = union(*(select(own.where(it).subquery()) for it in tests))
    return sorted(session.scalars(found))[: NAMED + 1]


def inbox(hub: Hub, offset: int = 0, kind: Kind | None = None, *, mine: bool = False) -> Inbox:
    behind = summaries.catch_up(hub, _CATCH_UP)
    own = (
        [Item.package_id.in_(select(Package.id).where(Package.key.in_(hub.caller.packages)))] if mine else []
    )
    kinds = [kind] if kind else [it for it in NEEDS_PERSON if it not in _COUNTED_ONLY]
    shown = Item.kind == kind if kind else Item.needs_person.is_(True) & Item.kind.not_in(_COUNTED_ONLY)
    with hub.db.read() as session:
        each = [_capped(select(Item.id).where(Item.kind == it, *own)) for it in NEEDS_PERSON]
        *numbers, packages = session.execute(select(*each, _capped(select(Package.id)))).one()
        counts = {it: number for it, number in zip(NEEDS_PERSON, numbers, strict=True) if number}
        waiting = _tasks(session, PAGE + 1, offset, shown, *own) if counts.keys() & kinds else []
        unjudged = _unjudged(session, hub.caller.packages if mine else None)
        night = _last_night(session)
        unread = list(session.scalars(select(Repository.name).where(Repository.problem != "")))
        evening = min(now() - timedelta(days=1), night.created_at if night else now())
        settled = _tasks(session, _SETTLED + 1, 0, Item.needs_person.is_(False), Item.since >= evening, *own)
    return Inbox(
        waiting=waiting[:PAGE],
        next_offset=offset + PAGE if len(waiting) > PAGE else None,
        counts=counts,
        settled=settled[:_SETTLED],
        more_settled=len(settled) > _SETTLED,
        behind=behind,
        unjudged=unjudged,
        unread_repositories=unread,
        has_packages=bool(packages),
        night=night,
    )


def _trouble(package: Package) -> str:
    if package.problem:
        return "unreachable"
    if package.summarized == "failed":
        return "error"
    is_open = not package.summarized or package.rebase_due
    return "untested" if is_open and not package.overview.get("waiting") else ""


def package_lines(hub: Hub, offset: int = 0) -> Page[PackageLine]:
    summaries.catch_up(hub, _CATCH_UP)
    with hub.db.read() as session:
        rows, total = queries.packages(session, PAGE, offset)
    lines = [
        PackageLine(
            name=it.name,
            description=redact_json(it.description),
            upstream=redact(Upstream.model_validate(it.upstream).location),
            trouble=_trouble(it),
            listed_at=it.listed_at,
            **it.overview,
        )
        for it in rows
    ]
    return Page[PackageLine].of(lines, total, offset)


def under_way(hub: Hub, package: str | None = None) -> int | None:
    """The id of the newest active run; with `package`, of the newest that covers it."""
    own = [(Run.package == package) | Run.package.is_(None)] if package else []
    with hub.db.read() as session:
        return session.scalar(select(func.max(Run.id)).where(Run.status.in_(runs.ACTIVE), *own))


def last_lines(hub: Hub, run: int, limit: int, before: int = 0) -> list[runs.LineView]:
    """The end of a run's log, or what comes before the line with that id."""
    found = select(Line).where(Line.run_id == run, *([Line.id < before] if before else []))
    with hub.db.read() as session:
        return list(
            map(runs.LineView.model_validate, session.scalars(found.order_by(Line.id.desc()).limit(limit)))
        )[::-1]
