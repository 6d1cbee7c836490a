"""Row operations on what passes between a pipeline's steps: arrays, frames, lists and the like."""

from collections.abc import Sequence
from typing import Any

from holdout._models.libraries import is_a


def row_count(data: Any) -> int:
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


def take(data: Any, rows: Any = None) -> Any:
    """Return a copy of some rows, or of all: a step may change its input in place."""
    import numpy as np
    from sklearn.utils import _safe_indexing

    if data is None:
        return None
    taken = _safe_indexing(data, np.arange(row_count(data)) if rows is None else rows)
    # pandas shares its memory where all rows are taken in their order.
    return taken.copy() if is_a(taken, "pandas", "DataFrame", "Series") else taken


def sample(data: Any, most: int) -> Any:
    """Return at most `most` evenly spaced rows."""
    import numpy as np

    rows = row_count(data)
    return take(data, np.linspace(0, rows - 1, min(rows, most)).astype(int))


def stack(parts: Sequence[Any]) -> Any:
    import numpy as np
    import pandas as pd
    from scipy import sparse

    first = parts[0]
    if sparse.issparse(first):
        return sparse.vstack(parts).tocsr()
    if is_a(first, "pandas", "DataFrame", "Series"):
        return pd.concat(parts, ignore_index=True)
    if is_a(first, "polars", "DataFrame", "Series"):
        import polars as pl

        return pl.concat(parts, how="vertical_relaxed" if hasattr(first, "columns") else "vertical")
    if isinstance(first, list):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def are_close(one: Any, other: Any, tolerance: float = 1e-5) -> bool:
    """Whether they agree to `tolerance` times each column's range. NaN equals NaN."""
    import numpy as np
    import pandas as pd
    from scipy import sparse

    if np.shape(one) != np.shape(other):
        return False
    if sparse.issparse(one) or sparse.issparse(other):
        one, other = sparse.csr_array(one, dtype=float), sparse.csr_array(other, dtype=float)
        if not np.isnan(one.data).any():
            return bool(abs(one - other).max() <= tolerance * abs(one).max())
        return np.array_equal(one.indices, other.indices) and are_close(one.data, other.data)
    one, other = np.atleast_1d(np.asarray(one)), np.atleast_1d(np.asarray(other))
    if not np.array_equal(missing := pd.isna(one), pd.isna(other)):
        return False
    try:
        one, other = (np.where(missing, np.nan, values).astype(float) for values in (one, other))
    except (TypeError, ValueError):
        if one.ndim == 1:
            return one[~missing].tolist() == other[~missing].tolist()  # type: ignore[no-any-return]
        return all(are_close(a, b, tolerance) for a, b in zip(one.T, other.T, strict=True))
    finite = np.where(np.isfinite(one), one, 0)
    if not finite.size:
        return True
    # Rounding errors grow with a column's size, and spill into a column that should be all 0.
    rounding = np.abs(finite).max(axis=0) / 100 + np.abs(finite).max() / 10**7
    allowed = tolerance * (np.ptp(finite, axis=0) + rounding)
    with np.errstate(invalid="ignore"):
        return bool(((np.abs(one - other) <= allowed) | (one == other) | missing).all())
