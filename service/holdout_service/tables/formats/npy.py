"""NumPy's .npy, viewed in place. Arrays of objects are pickles, and are never opened."""

import io
import math

import numpy as np
import polars as pl
from numpy.lib import format as npy

from holdout_service.messages import refused
from holdout_service.tables.faults import no_rows
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table, with_header

_LONGEST_HEADER = 2**16


def read(data: bytes | bytearray, reading: Reading) -> Table:
    head = io.BytesIO(data[:_LONGEST_HEADER])
    is_first_version = npy.read_magic(head) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(head)
    if dtype.hasobject:
        raise refused(
            "pickle",
            "The .npy file holds Python objects, which are a pickle and are never opened. "
            "Save array.astype(str) or array.astype(float).",
        )
    if not shape or sum(length > 1 for length in shape[1:]) > 1 or dtype.kind not in "biufUSV":
        raise refused(
            "array_shape",
            "The .npy file must hold real numbers or text, of shape (rows,) or (rows, columns).",
        )
    rows, width = shape[0], math.prod(shape[1:])
    if min(shape) < 1:
        raise no_rows()
    reading.require_shape(rows, width)
    reading.require_size(rows * width * dtype.itemsize)

    array = np.frombuffer(data, dtype, rows * width, head.tell())
    if dtype.names:
        fields = {str(n): _series(array[name]) for n, name in enumerate(dtype.names)}
        return with_header(Table.of_rows(pl.DataFrame(fields)), dtype.names)
    matrix = array.reshape((rows, width), order="F" if is_fortran else "C")
    frame = pl.DataFrame({str(n): _series(cells) for n, cells in enumerate(matrix.T)})
    return Table.of_rows(frame, has_header=False)


def _series(array: np.typing.NDArray[np.generic]) -> pl.Series:
    if array.dtype.kind in "US":
        texts = array.astype(array.dtype.newbyteorder("="))
        if array.dtype.kind == "U":  # numpy and polars both take the code points on trust.
            texts.tobytes().decode("utf-32-le" if np.little_endian else "utf-32-be")
        return pl.Series(texts).cast(pl.String).str.strip_chars()
    if array.dtype.kind == "f":
        return pl.Series(array.astype(np.float32 if array.itemsize <= 4 else np.float64))
    return pl.Series(array.astype(array.dtype.newbyteorder("=")))
