"""The files that each step of a job is given."""

from collections.abc import Callable
from itertools import chain

import polars as pl

from holdout.protocol.codes import Code
from holdout.protocol.jobs import FILES_INPUT, Step
from holdout_service import datasets
from holdout_service.messages import Refusal
from holdout_service.store.schema import Job, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.files import has_files
from holdout_service.vault.core.served_files import UNSORTED, Content, zipped

_PIPELINE = "pipeline.json"
_FORMATS = ("csv", "parquet")


def input_files(test_set: TestSet, step: Step) -> list[str]:
    if step is Step.PREPARE:
        return []
    tables = [f"{table}.{form}" for table in _parts(test_set, step) for form in _FORMATS]
    return [_PIPELINE, *tables, *([FILES_INPUT] if has_files(test_set) else [])]


def _parts(test_set: TestSet, step: Step) -> dict[str, str]:
    """Return each of a step's tables, with the folder that its rows' own paths lie within."""
    if step is not Step.FIT:
        return {"inputs": ""}
    return {part: f"{UNSORTED}/{part}/" for part in ("train", "dev") if part in test_set.tables}


def read_input(access: Access, job: Job, step: Step, file: str) -> Callable[[], Content]:
    """Read a file's rows, and return the function that writes it. That needs no connection."""
    if file not in (files := input_files(access.test_set, step)):
        raise Refusal(Code.NOT_FOUND, f"The step {step} has these files: {', '.join(files)}.")
    if file == _PIPELINE:
        return job.pipeline.encode
    contents, parts = Contents.of(access), _parts(access.test_set, step)
    if file == FILES_INPUT:
        members = [
            contents.served(_table(contents, job, step, part)).members(within)
            for part, within in parts.items()
        ]
        return lambda: zipped(chain(*members))
    part, _, suffix = file.partition(".")
    table = contents.served(_table(contents, job, step, part)).table(parts[part])
    return lambda: datasets.write_table(table, "csv" if suffix == "csv" else "parquet")


def _table(contents: Contents, job: Job, step: Step, part: str) -> pl.DataFrame:
    if step is Step.REHEARSAL:
        return contents.examples()[1]
    table = contents.table_to_serve(part)
    if step is Step.TEST:
        return table[datasets.public_order(contents.ids())]
    # A job that is scored on the dev rows must not be fitted on them.
    return table.clear() if job.on_dev and part == "dev" else table
