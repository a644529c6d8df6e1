"""The fetcher of nixpkgs that a downloaded patch passes through."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("anchors", sa.Column("fetcher", sa.Text(), nullable=True))
