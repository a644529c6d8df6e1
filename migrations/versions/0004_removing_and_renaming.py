"""Removing and renaming."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("packages", "patches", "releases"):
        op.add_column(table, sa.Column("removed_at", sa.DateTime(timezone=True), nullable=True))
    for table in ("packages", "patches"):
        op.add_column(table, sa.Column("former_names", sa.JSON(), nullable=False, server_default="[]"))
