"""Partitions, folds and leak checks, on polars frames and numpy arrays.

- `partition` cuts a table into train, dev and test rows and folds, by its `Columns` and a `Rule`.
- `serving_order` shuffles test rows that have no ids.
- `private_rows` picks a competition's private rows.
- `find_dependent_columns` finds ids, inputs or a row order that give the target away.
- `run_strength` measures how alike the labels of neighbouring rows are.
- `are_guessable` tells whether a digest of the labels would be a secret.
- `file_copies` finds the copies among images or audio.
- `find_leaks` checks training data against a test set.
- `same_inputs` and `same_ids` find the rows of a new set that another table has too.

What cannot be done raises `FileRefused`. No message holds a label or quotes a cell.
"""

from holdout_service.splits.arrays import codes, without
from holdout_service.splits.cells import group_keys, joined
from holdout_service.splits.cutting.guessing import are_guessable
from holdout_service.splits.cutting.partitions import (
    Partition,
    partition,
    private_rows,
    serving_order,
)
from holdout_service.splits.images import SIMILAR_IMAGES, file_copies
from holdout_service.splits.rules import Columns, Rule, prose_column
from holdout_service.splits.target_leaks.columns import SORTS, TargetLeak, find_dependent_columns
from holdout_service.splits.target_leaks.runs import (
    Relations,
    agreement_by_value,
    classes_of,
    orders_of,
    run_strength,
    share_in_order,
)
from holdout_service.splits.times import read_times
from holdout_service.splits.train_leaks.comparison import (
    Finding,
    Leaks,
    find_leaks,
    same_ids,
    same_inputs,
)
from holdout_service.splits.units import Units, find_units

__all__ = [
    "SIMILAR_IMAGES",
    "SORTS",
    "Columns",
    "Finding",
    "Leaks",
    "Partition",
    "Relations",
    "Rule",
    "TargetLeak",
    "Units",
    "agreement_by_value",
    "are_guessable",
    "classes_of",
    "codes",
    "file_copies",
    "find_dependent_columns",
    "find_leaks",
    "find_units",
    "group_keys",
    "joined",
    "orders_of",
    "partition",
    "private_rows",
    "prose_column",
    "read_times",
    "run_strength",
    "same_ids",
    "same_inputs",
    "serving_order",
    "share_in_order",
    "without",
]
