"""Marks on cases, saved views, and alerts with their deliveries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "acting"
down_revision = "core"


def upgrade() -> None:
    _create(
        "marks",
        ("project_id", "projects"),
        {"case_id": sa.Text, "state": sa.Text, "note": sa.Text},
        sa.Column("until", sa.DateTime),
        sa.UniqueConstraint("project_id", "case_id"),
    )
    _create(
        "saved_views",
        ("project_id", "projects"),
        {"name": sa.Text, "choices": sa.JSON},
        sa.UniqueConstraint("project_id", "name"),
    )
    _create("rules", ("project_id", "projects"), {"title": sa.Text, "condition": sa.JSON, "checked_run": sa.Integer})
    _create(
        "alerts",
        ("rule_id", "rules"),
        {"case_id": sa.Text, "text": sa.Text, "run_number": sa.Integer, "place": sa.Integer, "clock": sa.DateTime},
        sa.Column("closed_at", sa.DateTime),
    )
    op.create_index("ix_alerts_rule_id", "alerts", ["rule_id", "closed_at"])
    _create("channels", ("project_id", "projects"), {"destination": sa.JSON})
    _create(
        "deliveries",
        ("channel_id", "channels"),
        {"title": sa.Text, "body": sa.Text, "attempts": sa.Integer, "due_at": sa.DateTime, "held_until": sa.DateTime},
        sa.Column("sent_at", sa.DateTime),
        sa.Column("error", sa.Text),
    )


def _create(table: str, owner: tuple[str, str], required: dict[str, Any], *others: Any) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column(owner[0], sa.Text, sa.ForeignKey(f"{owner[1]}.id", ondelete="CASCADE"), nullable=False),
        *(sa.Column(name, kind, nullable=False) for name, kind in required.items()),
        *others,
    )
