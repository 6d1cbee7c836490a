"""The bytes that labels and predictions are hashed as.

Fingerprints of these are stored, and must match in every later version. So they hold lengths, UTF-8
and IEEE floats, and never a library's own hash or its spelling of a number or a list.
"""

import polars as pl

from holdout_service.metrics import Values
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
        return canonical_bytes(values.cast(pl.Float64).fill_nan(None).to_numpy())
    if isinstance(values.dtype, pl.Struct):
        return b"".join(map(canonical_bytes, values.struct.unnest()))
    if isinstance(values.dtype, pl.Array):
        return canonical_bytes(values.arr.to_list())
    if isinstance(values.dtype, pl.List):
        return _with_lengths(values.list.len(), canonical_bytes(items_of(values)[0]))
    text = as_text(values)
    return _with_lengths(text.str.len_bytes(), text.str.join("").cast(pl.Binary)[0])


def _with_lengths(lengths: pl.Series, content: bytes) -> bytes:
    packed = lengths.fill_null(0).to_numpy().astype("<u4").tobytes()
    return b"%d:%b%b" % (len(lengths), packed, content)
