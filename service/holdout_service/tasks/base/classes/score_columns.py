"""Scores and probabilities for classes: finding their columns, and when they may become classes."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from holdout.protocol.classes import NUMBER, class_key
from holdout.protocol.wording import counted
from holdout_service.messages import Note
from holdout_service.metrics import Bools, Floats, Ints, Metric, Takes
from holdout_service.tables import names
from holdout_service.tables.cells.lists import are_records
from holdout_service.tables.faults import quoted
from holdout_service.tasks.base.classes.names import class_columns, in_order
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import PredictionFile

# Rows of probabilities this far from 1 are as good as exact, and this far were only rounded.
EXACT_SUM, ROUNDED_SUM = 0.002, 0.05
_CHANCE_EXCESS = 1e-4


def column_per_class(file: PredictionFile) -> pl.DataFrame | None:
    """The file's columns in class-list order, if it has one for each class."""
    classes = file.layout.classes or ()
    parts = file.spread()
    is_list = parts is not None and not are_records(file.packed())
    columns = file.columns if parts is None else parts.columns
    if is_list or (parts is None and not file.table.has_header):
        if len(columns) != len(classes):
            return None
        _take_by_order(file)
        return file.use(columns) if parts is None else parts

    found = class_columns(columns, classes)
    if len(found) == len(classes):
        ordered = [found[index] for index in range(len(classes))]
        return file.use(ordered) if parts is None else pl.DataFrame([parts[n] for n in ordered])
    is_numbered = len(columns) == len(classes) > 1 and all(name.isdigit() for name in columns)
    if len(found) > 1 and not is_numbered:
        lacking = [name for index, name in enumerate(classes) if index not in found]
        raise file.findings.refusal(
            "missing_class_columns",
            f"The file has no column for {counted(len(lacking), 'class')}: {quoted(lacking)}. "
            "Give each class one, as the template does.",
        )
    if is_numbered:
        raise file.findings.refusal(
            "missing_class_columns",
            f"The columns are numbered, but the classes are {quoted(classes, most=30)}. "
            "Name each column for its class.",
        )
    return None


def _take_by_order(file: PredictionFile) -> None:
    """Note unnamed columns if the classes have one natural order, and else flag them."""
    layout, classes = file.layout, file.layout.classes or ()
    keys = [class_key(name) for name in classes]
    is_counted = all(map(NUMBER.fullmatch, keys)) and list(in_order(keys)) == keys
    is_alphabet = len(classes) > 2 and "abcdefghijklmnopqrstuvwxyz".startswith("".join(keys))
    if is_counted or is_alphabet or layout.positive_index() == 1:
        file.findings.note(
            "columns_by_order",
            f"The columns have no names, and were read in this order: {quoted(classes, most=10)}.",
        )
    else:
        file.flag_mistake(
            "unnamed_class_columns",
            "The columns have no names, and a model may keep its classes in any order. Name each "
            f"column for its class: {quoted(classes, most=30)}.",
        )


def class_column_names(layout: Layout) -> list[str]:
    classes = layout.classes or ()
    is_clashing = set(map(names.fold, classes)) & set(map(names.fold, layout.id_columns))
    return [f"p_{name}" if is_clashing else name for name in classes]


def require_probabilities(scores: Floats, file: PredictionFile) -> None:
    """Flag scores outside [0, 1] where a metric, or the default cut at 0.5, needs them within."""
    takes = file.layout.takes()
    if Takes.PROBABILITY in takes:
        cure = "Apply a sigmoid or softmax to logits, and divide percentages by 100."
    elif Takes.CLASS in takes and file.threshold is None and file.layout.takes_scores():
        cure = "To turn other scores into classes, freeze a `threshold` in the pipeline."
    else:
        return
    if scores.min() < 0 or scores.max() > 1:
        outside = ((scores < 0) | (scores > 1)).reshape(len(scores), -1).any(axis=1)
        file.findings.flag(outside, "not_a_probability", "A probability is outside [0, 1]", cure)


def require_rule(file: PredictionFile) -> None:
    """Flag scores without a frozen threshold. A later cut would be tuned on the test set."""
    if file.threshold is None and not file.layout.takes_scores():
        file.findings.problem(
            "needs_threshold",
            "The file holds scores or probabilities, and this test set's metrics take classes "
            f"({quoted(file.layout.classes or (), most=30)}). Send classes, or freeze a "
            "`threshold` in the pipeline, such as 0.5.",
        )


def above_threshold(scores: Floats, file: PredictionFile) -> Bools:
    # In float32, like the digest: predictions that replay each other give the same classes.
    threshold = 0.5 if file.threshold is None else min(max(file.threshold, -1e38), 1e38)
    return scores.astype(np.float32, copy=False) > np.float32(threshold)


def require_soft(scores: Floats | Bools, columns: pl.DataFrame, file: PredictionFile) -> None:
    """Flag what `predict` gives, where a metric takes what `predict_proba` gives.

    A tree's probabilities are 0 and 1 too, but a program writes those with decimals.
    """
    if not file.layout.takes_scores() or not _are_hard(scores, (-1, 0, 1)):
        return
    is_named = columns.width == 1 and names.fold(columns.columns[0]) in names.SCORE
    if not (is_named or any(map(_has_decimals, columns))):
        flag_classes(file)


def _are_hard(scores: Floats | Bools, values: tuple[int, ...]) -> bool:
    return all(np.isin(part, values).all() for part in (scores[:100], scores))


def _has_decimals(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return cells.str.contains(r"\d[.,]\d|\d\.$").any()
    return cells.dtype.is_float()


def flag_classes(file: PredictionFile) -> None:
    layout = file.layout
    metric = _takes_scores(layout)
    wanted = "the positive class" if layout.positive else "each class, in a column of its name"
    file.flag_mistake(
        "hard_labels",
        f"The file holds predicted classes, and {metric.name} takes {metric.takes}. Send the "
        f"probability of {wanted}. If the model knows none but 0 and 1, write 0.0 and 1.0.",
    )


def hard_labels(layout: Layout, scores: Floats | None) -> Iterator[Note]:
    if scores is not None and layout.takes_scores() and _are_hard(scores, (0, 1)):
        name = _takes_scores(layout).name
        yield Note("hard_labels", f"Every probability is 0 or 1. {name} is meant for finer ones.")


def _takes_scores(layout: Layout) -> Metric:
    return next(metric for metric in layout.newest_metrics() if metric.takes != Takes.CLASS)


def best_classes(scores: Floats | Bools) -> Ints:
    return np.asarray(scores.argmax(axis=1), dtype=np.int32)


def summing_to_one(scores: Floats, file: PredictionFile) -> Floats:
    """Return rows of probabilities that add up to 1, or a file of ones would be perfect."""
    sums = scores.sum(axis=1, dtype=np.float64)
    gaps = np.abs(sums - 1)
    is_exact = gaps <= EXACT_SUM
    has_surplus = np.sum(sums - 1, where=is_exact) > _CHANCE_EXCESS * len(sums)
    if file.layout.refuses_mistakes and has_surplus:
        is_exact = gaps == 0  # Rounding errs both ways. A surplus throughout would lower a loss.
    file.findings.flag(
        gaps > ROUNDED_SUM,
        "probability_sum",
        "The probabilities do not add up to 1",
        "Divide each row by its sum, or apply a softmax.",
    )
    if len(rounded := np.flatnonzero(~is_exact & (gaps <= ROUNDED_SUM))):
        scores = np.require(scores, requirements="W")
        scores[rounded] /= sums[rounded, None]
        file.findings.note(
            "probabilities_rescaled",
            f"The probabilities add up to nearly 1 in {counted(len(rounded), 'row')}, "
            "and were divided by their sum.",
        )
    return scores
