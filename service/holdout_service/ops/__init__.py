"""The operator's commands."""

import typer

from holdout_service.ops.check import check
from holdout_service.ops.run import run
from holdout_service.ops.upkeep import admin_token, backup, restore, rotate_key

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def server() -> None:
    """Run and look after a Holdout vault."""


for command in (run, backup, restore, check, rotate_key, admin_token):
    app.command()(command)
