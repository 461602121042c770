"""Accounts, their logins and tokens, roles in projects, and the owners of uploads."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "accounts"
down_revision = "jobs"


def upgrade() -> None:
    _create(
        "accounts",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("password_hash", sa.Text),
        sa.Column("identity", sa.Text, unique=True),
        sa.Column("is_admin", sa.Boolean, nullable=False),
    )
    _create(
        "tokens",
        _owner("account_id", "accounts"),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("expires_at", sa.DateTime),
        sa.Column("used_at", sa.DateTime),
    )
    _create(
        "members",
        _owner("project_id", "projects"),
        _owner("account_id", "accounts"),
        sa.Column("role", sa.Text, nullable=False),
        sa.UniqueConstraint("project_id", "account_id"),
    )
    _create("attempts", sa.Column("name", sa.Text, nullable=False), sa.Column("address", sa.Text, nullable=False))
    op.create_table(
        "secrets", sa.Column("name", sa.Text, primary_key=True), sa.Column("value", sa.Text, nullable=False)
    )
    op.add_column("uploads", sa.Column("account_id", sa.Text))


def _create(table: str, *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        *columns,
    )


def _owner(column: str, table: str) -> sa.Column:
    return sa.Column(column, sa.Text, sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False)
