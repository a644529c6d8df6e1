"""Packages, their releases, and the audit trail."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record, Table
from patchhub.store.removed import Removable


class Blob(Table):
    """Bytes by their hash: patches, pre-images and logs."""

    __tablename__ = "blobs"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class Package(Removable):
    __tablename__ = "packages"
    named_by = "key"

    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    """The name in lower case: catalog folders must differ on every file system."""
    former_names: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    description: Mapped[str]
    upstream: Mapped[Json]
    sources: Mapped[Json]
    scheme: Mapped[str]
    maintainers: Mapped[list[str]]
    watch: Mapped[str]
    manual_accept: Mapped[bool]
    matrix: Mapped[Json]
    build: Mapped[Json]
    dependencies: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    listed_at: Mapped[datetime | None] = mapped_column(index=True)
    """When upstream was last asked for its releases; `problem` says why it did not answer."""
    problem: Mapped[str] = mapped_column(default="")
    synced: Mapped[Json] = mapped_column(default=dict)
    """What the catalog said at the last sync."""
    exported: Mapped[Json] = mapped_column(default=dict)
    """What was exported to each folder since its last sync. The key "" holds the last import."""
    vouched: Mapped[list[str]] = mapped_column(default=list)
    """Hashes of the URLs and paths given on the local command line. They skip the address guard."""
    listing: Mapped[str] = mapped_column(default="")
    """A hash of upstream's last list of releases, so that an unchanged list is skipped."""
    ancestry: Mapped[Json] = mapped_column(default=dict, server_default="{}")
    """How upstream's history orders the releases, where that differs from their version numbers."""
    ordered: Mapped[str] = mapped_column(default="", server_default="")
    """A hash of the releases that `ancestry` was computed for."""
    fault: Mapped[str] = mapped_column(default="")
    """Why the last nightly pass could not finish the package."""
    reported: Mapped[list[str]] = mapped_column(default=list)
    """The keys of the findings that were reported, so that the next pass can tell which are new."""
    generation: Mapped[int] = mapped_column(default=0)
    """Incremented by every change that its cached answers and findings depend on."""
    summarized: Mapped[str] = mapped_column(default="", index=True)
    """The cache version of its findings and of the columns below. Any change empties this."""
    overview: Mapped[Json] = mapped_column(default=dict)
    rebase_due: Mapped[bool] = mapped_column(default=True, index=True)
    builds_due: Mapped[datetime | None] = mapped_column(index=True)


class Release(Removable):
    __tablename__ = "releases"
    __table_args__ = (UniqueConstraint("package_id", "version"),)
    named_by = "version"

    package_id: Mapped[int] = mapped_column(ForeignKey("packages.id"))
    version: Mapped[str]
    kind: Mapped[str]
    """`tag`, `archive`, `branch`, or `commit` for one that a person named."""
    ref: Mapped[str | None]
    """None (like an archive's `url`) until the package's current upstream has listed the release."""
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

    @property
    def is_unlisted(self) -> bool:
        return self.kind != "commit" and not (self.ref or self.url)

    @property
    def is_foreign(self) -> bool:
        """Whether only a former upstream of the package has it."""
        return self.gone and self.is_unlisted


class Change(Record):
    """The audit trail."""

    __tablename__ = "changes"

    package_id: Mapped[int | None] = mapped_column(ForeignKey("packages.id"), index=True)
    action: Mapped[str]
    subject: Mapped[str]
    details: Mapped[Json]
