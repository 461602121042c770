"""Sources, and how far each version of a log has read its project's."""

import sqlalchemy as sa
from alembic import op

revision = "sources"
down_revision = "admission"


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "shown", "secrets", "announced")),
        sa.Column("settings", sa.JSON, nullable=False),
        *(sa.Column(name, sa.DateTime) for name in ("due_at", "pulled_at", "news_at", "retrained_at")),
        *(sa.Column(name, sa.Text) for name in ("error", "remedy")),
        sa.UniqueConstraint("project_id"),
    )
    op.create_table(
        "source_positions",
        sa.Column("log_id", sa.Text, sa.ForeignKey("logs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("source_id", sa.Text, nullable=False),
        sa.Column("position", sa.JSON, nullable=False),
    )
