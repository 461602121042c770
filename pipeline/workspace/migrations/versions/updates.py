"""What each version of a log remembers and has changed, and the run that closed an alert."""

import sqlalchemy as sa
from alembic import op

revision = "updates"
down_revision = "namings"


def upgrade() -> None:
    op.add_column("logs", sa.Column("memory", sa.JSON))
    op.add_column("logs", sa.Column("change", sa.JSON))
    op.add_column("alerts", sa.Column("closed_run", sa.Integer))
