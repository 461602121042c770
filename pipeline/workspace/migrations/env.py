"""Alembic's entry point: migrate inside the transaction that `Database` holds."""

from alembic import context

from pipeline.workspace.database import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
