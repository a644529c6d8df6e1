"""Notices: the findings that were new in each nightly pass. Feeds and webhooks publish them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import NAMESPACE_URL, UUID, uuid5

from sqlalchemy import ColumnElement, select

from patchhub.errors import NotFoundError
from patchhub.service.core.hub import Hub
from patchhub.service.core.loaded_package import LoadedPackage
from patchhub.service.core.views import View
from patchhub.service.status.findings import Finding
from patchhub.store.columns import now
from patchhub.store.tables import Notice, Package

_AT_LEAST, _AT_MOST = 100, 5000
_RECENT = timedelta(days=3)


class NoticeView(View):
    id: UUID
    run: int
    created_at: datetime
    finding: Finding

    @property
    def title(self) -> str:
        return f"{self.finding.subject}: {self.finding.kind}"

    @property
    def path(self) -> str:
        """Its page in the dashboard."""
        package, patch = self.finding.package, self.finding.patch
        return f"/packages/{package}/patches/{patch}" if patch else f"/packages/{package}"


def notice_view(row: Notice) -> NoticeView:
    """The id differs between installations, and survives a move to another database or address."""
    return NoticeView(
        id=uuid5(NAMESPACE_URL, f"patchhub:notice:{row.id}:{row.created_at.isoformat()}"),
        run=row.run_id,
        created_at=row.created_at,
        finding=Finding.model_validate(row.finding),
    )


def _plain(maintainer: str) -> str:
    return maintainer.strip().removeprefix("@").casefold()


def _maintained(hub: Hub, maintainer: str) -> Sequence[int]:
    with hub.db.read() as session:
        rows = session.execute(select(Package.id, Package.maintainers)).all()
    if found := [number for number, names in rows if _plain(maintainer) in map(_plain, names)]:
        return found
    raise NotFoundError(
        f"No package has the maintainer {maintainer!r}.", hint="`patchhub package show` lists them."
    )


def recent(hub: Hub, package: str | None = None, maintainer: str | None = None) -> list[NoticeView]:
    """Newest first. All recent notices are included, since feed readers do not paginate."""
    only: list[ColumnElement[bool]] = []
    if package is not None:
        only.append(Notice.package_id == LoadedPackage(hub, package).package.id)
    if maintainer is not None:
        only.append(Notice.package_id.in_(_maintained(hub, maintainer)))
    newest, since = select(Notice).where(*only).order_by(Notice.id.desc()), now() - _RECENT
    with hub.db.read() as session:
        rows = session.scalars(newest.limit(_AT_LEAST)).all()
        if len(rows) == _AT_LEAST and rows[-1].created_at > since:
            rows = session.scalars(newest.where(Notice.created_at > since).limit(_AT_MOST)).all()
    return list(map(notice_view, rows))
