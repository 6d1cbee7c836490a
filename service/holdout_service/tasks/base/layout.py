"""What a sealer asks of a labels file, and what anyone may know of it afterwards."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl
from pydantic import BaseModel, ConfigDict

from holdout_service.metrics import Ints, Metric, Takes
from holdout_service.metrics.sample import scored_class
from holdout_service.tables.dialect import Dialect
from holdout_service.tasks.base.catalogue import find_metric
from holdout_service.tasks.base.registry import TaskName


class KnownImages(Protocol):
    """The images that a labels file is about, where the vault has them or knows their sizes."""

    def sizes(self, names: pl.Series) -> Ints:
        """Return the height and width of the image with each id or file name, or zeros."""

    def beside(self, names: pl.Series) -> list[str]:
        """Return the stems of the other images in the folders of these."""


@dataclass(frozen=True, kw_only=True)
class LabelOptions(Dialect):
    """A column is named by its header, in any case, or as `#3`. What is left out is inferred."""

    ids: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    task: str | None = None
    positive: str | None = None
    classes: tuple[str, ...] | None = None
    group: str | None = None
    weight: str | None = None
    slices: tuple[str, ...] = ()
    private: str | None = None
    features: tuple[str, ...] = ()  # inputs for sure, and so never guessed to be ids or targets
    has_inputs: bool = False  # the table holds the features too, so a lone other column is no id
    drop_unlabelled: bool = False
    task_options: Mapping[str, Any] = field(default_factory=dict)  # those that are given
    images: KnownImages | None = None
    is_settled: bool = False  # these are a set's own rules, whose definitions stand as they are

    def columns(self) -> tuple[str, ...]:
        roles = (*self.ids, *self.targets, self.group, self.weight, *self.slices, self.private)
        return tuple(column for column in roles if column is not None)


class Layout(BaseModel):
    """The public shape of a test set. Nothing in it tells any row's label."""

    model_config = ConfigDict(frozen=True, extra="allow")

    task: TaskName
    rows: int
    id_columns: tuple[str, ...] = ()  # none where rows match by position
    has_neutral_ids: bool = False  # given by the vault, in place of the file's
    targets: tuple[str, ...]
    classes: tuple[str, ...] | None = None  # sorted, or as grades from the lowest up
    positive: str | None = None
    metrics: tuple[str, ...]
    group: str | None = None
    weight: str | None = None
    slices: tuple[str, ...] = ()
    private: str | None = None
    # Whether predictions that are likely a mistake are refused. A set that was sealed without
    # this rule scores them with a note, since its terms must not change.
    refuses_mistakes: bool = False

    @property
    def own(self) -> dict[str, Any]:
        """The task's own options, and what it settled at sealing."""
        return self.model_extra or {}

    def newest_metrics(self) -> list[Metric]:
        return [find_metric(name, self.task) for name in self.metrics]

    def takes(self) -> frozenset[str]:
        return frozenset(metric.takes for metric in self.newest_metrics())

    def takes_scores(self) -> bool:
        return bool(self.takes() & {Takes.SCORE, Takes.PROBABILITY})

    def positive_index(self) -> int | None:
        return None if self.positive is None else (self.classes or ()).index(self.positive)

    def scored_index(self) -> int:
        """The class that a binary score points to."""
        return scored_class(self.positive_index())

    def prediction_column(self) -> str:
        """What a lone column of classes or scores is called."""
        return self.targets[0] if len(self.targets) == 1 else "prediction"
