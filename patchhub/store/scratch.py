"""A throwaway copy of some packages, on which a change can be tried."""

import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

from sqlalchemy import ColumnElement, Connection, event, insert, select

from patchhub.store.columns import Json, Table
from patchhub.store.database import Database
from patchhub.store.tables import (
    Anchor,
    Blob,
    Followed,
    Package,
    Patch,
    Pull,
    Release,
    Repository,
    Revision,
    Verdict,
    Verification,
)

_AT_ONCE = 200


def _copy(source: Connection, target: Connection, keys: Collection[str]) -> None:
    """Copy all that decides which series are served."""

    def copy(table: type[Table], where: ColumnElement[bool]) -> list[Json]:
        rows = [it._asdict() for it in source.execute(select(table.__table__).where(where))]
        if rows:
            target.execute(insert(table), rows)
        return rows

    packages = [it["id"] for it in copy(Package, Package.key.in_(keys))]
    followed = copy(Followed, Followed.package_id.in_(packages))
    copy(Repository, Repository.id.in_({it["repository_id"] for it in followed}))
    for table in (Patch, Release):
        copy(table, table.package_id.in_(packages))
    patches, releases = (select(it.id).where(it.package_id.in_(packages)) for it in (Patch, Release))
    copy(Pull, Pull.patch_id.in_(patches))
    copy(Verdict, Verdict.release_id.in_(releases))
    copy(Verification, Verification.release_id.in_(releases))
    hashes = {it["sha256"] for it in copy(Anchor, Anchor.patch_id.in_(patches))}
    for it in copy(Revision, Revision.patch_id.in_(patches)):
        hashes |= {it["sha256"], it["received"], *(file[0] for file in it["preimages"].values() if file)}
    wanted = list(hashes - {None})
    for start in range(0, len(wanted), _AT_ONCE):
        copy(Blob, Blob.sha256.in_(wanted[start : start + _AT_ONCE]))


@contextmanager
def copy_of(db: Database, names: Collection[str]) -> Iterator[Database]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(f"sqlite:///{folder}/scratch.db", migrate=False)) as scratch,
    ):

        @event.listens_for(scratch.engine, "connect")
        def loosen(connection: sqlite3.Connection, _: object) -> None:
            connection.executescript("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF")

        scratch.enable_wal()
        with db.read() as source, scratch.write() as target:
            Table.metadata.create_all(target.connection())
            _copy(source.connection(), target.connection(), [name.lower() for name in names])
        yield scratch
