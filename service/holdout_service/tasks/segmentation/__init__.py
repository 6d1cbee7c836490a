"""Segmentation: a class for each pixel of an image, or each voxel of a volume."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from holdout_service.metrics import Bools, Ints, Metric, Predicted, Truth, Values
from holdout_service.tables import names
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.task import Columns, Task
from holdout_service.tasks.segmentation import folders, run_lengths
from holdout_service.tasks.segmentation.cells import MaskReader
from holdout_service.tasks.segmentation.classes import find_classes, in_classes, listed, number_in
from holdout_service.tasks.segmentation.formats import encode
from holdout_service.tasks.segmentation.masks import Mask, each_mask
from holdout_service.tasks.segmentation.metrics import dice, hd95, miou

_BYTES_PER_STORED_BYTE = 50  # to count overlaps
_BYTES_PER_PIXEL = 32  # to find distances


class Segmentation(Task):
    name = "segmentation"
    value_type = ValueType.MASK
    metrics = (dice, miou, hd95)
    default_metrics = ("dice", "miou")
    metric_aliases = {  # noqa: RUF012
        "dice": "dsc mean_dice mdice dice_coefficient",
        "miou": "mean_iou",
        "hd95": "hd_95 hausdorff95 hausdorff_95",
    }
    row_noun = "masks"
    prediction_rows = "A mask for each of the {} test images, in a zip file, an array or a table"
    binary_readers = (folders.read,)
    read_as_words = (run_lengths.BY_COLUMN, run_lengths.BY_ROW)
    file_targets = run_lengths.NAMES | names.TARGET
    gathers_rows = True

    class Options(BaseModel):
        ignore: int | Literal["none"] | None = Field(
            default=None, description="The value of pixels that are not scored, such as 255."
        )
        background: int | Literal["none"] = Field(
            default=0, description="The class that dice and hd95 leave out, or `none`."
        )
        height: int | None = Field(default=None, ge=1, description="Of images, for run lengths.")
        width: int | None = Field(default=None, ge=1, description="Of images, for run lengths.")
        run_order: Literal["by-column", "by-row"] | None = Field(
            default=None, description="How run lengths count pixels."
        )

    def tidy_labels(self, table: Table, options: LabelOptions, *, is_stated: bool) -> Table:
        if not is_stated:
            return table
        return run_lengths.gathered(table, options.targets, options.columns())

    def tidy_predictions(self, table: Table, layout: Layout) -> Table:
        return run_lengths.gathered(table, (), layout.id_columns)

    def named_targets(self, table: Table, options: LabelOptions, given: Columns) -> Columns:
        found = _mask_columns(table, table.frame.columns)
        return given or (tuple(found) if len(found) == 1 else ())

    def find_columns(
        self, table: Table, options: LabelOptions, ids: Columns, targets: Columns, free: list[str]
    ) -> tuple[Columns, Columns] | None:
        """Run lengths repeat an id for each object, and it is an id all the same."""
        if ids or not (targets and free and run_lengths.is_gathered(table.frame[targets[0]])):
            return None
        named = [name for name in free if names.suggests_id(name)]
        return (tuple(named[:1] or free), targets) if named or len(free) == 1 else None

    def read_labels(self, cells: LabelCells) -> LabelValues:
        options, findings = cells.options.task_options, cells.findings
        reader = MaskReader(
            cells.table, cells.lone(), cells.positions, findings, options, cells.options.read_as
        )
        masks, ignored = reader.read(), number_in(options, "ignore")
        if len(masks) <= cells.positions.max():
            findings.settle()
        if cells.options.classes is None:
            classes = find_classes(masks, options, findings)
        else:
            classes = listed(cells.options.classes, ignored, findings)
        masks = in_classes(masks, classes, ignored, findings, are_labels=True)
        values = _column([masks[row] for row in range(len(masks))])
        sizes = np.array([(*mask.shape, mask.geometry.orientation) for mask in each_mask(values)])
        return LabelValues(values, tuple(map(str, classes)), sizes[cells.positions])

    def read_predictions(self, file: PredictionFile) -> Predicted:
        layout, matched, findings = file.layout, file.matched, file.findings
        matched.flag_missing(findings)
        matched.flag_unknown(findings)
        if not layout.id_columns:
            findings.settle()  # The count of rows may be wrong.
        found = _mask_columns(file.table, file.columns)
        cells = file.use(found).to_series() if len(found) == 1 else file.lone()
        is_runs = run_lengths.is_gathered(cells)
        if is_runs and "class" not in cells.struct.fields and len(_classes(layout)) > 2:
            message = "The test set has several classes. Give each row's in a column called class."
            raise findings.refusal("missing_column", message)
        masks = MaskReader(
            file.table,
            cells,
            matched.positions,
            findings,
            layout.own,
            file.read_as,
            matched.ids.lengths,
        ).read()
        ignored = number_in(layout.own, "ignore")
        masks = in_classes(masks, _classes(layout), ignored, findings, are_labels=False)
        findings.settle()
        return Predicted(_column([masks[row] for row in range(len(masks))]))

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        return pl.DataFrame({layout.targets[0]: values})

    def as_file(self, layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
        cells = frame[layout.targets[0]]
        return frame.with_columns(_column(list(map(encode, each_mask(cells)))).alias(cells.name))

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        return self.as_file(layout, super().prediction_columns(layout, predicted))

    def scoring_bytes(self, metrics: Sequence[Metric], predicted: Predicted) -> int:
        """From the predictions alone, which have their labels' sizes."""
        cells: Any = predicted.values
        pixels = max(mask.pixels for mask in each_mask(cells)) if hd95 in metrics else 0
        return _BYTES_PER_STORED_BYTE * int(cells.bin.size().max()) + _BYTES_PER_PIXEL * pixels

    def class_sizes(self, truth: Truth) -> Ints:
        """Return the number of masks that hold each class."""
        classes = truth.options.get("classes", ())
        return np.asarray(_flags(truth.values, classes).sum(axis=0))

    def scoring_options(self, layout: Layout) -> dict[str, Any]:
        return {**self.options_of(layout), "classes": _classes(layout)}

    def rarest_units(self, truth: Truth) -> int:
        return len(truth)

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame:
        """Each mask counts as its rarest class, so that empty ones are shared out too."""
        flags = _flags(truth.values, _classes(layout))
        counts = np.where(flags, flags.sum(axis=0), math.inf)
        return pl.DataFrame({layout.targets[0]: counts.argmin(axis=1).astype(str)})

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        """An id such as `normal_12` may tell which classes a mask has."""
        return self.strata(layout, truth).get_columns()

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        ignored = number_in(layout.own, "ignore")
        rows = ([each, each if ignored is None else ignored] for each in _classes(layout))
        added = _column([Mask.of(np.array([row])).pack() for row in rows])
        return pl.concat([pl.Series(values), added])

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        return _flags(values, _classes(layout))


def _mask_columns(table: Table, columns: list[str]) -> list[str]:
    runs = [name for name in columns if run_lengths.is_gathered(table.frame[name])]
    return runs or [name for name in table.named(run_lengths.NAMES) if name in columns]


def _column(masks: list[bytes]) -> pl.Series:
    return pl.Series(folders.MASK, masks, pl.Binary)


def _classes(layout: Layout) -> list[int]:
    return list(map(int, layout.classes or ()))


def _flags(values: Values, classes: Sequence[int]) -> Bools:
    """Return, for each mask and class, whether the mask has it."""
    flags = [np.isin(classes, mask.values) for mask in each_mask(values)]
    return np.array(flags, np.bool_).reshape(len(values), len(classes))


TASK = Segmentation()
