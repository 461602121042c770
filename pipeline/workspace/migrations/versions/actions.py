"""Marks become actions; the hold-out; and the folders of each run's case history."""

import sqlalchemy as sa
from alembic import op

revision = "actions"
down_revision = "updates"


def upgrade() -> None:
    op.create_table(
        "actions",
        *_identity(),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("case_id", "kind", "name", "note", "who")),
        *(sa.Column(name, sa.DateTime) for name in ("until", "clock", "taken_at")),
        sa.Column("run_id", sa.Text),
    )
    op.create_index("ix_actions_case", "actions", ["project_id", "case_id"])
    op.execute(
        "INSERT INTO actions (id, created_at, project_id, case_id, kind, name, note, who, until)"
        " SELECT id, created_at, project_id, case_id, state, '', note, '', until FROM marks"
    )
    op.drop_table("marks")
    op.create_table(
        "hold_outs",
        *_identity(),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("seed", sa.Text, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("clock", sa.DateTime, nullable=False),
    )
    op.add_column("runs", sa.Column("history", sa.JSON))


def _identity() -> list[sa.Column]:
    return [
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("project_id", sa.Text, sa.ForeignKey("projects.id", ondelete="CASCADE"), nullable=False),
    ]
