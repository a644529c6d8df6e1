"""Indexes by which the inbox finds the packages that have work open."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for column in ("rebase_due", "builds_due", "listed_at"):
        op.create_index(op.f(f"ix_packages_{column}"), "packages", [column])
