"""Kaggle's run lengths: `start length start length`, with pixels counted from 1.

An image may have several rows, one for each object or class. Whether pixels are counted down the
columns or along the rows differs between competitions.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.table import Table
from holdout_service.tasks.segmentation.masks import BadMask, Mask, Shape

BY_COLUMN, BY_ROW = "by-column", "by-row"
NAMES = names.folded(
    "mask masks segmentation annotation seg encoded_pixels rle rle_mask rle_encoding run_lengths"
)
_BESIDE = {
    "class": names.folded("class class_id category_id label"),
    "height": names.folded("height image_height"),
    "width": names.folded("width image_width"),
}
_RUNS = r"^\[?\s*\d+(,?\s+\d+)+\s*\]?$"
_NO_RUNS = ("", "-1", "[]", "nan", "NaN", "NA", "None")
_FEWEST_RUNS_TO_TELL, _MOST_MASKS_TO_TELL = 10, 200


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """The pixels of one class, counted from 0."""

    starts: Ints
    ends: Ints
    value: int


def gathered(table: Table, chosen: Collection[str], kept: Collection[str] = ()) -> Table:
    """Return the table with its run lengths, and the columns that go with them, as one column.

    So no column that tells of a label is left over as an input. `chosen` names the column if it is
    known, and the columns that are `kept` stay too.
    """
    frame = table.frame
    named = [column for name in chosen for column in table.find(name)] or table.named(NAMES)
    candidates = named or frame.columns[:50]
    found = [name for name in candidates if _are_runs(frame[name], is_named=bool(named))]
    if len(found) != 1:
        return table
    parts, used = [as_text(frame[found[0]]).alias("runs")], []
    for part, usual in _BESIDE.items():
        for name in [name for name in table.named(usual) if name != found[0]][:1]:
            # What is no number becomes NaN, which `runs_of` refuses.
            numbers = as_numbers(frame[name]).cast(pl.Float64).fill_null(np.nan)
            parts.append(numbers.alias(part))
            used.append(name)
    staying = {column for name in kept for column in table.find(name)}
    columns = [pl.DataFrame(parts).to_struct(c.name) if c.name == found[0] else c for c in frame]
    left = [cells for cells in columns if cells.name in staying or cells.name not in used]
    places = {cells.name: table.place(cells.name) for cells in left}
    return replace(table, frame=pl.DataFrame(left), places=places, unstripped={})


def _are_runs(cells: pl.Series, *, is_named: bool) -> bool:
    if not (cells.dtype == pl.String or (is_list(cells) and cells.dtype.inner.is_integer())):  # type: ignore[attr-defined]
        return False
    filled = cells.drop_nulls()
    text = as_text(filled.head(1000)).str.replace_all(",", " ")
    text = text.filter(~text.is_in(_NO_RUNS)).head(20)
    if text.is_empty():  # Only empty masks. But an untouched template holds none.
        return len(filled) > 0 and is_named
    return bool(text.str.contains(_RUNS).mean() >= 0.5)  # type: ignore[operator]


def is_gathered(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Struct) and cells.struct.fields[:1] == ["runs"]


def runs_of(row: dict[str, object], pixels: int) -> Runs:
    text = str(row["runs"] or "")
    try:
        words = [] if text in _NO_RUNS else text.strip("[]").replace(",", " ").split()
        starts, lengths = np.array(words, dtype=np.int64).reshape(-1, 2).T
    except (ValueError, OverflowError):
        cure = "Write whole numbers: start length start length."
        raise BadMask("run_lengths", "Run lengths are not in pairs", cure) from None
    starts, lengths = starts[lengths != 0] - 1, lengths[lengths != 0]
    if (starts < 0).any() or (lengths < 0).any():
        raise BadMask("run_lengths", "A run starts before pixel 1", "Count pixels from 1.")
    if (lengths > pixels - starts).any():
        raise BadMask("mask_size", "A run ends past the last pixel", "Check the image's size.")
    if (starts[1:] < (starts + lengths)[:-1]).any():
        cure = "Count each start from the image's first pixel, and sort them."
        raise BadMask("run_lengths", "Runs overlap or are out of order", cure)
    value = row.get("class", 1.0) if len(starts) else 0.0
    if not (isinstance(value, float) and value.is_integer() and abs(value) < 2**16):
        raise BadMask("mask_values", "A class is not a whole number", "Number the classes from 1.")
    if len(starts) and not value:
        raise BadMask("mask_values", "A run has class 0, like all that is left", "Number from 1.")
    return Runs(starts, starts + lengths, int(value))


def plain_order(masks: Iterable[tuple[Runs, Shape]]) -> str | None:
    """Return the order that the runs themselves show, which those of a square image cannot.

    A shape's next run starts about one line further on.
    """
    near, count, seen = np.zeros(2), 0, 0
    for runs, (height, width, _) in masks:
        if height == width or len(runs.starts) < 2:
            continue
        reach = min(3, (abs(height - width) - 1) // 2)
        for at, line in enumerate((height, width)):
            first = np.searchsorted(runs.starts, runs.starts + line - reach)
            last = np.searchsorted(runs.starts, runs.starts + line + reach, "right")
            near[at] += np.count_nonzero(last > first)
        count, seen = count + len(runs.starts), seen + 1
        if seen == _MOST_MASKS_TO_TELL:
            break
    if count < _FEWEST_RUNS_TO_TELL or near.max() < count / 2 or near.min() > near.max() / 3:
        return None
    return (BY_COLUMN, BY_ROW)[int(near.argmax())]


def painted(parts: Sequence[Runs], shape: Shape, order: str) -> Mask:
    """Return the mask of one image's rows. Objects of one class may overlap."""
    pixels = shape[0] * shape[1]
    starts, ends = (np.concatenate(each) for each in zip(*((p.starts, p.ends) for p in parts)))  # noqa: B905
    values = np.repeat([part.value for part in parts], [len(part.starts) for part in parts])
    by_start = np.argsort(starts, kind="stable")
    starts, values = starts[by_start], values[by_start]
    ends = np.maximum.accumulate(ends[by_start])
    if ((starts[1:] < ends[:-1]) & (values[1:] != values[:-1])).any():
        cure = "Give each pixel one class, or seal each class under its own id."
        raise BadMask("overlapping_classes", "Runs of different classes overlap", cure)
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    # A gap, a run, a gap and so on.
    lengths = np.diff(np.column_stack([starts, ends]).ravel(), prepend=0, append=pixels)
    classes = np.append(np.column_stack([np.zeros_like(values), values]), 0).astype(np.int32)
    mask = Mask(shape, lengths[lengths > 0], classes[lengths > 0])
    if order == BY_ROW or not len(starts):
        return mask.with_values(mask.values)
    return Mask.of(replace(mask, shape=(shape[1], shape[0], 1)).array()[..., 0].T)
