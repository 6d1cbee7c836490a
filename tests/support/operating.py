"""An operator's commands, and a vault whose data folder outlasts its server."""

import os
from contextlib import contextmanager
from unittest.mock import patch

from typer.testing import CliRunner

from holdout_service.ops import app
from holdout_service.testing import temporary_vault


def operate(*arguments, data, database=None):
    """Run `holdout-server` in this process. The result has `exit_code`, `stdout` and `stderr`."""
    options = ["--data", data, *(["--database", database] if database else [])]
    with patch.dict(os.environ):  # a command leaves its settings there
        return CliRunner().invoke(app, [*map(str, (*arguments, *options))], catch_exceptions=False)


@contextmanager
def serving(data, database=None, **settings):
    with temporary_vault(data=data, database=database, rate_limit=0, **settings) as admin:
        yield admin
