"""Patches, their revisions and anchors, and their verdicts."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from patchhub.store.columns import Json, Record
from patchhub.store.removed import Removable


class Patch(Removable):
    __tablename__ = "patches"
    __table_args__ = (UniqueConstraint("package_id", "name"),)
    named_by = "name"

    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"))
    name: Mapped[str]
    former_names: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    position: Mapped[int]
    when: Mapped[str]
    why: Mapped[str]
    purpose: Mapped[str]
    link: Mapped[str]
    symptoms: Mapped[list[str]]
    group: Mapped[str]
    source: Mapped[str]
    parameters: Mapped[list[str]]
    retired_from: Mapped[str]
    retired_why: Mapped[str]
    rejected: Mapped[list[str]] = mapped_column(default=list)
    """Hashes of the rejected proposals. If one is proposed again, the verdict is `conflict`."""

    anchors: Mapped[list["Anchor"]] = relationship(viewonly=True, lazy="selectin", order_by="Anchor.id")


class Revision(Record):
    """The bytes of a patch for one base: `-p1` from the package's top folder. Never changed."""

    __tablename__ = "revisions"

    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"), index=True)
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("revisions.id"))
    kind: Mapped[str]
    """`added`, `rebased`, `proposed`, `edited`, or `rendered` from substitutions."""
    sha256: Mapped[str] = mapped_column(ForeignKey("blobs.sha256"), index=True)
    received: Mapped[str | None] = mapped_column(ForeignKey("blobs.sha256"), index=True)
    base: Mapped[str]
    base_commit: Mapped[str]
    preimages: Mapped[Json]
    """For each touched path, the blob and mode before the patch; null for a file that it creates."""
    change_id: Mapped[str]
    binary: Mapped[bool]
    provenance: Mapped[Json]
    notes: Mapped[list[str]]
    alerts: Mapped[list[str]] = mapped_column(default=list)
    """The notes that are repeated whenever it is served: it may be misplaced or incomplete."""


class Anchor(Record):
    """A revision that a person supplied or approved: the original, an accepted proposal or an edit.

    Every release is rebased from the nearest anchor, so a resolution carries on to later releases. A patch's
    first anchor is the original.
    """

    __tablename__ = "anchors"
    __table_args__ = ({"sqlite_autoincrement": True},)  # a slow fetch must not find a new row under its id

    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"), index=True)
    base: Mapped[str]
    after: Mapped[list[str]]
    url: Mapped[str | None]
    pull: Mapped[int | None]
    commit: Mapped[str | None]
    sha256: Mapped[str | None]
    strip: Mapped[int | None]
    directory: Mapped[str]
    relative: Mapped[str]
    include: Mapped[list[str]]
    exclude: Mapped[list[str]]
    reverse: Mapped[bool]
    fetcher: Mapped[str | None]
    packaged: Mapped[bool] = mapped_column(default=False)
    substitutions: Mapped[list[Json]]
    pins: Mapped[Json] = mapped_column(default=dict)
    """The `commit` or `sha256` that fetching found. The columns above stay as the user gave them."""
    under: Mapped[list[str]]
    """The earlier patches that had changed its files when it was fitted to its base."""
    revision_id: Mapped[int | None] = mapped_column(ForeignKey("revisions.id"))
    """None until it has been fetched and fitted to its base; `problem` says what stopped that."""
    problem: Mapped[str] = mapped_column(default="")
    tried_at: Mapped[datetime | None]

    revision: Mapped[Revision | None] = relationship(viewonly=True, lazy="joined")

    @property
    def pending(self) -> bool:
        return self.revision_id is None and not self.substitutions


class Verdict(Record):
    __tablename__ = "verdicts"
    __table_args__ = (UniqueConstraint("release_id", "key"),)

    release_id: Mapped[int] = mapped_column(ForeignKey("releases.id"))
    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"))
    key: Mapped[str]
    """A hash of all that it depends on: the engine, the release, the patches before it and its anchor."""
    status: Mapped[str]
    reason: Mapped[str]
    evidence: Mapped[Json]
    paths: Mapped[list[str]]
    revision_id: Mapped[int | None] = mapped_column(ForeignKey("revisions.id"))
    """What is served, or proposed."""

    revision: Mapped[Revision | None] = relationship(viewonly=True, lazy="joined")


class Resolution(Record):
    """What a person made of one file's conflict. It is offered wherever that conflict comes back."""

    __tablename__ = "resolutions"

    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id"))
    key: Mapped[str] = mapped_column(index=True)
    """A hash of the lines in conflict."""
    path: Mapped[str]
    before: Mapped[Json]
    after: Mapped[Json]
    """Blobs and modes by path, from the top of upstream's repository."""
    origin: Mapped[str]


class Pull(Record):
    """The pull request that a patch came from, as it was last seen."""

    __tablename__ = "pulls"

    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"), unique=True)
    location: Mapped[str]
    number: Mapped[int]
    taken: Mapped[str]
    """The head that the patch was made from; empty if the patch only links to the request."""
    head: Mapped[str]
    tip: Mapped[str]
    """The default branch's head when it was last searched for a merge."""
    merged_as: Mapped[str]
    revision_id: Mapped[int | None] = mapped_column(ForeignKey("revisions.id"))
    """The pull request's current content, if it differs. It is served only once a person takes it."""
    dismissed: Mapped[bool]
    problem: Mapped[str]
    checked_at: Mapped[datetime]

    revision: Mapped[Revision | None] = relationship(viewonly=True, lazy="joined")
