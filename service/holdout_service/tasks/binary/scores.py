"""Reading a binary task's scores: a column for the positive class, or one for each."""

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.metrics import Bools, Floats, Predicted, Takes
from holdout_service.tables import names
from holdout_service.tables.cells.numbers import as_numbers, finite_numbers
from holdout_service.tables.faults import quoted
from holdout_service.tasks.base.classes import score_columns as scoring
from holdout_service.tasks.base.classes.names import NO_CLASS, class_indexes, named_class
from holdout_service.tasks.base.prediction_file import CONFIDENCE, PredictionFile


def are_scores(cells: pl.Series, file: PredictionFile) -> bool:
    """Whether a binary task's lone column holds scores, rather than classes right or wrong."""
    classes = file.layout.classes or ()
    if file.layout.takes_scores() and _are_certainties(cells, file):
        return True
    for part in (cells.head(10), cells):
        is_other = (class_indexes(part, classes) == NO_CLASS) & part.is_not_null().to_numpy()
        numbers = as_numbers(part.filter(is_other)).drop_nulls()
        if len(numbers) > is_other.sum() / 2:
            is_fraction = (numbers.fill_nan(0) % 1 != 0).any()
            if file.layout.takes_scores() or is_fraction:
                return True
    return False


def _are_certainties(cells: pl.Series, file: PredictionFile) -> bool:
    """Whether the cells are 0s and 1s that say the same as classes and as probabilities."""
    layout = file.layout
    for part in (cells.head(10), cells):
        if not np.isin(numbers := as_numbers(part).to_numpy(), (0, 1)).all():
            return False
        is_scored = class_indexes(part, layout.classes or ()) == layout.scored_index()
        if not np.array_equal(numbers, is_scored):
            return False
    return True


def of_lone_column(cells: pl.Series, file: PredictionFile) -> Predicted:
    _require_positive(cells.name, file)
    scores = finite_numbers(cells.to_frame(), file.findings)[:, 0]
    scoring.require_soft(scores, cells.to_frame(), file)
    return _of_binary_scores(_for_positive_class(scores, cells.name, file), file)


def _require_positive(column: str, file: PredictionFile) -> None:
    layout = file.layout
    classes, positive = layout.classes or (), layout.positive_index()
    is_target = names.fold(column) == names.fold(layout.prediction_column())
    named = NO_CLASS if is_target else named_class(column, classes)
    if positive is None:
        file.findings.problem(
            "missing_class_columns",
            f"This test set has no positive class for a lone score to point to. Send classes, or "
            f"a column of probabilities for each of {quoted(classes)}.",
        )
    elif named not in (NO_CLASS, positive):
        file.findings.problem(
            "negative_class_column",
            f"The column is named {quoted([column])}, but a lone score is for the positive class, "
            f"{quoted([classes[positive]])}. Send that class's, or call the column 'prediction'.",
        )


def _for_positive_class(scores: Floats, column: str, file: PredictionFile) -> Floats:
    """Return the positive class's score for each row.

    A column of predicted classes beside the scores shows what they are for, or that it is unclear.
    """
    if len(file.columns) < 2 or file.findings.problems or not (beside := _classes_beside(file)):
        return scores
    name, is_positive = beside
    positives, negatives = scores[is_positive], scores[~is_positive]
    is_cut = positives.min(initial=np.inf) > negatives.max(initial=-np.inf)
    agrees = np.array_equal(scoring.above_threshold(scores, file), is_positive)
    may_be_confidences = scores.min() >= 0.5 and scores.max() <= 1 and len(negatives) > 0
    as_they_are = Option("column", column, "to take them as the positive class's scores")

    if agrees:
        return scores
    if may_be_confidences and (not is_cut or names.fold(column) in CONFIDENCE):
        file.findings.note(
            "confidences",
            f"Each score was read as the confidence in the class in {quoted([name])}.",
        )
        return np.where(is_positive, scores, 1 - scores)
    if may_be_confidences:
        file.findings.ask(
            "confidences_or_scores",
            f"No score is below 0.5, so each may be the confidence in the class in "
            f"{quoted([name])}. If so, call their column 'confidence'.",
            as_they_are,
        )
    elif len(positives) and len(negatives) and positives.max() < negatives.min():
        file.findings.ask(
            "negative_class_column",
            f"The scores are lowest where {quoted([name])} has the positive class, so they seem to "
            "be for the other class.",
            as_they_are,
        )
    elif is_cut and Takes.CLASS in file.layout.takes():
        file.findings.ask(
            "other_threshold",
            f"The classes in {quoted([name])} come from another threshold than the one that would "
            "be applied to the scores. Freeze that `threshold` in the pipeline.",
            Option("column", column, "to ignore those classes"),
        )
    return scores


def _classes_beside(file: PredictionFile) -> tuple[str, Bools] | None:
    """Return a column of predicted classes, and the rows in which it has the positive one."""
    layout = file.layout
    wanted = names.PREDICTION | {"label", "class", names.fold(layout.prediction_column())}
    for name in file.table.named(wanted):
        indexes = class_indexes(file.table.frame[name], layout.classes or ())
        if NO_CLASS not in indexes:
            return name, indexes == layout.scored_index()
    return None


def _of_binary_scores(scores: Floats, file: PredictionFile) -> Predicted:
    scoring.require_rule(file)
    scoring.require_probabilities(scores, file)
    is_scored = scoring.above_threshold(scores, file)
    indexes = is_scored if file.layout.scored_index() == 1 else ~is_scored
    return Predicted(indexes.astype(np.int32), scores.astype(np.float64, copy=False))


def of_two_columns(scores: Floats, file: PredictionFile) -> Predicted:
    layout = file.layout
    if layout.positive is None and file.threshold not in (None, 0.5):
        file.findings.problem(
            "needs_positive",
            "The spec's threshold needs a positive class, and this test set has none. "
            "Send classes.",
        )
    scored = layout.scored_index()
    if (
        np.abs(scores.sum(axis=1) - 1).max() <= scoring.ROUNDED_SUM
        or Takes.PROBABILITY in layout.takes()
    ):
        return _of_binary_scores(scores[:, scored].clip(0, 1), file)
    # Of two logits, only the difference says anything.
    margins = scores[:, scored].astype(np.float64) - scores[:, 1 - scored]
    if file.threshold is not None and Takes.CLASS in layout.takes():
        file.findings.problem(
            "not_a_probability",
            "The spec's threshold needs one score a row, or two probabilities that add up to 1.",
        )
    scoring.require_rule(file)
    return Predicted(scoring.best_classes(scores), margins)
