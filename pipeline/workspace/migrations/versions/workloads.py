"""The capacity and the columns that make a project's list of the day."""

import sqlalchemy as sa
from alembic import op

revision = "workloads"
down_revision = "actions"


def upgrade() -> None:
    project = sa.ForeignKey("projects.id", ondelete="CASCADE")
    op.create_table(
        "workloads",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("project_id", sa.Text, project, nullable=False),
        sa.Column("choices", sa.JSON, nullable=False),
        sa.UniqueConstraint("project_id"),
    )
