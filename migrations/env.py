"""Alembic's entry point. `rooqi_queue.journal.migrate` supplies the open transaction."""

from alembic import context

from rooqi_queue.journal.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
