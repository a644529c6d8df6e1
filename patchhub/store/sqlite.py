"""Open SQLite connections, read-only if the disk is full."""

import shutil
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, event
from sqlalchemy.pool import ConnectionPoolEntry

_MIN_FREE_BYTES = 1 << 20


def _open(uri: str) -> sqlite3.Connection:
    # Without an isolation level, since `Database` begins each transaction itself.
    connection = sqlite3.connect(uri, timeout=60, isolation_level=None, check_same_thread=False, uri=True)
    try:
        for pragma in ("foreign_keys = ON", "synchronous = NORMAL", "schema_version"):
            connection.execute(f"PRAGMA {pragma}").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def prepare(engine: Engine, path: Path) -> None:
    """On a full disk, connect read-only with the WAL index in memory: even a reader must write that index.

    All connections of a process share one index. So none is pooled while a read-only one is open, and writing
    resumes once there is space.
    """
    read_only, lock = set[ConnectionPoolEntry](), threading.Lock()

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, entry: ConnectionPoolEntry, *_: object) -> sqlite3.Connection:
        with lock:
            try:
                connection = _open(path.as_uri())
                if not read_only:
                    return connection
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_SHMSIZE:
                    raise
                connection = _open(f"{path.as_uri()}?mode=ro&readonly_shm=1")
            read_only.add(entry)
            return connection

    @event.listens_for(engine, "checkin")
    def check_in(_connection: object, entry: ConnectionPoolEntry) -> None:
        if entry in read_only:
            with lock:
                entry.close()
                read_only.discard(entry)


def is_full(path: Path, error: BaseException | None) -> bool:
    """Whether the error is due to a full disk. SQLite reports that under several codes."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN}:
        with suppress(OSError):
            return shutil.disk_usage(path.parent).free < _MIN_FREE_BYTES
    return code == sqlite3.SQLITE_FULL
