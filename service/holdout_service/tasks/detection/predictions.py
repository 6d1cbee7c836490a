"""Reading predicted boxes. Only the class list and the images' ids and sizes are at hand."""

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.ids.row_ids import public_order
from holdout_service.metrics import Floats, Ints, Predicted, Takes
from holdout_service.tables.cells.numbers import finite_numbers
from holdout_service.tasks.base.classes.names import NO_CLASS
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.detection import classes, columns, geometry, outlines
from holdout_service.tasks.detection.boxes import BoxRows, in_pixels
from holdout_service.tasks.detection.matching import MOST_PREDICTIONS
from holdout_service.tasks.detection.objects import BOX, ranked_by_image

COMPLETE = "complete"

_FEWEST_CUT_OFF, _SHARE_CUT_OFF = 20, 0.1
_FEWEST_FOR_REACH = 15  # images


def read_predictions(file: PredictionFile) -> Predicted:
    ids, findings = file.matched.ids, file.findings
    file.matched.flag_unknown(findings)
    rows = BoxRows.of(file.table, findings)
    if not len(rows.rows):
        return _nothing_found(file)
    images = file.matched.positions[rows.rows]
    indexes, scores = _classes(rows, file), _scores(rows, file)
    if (images == UNKNOWN).any():
        findings.settle()
    order = public_order(ids)
    _check_images(file, order)
    sizes = np.full((len(ids), 2), np.nan)
    if ids.lengths is not None:
        sizes = np.where(ids.lengths > 0, ids.lengths, np.nan)
    found = _shapes(rows, sizes[images], file)
    findings.settle()

    found = found.with_columns(pl.Series("class", indexes), score=scores)
    if not (is_known := indexes != NO_CLASS).all():
        found, images, indexes = found.filter(is_known), images[is_known], indexes[is_known]
    _note_cap(images, indexes, file)
    return Predicted(ranked_by_image(found, images, np.argsort(order)))


def _nothing_found(file: PredictionFile) -> Predicted:
    if COMPLETE not in file.read_as:
        way = Option("read_as", COMPLETE, "if the model found nothing at all")
        file.findings.ask("empty_file", "The file has no box, and would score 0.", way)
    masks = {"mask": pl.String} if Takes.OUTLINES in file.layout.takes() else {}
    numbers = dict.fromkeys((*BOX, "area"), pl.Float64)
    found = pl.DataFrame(schema={**numbers, **masks, "class": pl.Int32, "score": pl.Float64})
    return Predicted(ranked_by_image(found, np.arange(0), np.arange(len(file.matched.ids))))


def _classes(rows: BoxRows, file: PredictionFile) -> Ints:
    known = classes.classes_of(file.layout)
    names, numbers = rows.classes(*file.matched.id_columns)
    if names is not None or numbers is not None:
        return classes.of_predictions(names, numbers, known, file.read_as, rows.findings)
    if len(known) > 1:
        rows.findings.problem("missing_column", "The boxes have no class. Add 'category_id'.")
    return np.zeros(len(rows.rows), np.int32)


def _scores(rows: BoxRows, file: PredictionFile) -> Floats:
    cells = rows.table.frame[file.columns[0]] if file.column else rows.cells(columns.SCORE)
    if cells is None:
        raise rows.findings.refusal(
            "missing_column",
            "The boxes have no scores, by which average precision ranks them. Add 'score', or "
            "in YOLO's files a last number.",
        )
    return finite_numbers(cells.to_frame(), rows.findings)[:, 0].astype(np.float64)


def _shapes(rows: BoxRows, sizes: Floats, file: PredictionFile) -> pl.DataFrame:
    """Return the boxes in the labels' units with their areas, and the masks if they are scored."""
    masks, extra = rows.masks(), []
    areas: Floats
    takes_masks = Takes.OUTLINES in file.layout.takes()
    if rows.columns:
        wants_fractions = file.layout.own["box_units"] == "fractions"
        boxes, are_fractions = rows.boxes(sizes, file.read_as, may_be_fractions=wants_fractions)
        if not are_fractions and (file.matched.sources != UNKNOWN).sum() >= _FEWEST_FOR_REACH:
            geometry.check_reach(boxes, sizes, file.read_as, rows.findings)
        if are_fractions != wants_fractions and np.isnan(sizes).any():
            wanted = "fractions of their width and height" if wants_fractions else "pixels"
            message = f"The test set does not know its images' sizes. Give the boxes as {wanted}."
            raise rows.findings.refusal("image_sizes", message)
        if are_fractions != wants_fractions:
            boxes = in_pixels(boxes, sizes if are_fractions else 1 / sizes)
        if are_fractions and takes_masks:
            masks = outlines.in_pixels(masks, sizes)
        areas = boxes[:, 2] * boxes[:, 3]
    if takes_masks or not rows.columns:
        drawn = rows.draw(masks, sizes)
        extra = [drawn.masks] if takes_masks else []
        if not rows.columns:  # Beside a box, pycocotools takes the box's area even for a mask.
            boxes, areas = drawn.boxes, drawn.areas
    return pl.DataFrame([*map(pl.Series, BOX, boxes.T), pl.Series("area", areas), *extra])


def _check_images(file: PredictionFile, order: Ints) -> None:
    """An image without a row has no prediction, unless the file seems to be cut short."""
    count, shown = file.matched.missing()
    if not count:
        return
    places = np.flatnonzero(file.matched.sources[order] == UNKNOWN)
    longest = np.diff(np.flatnonzero(np.diff(places, prepend=-2, append=-2) != 1)).max()
    # A file that lacks its end or a shard lacks one long run of images, and few others.
    others = (count - longest) / (len(order) - longest)
    is_cut = longest >= max(_FEWEST_CUT_OFF, _SHARE_CUT_OFF * len(order)) and others < 0.25
    message = f"The file has no box for {counted(count, 'image')} ({shown})."
    if is_cut and COMPLETE not in file.read_as:
        way = Option("read_as", COMPLETE, "if the model found nothing in them")
        cause = "Their ids follow one another, as if a part of the file were missing."
        file.findings.ask("missing_images", f"{message} {cause}", way)
    else:
        file.findings.note("images_without_boxes", f"{message} Any objects there count as missed.")


def _note_cap(images: Ints, indexes: Ints, file: PredictionFile) -> None:
    is_crowded = np.bincount(images)[images] > MOST_PREDICTIONS
    keys = images[is_crowded].astype(np.int64) * classes.MOST_CLASSES + indexes[is_crowded]
    if np.unique(keys, return_counts=True)[1].max(initial=0) > MOST_PREDICTIONS:
        message = f"Only the {MOST_PREDICTIONS} surest boxes of a class in an image are scored."
        file.findings.note("boxes_capped", message)
