"""Folders that wait to be removed, and readers' holds on runs and files."""

import sqlalchemy as sa
from alembic import op

revision = "trash"
down_revision = ("accounts", "acting")


def upgrade() -> None:
    _create("trash", owner=sa.Text(), folder=sa.Text())
    _create("holds", subject=sa.Text(), until=sa.DateTime())


def _create(table: str, **columns: sa.types.TypeEngine) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()),
    )
