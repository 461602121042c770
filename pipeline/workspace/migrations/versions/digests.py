"""Encrypted secrets of destinations, digests that wait for single recipients, and why an alert closed."""

import sqlalchemy as sa
from alembic import op

revision = "digests"
down_revision = "trash"


def upgrade() -> None:
    op.add_column("channels", sa.Column("secrets", sa.Text))
    op.add_column("deliveries", sa.Column("reached", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("alerts", sa.Column("ending", sa.Text))
