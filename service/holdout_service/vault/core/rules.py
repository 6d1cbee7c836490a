"""A test set's rules, as replies show them and as its first log entry holds them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from holdout_service.datasets import Layout
from holdout_service.metrics import Better, Normalisation, Takes, Task, Tokenizer
from holdout_service.store.schema import Release, TestSet
from holdout_service.vault.core.split_summary import SplitInfo


class PinnedMetric(BaseModel):
    name: str
    version: int
    better: Better
    takes: Takes


class Columns(BaseModel):
    id: list[str] = Field(description="Empty where rows match by position.")
    target: list[str]
    group: str | None
    weight: str | None
    slices: list[str]
    text: str | None
    time: str | None
    inputs: list[str] | None


class Rules(BaseModel):
    name: str
    task: Task
    rows: int
    private_rows: int
    columns: Columns
    classes: list[str] | None
    positive: str | None
    normalisation: Normalisation | None
    tokenizer: Tokenizer | None = Field(description="Null where words end at spaces.")
    metrics: list[str]
    metric_details: list[PinnedMetric]
    digits: int | Literal["full"]
    competition: bool
    release: Release
    open_slices: bool
    looks: int = Field(description="The budget of each entrant, with top-ups.")
    looks_per_day: int | None
    finals: int | None
    opens_at: datetime | None
    closes_at: datetime | None
    split: SplitInfo | None = Field(description="Null unless the vault cut it from a table.")


def rules_of(test_set: TestSet) -> Rules:
    layout = Layout.model_validate(test_set.layout)
    return Rules(
        name=test_set.name,
        task=layout.task,
        rows=layout.rows,
        private_rows=test_set.private_rows,
        columns=Columns(
            id=list(layout.id_columns),
            target=list(layout.targets),
            group=layout.group,
            weight=layout.weight,
            slices=list(layout.slices),
            text=test_set.input_roles["text"],
            time=test_set.input_roles["time"],
            inputs=list(test_set.tables["inputs"]) if "inputs" in test_set.tables else None,
        ),
        classes=None if layout.classes is None else list(layout.classes),
        positive=layout.positive,
        normalisation=layout.normalisation if layout.task is Task.TEXT else None,
        tokenizer=layout.tokenizer,
        metrics=list(layout.metrics),
        metric_details=[PinnedMetric(**metric) for metric in test_set.metrics],
        digits=test_set.digits or "full",
        competition=test_set.is_competition,
        release=test_set.release,
        open_slices=test_set.open_slices,
        looks=test_set.looks + test_set.extra_looks,
        looks_per_day=test_set.looks_per_day,
        finals=test_set.finals if test_set.is_competition else None,
        opens_at=test_set.opens_at,
        closes_at=test_set.closes_at,
        split=SplitInfo(**test_set.split) if test_set.split else None,
    )
