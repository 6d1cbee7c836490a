"""The bytes that labels and predictions are hashed as.

Fingerprints of these are stored, and must match in every later version. So they hold lengths, UTF-8
and IEEE floats, and never a library's own hash or its spelling of a number or a list.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from holdout_service.metrics import Ints, Values
from holdout_service.metrics.sample import blocks
from holdout_service.tables.cells.lists import items_of
from holdout_service.tables.cells.values import as_text


def canonical_bytes(values: Values) -> bytes:
    """Equal bytes for equal values, and different ones otherwise, on any machine.

    >>> canonical_bytes(pl.Series(["ab", "c"]))
    b'2:\\x02\\x00\\x00\\x00\\x01\\x00\\x00\\x00abc'
    """
    if not isinstance(values, pl.Series):
        return (values + 0.0).astype("<f8").tobytes()  # −0 + 0 is 0
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64).to_numpy()
        return canonical_bytes(np.where(np.isnan(numbers), np.nan, numbers))  # NaNs have many bits
    if isinstance(values.dtype, pl.Struct):
        return b"".join(map(canonical_bytes, values.struct.unnest()))
    if isinstance(values.dtype, pl.Array):
        return canonical_bytes(values.arr.to_list())
    if isinstance(values.dtype, pl.List):
        lengths = values.list.len().fill_null(0).to_numpy()
        return _with_lengths(lengths, canonical_bytes(items_of(values)[0]))
    return _with_lengths(*_end_to_end(as_text(values)))


def canonical_pieces(values: Values, order: Ints) -> Iterator[bytes | memoryview]:
    """Yield `canonical_bytes(values[order])`. Text is not copied all at once."""
    if not (isinstance(values, pl.Series) and values.dtype == pl.String):
        yield canonical_bytes(values[order])
        return
    yield _with_lengths(values.str.len_bytes().fill_null(0).to_numpy()[order], b"")
    for rows in blocks(len(order)):
        yield _end_to_end(values.gather(order[rows]))[1]


def _end_to_end(text: pl.Series) -> tuple[Ints, memoryview]:
    """Return the texts' lengths and their bytes, which Arrow's oldest layout holds just so."""
    text = text.fill_null("") if text.has_nulls() else text
    array = text.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, content = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(text) + 1]
    return np.diff(ends), memoryview(content or b"")[ends[0] : ends[-1]]


def _with_lengths(lengths: Ints, content: bytes | memoryview) -> bytes:
    return b"".join((b"%d:" % len(lengths), lengths.astype("<u4").data, content))
