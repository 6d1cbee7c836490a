"""For each of a file's ids, its row among the sealed ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from holdout_service.metrics import Ints

UNKNOWN = -1


def pair_by_hash(keys: pl.Series, sealed: pl.Series) -> Ints:
    """Pair up the same ids in another order, several times faster than a join on text.

    Both sides are sorted by a hash with the row's number in its low bits. Where a second hash of
    a pair differs, the row stays UNKNOWN, for the exact look-up.
    """
    positions = np.full(len(keys), UNKNOWN, dtype=np.int32)
    if len(keys) != len(sealed):
        return positions
    low_bits = np.uint64(2 ** len(keys).bit_length() - 1)
    numbers = np.arange(len(keys), dtype=np.uint32)

    def by_hash(side: pl.Series) -> Ints:
        packed = side.hash(1).to_numpy() & ~low_bits
        packed |= numbers
        packed.sort()
        packed &= low_bits
        return np.asarray(packed.view(np.int64))

    # numpy and polars let go of the interpreter's lock, so the two sides take a core each.
    with ThreadPoolExecutor(1) as pool:
        sealed_order = pool.submit(by_hash, sealed)
        key_order = by_hash(keys)
        positions[key_order] = sealed_order.result()
    positions[sealed.hash(2).to_numpy().take(positions) != keys.hash(2).to_numpy()] = UNKNOWN
    return positions


def look_up(keys: pl.Series, sealed: pl.Series) -> Ints:
    rows = sealed.to_frame("key").with_row_index("row")
    if len(keys) < len(sealed) / 10:
        rows = rows.filter(pl.col("key").is_in(keys.implode()))
    found = keys.to_frame("key").join(rows, on="key", how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
