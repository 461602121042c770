"""Projects, logs, trainings, models, parts and runs."""

import sqlalchemy as sa
from alembic import op

revision = "core"
down_revision = None


def upgrade() -> None:
    op.create_table("projects", *_identity(), _required("name", sa.Text), sa.UniqueConstraint("name"))
    op.create_table(
        "logs",
        *_identity(),
        _owner("project"),
        *(_required(name, sa.Text) for name in ("origin", "current")),
        *(_required(name, sa.DateTime) for name in ("clock", "latest_event")),
        *(_required(name, sa.JSON) for name in ("archive", "report", "endings")),
        *(_required(name, sa.Integer) for name in ("running_cases", "finished_cases")),
    )
    op.create_table(
        "trainings",
        *_identity(),
        _owner("project"),
        _owner("log"),
        *(_required(name, sa.JSON) for name in ("settings", "kpis", "models")),
        *(_required(name, sa.Boolean) for name in ("replaces_log", "published")),
    )
    op.create_table(
        "models",
        *_identity(),
        _owner("training"),
        *(_required(name, sa.Text) for name in ("kpi", "model")),
        sa.UniqueConstraint("training_id", "kpi", "model"),
    )
    op.create_table(
        "parts",
        *_identity(),
        *(_owner(name) for name in ("log", "training", "model")),
        *(_required(name, sa.Text) for name in ("kpi", "model")),
        sa.UniqueConstraint("log_id", "model_id"),
    )
    op.create_table(
        "runs",
        *_identity(),
        *(_owner(name) for name in ("project", "log", "training")),
        _required("number", sa.Integer),
        sa.UniqueConstraint("project_id", "number"),
    )


def _required(name: str, kind: type[sa.types.TypeEngine]) -> sa.Column:
    return sa.Column(name, kind, nullable=False)


def _identity() -> list[sa.Column]:
    return [sa.Column("id", sa.Text, primary_key=True), _required("created_at", sa.DateTime)]


def _owner(name: str) -> sa.Column:
    return sa.Column(f"{name}_id", sa.Text, sa.ForeignKey(f"{name}s.id", ondelete="CASCADE"), nullable=False)
