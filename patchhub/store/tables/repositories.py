"""Packaging repositories, and the package definitions that they hold."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record
from patchhub.store.removed import Removable


class Repository(Removable):
    __tablename__ = "repositories"
    named_by = "name"

    name: Mapped[str] = mapped_column(unique=True)
    git: Mapped[str]
    """It may hold a login."""
    branch: Mapped[str]
    """Empty until the repository has named its default branch."""
    paths: Mapped[list[str]]
    push: Mapped[bool]
    fork: Mapped[str]
    forge: Mapped[str]
    forge_api: Mapped[str]
    token_variable: Mapped[str]
    """The name of the environment variable. The token is never stored."""
    max_open: Mapped[int]
    vouched: Mapped[list[str]] = mapped_column(default=list)
    """Hashes of the URLs and paths given on the local command line. They skip the address guard."""
    commit: Mapped[str] = mapped_column(default="")
    """The last commit that was read."""
    read_with: Mapped[str] = mapped_column(default="")
    """A hash of all else that the reading depends on. If it differs, every definition is imported again."""
    checked_at: Mapped[datetime | None]
    problem: Mapped[str] = mapped_column(default="")
    """Why the last nightly pass could not read the repository."""
    unread: Mapped[list[Json]] = mapped_column(default=list, deferred=True)
    """File, line and message of what could not be read, and belongs to no definition."""


class Followed(Record):
    """A package definition in a repository, as it was last read."""

    __tablename__ = "followed"

    repository_id: Mapped[int] = mapped_column(ForeignKey("repositories.id"), index=True)
    package_id: Mapped[int | None] = mapped_column(ForeignKey("packages.id"), unique=True)
    """None if it has never loaded."""
    name: Mapped[str]
    """The name that its package has, or would have."""
    format: Mapped[str]
    file: Mapped[str]
    """The file to refresh, from the top of the repository."""
    line: Mapped[int]
    attribute: Mapped[str]
    defined_name: Mapped[str]
    """The name in the file. With `file` and `attribute`, it identifies the definition."""
    version: Mapped[str]
    status: Mapped[str]
    """`loaded`; `held`, for the reasons in `problems`; `unpatched`; or `gone`, when it no longer counts."""
    problems: Mapped[list[Json]] = mapped_column(default=list)
    fingerprint: Mapped[str] = mapped_column(default="")
    """A hash of all that the definition says, its patches' bytes included."""
