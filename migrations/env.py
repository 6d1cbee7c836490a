"""Alembic's entry point. The server runs it at start, inside its own locked transaction."""

from alembic import context

from holdout_service.store.schema import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,  # SQLite alters a table by copying it
)
context.run_migrations()
