"""Packaging repositories, and the definitions that they hold."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def _required(kind: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind(), nullable=False) for name in names]


def _made() -> list[sa.Column[Any]]:
    return [
        *_required(sa.Text, "created_by"),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "repositories",
        *_required(sa.Integer, "id", "max_open"),
        *_required(sa.Text, "name", "git", "branch", "fork", "forge", "forge_api", "token_variable"),
        *_required(sa.Text, "commit", "read_with", "problem"),
        *_required(sa.JSON, "paths", "vouched", "unread"),
        *_required(sa.Boolean, "push"),
        sa.Column("checked_at", sa.DateTime(timezone=True)),
        sa.Column("removed_at", sa.DateTime(timezone=True)),
        *_made(),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_repositories")),
        sa.UniqueConstraint("name", name=op.f("uq_repositories_name")),
    )
    op.create_table(
        "followed",
        *_required(sa.Integer, "id", "repository_id", "line"),
        sa.Column("package_id", sa.Integer()),
        *_required(sa.Text, "name", "format", "file", "attribute", "defined_name", "version", "status"),
        *_required(sa.Text, "fingerprint"),
        *_required(sa.JSON, "problems"),
        *_made(),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_followed")),
        sa.ForeignKeyConstraint(["package_id"], ["packages.id"], name=op.f("fk_followed_package_id")),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name=op.f("fk_followed_repository_id")
        ),
        sa.UniqueConstraint("package_id", name=op.f("uq_followed_package_id")),
    )
    op.create_index(op.f("ix_followed_repository_id"), "followed", ["repository_id"])
