"""The files that each step of a job is given."""

from collections.abc import Callable

import polars as pl

from holdout.protocol.codes import Code
from holdout.protocol.jobs import Step
from holdout_service import datasets
from holdout_service.messages import Refusal
from holdout_service.store.schema import Job, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.contents import Contents

_PIPELINE = "pipeline.json"
_FORMATS = ("csv", "parquet")


def input_files(test_set: TestSet, step: Step) -> list[str]:
    if step is Step.PREPARE:
        return []
    fitted_on = [part for part in ("train", "dev") if part in test_set.tables]
    tables = fitted_on if step is Step.FIT else ["inputs"]
    return [_PIPELINE, *(f"{table}.{form}" for table in tables for form in _FORMATS)]


def read_input(access: Access, job: Job, step: Step, file: str) -> Callable[[], bytes]:
    """Read a file's rows, and return the function that writes it. That needs no connection."""
    if file not in (files := input_files(access.test_set, step)):
        raise Refusal(Code.NOT_FOUND, f"The step {step} has these files: {', '.join(files)}.")
    if file == _PIPELINE:
        return job.pipeline.encode
    table = _table(Contents.of(access), job, step, file.partition(".")[0])
    return lambda: datasets.write_table(table, "csv" if file.endswith(".csv") else "parquet")


def _table(contents: Contents, job: Job, step: Step, part: str) -> pl.DataFrame:
    if step is Step.REHEARSAL:
        return contents.examples()[1]
    table = contents.table_to_serve(part)
    if step is Step.TEST:
        return table[datasets.public_order(contents.ids())]
    # A job that is scored on the dev rows must not be fitted on them.
    return table.clear() if job.on_dev and part == "dev" else table
