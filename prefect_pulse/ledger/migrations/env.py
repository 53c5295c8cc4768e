"""Alembic runs this file for each command."""

from alembic import context

from prefect_pulse.ledger.tables import Registration

context.configure(
    connection=context.config.attributes["connection"], target_metadata=Registration.metadata, render_as_batch=True
)
context.run_migrations()
