"""A labels file as a row for each image, whose objects are in one cell."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option, run
from holdout.protocol.wording import counted
from holdout_service.ids.pairing import look_up
from holdout_service.ids.repeats import collapse_repeats, first_rows
from holdout_service.ids.row_ids import id_text
from holdout_service.messages import Note, refused
from holdout_service.metrics import Floats, Ints, Values
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import as_numbers, finite_numbers
from holdout_service.tables.cells.values import as_booleans, as_text
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.table import Table
from holdout_service.tasks.base.classes.names import NO_CLASS, class_indexes, flag_unlisted
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues
from holdout_service.tasks.base.layout import LabelOptions
from holdout_service.tasks.detection import classes, columns, outlines
from holdout_service.tasks.detection.boxes import BoxRows, in_pixels
from holdout_service.tasks.detection.columns import first_named, size_columns
from holdout_service.tasks.detection.objects import BOX, by_image, flat

TARGET = "objects"
WITH_EMPTY, LABELLED_ONLY = WORDS = "empty-images", "labelled-images"
RECORD = pl.Struct(
    {
        "category_id": pl.Int64,
        "category": pl.String,
        "bbox": pl.List(pl.Float64),
        "area": pl.Float64,
        "iscrowd": pl.Int8,
        "segmentation": pl.String,
    }
)
_LONE_CLASS = "object"


def are_boxes(table: Table) -> bool:
    """Whether a table with a row for each box says so by its header alone."""
    has_class = first_named(table, f"{columns.CLASS_NUMBER} {columns.CLASS_NAME}")
    return bool(first_named(table, columns.IMAGE) and has_class and columns.box_columns(table))


def image_columns(table: Table, ids: tuple[str, ...], named: tuple[str, ...]) -> list[str]:
    """Return the columns that describe an image. Any other could tell of its objects."""
    boxes = columns.box_columns(table)
    wanted = {*ids, *size_columns(table), first_named(table, columns.FILE)}
    wanted |= {column for name in named for part in name.split(",") for column in table.find(part)}
    wanted |= {*table.find("usage"), *(name for name in table.frame.columns if _is_owner(name))}
    return [
        name for name in table.frame.columns if name in wanted - {*(boxes.names if boxes else ())}
    ]


def _is_owner(name: str) -> bool:
    """Whether it is called like a patient or a video, which sealing may ask about as a group."""
    owners = "patient subject person user video clip sequence scene study slide session camera"
    return names.fold(name).removesuffix("id") in owners.split()


def by_images(table: Table, options: LabelOptions, *, wants_masks: bool) -> Table:
    """Return a table with a row for each box as one with a row for each image."""
    if columns.YOLO_PART in table.frame:
        table = _with_unlabelled_images(_of_test_part(table, options), options)
    findings = table.findings()
    named_ids = (part for name in options.ids for part in name.split(","))
    ids = tuple(name for part in named_ids for name in table.find(part))
    if not ids and (guess := first_named(table, f"{columns.IMAGE} id")):
        ids = (guess,)
    if not ids:
        way = Option("id", None, "to name it")
        raise findings.refusal("missing_column", "No column says which image a box is in.", way)
    table = _with_known_sizes(table, ids, options)
    firsts = first_rows(id_text(table.frame, ids), findings)
    is_first = firsts == np.arange(len(firsts))
    named = (options.group, options.weight, options.private, *options.slices, *options.features)
    kept = image_columns(table, ids, tuple(filter(None, named)))
    later = np.flatnonzero(~is_first)
    details = [as_text(table.frame[name]) for name in kept]
    collapse_repeats([*details], later, firsts[later], replace(findings, notes=[]), "image details")

    rows = BoxRows.of(table, findings)
    objects = _objects(rows, _sizes(table)[rows.rows], options, ids, wants_masks=wants_masks)
    _flag_lost_boxes(table, rows, ids, findings)
    findings.settle()
    images = table.take(is_first)
    cells = by_image(objects, (is_first.cumsum() - 1)[firsts[rows.rows]], images.frame.height)
    sizes = dict(zip(size_columns(table), ("height", "width"), strict=False))
    frame = images.frame[kept].rename(sizes).with_columns(cells.alias(TARGET))
    notes = tuple(findings.notes)
    return replace(images, frame=frame, notes=notes, unstripped={}, places={}, index=None)


def _of_test_part(table: Table, options: LabelOptions) -> Table:
    """Of a YOLO folder with parts, only the test part is sealed. A split cuts them all anew."""
    parts = table.frame[columns.YOLO_PART]
    if options.has_inputs or options.is_settled or parts.n_unique() == 1:
        return table
    if not (is_test := parts.eq_missing("test")).any():
        message = "The folder has parts, and no test part with labels. Send the part to seal."
        way = run("split", effect="to cut a test part from them")
        raise refused("no_test_part", message, options=[way])
    note = Note("test_folder_sealed", "Only the test folder was sealed.")
    return replace(table.take(is_test.to_numpy()), notes=(*table.notes, note))


def _with_unlabelled_images(table: Table, options: LabelOptions) -> Table:
    """Add images that were sent apart from YOLO's labels and have no text, if they are empty."""
    others = options.images.beside(table.frame["image"].unique()) if options.images else []
    if not others or LABELLED_ONLY in options.read_as:
        return table
    if WITH_EMPTY not in options.read_as:
        raise refused(
            "unlabelled_images",
            f"The labels have no text file for {counted(len(others), 'image')}: {quoted(others)}.",
            options=[
                Option("read_as", WITH_EMPTY, "if such images have no object"),
                Option("read_as", LABELLED_ONLY, "to leave them out"),
            ],
        )
    frame = pl.concat([table.frame, pl.DataFrame({"image": others})], how="diagonal")
    return replace(table, frame=frame, lines=Table.of_rows(frame).lines)


def _with_known_sizes(table: Table, ids: tuple[str, ...], options: LabelOptions) -> Table:
    if options.images is None or size_columns(table):
        return table
    keys = [name for name in (first_named(table, columns.FILE), ids[0]) if name]
    for cells in (as_text(table.frame[name]) for name in keys):
        distinct = cells.unique()
        if (sizes := options.images.sizes(distinct)).any():
            height, width = sizes[look_up(cells, distinct)].T
            frame = table.frame.with_columns(image_height=height, image_width=width)
            return replace(table, frame=frame)
    return table


def _flag_lost_boxes(table: Table, rows: BoxRows, ids: tuple[str, ...], findings: Findings) -> None:
    """Flag a row without a box whose class other rows have. A word such as "none" is fine."""
    if name := first_named(table, f"{columns.CLASS_NUMBER} {columns.CLASS_NAME}", *ids):
        cells = as_text(table.frame[name])
        is_lost = cells.is_in(cells[rows.rows].drop_nulls().implode()).scatter(rows.rows, False)
        cure = "Give its box, or leave the class empty for an image without objects."
        findings.flag(is_lost, "empty_cell", "An object has no box", cure)


def _sizes(table: Table) -> Floats:
    """Return each row's height and width, or NaN."""
    if not (found := size_columns(table)):
        return np.full((table.frame.height, 2), np.nan)
    sizes = np.column_stack([as_numbers(table.frame[name]).cast(pl.Float64) for name in found])
    return np.where(
        ((sizes >= 1) & (sizes < 2**31)).all(axis=1, keepdims=True), sizes.round(), np.nan
    )


def _objects(
    rows: BoxRows, sizes: Floats, options: LabelOptions, ids: tuple[str, ...], *, wants_masks: bool
) -> pl.DataFrame:
    """Return the objects with COCO's fields, and the class's name as `category`."""
    findings, masks, count = rows.findings, rows.masks(), len(rows.rows)
    areas: Floats
    are_fractions, has_sizes = False, not np.isnan(sizes).any()
    if rows.columns:
        boxes, are_fractions = rows.boxes(sizes, options.read_as)
        if are_fractions and has_sizes:
            boxes, masks = in_pixels(boxes, sizes), outlines.in_pixels(masks, sizes)
        areas = boxes[:, 2] * boxes[:, 3]
    if not rows.columns:
        drawn = rows.draw(masks, sizes)
        boxes, areas = drawn.boxes, drawn.areas
    elif wants_masks:
        rows.draw(masks, sizes)
    elif has_sizes and masks.count() and outlines.is_installed():
        # A faulty mask is no fault here, but must not be scored if an amendment asks for masks.
        masks = masks.set(outlines.draw(masks, sizes).masks.is_null(), None)
    if not findings.problems:
        is_inverted = (boxes[:, 2:] < 0).any(axis=1)
        findings.flag(is_inverted, "not_a_box", "A width or height is negative", "Correct it.")
    if are_fractions:
        areas = areas if has_sizes else np.full(count, np.nan)
    elif (given := rows.cells("area")) is not None:
        areas = np.where(
            given.is_null(), areas, finite_numbers(given.fill_null(0).to_frame(), findings)[:, 0]
        )

    crowds = pl.repeat(False, count, eager=True)
    if (flags := rows.cells(columns.CROWD)) is not None:
        crowds = as_booleans(flags)
        is_odd = crowds.is_null() & flags.is_not_null()
        findings.flag(is_odd, "not_a_flag", "A crowd is marked by neither 0 nor 1", "Write one.")
    class_names, numbers = rows.classes(*ids)
    if class_names is None:
        class_names = pl.repeat(_LONE_CLASS, count, eager=True) if numbers is None else numbers
    findings.flag(
        class_names.is_null(), "empty_cell", "The class is missing", "Every box needs one."
    )
    fields = pl.DataFrame(dict(zip(BOX, boxes.T, strict=True))).with_columns(
        category=class_names.cast(pl.String),
        category_id=pl.lit(numbers, pl.Int64),
        area=pl.Series(areas, nan_to_null=True),
        crowd=crowds.fill_null(False),
        mask=masks,
    )
    return _as_coco(fields)


def _as_coco(fields: pl.DataFrame) -> pl.DataFrame:
    return fields.select(
        "category_id",
        "category",
        bbox=pl.concat_list(BOX),
        area="area",
        iscrowd=pl.col("crowd").cast(pl.Int8),
        segmentation="mask",
    )


def as_cells(values: Values, known: Mapping[str, int | None]) -> pl.Series:
    """Return stored labels or predictions as the cells that are read back."""
    fields, images = flat(values)
    fields = fields.with_columns(
        category=pl.Series(list(known), dtype=pl.String)[fields["class"]],
        category_id=pl.Series(list(known.values()), dtype=pl.Int64)[fields["class"]],
    )
    if "score" not in fields.columns:
        return by_image(_as_coco(fields), images, len(values))
    masks = [pl.col("mask").alias("segmentation")] if "mask" in fields.columns else []
    shown = fields.select(
        "category_id", "category", pl.concat_list(BOX).alias("bbox"), "score", *masks
    )
    return by_image(shown, images, len(values))


def read_labels(cells: LabelCells) -> LabelValues:
    """Read the cells that `by_images` or `as_cells` made."""
    findings, options = cells.findings, cells.options
    objects, rows = flat(cells.lone())
    known = classes.of_labels(objects, rows, cells.table.classes, options, findings)
    indexes = class_indexes(objects["category"], list(known))
    is_unnamed = objects["category"] == objects["category_id"].cast(pl.String)
    indexes = np.where(
        is_unnamed.fill_null(False).to_numpy() & (indexes == NO_CLASS),
        classes.by_number(objects["category_id"], list(known.values())),
        indexes,
    )
    flag_unlisted(rows[indexes == NO_CLASS], findings)
    fields = objects.select(
        pl.Series("class", indexes, pl.Int32),
        *(pl.col("bbox").list.get(at).alias(name) for at, name in enumerate(BOX)),
        "area",
        crowd=pl.col("iscrowd") > 0,
        mask="segmentation",
    )
    values = by_image(fields, cells.positions[rows], int(cells.positions.max()) + 1)
    own = {
        "class_ids": classes.ids_of(known),
        "box_units": "fractions" if objects["area"].has_nulls() else "pixels",
    }
    sizes: Ints = np.nan_to_num(_sizes(cells.table)).astype(np.int32)
    own["image_sizes"] = "known" if sizes.all() else "unknown"
    return LabelValues(values, tuple(known), sizes if sizes.any() else None, settled=own)
