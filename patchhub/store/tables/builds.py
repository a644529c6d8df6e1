"""Builds, and what they showed."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from patchhub.store.columns import Json, Record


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
    """The latest build report for one release, toolchain and recipe."""

    __tablename__ = "verifications"
    __table_args__ = (UniqueConstraint("release_id", "axes", "recipe"),)

    release_id: Mapped[int] = mapped_column(ForeignKey("releases.id"))
    axes: Mapped[str]
    recipe: Mapped[str]
    series: Mapped[str]
    """Two hashes: of the series that was built, and of its patches' purposes and verdicts."""
    context: Mapped[str]
    """A hash of the report's other inputs. If they change, it is remade from the cached builds."""
    report: Mapped[Json]


class Failure(Record):
    """A failed build that a patch fixed. It proves that the recipe can show that the patch is needed."""

    __tablename__ = "failures"
    __table_args__ = (UniqueConstraint("patch_id", "build_id", "version"),)

    patch_id: Mapped[int] = mapped_column(ForeignKey("patches.id"))
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"))
    recipe: Mapped[str]
    version: Mapped[str]
    axes: Mapped[Json]
    symptoms: Mapped[list[str]]
