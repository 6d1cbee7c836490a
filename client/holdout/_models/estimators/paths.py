"""Calling a function from the paths of images or audio to their predictions."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.tables import Table
from holdout.protocol.media import FILE_COLUMN

Predict = Callable[[list[Path]], Any]


def predict_files(
    info: Json, predict: Predict, rows: Table, columns: Sequence[str] | None
) -> tuple[Any, dict[str, Any]]:
    """Return the predictions, and the arguments that go with them."""
    try:
        values = predict([Path(path) for path in rows[FILE_COLUMN]])
    except Exception as error:
        raise InvalidPipeline(
            f"The function failed to predict, and no look was spent. It was given a list of "
            f"{len(rows):,} paths, and raised {type(error).__name__}: {error}",
            cause="predict_failed",
        ) from error
    classes, shape = info["classes"] or [], list(getattr(values, "shape", ()))
    if columns is None and len(shape) == 2 and shape[1] > 1 and classes != sorted(classes):
        raise InvalidPipeline(
            f"The set's classes are in the order {classes[:5]}…, and their folders sort as "
            f"{sorted(classes)[:5]}…. Name the order of the function's scores in columns=.",
            cause="output_order",
        )
    ids = {name: rows[name] for name in info["columns"]["id"]}
    keys = next(iter(ids.values())) if len(ids) == 1 else list(zip(*ids.values(), strict=True))
    return values, {"ids": keys or None, "columns": columns}
