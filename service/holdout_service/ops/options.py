"""What every operator's command takes: where the vault is."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.store.database import Database, StartupError, as_startup_error
from holdout_service.store.migrate import holds_vault
from holdout_service.vault.startup import open_vault

Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The folder of the key file and, by default, the database.",
        show_default="HOLDOUT_DATA, else holdout-data",
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="postgresql://USER@HOST/NAME",
        show_default="HOLDOUT_DATABASE, else SQLite in the data folder",
    ),
]


@contextmanager
def settings_or_exit(data: Path | None, database: str | None) -> Iterator[Settings]:
    """Give the settings, and end the command with a message if the block fails."""
    # Through the environment, which is how worker processes get their settings too.
    given = {"HOLDOUT_DATA": data, "HOLDOUT_DATABASE": database}
    os.environ.update({name: str(value) for name, value in given.items() if value})
    try:
        settings = Settings()
    except ValidationError as error:
        sys.exit("\n".join(_describe_error(fault["loc"], fault["msg"]) for fault in error.errors()))
    try:
        with as_startup_error():
            yield settings
    except StartupError as error:
        sys.exit(str(error))
    except Refusal as refusal:
        sys.exit(refusal.message)


def _describe_error(place: tuple[int | str, ...], why: str) -> str:
    setting = f"HOLDOUT_{place[0]}: ".upper() if place else ""
    return f"{setting}{why.removeprefix('Value error, ').rstrip('.')}."


@contextmanager
def existing_vault(
    data: Path | None, database: str | None, *, to_renew: bool = False
) -> Iterator[tuple[Settings, Runtime]]:
    """Open a vault without creating one, or a mistyped folder would back up an empty vault."""
    with settings_or_exit(data, database) as settings:
        with closing(Database(settings.database_url)) as found:
            if not holds_vault(found):
                raise StartupError(
                    f"There is no vault in {found.url.database}. "
                    "Give the --data and --database that the server runs with."
                )
        runtime = open_vault(settings, to_renew=to_renew)
        with closing(runtime.database):
            yield settings, runtime
