"""The files that a test set is sent, made from what a script holds.

The set's columns are looked up only where they matter, since that may cost a logged request.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._client.requests import File
from holdout._client.sets import TestSet
from holdout._models.uploads import are_misnumbered, are_shards, as_upload
from holdout._models.uploads.arrays import is_array
from holdout._models.uploads.masks import holds_masks, masks_as_cells
from holdout._models.uploads.splits import as_table, is_pair, shards_of


def prediction_files(
    test_set: TestSet, predictions: Any, ids: Any = None, columns: Sequence[Any] | None = None
) -> list[File]:
    """Return a file for each shard of the predictions."""
    if holds_masks(predictions) and test_set.info["value_type"] == "mask":
        predictions = masks_as_cells(
            predictions, test_set.info["rows"] if ids is None else len(ids)
        )
    shards = predictions if are_shards(predictions) else [predictions]
    if are_misnumbered(shards) and not test_set.info["columns"]["id"]:
        raise InvalidFile(
            "This set matches rows by position, and the shards are not in the order of their "
            "numbers. List them so, or join them into one file if their order is right.",
            cause="shard_order",
        )
    are_files = all(isinstance(shard, str | Path | bytes) for shard in shards)
    id_columns = () if are_files else test_set.info["columns"]["id"]
    return [as_upload(shard, ids=ids, id_columns=id_columns, columns=columns) for shard in shards]


def training_files(test_set: TestSet, train: Any) -> list[File]:
    """Return a file for each shard of the features. An array's columns are named as in a split."""
    features = train[0] if is_pair(train) else train
    if is_array(features) and "x0" in (test_set.info["columns"]["inputs"] or ()):
        return [as_table(features, {})]
    return [as_upload(shard) for shard in shards_of(features)]


def fixes_file(test_set: TestSet, fixes: Any) -> File:
    """Return an amendment's corrections. On a set without ids, a dict's keys are row numbers."""
    ids = test_set.info["columns"]["id"] or (["row"] if isinstance(fixes, Mapping) else [])
    fixes = masks_as_cells(fixes) if test_set.info["value_type"] == "mask" else fixes
    return as_upload(fixes, id_columns=ids)
