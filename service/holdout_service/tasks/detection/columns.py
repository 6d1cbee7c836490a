"""Which columns of a table hold boxes, and a row for each box where an image has one for all."""

import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout_service.tables import names
from holdout_service.tables.cells.lists import are_records, items_of
from holdout_service.tables.cells.literals import as_json
from holdout_service.tables.cells.values import is_list
from holdout_service.tables.formats.objects import series_of
from holdout_service.tables.memory import PER_OBJECT, reserve_parsing
from holdout_service.tables.table import Table
from holdout_service.tasks.detection.objects import BOX

# Each list is in the order of preference.
IMAGE = "image_id img_id image img file_name image_name image_path img_path file_path file path"
FILE = "file_name image_name image_path img_path file_path file path image img"
CLASS_NUMBER = "category_id class_id label_id cls class_index"
CLASS_NAME = (
    "category_name class_name label_name category class label labels classes categories "
    "pred_classes name"
)
SCORE = "score scores confidence conf confidences probability prob"
CROWD = "iscrowd crowd is_group_of"
MASK = "segmentation rle mask polygon polygons"
YOLO_BOX, YOLO_PART = ("cxn", "cyn", "wn", "hn"), "yolo_part"

_HOLDERS = "objects annotations detections instances predictions prediction preds value"
_PACKED = {"xywh": "bbox bboxes xywh", "xyxy": "boxes box pred_boxes xyxy", "cxcywh": "cxcywh"}
_STARTS = ("xmin ymin", "x1 y1", "x0 y0", "left top", "xtl ytl", "x y")
_ENDS = ("xmax ymax", "x2 y2", "x1 y1", "right bottom", "xbr ybr")
_CENTRES = ("cx cy", "xc yc", "x_center y_center", "center_x center_y", "x_centre y_centre")
_SIZES = ("w h", "width height")
_SPELLINGS = [
    (form, [names.fold(prefix + word) for word in f"{first} {second}".split()])
    for prefix in ("bbox_", "box_", "")
    for form, firsts, seconds in (
        ("xyxy", _STARTS, _ENDS),
        ("xywh", _STARTS, _SIZES),
        ("cxcywh", _CENTRES, _SIZES),
    )
    for second in seconds
    for first in firsts
    if first != second
] + [("cxcywh", list(YOLO_BOX))]


def first_named(table: Table, wanted: str, *taken: str | None) -> str | None:
    """Return the column with the first of the `wanted` names that is there."""
    found = (column for name in wanted.split() for column in table.find(name))
    return next((column for column in found if column not in taken), None)


@dataclass(frozen=True)
class BoxColumns:
    names: tuple[str, ...]  # four, or one that holds four numbers
    form: str  # as their names say

    @property
    def are_fractions(self) -> bool:
        return self.names == YOLO_BOX


def box_columns(table: Table) -> BoxColumns | None:
    for form, spelled in _SPELLINGS:
        if all(map(table.find, spelled)):
            return BoxColumns(tuple(table.find(name)[0] for name in spelled), form)
    packed = ((first_named(table, wanted), form) for form, wanted in _PACKED.items())
    return next((BoxColumns((name,), form) for name, form in packed if name), None)


def size_columns(table: Table) -> list[str]:
    """Return the columns of the images' heights and widths, if there are both."""
    taken = boxes.names if (boxes := box_columns(table)) else ()
    sides = (f"image_{side} img_{side} img_{side[0]} {side}" for side in ("height", "width"))
    found = list(filter(None, (first_named(table, wanted, *taken) for wanted in sides)))
    return found if len(found) == 2 else []


def by_box(table: Table, holder: str | None = None) -> Table:
    """Return a row for each box, and an empty one for an image without any.

    An image may hold a list of records, a record of lists, or lists in several columns.
    """
    holder = holder or first_named(table, _HOLDERS)
    if holder and (cells := _nested(table.frame[holder])) is not None:
        table = _with_frame(table, table.frame.with_columns(cells))
        if is_list(cells):
            table = _exploded(table, [holder])
        if isinstance(table.frame[holder].dtype, pl.Struct):
            table = _unnested(table, holder)
        elif table.frame[holder].is_null().all():  # No image has a box.
            empty = {name: pl.lit(None, pl.Float64) for name in BOX}
            table = _with_frame(table, table.frame.drop(holder).with_columns(**empty))
    if (boxes := box_columns(table)) and _has_lists_of_boxes(table, boxes):
        others = (CLASS_NUMBER, CLASS_NAME, SCORE, CROWD, MASK, "area")
        wanted = (*boxes.names, *filter(None, (first_named(table, each) for each in others)))
        lists = [cells for name in wanted if (cells := _nested(table.frame[name])) is not None]
        table = _with_frame(table, table.frame.with_columns(lists))
        table = _exploded(table, [cells.name for cells in lists if is_list(cells)])
    box = first_named(table, " ".join(_PACKED.values()))
    return _unnested(table, box) if box and table.frame[box].dtype == pl.Struct else table


def _with_frame(table: Table, frame: pl.DataFrame) -> Table:
    return replace(table, frame=frame, unstripped={}, places={}, index=None)


def _nested(cells: pl.Series) -> pl.Series | None:
    """Return lists or records, which a text format holds as JSON or as Python prints them."""
    if cells.dtype.is_nested():
        return cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
    if cells.dtype != pl.String or not (cells.count() and cells.str.contains(r"^[\[{]").all()):
        return None
    reserve_parsing(int(cells.str.count_matches(r"[,\[{]").sum()), PER_OBJECT)
    try:
        return series_of([cell and _loaded(cell) for cell in cells]).alias(cells.name)
    except json.JSONDecodeError:
        return None


def _loaded(cell: str) -> object:
    try:
        return json.loads(cell)
    except json.JSONDecodeError:
        return json.loads(as_json(cell))


def _has_lists_of_boxes(table: Table, boxes: BoxColumns) -> bool:
    cells = table.frame[boxes.names[0]]
    if cells.dtype == pl.String:
        return cells.str.contains(r"^\[" if len(boxes.names) > 1 else r"^\[\s*[\[{(]").any()
    if not is_list(cells):
        return False
    items, _ = items_of(cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells)
    return len(boxes.names) > 1 or are_records(cells) or is_list(items) or items.is_empty()


def _exploded(table: Table, columns: list[str]) -> Table:
    if not columns:
        return table
    lengths = table.frame[columns].select(pl.all().list.len().fill_null(0)).to_numpy()
    findings = table.findings()
    is_uneven = (lengths != lengths[:, :1]).any(axis=1)
    findings.flag(is_uneven, "uneven_lists", "The lists differ in length", "Make them agree.")
    findings.settle()
    rows = np.repeat(np.arange(len(lengths)), np.maximum(lengths[:, 0], 1))
    table.limits.require("max_rows", len(rows), "rows in a file")
    table.require_matrix(len(rows) * table.frame.width // len(lengths))
    frame = pl.DataFrame(
        [
            cells.explode(empty_as_null=True) if cells.name in columns else cells[rows]
            for cells in table.frame
        ]
    )
    return replace(_with_frame(table, frame), lines=table.lines.take(rows))


def _unnested(table: Table, column: str) -> Table:
    """Return the records' fields as columns. An object's own id names no image, and is left out."""
    fields = [cells for cells in table.frame[column].struct.unnest() if cells.name != "id"]
    own = {cells.name for cells in fields}
    sizes: dict[str, str] = {name: f"image_{name}" for name in ("width", "height") if name in own}
    others = table.frame.drop(column).rename(sizes, strict=False)
    added = (c.alias(names.literal(c.name)) for c in fields if c.name not in others.columns)
    return _with_frame(table, pl.DataFrame([*others, *added]))
