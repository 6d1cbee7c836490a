"""Survival: each row's time to an event, which may be censored, and a predicted risk."""

import re
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from holdout.protocol.options import Option
from holdout_service.metrics import Floats, Metric, Predicted, Truth, Values
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import LARGEST, as_numbers, finite_numbers
from holdout_service.tables.faults import Findings
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, any_number_missing
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.task import Columns, Task
from holdout_service.tasks.survival import outcomes
from holdout_service.tasks.survival.metrics import RISKS, TIED, c_index

_TIMES = "times"
_SAYS_RISK = re.compile(r"(?i)risk|hazard")
_SAYS_TIME = re.compile(r"(?i)time|surv|duration|life|median|day|week|month|year")


class Survival(Task):
    name = "survival"
    value_type = ValueType.NUMBER
    metrics = (c_index,)
    default_metrics = ("c_index",)
    metric_aliases = {  # noqa: RUF012
        "c_index": "cindex concordance concordance_index concordance_index_censored harrell_c"
    }
    read_as_words = (RISKS, _TIMES)
    is_continuous = True

    class Options(BaseModel):
        duration: str | None = Field(
            default=None, description="The column of times to the event, or to censoring."
        )
        event: str | None = Field(default=None, description="The column that tells which it was.")
        event_value: str | int | None = Field(
            default=None, description="What that column holds for an event, such as 2 or 1,2."
        )

    def named_targets(self, table: Table, options: LabelOptions, given: Columns) -> Columns:
        return outcomes.find_targets(table, options, given)

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return any_number_missing(targets)

    def read_labels(self, cells: LabelCells) -> LabelValues:
        durations, events = cells.targets
        columns = [
            outcomes.read_durations(durations, cells.findings),
            outcomes.read_events(events, cells.options, cells.findings),
        ]
        return LabelValues(np.column_stack(columns), targets=(durations.name, events.name))

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        settled = dict(zip(("duration", "event"), labels.targets or (), strict=True))
        if (stated := options.task_options.get("event_value")) is not None:
            settled["event_value"] = ",".join(outcomes.listed_codes(stated))
        return settled

    def read_predictions(self, file: PredictionFile) -> Predicted:
        if len(named := list(filter(_SAYS_RISK.search, file.columns))) == 1:
            cells = file.use(named).to_series()
        elif (parts := file.spread()) is not None and parts.width == 1:
            cells = parts.to_series()
        else:
            cells = file.lone()
        if _TIMES in file.read_as:  # A median that is never reached is infinite.
            parsed = as_numbers(cells).cast(pl.Float64)
            cells = cells if parsed.has_nulls() else parsed.replace(np.inf, LARGEST)
        numbers = finite_numbers(cells.to_frame(), file.findings)[:, 0].astype(np.float64)
        stated = {RISKS, _TIMES}.intersection(file.read_as)
        if len(stated) > 1 or (not stated and _may_be_times(cells.name, numbers, file)):
            file.findings.ask(
                "times_or_risks",
                "The numbers may be times or chances of survival, and a risk is higher for an "
                "earlier event. A column called risk is taken at its word.",
                Option("read_as", _TIMES, "if a higher number means a longer survival"),
                Option("read_as", RISKS, "if it means an earlier event"),
            )
        if 0 < np.ptp(numbers) < 100 * TIED:
            message = f"Risks within {TIED:g} of each other count as tied. Scale these up."
            file.flag_mistake("tiny_risks", message)
        return Predicted(-numbers if _TIMES in stated else numbers)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        durations, events = np.asarray(values).T
        ended = outcomes.event_cells(events == 1, layout.own.get("event_value"))
        return pl.DataFrame(dict(zip(layout.targets, (durations, ended), strict=True)))

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        return pl.DataFrame({"risk": predicted.values})

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return {"risk": pl.Float64()}

    def rarest_units(self, truth: Truth) -> int:
        """A censored row tells something only beside an event."""
        is_event = np.asarray(truth.values)[:, 1] == 1
        units = np.flatnonzero(is_event) if truth.groups is None else truth.groups[is_event]
        return max(1, len(np.unique(units)))

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        return pl.DataFrame(np.asarray(truth.values), layout.targets, orient="row").get_columns()

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        """Events and censored rows, each by the quartile of their duration."""
        frame = pl.DataFrame(np.asarray(truth.values), ["duration", "event"], orient="row")
        quartile = ((pl.col("duration").rank() - 0.5) * 4 // pl.len()).over("event")
        return frame.select((4 * pl.col("event") + quartile).cast(pl.Int8).alias(layout.targets[1]))


def _may_be_times(column: str, numbers: Floats, file: PredictionFile) -> bool:
    """Judge by the file alone. Its agreement with the labels would be a free look."""
    if _SAYS_RISK.search(column):
        return False
    if _SAYS_TIME.search(column) or names.fold(column) == names.fold(file.layout.targets[0]):
        return True
    return bool(numbers.min() >= 0)  # Years and chances of survival look just like hazards.


TASK = Survival()
