"""A toy task with what a real one may bring: an option, metric names, strata and an interval."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from holdout_service.metrics import Better, Predicted, bootstrap, metric
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tables.reading import ValueType
from holdout_service.tasks.base.label_cells import LabelValues
from holdout_service.tasks.base.recognition import Fit
from holdout_service.tasks.base.task import Task

TRAITS = {"takes": "bearings", "better": Better.LOWER, "bounds": (0, np.inf), "has_units": True}


def errors(sample):
    period = sample.truth.options["period"]
    gaps = np.abs(sample.predictions - sample.labels) % period
    return np.minimum(gaps, period - gaps)


@metric("mae", **TRAITS)
def mae(sample):
    """The mean error, the shorter way round."""
    return sample.mean(errors(sample))


@metric("median_error", **TRAITS)
def median_error(sample):
    """The median error, the shorter way round."""
    found = errors(sample)
    return bootstrap(sample, lambda w: np.quantile(found, 0.5, weights=w, method="inverted_cdf"))


def read(cells, findings):
    return finite_numbers(cells.cast(pl.String).str.strip_suffix("°").to_frame(), findings)[:, 0]


class Bearings(Task):
    name = "bearings"
    value_type = ValueType.NUMBER
    metrics = (mae, median_error)
    default_metrics = ("median_error", "mae")
    metric_aliases = {"median_error": "map"}  # noqa: RUF012

    class Options(BaseModel):
        period: float = Field(default=360, gt=0, description="One whole turn.")
        north: Literal["true", "magnetic"] | None = None

    def recognise(self, labels):
        is_ours = labels.plain is not None and labels.plain.cast(pl.String).str.ends_with("°").all()
        return Fit.CERTAIN if is_ours else Fit.NO

    def read_labels(self, cells):
        return LabelValues(read(cells.lone(), cells.findings))

    def read_predictions(self, file):
        return Predicted(read(file.lone(), file.findings))

    def label_columns(self, layout, values):
        return pl.DataFrame({layout.targets[0]: values})

    def strata(self, layout, truth):
        return pl.DataFrame({"quadrant": truth.values // (layout.own["period"] / 4)})


TASK = Bearings()
