"""What `train=` tells about the rows that a model was fitted on."""

import os
from dataclasses import dataclass
from typing import Any

from holdout._client.files import local_path
from holdout._models.libraries import is_a
from holdout._models.tables import Table
from holdout._models.uploads import are_shards
from holdout._models.uploads.arrays import is_array
from holdout._models.uploads.columns import is_frame
from holdout._models.uploads.splits import column_names, is_pair

_SAMPLE_ROWS = 500


def as_pandas(rows: Any) -> Any:
    """Convert a frame of any library to pandas."""
    if is_a(rows, "pandas", "DataFrame"):
        return rows
    return (rows.collect() if is_a(rows, "polars", "LazyFrame") else rows).to_pandas()


def read_rows(path: Any) -> Any:
    """Read a CSV or Parquet file with pandas' defaults. Return None for anything else."""
    import pandas as pd

    if not isinstance(path, str | os.PathLike):
        return None
    file = local_path(path)
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet}.get(file.suffix.lower())
    try:
        return read(file) if read else None
    except (OSError, ValueError, ImportError):
        return None


@dataclass(frozen=True)
class Training:
    """`x` is a pandas or polars frame, an array, or None where nothing is known, as of a path."""

    x: Any = None
    target_names: list[str] | None = None
    is_column: bool = False
    """The model was fitted on a Series, not on a frame."""

    @classmethod
    def of(cls, train: Any) -> "Training":
        if isinstance(train, Training):
            return train
        x, y = train[:2] if is_pair(train) else (train[0] if are_shards(train) else train, None)
        names = column_names(y) if is_frame(y) else None
        if is_column := is_a(x, "pandas", "Series") or is_a(x, "polars", "Series"):
            x = x.to_frame()
        if is_frame(x) and not is_a(x, "polars", "DataFrame"):
            x = as_pandas(x)
        return cls(x if is_frame(x) or is_array(x) else None, names, is_column)

    @property
    def columns(self) -> list[str] | None:
        return column_names(self.x) if is_frame(self.x) else None

    def sample(self, columns: list[str]) -> Any:
        """Return evenly spaced rows as a pandas frame, or None if they lack one of `columns`."""
        if not set(columns) <= set(self.columns or ()):
            return None
        return as_pandas(self.x[:: max(1, len(self.x) // _SAMPLE_ROWS)]).rename(columns=str)

    def outline(self, without: list[str]) -> Any:
        """Return as little of `x` as shows its types: a row for each kind of value in a column."""
        import numpy as np

        if is_a(self.x, "polars", "DataFrame"):
            kept = self.x.drop(without, strict=False)
            rows = {pick() for gaps in map(_gaps, kept) for pick in (gaps.arg_min, gaps.arg_max)}
            return kept[sorted(rows)].rechunk()
        if not is_frame(self.x):
            dtype = getattr(self.x, "dtype", None)
            return np.empty(0, dtype) if isinstance(dtype, np.dtype) else None
        kept = self.x.drop(columns=without, errors="ignore").reset_index(drop=True)
        texts = (column.astype(object) for _, column in kept.items() if column.dtype.kind == "O")
        rows = {row for column in texts for row in column.map(type).drop_duplicates().index}
        return kept.loc[sorted(rows | {0})].reset_index(drop=True).copy()


def _gaps(column: Any) -> Any:
    return column.is_null()


def training_rows(train: Any) -> int | None:
    """Count the training rows. Return None if some are not in memory."""
    parts = train[:1] if is_pair(train) else train if are_shards(train) else [train]
    counts = [_rows(part) for part in parts]
    return None if None in counts else sum(filter(None, counts))


def _rows(data: Any) -> int | None:
    if hasattr(type(data), "shape"):
        return int(data.shape[0])
    return len(data) if isinstance(data, list | Table) else None
