"""The boxes in a table with a row for each, whether they are labels or predictions."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from holdout_service.metrics import Bools, Floats, Ints
from holdout_service.tables.cells.lists import items_of
from holdout_service.tables.cells.numbers import as_numbers, finite_numbers
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import Findings
from holdout_service.tables.table import Table
from holdout_service.tasks.detection import geometry, outlines
from holdout_service.tasks.detection.columns import (
    CLASS_NAME,
    CLASS_NUMBER,
    MASK,
    BoxColumns,
    box_columns,
    first_named,
)


@dataclass(frozen=True, eq=False, repr=False)
class BoxRows:
    """The rows of a table that hold an object. The others stand for an image without any."""

    table: Table
    rows: Ints  # in the whole table
    columns: BoxColumns | None  # None where there are only masks
    findings: Findings  # shares the whole table's lists

    @classmethod
    def of(cls, table: Table, findings: Findings) -> Self:
        columns, mask = box_columns(table), first_named(table, MASK)
        if columns is None and mask is None:
            raise findings.refusal(
                "missing_column",
                "The file has no boxes. Send COCO's JSON, a YOLO folder, or a table with the "
                "columns x, y, w and h, or xmin, ymin, xmax and ymax, or bbox.",
            )
        shapes = [*(columns.names if columns else ()), *filter(None, [mask])]
        filled = [_is_filled(table.frame[name]) for name in shapes]
        rows = np.flatnonzero(np.any(filled, axis=0))
        if columns and mask and not np.any(filled[:-1]) and len(rows):
            columns = None
        if len(rows) < table.frame.height:
            table = table.take(rows)
        return cls(table, rows, columns, replace(findings, lines=table.lines))

    def cells(self, wanted: str, *taken: str | None) -> pl.Series | None:
        """Return the first of the `wanted` columns that holds anything."""
        found = (first_named(self.table, name, *taken) for name in wanted.split())
        columns = (self.table.frame[name] for name in found if name)
        return next((cells for cells in columns if cells.count()), None)

    def classes(self, *taken: str | None) -> tuple[pl.Series | None, pl.Series | None]:
        """Return the classes' names and their numbers, as far as the file has them."""
        names, numbers = None, None
        for wanted in f"{CLASS_NUMBER} {CLASS_NAME}".split():
            if (cells := self.cells(wanted, *taken)) is None:
                continue
            whole = whole_numbers(cells)
            if whole.count() == cells.count() and numbers is None:
                numbers = whole
            elif names is None:
                names = as_text(cells)
        return names, numbers

    def masks(self) -> pl.Series:
        if (cells := self.cells(MASK)) is None:
            return pl.repeat(None, len(self.rows), dtype=pl.String, eager=True).alias("mask")
        if isinstance(cells.dtype, pl.Struct) and "counts" in cells.struct.fields:
            runs = cells.struct.unnest()  # pycocotools gives the counts as bytes.
            cells = runs.cast({pl.Binary: pl.String}).to_struct()
        return as_text(cells).replace("[]", None).alias("mask")

    def boxes(
        self, sizes: Floats, read_as: Collection[str], *, may_be_fractions: bool = False
    ) -> tuple[Floats, bool]:
        """Return x, y, w and h, and whether they are fractions. `sizes` is by box, or NaN."""
        assert self.columns
        earlier = len(self.findings.problems)
        numbers = finite_numbers(self._four_columns(self.columns), self.findings)
        numbers = numbers.astype(np.float64, copy=False).reshape(-1, 4)
        if len(self.findings.problems) > earlier:
            self.findings.settle()
        usual = True if self.columns.are_fractions else None if may_be_fractions else False
        are_fractions = geometry.are_fractions(numbers, usual, read_as, self.findings)
        sides = np.ones_like(sizes) if are_fractions else sizes
        form = geometry.form_of(numbers, self.columns.form, sides, read_as, self.findings)
        return geometry.as_xywh(numbers, form), are_fractions

    def draw(self, masks: pl.Series, sizes: Floats) -> outlines.Drawn:
        """Return the masks as run lengths, and flag those that are missing or faulty."""
        if np.isnan(sizes).any():
            message = "Masks need the width and height of each image, which the labels do not give."
            raise self.findings.refusal("image_sizes", message)
        drawn = outlines.draw(masks, sizes)
        self.findings.flag(
            drawn.is_invalid,
            "invalid_mask",
            "The mask is missing or not valid",
            "Give each object a `segmentation` as COCO has it: polygons, or run lengths.",
        )
        self.findings.flag(
            drawn.is_of_other_size,
            "mask_size",
            "The mask has another size than its image",
            "Scale it to the image, and give its size as the height and then the width.",
        )
        return drawn

    def _four_columns(self, columns: BoxColumns) -> pl.DataFrame:
        if len(columns.names) == 4:
            return self.table.frame[list(columns.names)]
        cells = self.table.frame[columns.names[0]]
        if not is_list(cells):
            cells = as_text(cells).str.extract_all(r"[^\s,;\[\]()]+")
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        is_odd = lists.list.len().fill_null(0) != 4
        self.findings.flag(is_odd, "not_a_box", "A box is not four numbers", "Give four.")
        if is_odd.any():
            self.findings.settle()
        items, _ = items_of(lists)
        return pl.DataFrame({str(at): items.gather_every(4, at) for at in range(4)})


def in_pixels(boxes: Floats, sizes: Floats) -> Floats:
    return boxes * np.tile(sizes[:, ::-1], 2)


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Return the cells that are whole numbers, and null for the others."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    numbers = as_numbers(cells, signs=False)
    return numbers.set((numbers % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)


def _is_filled(cells: pl.Series) -> Bools:
    if isinstance(cells.dtype, pl.List):
        return (cells.list.len().fill_null(0) > 0).to_numpy()
    if cells.dtype == pl.String:
        return (~cells.is_in(["", "[]"])).fill_null(False).to_numpy()
    return cells.is_not_null().to_numpy()
