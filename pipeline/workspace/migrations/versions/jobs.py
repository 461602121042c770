"""Jobs and uploads."""

import sqlalchemy as sa
from alembic import op

revision = "jobs"
down_revision = "core"


def upgrade() -> None:
    op.create_table(
        "uploads",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
    )
    required = {
        sa.Text: ("family", "kind", "title", "state", "stage"),
        sa.DateTime: ("created_at", "submitted_at", "updated_at"),
        sa.JSON: ("arguments", "uploads", "result"),
        sa.Integer: ("attempt", "crashes"),
        sa.Boolean: ("background",),
        sa.Double: ("progress",),
    }
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id", ondelete="CASCADE")),
        sa.Column("error", sa.Text),
        *(sa.Column(name, kind, nullable=False) for kind, names in required.items() for name in names),
    )
    for column in ("state", "family"):
        op.create_index(f"ix_jobs_{column}", "jobs", [column])
