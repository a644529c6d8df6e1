"""Alembic's entry point. patchhub hands it an open transaction; the `alembic` command, an address."""

import os

from alembic import context
from sqlalchemy import Connection, create_engine

from patchhub.store import tables


def _run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=tables.Package.metadata, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    _run(given)
else:
    with create_engine(os.environ["PATCHHUB_DATABASE_URL"]).begin() as own:
        _run(own)
