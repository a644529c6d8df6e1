"""Notices, webhooks and their delivery queue."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record, now


class Notice(Record):
    """A finding, on the night when it was new."""

    __tablename__ = "notices"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), index=True)
    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"), index=True)
    finding: Mapped[Json]


class Webhook(Record):
    __tablename__ = "webhooks"

    name: Mapped[str] = mapped_column(unique=True)
    url: Mapped[str]
    secret: Mapped[str]
    """Signing needs it, so it cannot be hashed."""
    packages: Mapped[list[str]]
    guarded: Mapped[bool]
    told: Mapped[int]
    """The id of the last notice that was queued or skipped."""
    failures: Mapped[int] = mapped_column(default=0)
    """Consecutive failures."""
    given_up: Mapped[int] = mapped_column(default=0)
    last_error: Mapped[str] = mapped_column(default="")
    due_at: Mapped[datetime] = mapped_column(default=now)
    leased_until: Mapped[datetime] = mapped_column(default=now)
    delivered_at: Mapped[datetime | None]


class Delivery(Record):
    """A message that is waiting to be delivered."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "webhook_id", "tries", "id"),)

    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id"))
    key: Mapped[str]
    body: Mapped[str]
    tries: Mapped[int] = mapped_column(default=0)
