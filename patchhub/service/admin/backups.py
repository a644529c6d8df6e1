"""Back up the store to one file, and restore it into SQLite or PostgreSQL."""

import base64
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from patchhub.errors import InputError, PatchhubError
from patchhub.files import replacing, spare_name
from patchhub.service.core.hub import Hub
from patchhub.service.core.views import View
from patchhub.store import copying, dump, queries, schema
from patchhub.store.columns import now
from patchhub.store.database import require_known, version_of
from patchhub.store.tables import Change


class Backup(View):
    schema_version: str
    version: str
    """The version of patchhub that wrote the backup."""
    created_at: datetime
    rows: dict[str, int] = {}
    damaged_blobs: list[str] = Field(default=[], description="Blobs whose bytes do not match their hash.")
    kept: str | None = Field(
        default=None, description="Where the previous backup was kept, if damage is new."
    )


def _from_header(head: dict[str, Any]) -> Backup:
    return Backup(schema_version=head["schema"], version=head["version"], created_at=head["created_at"])


def _count_rows(entries: Iterable[dump.DumpEntry], backup: Backup) -> Iterator[dump.DumpEntry]:
    """Count rows and list corrupt blobs. Those are copied too: one must not prevent the whole backup."""
    table, columns = "", []
    for entry in entries:
        if isinstance(entry, dict):
            table, columns = entry["table"], entry["columns"]
            backup.rows[table] = 0
        else:
            backup.rows[table] += 1
            if table == "blobs":
                blob = dict(zip(columns, entry, strict=True))
                if hashlib.sha256(base64.b64decode(blob["data"])).hexdigest() != blob["sha256"]:
                    backup.damaged_blobs.append(blob["sha256"])
        yield entry


def _require_database(hub: Hub) -> None:
    if hub.db.version() is None:
        raise InputError(
            f"There is no database of patchhub in {hub.db.file or 'PATCHHUB_DATABASE_URL'}.",
            hint="Set PATCHHUB_HOME or PATCHHUB_DATABASE_URL to the service's values.",
        )


def write(hub: Hub, out: IO[bytes]) -> Backup:
    """Write a consistent snapshot, in the database's current schema, without blocking writers."""
    _require_database(hub)
    with hub.db.read() as session:
        require_known(found := str(version_of(session.connection())))
        head = {"schema": found, "version": version("patchhub"), "created_at": now().isoformat()}
        backup = _from_header(head)
        dump.write(out, head, _count_rows(copying.entries(session.connection(), found), backup))
    return backup


def _read_earlier(file: IO[bytes]) -> tuple[dict[int, datetime], list[str]]:
    """A backup's audit trail (time by change id) and its corrupt blobs, as far as the file is readable."""
    entries, trail = dump.read(file), dict[int, datetime]()
    backup = Backup(schema_version="", version="", created_at=now())
    head: dict[str, Any] = {}
    with suppress(dump.DamagedError, LookupError, TypeError, ValueError):
        next(entries)
        for entry in _count_rows(entries, backup):
            if isinstance(entry, dict):
                head = entry
            elif head["table"] == Change.__tablename__:
                row = dict(zip(head["columns"], entry, strict=True))
                trail[row["id"]] = datetime.fromisoformat(row["created_at"])
    return trail, backup.damaged_blobs


def _extends_trail(hub: Hub, trail: Mapping[int, datetime]) -> bool:
    """Whether the store's audit trail equals or extends this one."""
    if not trail:
        return True
    with hub.db.read() as session:
        last = queries.last_id(session, Change)
        shared = (
            select(Change.id, Change.created_at).where(Change.id <= max(trail)).order_by(Change.id.desc())
        )
        newest = session.execute(shared.limit(1)).first()
    return last >= max(trail) and newest is not None and trail.get(newest.id) == newest.created_at


def _require_replaceable(hub: Hub, path: Path) -> list[str] | None:
    """Allow only an older backup of this store at `path`. Returns its corrupt blobs; None if no file."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    with path.open("rb") if path.is_file() else BytesIO() as file:
        if not dump.is_backup(file):
            raise InputError(f"{path} exists, and is not a backup.", hint="Name another file.")
        file.seek(0)
        trail, damaged = _read_earlier(file)
    if not _extends_trail(hub, trail):
        raise InputError(
            f"{path} holds changes that {hub.db.file or 'this database'} never had: "
            "it is a backup of another store, or of a later state. It was left unchanged.",
            hint="Set PATCHHUB_HOME or PATCHHUB_DATABASE_URL to the service's values, or name another file.",
        )
    return damaged


def save(hub: Hub, path: Path) -> Backup:
    """Write the file atomically, readable only by its owner: stored URLs may contain passwords."""
    _require_database(hub)
    target = Path(os.path.realpath(path))
    try:
        damaged = _require_replaceable(hub, path)
        with replacing(target) as draft:
            draft.touch(0o600, exist_ok=False)
            with draft.open("wb") as out:
                backup = write(hub, out)
                out.flush()
                os.fsync(out)
            if damaged is not None and set(backup.damaged_blobs) - set(damaged):
                backup.kept = str(shutil.copy2(target, spare_name(target)))
    except OSError as error:
        raise PatchhubError(
            f"Cannot write {path}: {error.strerror}.",
            hint="Check the folder, its permissions and its free space. An earlier backup is unchanged.",
        ) from None
    return backup


def _load(file: IO[bytes], hub: Hub | None) -> Backup:
    entries = dump.read(file)
    try:
        backup = _from_header(dict(next(entries)))
        if not schema.is_known(backup.schema_version):
            raise dump.too_new(f"schema {backup.schema_version}")
        if hub is None:
            for _ in _count_rows(entries, backup):
                pass
            return backup
        with hub.db.write() as session:
            copying.require_empty(session.connection())
            copying.load(session.connection(), backup.schema_version, _count_rows(entries, backup))
            if hub.db.file:
                for ending in ("", "-wal", "-shm"):  # old DBOS jobs would claim the restored runs
                    Path(f"{hub.db.file}.jobs{ending}").unlink(missing_ok=True)
    except IntegrityError as error:
        raise dump.DamagedError(str(error.orig).splitlines()[0]) from None
    except (LookupError, TypeError, ValueError) as error:
        raise dump.DamagedError(f"a line is malformed ({type(error).__name__})") from None
    return backup


def check(file: IO[bytes]) -> Backup:
    """Verify a whole backup, without a database."""
    return _load(file, None)


def restore(hub: Hub, file: IO[bytes]) -> Backup:
    """Load into an empty database in one transaction, at the backup's schema, then migrate."""
    with tempfile.TemporaryFile(dir=hub.home) as spool:
        if not file.seekable():
            shutil.copyfileobj(file, spool)
            file = spool
        file.seek(0)
        check(file)
        file.seek(0)
        backup = _load(file, hub)
    hub.db.migrate()
    hub.db.enable_wal()
    return backup
