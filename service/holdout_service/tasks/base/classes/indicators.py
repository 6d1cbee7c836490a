"""A 0/1 column for each class: multilabel rows, and one-hot classes."""

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.metrics import Bools, Values
from holdout_service.tables.cells.lists import are_records, spread
from holdout_service.tables.cells.values import cellwise, says_boolean, says_true
from holdout_service.tables.table import unnamed
from holdout_service.tasks.base.classes.names import find_classes, in_order
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.recognition import are_indicators


def as_flags(columns: pl.DataFrame) -> Bools:
    return np.ascontiguousarray(cellwise(columns, says_true))


def read_indicators(cells: LabelCells) -> LabelValues | None:
    """The labels as flags, if they are in several columns or in lists of 0s and 1s."""
    if cells.targets.width > 1:
        columns = cells.targets
        are_named = cells.table.has_header and set(columns.columns) != set(unnamed(columns.width))
    elif (parts := spread(cells.lone())) is not None and are_indicators(parts):
        columns, are_named = parts, are_records(cells.lone())
    else:
        return None
    given = cells.options.classes
    named = columns.columns if are_named else given or [str(n) for n in range(columns.width)]
    classes = in_order(named)
    if len(set(named)) != columns.width or (
        given is not None
        and sorted(find_classes(given, classes).values()) != list(range(len(classes)))
    ):
        raise cells.findings.refusal(
            "classes",
            "Each target column is a class here, and the listed classes are others.",
            Option("classes", None, "to list those, or list none"),
        )
    by_class = dict(zip(named, columns, strict=True))
    ordered = pl.DataFrame([by_class[name] for name in classes])
    cells.findings.flag(
        ~cellwise(ordered, says_boolean).all(axis=1),
        "not_an_indicator",
        "A label is neither 0 nor 1",
        f"Each of several target columns in a {cells.task} task says whether its class applies.",
    )
    # Only its place among the targets says which class a column without a name is for.
    by_place = cells.targets.width > 1 and not are_named
    targets = tuple(ordered.columns) if by_place else None
    return LabelValues(as_flags(ordered), classes, targets=targets)


def indicator_columns(layout: Layout, flags: Values) -> pl.DataFrame:
    """Return the flags as the several columns that the labels came in."""
    classes = layout.classes or ()
    columns = classes if set(classes) == set(layout.targets) else layout.targets
    return pl.DataFrame(np.asarray(flags, dtype=np.int8), columns, orient="row")
