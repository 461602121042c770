"""Morning lists, whose messages may have recipients of their own."""

import sqlalchemy as sa
from alembic import op

revision = "mornings"
down_revision = "workloads"


def upgrade() -> None:
    op.create_table(
        "morning_lists",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("channel_id", sa.Text, sa.ForeignKey("channels.id", ondelete="CASCADE"), nullable=False),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
    )
    op.add_column("deliveries", sa.Column("morning_list_id", sa.Text))
    op.add_column("deliveries", sa.Column("to", sa.Text, nullable=False, server_default=""))
