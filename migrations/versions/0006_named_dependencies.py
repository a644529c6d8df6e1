"""The build dependencies that a package definition names."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("packages", sa.Column("dependencies", sa.JSON(), nullable=False, server_default="[]"))
