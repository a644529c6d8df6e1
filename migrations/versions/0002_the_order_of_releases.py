"""The order of releases."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("packages", sa.Column("ancestry", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("packages", sa.Column("ordered", sa.Text(), nullable=False, server_default=""))
