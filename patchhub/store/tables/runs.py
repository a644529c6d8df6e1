"""Runs, their live logs, and workers."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record, Table, now


class Run(Record):
    __tablename__ = "runs"

    kind: Mapped[str]
    package: Mapped[str | None]
    request: Mapped[Json]
    status: Mapped[str] = mapped_column(index=True)
    holder: Mapped[str | None]
    """The command that executes it inline. If None or dead, the workers take the run."""
    seen: Mapped[int]
    """The id of the newest change at its start. An equal request joins only if none was made since."""
    activity: Mapped[str] = mapped_column(default="")
    summary: Mapped[str] = mapped_column(default="")
    result: Mapped[Json] = mapped_column(default=dict, deferred=True)
    finished_at: Mapped[datetime | None]


class Line(Table):
    """A piece of a run's live log."""

    __tablename__ = "lines"
    __table_args__ = (Index(None, "run_id", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"))
    text: Mapped[str]
    is_output: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Worker(Table):
    """A process's heartbeat."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
    queues: Mapped[list[str]]
    """Empty for a command that does only its own run."""
    doing: Mapped[list[str]]
    waiting: Mapped[Json]
    """The number of tasks in each queue, as this worker last saw it."""
    started_at: Mapped[datetime] = mapped_column(default=now)
    seen_at: Mapped[datetime]


class Mark(Table):
    """When a scheduled job last started."""

    __tablename__ = "marks"

    name: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
