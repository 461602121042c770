"""Business names, and the link to a case in its source system."""

import sqlalchemy as sa
from alembic import op

revision = "namings"
down_revision = "sources"


def upgrade() -> None:
    project = sa.ForeignKey("projects.id", ondelete="CASCADE")
    op.create_table(
        "namings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("project_id", sa.Text, project, nullable=False),
        sa.Column("names", sa.JSON, nullable=False),
        sa.Column("case_link", sa.Text, nullable=False),
        sa.UniqueConstraint("project_id"),
    )
