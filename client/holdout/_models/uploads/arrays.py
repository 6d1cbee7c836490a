"""Tensors, sparse matrices and lists of batches, as numpy arrays of one or two dimensions."""

import math
from collections.abc import Sequence
from typing import Any

from holdout._client.errors import InvalidFile
from holdout._models.libraries import installed, is_a

_MAX_DENSE_BYTES = 2**31


def is_array(data: object) -> bool:
    """Whether `data` is an array of any library, leaving out those that name their columns."""
    if is_a(data, "scipy.sparse", "spmatrix", "sparray"):
        return True
    named = (
        is_a(data, "pandas", "DataFrame", "Series", "Index")
        or is_a(data, "polars", "DataFrame", "Series")
        or is_a(data, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray")
    )
    return not named and hasattr(type(data), "__array__")


def as_array(data: Any) -> Any:
    """Return shape (rows,) or (rows, k) with k > 1, or a list where numpy cannot hold it."""
    if is_a(data, "torch", "Tensor") and not installed("numpy"):
        return (data.squeeze(1) if data.ndim == 2 else data).tolist()
    array = to_numpy(data)
    if array.ndim > 1 and math.prod(array.shape[1:]) == 1:
        array = array.reshape(len(array))
    if array.ndim not in (1, 2):
        raise InvalidFile(
            f"Expected an array of shape (rows,) or (rows, columns), but got {array.shape}. "
            "Give one row for each example, as array.reshape(rows, -1) does. "
            "To seal masks, name their task."
        )
    if array.dtype.kind == "c":
        raise InvalidFile("The array holds complex numbers. Pass real ones, such as array.real.")
    return array.tolist() if is_a(array, "numpy.ma", "MaskedArray") else array


def join_batches(parts: Sequence[Any], rows: int | None) -> Any:
    """Join arrays that are each a batch or each a row. `rows` settles which, if it is known."""
    if not installed("numpy"):
        values = [as_array(part) if part.ndim else [part.item()] for part in parts]
        is_rows = parts[0].ndim == 1 and rows == len(parts)
        return values if is_rows else [value for batch in values for value in batch]

    import numpy as np

    arrays = [to_numpy(part) for part in parts]
    if len({array.shape[1:] for array in arrays}) > 1:
        raise InvalidFile("The batches differ in their columns. Give each the same shape.")
    if all(array.ndim == 1 for array in arrays):
        are_tensors = not is_a(parts[0], "numpy", "ndarray")
        if len(arrays) == rows or (rows is None and _look_like_rows(arrays, are_tensors)):
            return [array.tolist() for array in arrays]
    return as_array(np.concatenate([np.atleast_1d(array) for array in arrays]))


def _look_like_rows(arrays: Sequence[Any], are_tensors: bool) -> bool:
    *full, last = (len(array) for array in arrays)
    if len(set(full)) > 1 or (full and last > full[0]):
        return True  # No loader makes such batches.
    if not full or last < full[0]:
        return False
    are_probabilities = all(
        array.dtype.kind == "f" and abs(array.sum() - 1) < 0.01 for array in arrays
    )
    return are_probabilities or not are_tensors


def to_numpy(data: Any) -> Any:
    import numpy as np

    if is_a(data, "torch", "Tensor"):
        data = data.detach().cpu().to_dense()
        # numpy has no bfloat16, and float32 holds every narrower float exactly.
        data = (data.float() if data.is_floating_point() and data.itemsize < 4 else data).numpy()
    elif is_a(data, "scipy.sparse", "spmatrix", "sparray"):
        if math.prod(data.shape) * data.dtype.itemsize > _MAX_DENSE_BYTES:
            raise InvalidFile(
                f"A sparse matrix of shape {data.shape} is over 2 GiB as a table. "
                "Pass the raw inputs, or a list of classes for each row."
            )
        data = data.toarray()
    array = data if is_a(data, "numpy.ma", "MaskedArray") else np.asarray(data)
    if array.dtype.name in ("float16", "bfloat16"):
        return array.astype(np.float32)
    return (
        array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.dtype.kind in "iuf"
        else array
    )
