"""Imported once, by the process that servers are forked from: what each start would repeat.

It must not run polars, whose threads would not survive a fork.
"""

import gc
import importlib
import tempfile
from pathlib import Path

import uvicorn

from holdout_service.app import create_app
from holdout_service.lazy import import_libraries
from holdout_service.settings import Settings

for name in (
    "holdout_service.ops",
    "holdout_service.vault.evidence.inspection",
    "holdout_service.vault.evidence.recompute",
    "holdout_service.worker",
    "tests.support.processes",
    "psycopg",
    "pytest",
    "sqlalchemy.dialects.postgresql",
    "uvloop",
):
    importlib.import_module(name)
import_libraries()

with tempfile.TemporaryDirectory() as folder:
    app = create_app(Settings(data=Path(folder), database=None))
    app.state.runtime.database.close()
uvicorn.Config(app, log_config=None).load()
gc.freeze()  # or each server would copy all the pages that its first collection touches
