"""Bring a database to this version's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect, text

from holdout_service.store.database import Database, StartupError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout has them at its top.
MIGRATIONS = next(
    folder
    for folder in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations")
    if folder.is_dir()
)
# A migration that replaces a secret leaves this empty table, until SQLite's files are clean of it.
VACUUM_PENDING = "vacuum_pending"


def alembic_config(connection: Connection, key_file: Path | None) -> Config:
    config = Config(attributes={"connection": connection, "key_file": key_file})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def holds_vault(database: Database) -> bool:
    if not database.exists():
        return False
    with database.snapshot() as connection:
        return MigrationContext.configure(connection).get_current_revision() is not None


def migrate(connection: Connection, key_file: Path | None) -> None:
    """Upgrade the schema. Only a database that holds a vault needs its `key_file`."""
    config = alembic_config(connection, key_file)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise StartupError(
            f"The schema is at version {current}, which is another program's or that of a newer "
            "Holdout. Upgrade this server to that version, or name another database."
        )
    command.upgrade(config, "head")


def erase_replaced_data(database: Database) -> None:
    """Vacuum away secrets that a committed migration replaced. If cut short, it is redone."""
    with database.snapshot() as connection:
        is_pending = inspect(connection).has_table(VACUUM_PENDING)
    if is_pending and database.vacuum():
        with database.write() as session:
            session.execute(text(f"DROP TABLE IF EXISTS {VACUUM_PENDING}"))
