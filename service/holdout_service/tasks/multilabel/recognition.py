"""Telling sets of classes from single classes, sequences and lists of documents."""

import re
from collections.abc import Sequence

from holdout.protocol.options import Option
from holdout_service.tables.cells.lists import spread
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import Findings
from holdout_service.tasks.base.classes.names import class_list
from holdout_service.tasks.base.recognition import (
    SAMPLED_ROWS,
    Fit,
    UnreadLabels,
    are_indicators,
    are_mostly_unique,
)


def recognise(labels: UnreadLabels) -> Fit:
    if labels.one_hot_width:
        return Fit.POSSIBLE
    if labels.lone is None:
        return Fit.LIKELY if labels.are_flags else Fit.NO
    if labels.fields is not None:
        return Fit.NO if "text" in labels.fields else Fit.LIKELY
    if labels.plain is None:
        head = labels.lone.head(SAMPLED_ROWS)
        parts = spread(head)
        are_flags = parts is not None and are_indicators(parts)
        are_sequences = labels.lists_with_repeats > len(head) / 5 and not are_flags
        # Lists of mostly unique words are references or documents, which must not be listed.
        is_other = are_sequences or are_mostly_unique(labels.first_items, least=10)
        return Fit.NO if is_other else Fit.LIKELY
    if labels.class_names is None:
        return Fit.NO
    if labels.options.classes is not None:
        return Fit.POSSIBLE
    classes = class_list(as_text(labels.class_names), None, Findings(labels.findings.lines))
    has_blanks = len(labels.lone) < labels.targets.height and not labels.options.drop_unlabelled
    if not _combine_others(classes, has_blanks):
        return Fit.POSSIBLE
    labels.findings.ask(
        "task",
        "Some labels look like lists of the others.",
        Option("task", "multilabel", "to read them as lists, with none in an empty cell"),
        Option("task", "multiclass", "if each cell is one class"),
    )
    return Fit.CERTAIN


def _combine_others(classes: Sequence[str], has_blanks: bool) -> bool:
    """Whether some classes, like `a|b` or `a b`, are lists of those that also occur alone.

    `very good` beside `good` is no list, unless an empty cell suggests a list of none.
    """
    alone = set(classes)
    for separator in (r"\s*[|;,]\s*", r"\s+"):
        parts = [re.split(separator, name) for name in classes]
        lists = [items for items in parts if len(items) > 1]
        whole = sum(alone.issuperset(items) for items in lists)
        partly = sum(not alone.isdisjoint(items) for items in lists)
        is_loose = has_blanks or (separator != r"\s+" and partly > 1)
        # A few words in very many combinations, or in several orders.
        is_combined = len(classes) > 2 * len({item for items in parts for item in items})
        is_shuffled = len({frozenset(items) for items in lists}) < 0.9 * len(lists)
        if (partly if is_loose else whole) > len(lists) / 2 or is_combined or is_shuffled:
            return True
    return False
