"""The operator's commands."""

import typer

from holdout_service.ops.run import run

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def server() -> None:
    """Run and look after a Holdout vault."""


app.command()(run)
