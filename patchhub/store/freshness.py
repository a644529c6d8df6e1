"""Changing a package clears its cached answers and its summary in the same transaction."""

from sqlalchemy import delete, inspect, select, update
from sqlalchemy.orm import Session

from patchhub.store.tables import (
    Anchor,
    Answer,
    Bump,
    Failure,
    Package,
    Patch,
    Pull,
    Release,
    Verdict,
    Verification,
)

_BOOKKEEPING = {
    "synced", "exported", "vouched", "listing", "reported", "generation", "summarized", "rebase_due",
    "builds_due", "listed_at", "overview", "tried_at", "checked_at", "tip", "ordered",
}  # fmt: skip
"""Columns that no cached answer or finding depends on."""


def _is_changed(row: object) -> bool:
    state = inspect(row, raiseerr=True)
    return any(it.history.has_changes() for it in state.attrs if it.key not in _BOOKKEEPING)


def note(session: Session, *_: object) -> None:
    """Before each flush: collect the packages that it changes."""
    rows = [*session.new, *session.deleted, *filter(_is_changed, session.dirty)]
    changed: set[int] = session.info.setdefault("changed", set())
    changed.update(row.id for row in rows if isinstance(row, Package))
    changed.update(row.package_id for row in rows if isinstance(row, Release | Patch | Bump))
    if patches := {row.patch_id for row in rows if isinstance(row, Anchor | Verdict | Failure | Pull)}:
        changed.update(session.scalars(select(Patch.package_id).where(Patch.id.in_(patches))))
    if releases := {row.release_id for row in rows if isinstance(row, Verification)}:
        changed.update(session.scalars(select(Release.package_id).where(Release.id.in_(releases))))


def expire(session: Session) -> None:
    """Before the commit: invalidate the summaries and cached answers of the changed packages."""
    session.flush()
    for package_id in session.info.pop("changed", set()) - {None}:
        change = (
            update(Package).filter_by(id=package_id).values(generation=Package.generation + 1, summarized="")
        )
        key = session.scalar(change.returning(Package.key))
        session.execute(delete(Answer).filter_by(package=key))
