"""The connection: transactions, and a schema that is made and migrated at first use."""

import fcntl
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, Row, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, InterfaceError, OperationalError
from sqlalchemy.orm import Session

from patchhub.errors import ExplainedError, InputError, PatchhubError, StoreError
from patchhub.store import freshness, sqlite
from patchhub.store.columns import storable
from patchhub.store.removed import LiveSession

SCHEMA = "0010"
"""The newest migration. Knowing it saves importing Alembic at every start."""

_WRITE_LOCK = 0x70617463  # any number that other users of the server are unlikely to lock


class Database:
    """Write transactions are serialized, so a check and its write are atomic. Readers never wait.

    Rows stay usable after their session closes. Keep git, downloads and builds out of `write`.
    """

    def __init__(self, url: str, *, migrate: bool = True) -> None:
        try:
            parsed = make_url(url)
            if parsed.drivername in {"postgres", "postgresql"}:
                parsed = parsed.set(drivername="postgresql+psycopg")
            self.is_sqlite = parsed.get_backend_name() == "sqlite"
            if not self.is_sqlite:
                parsed = parsed.set(query={"connect_timeout": "10", **parsed.query})
            # The ping finds the connections that a restart of the server has closed.
            self.engine = create_engine(
                parsed, pool_size=10, max_overflow=60, pool_pre_ping=not self.is_sqlite
            )
        except (ArgumentError, ValueError, TypeError):
            raise InputError(
                "PATCHHUB_DATABASE_URL is not the address of a database.",
                hint="Write sqlite:////path/to/file or postgresql://user@host/name.",
            ) from None
        except ImportError as error:
            raise PatchhubError(
                f"The database driver {error.name} is missing.",
                hint="Install patchhub with its `postgres` extra.",
            ) from None
        weakref.finalize(
            self, self.engine.dispose
        )  # also at exit, so that SQLite folds its log into the file
        self.file = Path(parsed.database or "").absolute() if self.is_sqlite else None
        if self.file:
            sqlite.prepare(self.engine, self.file)
        if migrate:
            self.migrate()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _session(self, begin: str) -> Iterator[Session]:
        try:
            with LiveSession(self.engine, expire_on_commit=False) as session, session.begin():
                session.execute(text(begin))
                yield session
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self._failed(error) from error

    def _failed(self, error: DBAPIError) -> ExplainedError:
        if self.file and sqlite.is_full(self.file, error.orig):
            return StoreError(
                f"The disk of the database {self.file} is full.",
                hint="Free space, such as with `patchhub clean`. Nothing stored is lost, and reading works.",
            )
        is_transient = error.connection_invalidated or isinstance(error, OperationalError | InterfaceError)
        return (StoreError if is_transient else PatchhubError)(
            f"The database failed: {str(error.orig).strip().splitlines()[0].rstrip('.')}.",
            hint="Check that it is running, writable and has room.",
        )

    def read(self) -> AbstractContextManager[Session]:
        """A transaction that reads one consistent snapshot."""
        return self._session("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def write(self) -> Iterator[Session]:
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
        with self._session(begin) as session:
            event.listen(session, "before_flush", freshness.note)
            yield session
            freshness.expire(session)

    @contextmanager
    def attempt_lock(self, number: int) -> Iterator[bool]:
        """Try for a lock that all processes share, and that ends with its holder. Yields if it is held."""
        if self.file:
            with self.file.with_name(f"{self.file.name}.{number}.lock").open("a") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    yield False
                else:
                    yield True
            return
        with self._session("SET TRANSACTION READ ONLY") as session:
            yield bool(session.scalar(text(f"SELECT pg_try_advisory_xact_lock({_WRITE_LOCK}, {number:d})")))

    def first(self, query: Executable, **values: object) -> Row[*tuple[Any, ...]] | None:
        """Fetch one row without the overhead of an ORM session."""
        try:
            with self.engine.connect() as connection:
                return connection.execute(query, values).first()
        except DBAPIError as error:
            raise self._failed(error) from error

    def cached_answers(self, package: str, version: str, program: str) -> str | None:
        """Read the answer cache. This hot path bypasses the ORM, which would cost ten times the query."""
        mark = "?" if self.is_sqlite else "%s"
        query = f"SELECT sheet FROM answers WHERE package = {mark} AND version = {mark} AND program = {mark}"  # noqa: S608
        try:
            with closing(self.engine.raw_connection()) as connection, closing(connection.cursor()) as cursor:
                cursor.execute(query, (storable(package), storable(version), program))
                row = cursor.fetchone()
        except self.engine.dialect.loaded_dbapi.Error:
            return None  # the uncached path reports the error
        return row[0] if row else None

    def version(self) -> str | None:
        """The database's schema version; None if it has none. This does not create the SQLite file."""
        if self.file and not self.file.exists():
            return None
        with self.read() as session:
            return version_of(session.connection())

    def migrate(self) -> None:
        if self.version() == SCHEMA:
            return
        from patchhub.store import schema  # noqa: PLC0415

        with self.write() as session:
            require_known(version_of(session.connection()))
            schema.upgrade(session.connection())
        self.enable_wal()

    def enable_wal(self) -> None:
        """Switch SQLite to write-ahead logging, so that readers and the writer do not block each other."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def version_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def require_known(version: str | None) -> None:
    from patchhub.store import schema  # noqa: PLC0415

    if version is not None and not schema.is_known(version):
        raise PatchhubError(
            f"The database has schema {version}, from a newer patchhub. It was left untouched.",
            hint="Upgrade patchhub.",
        )
