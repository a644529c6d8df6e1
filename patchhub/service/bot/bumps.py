"""Listing and showing bumps, and asking for one again."""

from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, undefer

from patchhub.errors import NotFoundError
from patchhub.service.bot.model import ANSWERED, ENDED, WAIVED, BumpDetails, BumpView
from patchhub.service.core.follow_up import follow_up
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import Page
from patchhub.service.repositories.repositories import find
from patchhub.store.columns import now
from patchhub.store.tables import Bump, Package, Repository

Shown = TypeVar("Shown", bound=BumpView)


def query(*where: ColumnElement[bool]) -> Select[Bump, str, str]:
    """Those under way come first, then the newest. One that was dropped before any push is left out."""
    return (
        select(Bump, Package.name, Repository.name)
        .join(Package, Bump.package_id == Package.id)
        .join(Repository, Bump.repository_id == Repository.id)
        .where((Bump.status != "dropped") | (Bump.commit != ""), *where)
        .order_by(Bump.status.in_(ENDED), Bump.updated_at.desc(), Bump.id.desc())
    )


def view(kind: type[Shown], bump: Bump, package: str, repository: str) -> Shown:
    names = {"package": package, "repository": repository}
    return kind.model_validate({it: names.get(it) or getattr(bump, it) for it in kind.model_fields})


def list_bumps(
    hub: Hub, limit: int = 100, offset: int = 0, *, repository: str | None = None, package: str | None = None
) -> Page[BumpView]:
    where = [Bump.package_id == LoadedPackage(hub, package).package.id] if package else []
    with hub.db.read() as session:
        found = query(*where, *([Bump.repository_id == find(session, repository).id] if repository else []))
        total = session.scalar(select(func.count()).select_from(found.subquery())) or 0
        items = [view(BumpView, *row) for row in session.execute(found.limit(limit).offset(offset))]
    return Page[BumpView].of(items, total, offset)


def of_night(session: Session, since: datetime, only: str | None) -> list[BumpView]:
    """Those under way, and those that have ended since."""
    found = query(Bump.status.not_in(ENDED) | (Bump.updated_at >= since), *_only(only))
    return [view(BumpView, *row) for row in session.execute(found)]


def unpushed(session: Session, only: str | None) -> list[BumpDetails]:
    found = query(Bump.status.in_(("ready", "held")), *_only(only)).options(undefer("*"))
    return [view(BumpDetails, *row) for row in session.execute(found)]


def _only(package: str | None) -> list[ColumnElement[bool]]:
    return [Package.name == package] if package else []


def _latest(session: Session, package: Package, version: str | None) -> tuple[Bump, str, str]:
    where = [Bump.package_id == package.id, *([Bump.version == version] if version else [])]
    if row := session.execute(query(*where).options(undefer("*")).limit(1)).first():
        return row[0], row[1], row[2]
    raise NotFoundError(
        f"{package.name} has no bump{f' to {version}' if version else ''}.",
        hint="The nightly pass makes one when upstream is ahead of a packaging repository.",
    )


def get(hub: Hub, name: str, version: str | None = None) -> BumpDetails:
    package = LoadedPackage(hub, name).package
    with hub.db.read() as session:
        return view(BumpDetails, *_latest(session, package, version))


def retry(hub: Hub, name: str, version: str | None = None, *, build: bool = True) -> BumpView:
    """Have the next pass make a bump anew, even one that was closed. Without `build`, it is not compiled."""
    package = LoadedPackage.to_change(hub, name).package
    with hub.db.write() as session:
        bump, *names = _latest(session, package, version)
        bump.status, bump.reason = "waiting", "The next pass makes it anew."
        bump.inputs, bump.build, bump.updated_at = "", "" if build else WAIVED, now()
        hub.record(session, package, "retry bump", bump.version, build=build)
        follow_up(hub, session, package)
        return view(BumpView, bump, *names)


def rows(hub: Hub, repository: Repository, *where: ColumnElement[bool]) -> list[Bump]:
    with hub.db.read() as session:
        found = select(Bump).where(Bump.repository_id == repository.id, *where).order_by(Bump.id)
        return list(session.scalars(found.options(undefer(Bump.files), undefer(Bump.body))))


def save(hub: Hub, bump: Bump, **values: Any) -> None:  # noqa: ANN401
    """Change a row, and our copy. If another run has made it anew meanwhile, that run's status stays."""
    values = {key: value for key, value in values.items() if getattr(bump, key) != value}
    if not values:
        return
    with hub.db.write() as session:
        row = session.get_one(Bump, bump.id)
        keeps = row.inputs != bump.inputs and values.get("status") not in ANSWERED
        for key, value in (values | {"updated_at": now()}).items():
            setattr(bump, key, value)
            if not (keeps and key in {"status", "reason"}):
                setattr(row, key, value)
