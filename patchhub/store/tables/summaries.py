"""Precomputed data, so that the cost of a read does not grow with the number of packages."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Table


class Item(Table):
    """One of a package's findings, as of its last summary."""

    __tablename__ = "items"
    __table_args__ = (Index(None, "needs_person", "since", "id"), Index(None, "kind", "since", "id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"), index=True)
    kind: Mapped[str]
    needs_person: Mapped[bool]
    since: Mapped[datetime]
    finding: Mapped[Json]
    marks: Mapped[list[str]]


class Answer(Table):
    """The cached `resolve` answers of one release. Changing the package deletes them."""

    __tablename__ = "answers"

    package: Mapped[str] = mapped_column(primary_key=True)
    """The package's key."""
    version: Mapped[str] = mapped_column(primary_key=True)
    program: Mapped[str]
    sheet: Mapped[str]
