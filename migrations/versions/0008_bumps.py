"""The commits and pull requests that the bot proposes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def _required(kind: sa.types.TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    key = ("package_id", "repository_id", "version", "decisions")
    op.create_table(
        "bumps",
        *_required(sa.Integer(), "id", "package_id", "repository_id"),
        *_required(sa.Text(), "old_version", "version", "decisions", "status", "reason", "problem", "inputs"),
        *_required(sa.Text(), "build", "message", "title", "body", "diff", "branch", "commit", "url", "sent"),
        *_required(sa.JSON(), "files", "steps"),
        sa.Column("number", sa.Integer()),
        *_required(sa.Text(), "created_by"),
        *_required(sa.DateTime(timezone=True), "created_at", "updated_at"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_bumps")),
        sa.ForeignKeyConstraint(["package_id"], ["packages.id"], name=op.f("fk_bumps_package_id")),
        sa.ForeignKeyConstraint(["repository_id"], ["repositories.id"], name=op.f("fk_bumps_repository_id")),
        sa.UniqueConstraint(*key, name=op.f(f"uq_bumps_{'_'.join(key)}")),
    )
    op.create_index(op.f("ix_bumps_repository_id"), "bumps", ["repository_id"])
