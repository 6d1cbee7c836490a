"""What every operator's command takes: where the vault is."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from holdout_service.runtime import Runtime
from holdout_service.settings import Settings
from holdout_service.store.database import StartupError
from holdout_service.vault.opening import open_vault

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


def open_or_exit(data: Path | None, database: str | None) -> tuple[Settings, Runtime]:
    # Through the environment, which is how worker processes get their settings too.
    given = {"HOLDOUT_DATA": data, "HOLDOUT_DATABASE": database}
    os.environ.update({name: str(value) for name, value in given.items() if value})
    try:
        settings = Settings()
        return settings, open_vault(settings)
    except ValidationError as error:
        sys.exit(
            "\n".join(
                f"HOLDOUT_{it['loc'][0]}".upper() + f": {it['msg']}." for it in error.errors()
            )
        )
    except StartupError as error:
        sys.exit(str(error))
