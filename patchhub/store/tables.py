"""The tables. A change here needs a migration under `migrations/versions/`."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint, event
from sqlalchemy.orm import Mapped, mapped_column, relationship

from patchhub.store.columns import Json, Record, Table


class Blob(Table):
    """Bytes by their hash: patches, pre-images and logs."""

    __tablename__ = "blobs"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Package(Record):
    __tablename__ = "packages"

    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    """The name in lower case: catalog folders must differ on every file system."""
    description: Mapped[str]
    upstream: Mapped[Json]
    sources: Mapped[Json]
    scheme: Mapped[str]
    maintainers: Mapped[list[str]]
    watch: Mapped[str]
    manual_accept: Mapped[bool]
    matrix: Mapped[Json]
    build: Mapped[Json]
    listed_at: Mapped[datetime | None]
    """When upstream was last asked for its releases; `problem` says why it did not answer."""
    problem: Mapped[str] = mapped_column(default="")
    synced: Mapped[Json] = mapped_column(default=dict)
    """What the catalog said at the last sync."""
    exported: Mapped[Json] = mapped_column(default=dict)
    """For each folder, what an export wrote there since it was last synced; for "", the last import."""
    reported: Mapped[list[str]] = mapped_column(default=list)
    """The findings of the last finished run, so that the next one can tell what is new."""


class Release(Record):
    __tablename__ = "releases"
    __table_args__ = (UniqueConstraint("package_id", "version"),)

    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"))
    version: Mapped[str]
    kind: Mapped[str]
    """`tag`, `archive`, `branch`, or `commit` for one that a person named."""
    ref: Mapped[str | None]
    commit: Mapped[str | None]
    """For an archive, None until it is imported."""
    url: Mapped[str | None]
    sha256: Mapped[str | None]
    sources: Mapped[Json] = mapped_column(default=dict)
    """For each further source that was needed: its commit, and the rule that chose it."""
    yanked: Mapped[bool] = mapped_column(default=False)
    moved_to: Mapped[str | None]
    """The commit or hash that upstream now gives this version, if it is not the pinned one."""
    gone: Mapped[bool] = mapped_column(default=False)
    by_hand: Mapped[bool] = mapped_column(default=False)

    @property
    def pin(self) -> str | None:
        return self.sha256 if self.kind == "archive" else self.commit


class Patch(Record):
    __tablename__ = "patches"
    __table_args__ = (UniqueConstraint("package_id", "name"),)

    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"))
    name: Mapped[str]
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


class Anchor(Record):
    """A form of a patch that a person vouches for: as brought, accepted or edited.

    Every release is rebased from the nearest anchor, so a resolution carries on to later releases.
    A patch's first anchor is the patch as it was brought.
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
    substitutions: Mapped[list[Json]]
    pins: Mapped[Json] = mapped_column(default=dict)
    """The `commit` or `sha256` that fetching found. The columns above stay as a person stated them."""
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


class Toolchain(Record):
    __tablename__ = "toolchains"

    key: Mapped[str] = mapped_column(unique=True)
    axes: Mapped[Json]
    packages: Mapped[list[Json]]


class Build(Record):
    __tablename__ = "builds"

    key: Mapped[str] = mapped_column(index=True)
    """A hash of the tree, the toolchain and the recipe."""
    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"), index=True)
    toolchain_id: Mapped[int] = mapped_column(ForeignKey("toolchains.id"))
    label: Mapped[str]
    result: Mapped[str]
    details: Mapped[Json]
    log: Mapped[str] = mapped_column(ForeignKey("blobs.sha256"))


class Verification(Record):
    """What the builds of one release with one toolchain last showed."""

    __tablename__ = "verifications"
    __table_args__ = (UniqueConstraint("release_id", "axes", "recipe"),)

    release_id: Mapped[int] = mapped_column(ForeignKey("releases.id"))
    axes: Mapped[str]
    recipe: Mapped[str]
    series: Mapped[str]
    """A hash of the series that was built. Once that changes, the row says nothing any more."""
    report: Mapped[Json]


class Failure(Record):
    """A failed build that a patch cured: the proof that a recipe can show the patch's need."""

    __tablename__ = "failures"
    __table_args__ = (UniqueConstraint("patch_id", "build_id", "version"),)

    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"))
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"))
    recipe: Mapped[str]
    version: Mapped[str]
    axes: Mapped[Json]
    symptoms: Mapped[list[str]]


class Run(Record):
    __tablename__ = "runs"

    kind: Mapped[str]
    request: Mapped[Json]
    status: Mapped[str]
    activity: Mapped[str] = mapped_column(default="")
    result: Mapped[Json] = mapped_column(default=dict)
    finished_at: Mapped[datetime | None]


class Token(Record):
    __tablename__ = "tokens"

    name: Mapped[str] = mapped_column(unique=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[datetime | None]


class Change(Record):
    """The audit trail."""

    __tablename__ = "changes"

    package_id: Mapped[int | None] = mapped_column(ForeignKey("packages.id"), index=True)
    action: Mapped[str]
    subject: Mapped[str]
    details: Mapped[Json]


def _refuse_change(_mapper: object, _connection: object, row: Table) -> None:
    raise TypeError(f"A row of {row.__tablename__} never changes")


for _table in (Blob, Revision, Change):
    event.listen(_table, "before_update", _refuse_change)
    event.listen(_table, "before_delete", _refuse_change)
