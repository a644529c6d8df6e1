"""Stream a whole database as tables and rows, and load such a stream.

Tables are reflected from the database, not taken from the ORM classes, so this works for every schema
version.
"""

import base64
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.schema import AddConstraint, DropConstraint

from patchhub.errors import ExistsError
from patchhub.store import dump, schema
from patchhub.store.columns import as_utc
from patchhub.store.database import require_known, version_of
from patchhub.store.dump import DumpEntry

_LEFT_OUT = {"workers"}
"""Without the old workers' rows, the new database's workers take over the runs that were active."""
_ROWS_AT_ONCE = 32
_BYTES_AT_ONCE = 4 << 20


def _codec(column: sa.Column[Any]) -> tuple[Callable[[Any], object], Callable[[Any], object]]:
    """A column's encoder and decoder for the backup file."""
    if isinstance(column.type, sa.LargeBinary):
        return lambda it: base64.b64encode(it).decode(), base64.b64decode
    if isinstance(column.type, sa.DateTime):
        return lambda it: as_utc(it).isoformat(), lambda it: as_utc(datetime.fromisoformat(it))
    return lambda it: it, lambda it: it


def _is_json(column: sa.Column[Any]) -> bool:
    """JSON is copied as text, which keeps the order of keys and tells JSON `null` from SQL NULL."""
    return isinstance(column.type, sa.JSON)


def _sequence(connection: sa.Connection, table: sa.Table) -> str | None:
    """The name of the sequence that gives a table its ids, if it has one."""
    if (column := table.autoincrement_column) is None:
        return None
    if connection.dialect.name == "sqlite":
        query = "SELECT name FROM sqlite_master WHERE name = :table AND sql LIKE '%AUTOINCREMENT%'"
    else:
        query = "SELECT pg_get_serial_sequence(quote_ident(:table), :column)"
    name: str | None = connection.scalar(sa.text(query), {"table": table.name, "column": column.name})
    return name


def _last_id(connection: sa.Connection, table: sa.Table) -> int:
    """The highest id that was ever assigned, including to deleted rows."""
    if (column := table.autoincrement_column) is None:
        return 0
    given = None
    if name := _sequence(connection, table):
        query = (
            "SELECT seq FROM sqlite_sequence WHERE name = :name"
            if connection.dialect.name == "sqlite"
            else "SELECT pg_sequence_last_value(CAST(:name AS regclass))"
        )
        given = connection.scalar(sa.text(query), {"name": name})
    return max(given or 0, connection.scalar(sa.select(sa.func.max(column))) or 0)


def _set_sequence(connection: sa.Connection, table: sa.Table, last_id: int) -> None:
    if not (last_id and (name := _sequence(connection, table))):
        return
    statements = ["SELECT setval(CAST(:name AS regclass), :id)"]
    if connection.dialect.name == "sqlite":
        statements = [
            "DELETE FROM sqlite_sequence WHERE name = :name",
            "INSERT INTO sqlite_sequence VALUES (:name, :id)",
        ]
    for statement in statements:
        connection.execute(sa.text(statement), {"name": name, "id": last_id})


def entries(connection: sa.Connection, version: str) -> Iterator[DumpEntry]:
    for table in schema.tables(connection, version).sorted_tables:
        yield {"table": table.name, "columns": table.columns.keys(), "last_id": _last_id(connection, table)}
        if table.name in _LEFT_OUT:
            continue
        encoders = [_codec(column)[0] for column in table.columns]
        query = sa.select(*(it.cast(sa.Text) if _is_json(it) else it for it in table.columns))
        query = query.order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        with connection.execute(query) as rows:
            for row in rows:
                yield [None if it is None else encode(it) for encode, it in zip(encoders, row, strict=True)]


def require_empty(connection: sa.Connection) -> None:
    """Refuse a database that has rows. If it has only empty tables, drop them."""
    require_known(version := version_of(connection))
    old = schema.tables(connection, version) if version else sa.MetaData()
    watched: list[sa.TableClause] = list(old.sorted_tables)
    if connection.dialect.name != "sqlite" and sa.inspect(connection).has_table("workflow_status", "dbos"):
        watched.append(sa.table("workflow_status", schema="dbos"))  # they would claim the restored runs
    if used := [it.fullname for it in watched if connection.scalar(sa.select(1).select_from(it).limit(1))]:
        raise ExistsError(
            f"The database is not empty: it has rows in {', '.join(used[:5])}. Nothing was changed.",
            hint="Name a new one with PATCHHUB_HOME or PATCHHUB_DATABASE_URL, and restore before `serve`.",
        )
    old.drop_all(connection)
    connection.execute(sa.text("DROP TABLE IF EXISTS alembic_version"))


def _insert(connection: sa.Connection, table: sa.Table, names: list[str], rows: Iterable[DumpEntry]) -> None:
    columns = [table.columns[name] for name in names]
    decoders = [_codec(column)[1] for column in columns]
    plain = sa.table(table.name, *(sa.column(it.name, None if _is_json(it) else it.type) for it in columns))
    batch, size = [], 0
    for row in rows:
        values = [None if it is None else decode(it) for decode, it in zip(decoders, row, strict=True)]
        batch.append(dict(zip(names, values, strict=True)))
        size += sum(100 + (len(it) if isinstance(it, str) else 0) for it in row)
        if size > _BYTES_AT_ONCE:
            connection.execute(plain.insert(), batch)
            batch, size = [], 0
    if batch:
        connection.execute(plain.insert(), batch)


def load(connection: sa.Connection, version: str, stream: Iterable[DumpEntry]) -> None:
    """Make the tables of `version`, and fill them. References are checked last, so rows need no order."""
    schema.upgrade(connection, version)
    tables, references = dict(schema.tables(connection, version).tables), []
    if connection.dialect.name == "sqlite":
        connection.execute(sa.text("PRAGMA defer_foreign_keys = ON"))
    else:
        references = [key for table in tables.values() for key in table.foreign_key_constraints]
    for key in references:
        connection.execute(DropConstraint(key))
    head: dict[str, Any] = {}

    def table_of(entry: DumpEntry) -> dict[str, Any]:
        nonlocal head
        head = entry if isinstance(entry, dict) else head
        return head

    for found, group in groupby(stream, table_of):
        table = tables.pop(found["table"], None)
        if table is None or set(found["columns"]) != set(table.columns.keys()):
            raise dump.DamagedError(f"its table {found['table']} is not that of schema {version}")
        _insert(connection, table, found["columns"], (row for row in group if isinstance(row, list)))
        _set_sequence(connection, table, found["last_id"])
    if tables:
        raise dump.DamagedError(f"it lacks the table {min(tables)}")
    for key in references:
        connection.execute(AddConstraint(key))
