"""Common queries, and the content-addressed blob store."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Select, Text, cast, delete, exists, func, select
from sqlalchemy.orm import Session

from patchhub.diff.tree import File, Files
from patchhub.store.columns import Json, Record
from patchhub.store.removed import WITH_REMOVED, Removable
from patchhub.store.tables import Blob, Build, Change, Failure, Package, Patch, Release, Revision

Row = TypeVar("Row", bound=Record)
RemovableRow = TypeVar("RemovableRow", bound=Removable)

_AT_ONCE = 500


def one(session: Session, table: type[Row], **columns: object) -> Row | None:
    return session.scalars(select(table).filter_by(**columns)).first()


def select_all(
    session: Session, table: type[Row], *where: ColumnElement[bool], **columns: object
) -> Sequence[Row]:
    return session.scalars(select(table).where(*where).filter_by(**columns).order_by(table.id)).all()


def removed(
    session: Session, table: type[RemovableRow], name: str | None = None, **columns: object
) -> list[RemovableRow]:
    """The removed rows, or those that had this name in any letter case. The last one removed comes first."""
    rows = select(table).where(table.removed_at.is_not(None)).filter_by(**columns)
    found = session.scalars(rows.order_by(table.removed_at.desc()), execution_options=WITH_REMOVED)
    return [it for it in found if name is None or it.plain_name.lower() == name.lower()]


def forget(session: Session, table: type[Row], **columns: object) -> None:
    session.execute(delete(table).filter_by(**columns))


def of_releases(session: Session, table: type[Row], releases: Collection[Release]) -> Sequence[Row]:
    return select_all(session, table, table.__table__.c.release_id.in_([release.id for release in releases]))


def count(session: Session, rows: Select[Any]) -> int:
    return session.scalar(select(func.count()).select_from(rows.subquery())) or 0


def last_id(session: Session, table: type[Row]) -> int:
    return session.scalar(select(func.max(table.id))) or 0


def newest(
    session: Session,
    table: type[Row],
    limit: int,
    offset: int,
    *where: ColumnElement[bool],
    **columns: object,
) -> tuple[Sequence[Row], int]:
    """One page, newest first, and the count of all rows."""
    rows = select(table).where(*where).filter_by(**columns)
    total = count(session, rows)
    return session.scalars(rows.order_by(table.id.desc()).limit(limit).offset(offset)).all(), total


def packages(session: Session, limit: int | None = None, offset: int = 0) -> tuple[Sequence[Package], int]:
    total = session.scalar(select(func.count(Package.id))) or 0
    return session.scalars(select(Package).order_by(Package.key).limit(limit).offset(offset)).all(), total


def names_around(session: Session, key: str, most: int = 100) -> list[str]:
    """The names that sort next to `key`, for suggestions. Comparing with all names could take seconds."""
    sides = ((Package.key < key, Package.key.desc()), (Package.key > key, Package.key.asc()))
    return [
        name
        for side, order in sides
        for name in session.scalars(select(Package.name).where(side).order_by(order).limit(most))
    ]


def series(session: Session, package: Package) -> list[Patch]:
    """A package's patches in order. Substitutions come after the diffs, as `postPatch` does."""
    patches = select_all(session, Patch, package_id=package.id)
    return sorted(patches, key=lambda patch: (bool(patch.anchors[0].substitutions), patch.position))


def last_import(session: Session, package: Package) -> Json:
    """What imports have brought a package, as the last one recorded it, under the patches' present names."""
    last = newest(session, Change, 1, 0, package_id=package.id, action="import")[0]
    if not last:
        return {}
    patches = select_all(session, Patch, package_id=package.id)
    names = {old: it.name for it in patches for old in it.former_names} | {it.name: it.name for it in patches}
    return {
        "patches": sorted(names.get(it, it) for it in last[0].details["patches"]),
        "origins": {file: names.get(it, it) for file, it in last[0].details.get("origins", {}).items()},
    }


def reusable_build(session: Session, key: str) -> Build | None:
    """The newest build with this key. Errors are stored for their logs, but never reused."""
    found = select(Build).where(Build.key == key, Build.result != "error").order_by(Build.id.desc())
    return session.scalars(found).first()


def symptoms(session: Session) -> dict[int, list[str]]:
    """For each patch that has any: the symptoms that people wrote down, and the ones that builds showed."""
    written = select(Patch.id, Patch.symptoms).where(cast(Patch.symptoms, Text) != "[]").order_by(Patch.id)
    shown = select(Failure.patch_id, Failure.symptoms).join(Patch)
    found: dict[int, dict[str, None]] = {}
    for rows in (written, shown):
        for patch_id, some in session.execute(rows.join(Package, Package.id == Patch.package_id)):
            found.setdefault(patch_id, {}).update(dict.fromkeys(some))
    return {patch_id: list(some) for patch_id, some in found.items()}


def put_blob(session: Session, data: bytes) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    put_blobs(session, {sha256: data})
    return sha256


def put_blobs(session: Session, blobs: Mapping[str, bytes]) -> None:
    """Store blobs, keyed by SHA-256, in batches."""
    hashes = list(blobs)
    for start in range(0, len(hashes), _AT_ONCE):
        some = hashes[start : start + _AT_ONCE]
        known = set(session.scalars(select(Blob.sha256).where(Blob.sha256.in_(some))))
        session.add_all(Blob(sha256=it, data=blobs[it]) for it in some if it not in known)
        session.flush()


def blob(session: Session, sha256: str) -> bytes:
    return session.execute(select(Blob.data).where(Blob.sha256 == sha256)).scalar_one()


def patch_bytes(session: Session, sha256: str) -> bytes | None:
    """A revision's bytes, as served or as received. Other blobs, such as upstream's files, give None."""
    is_patch = exists().where((Revision.sha256 == sha256) | (Revision.received == sha256))
    return session.scalar(select(Blob.data).where(Blob.sha256 == sha256, is_patch))


def put_files(session: Session, files: Files) -> Json:
    return {path: file and [put_blob(session, file.data), file.mode] for path, file in files.items()}


def files(session: Session, stored: Json) -> Files:
    return {path: entry and File(blob(session, entry[0]), entry[1]) for path, entry in stored.items()}
