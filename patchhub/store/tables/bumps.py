"""The commits and pull requests that the bot proposes to packaging repositories."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record, now


class Bump(Record):
    """One change to a package's definition: a new version, or decisions about the version that it has."""

    __tablename__ = "bumps"
    __table_args__ = (UniqueConstraint("package_id", "repository_id", "version", "decisions"),)

    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"))
    repository_id: Mapped[int] = mapped_column(ForeignKey("repositories.id"), index=True)
    old_version: Mapped[str]
    version: Mapped[str]
    decisions: Mapped[str]
    """Empty for a new version. Otherwise a hash of the decisions."""
    status: Mapped[str]
    """See `Status` in `service/bot/model.py`."""
    reason: Mapped[str] = mapped_column(default="")
    """Why it waits, failed or ended."""
    problem: Mapped[str] = mapped_column(default="")
    """Why the last pass could not push it, or reach its pull request."""
    inputs: Mapped[str] = mapped_column(default="")
    """A hash of all that it was made from. While that stays the same, it is not made again."""
    build: Mapped[str] = mapped_column(default="")
    """The worst result of its builds; empty if there was none, and `waived` if a person wants none."""
    files: Mapped[Json] = mapped_column(default=dict, deferred=True)
    """By path: the object id before, and the mode and base64 content after, or null."""
    message: Mapped[str] = mapped_column(default="")
    title: Mapped[str] = mapped_column(default="")
    body: Mapped[str] = mapped_column(default="", deferred=True)
    diff: Mapped[str] = mapped_column(default="", deferred=True)
    steps: Mapped[list[str]] = mapped_column(default=list)
    """What is left to do. With any, the pull request is a draft."""
    branch: Mapped[str]
    commit: Mapped[str] = mapped_column(default="")
    """The last that was pushed."""
    number: Mapped[int | None]
    url: Mapped[str] = mapped_column(default="")
    sent: Mapped[str] = mapped_column(default="")
    """A hash of the text that the pull request was last given."""
    updated_at: Mapped[datetime] = mapped_column(default=now)
