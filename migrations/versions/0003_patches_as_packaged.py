"""Patches as a package builds with them, and what looks wrong about them."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("anchors", sa.Column("packaged", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("revisions", sa.Column("alerts", sa.JSON(), nullable=False, server_default="[]"))
    revisions = sa.table(
        "revisions", sa.column("id"), sa.column("notes", sa.JSON), sa.column("alerts", sa.JSON)
    )
    store = op.get_bind()
    for number, notes in store.execute(sa.select(revisions.c.id, revisions.c.notes)).all():
        if alerts := [it for it in notes if it.endswith("Was it cut short?")]:
            store.execute(revisions.update().where(revisions.c.id == number).values(alerts=alerts))
