"""Whether an account has been admitted, and when its provider last vouched for it."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "admission"
down_revision = "digests"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("is_admitted", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("accounts", sa.Column("confirmed_at", sa.DateTime))
    # Counting from now, so that no API token lapses on the day of the upgrade.
    accounts = sa.table("accounts", sa.column("identity"), sa.column("confirmed_at", sa.DateTime))
    now = datetime.now(UTC).replace(tzinfo=None)
    op.execute(accounts.update().where(accounts.c.identity.is_not(None)).values(confirmed_at=now))
