"""Bring a database to this version's schema."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text
from sqlalchemy.orm import Session

from holdout_service.store.database import Database, StartupError

if TYPE_CHECKING:
    from alembic.config import Config

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout has them at its top.
MIGRATIONS = next(
    folder
    for folder in (_PACKAGE / "migrations", _PACKAGE.parents[1] / "migrations")
    if folder.is_dir()
)
# Whatever replaces a secret leaves this empty table, until the database's files are clean of it.
VACUUM_PENDING = "vacuum_pending"


def alembic_config(connection: Connection, key_file: Path | None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "key_file": key_file})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def holds_vault(database: Database) -> bool:
    if not database.exists():
        return False
    with database.snapshot() as connection:
        return _revision_of(connection) is not None


def migrate(connection: Connection, key_file: Path | None) -> None:
    """Upgrade the schema. Only a database that holds a vault needs its `key_file`."""
    known, current = revisions(), _revision_of(connection)
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise StartupError(
            f"The schema is at version {current}, which is another program's or that of a newer "
            "Holdout. Upgrade this server to that version, or name another database."
        )
    from alembic import command  # Only now: importing it takes a tenth of a start.

    command.upgrade(alembic_config(connection, key_file), "head")


def revisions() -> list[str]:
    """Return the schema's versions, oldest first. Each begins the name of its migration's file."""
    return sorted(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))


def _revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def mark_replaced_data(session: Session) -> None:
    session.execute(text(f"CREATE TABLE IF NOT EXISTS {VACUUM_PENDING} (id INTEGER)"))


def erase_replaced_data(database: Database) -> bool:
    """Vacuum away secrets that were replaced. Returns False if that is left to the next start."""
    with database.snapshot() as connection:
        is_pending = inspect(connection).has_table(VACUUM_PENDING)
    if is_pending:
        if not database.vacuum():
            return False
        with database.write() as session:
            session.execute(text(f"DROP TABLE IF EXISTS {VACUUM_PENDING}"))
    return True
