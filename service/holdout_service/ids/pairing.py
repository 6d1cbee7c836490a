"""For each of a file's ids, its row among the sealed ones."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from holdout_service.metrics import Ints
from holdout_service.metrics.sample import blocks
from holdout_service.splits.arrays import Hashes, hashes

UNKNOWN = -1


def pair_by_hash(keys: pl.Series, sealed: pl.Series) -> Ints:
    """Pair up the same ids in another order, several times faster than a join on text.

    Both sides are sorted by a hash with the row's number in its low bits. Where the rest of a
    pair's hashes differ, or another id has them too, the row stays UNKNOWN, for the exact look-up.
    """
    positions = np.full(len(keys), UNKNOWN, dtype=np.int32)
    if len(keys) != len(sealed):
        return positions
    low_bits = np.uint64(2 ** len(keys).bit_length() - 1)

    def by_hash(side: pl.Series) -> Hashes:
        packed = hashes(side)
        for rows in blocks(len(side)):
            packed[rows] &= ~low_bits
            packed[rows] |= np.arange(*rows.indices(len(side)), dtype=np.uint64)
        packed.sort()
        return packed

    # numpy and polars let go of the interpreter's lock, so the two sides take a core each.
    with ThreadPoolExecutor(1) as pool:
        of_sealed = pool.submit(by_hash, sealed)
        ours, theirs = by_hash(keys), of_sealed.result()
    is_apart = np.ones(len(keys) + 1, np.bool_)  # from the sealed id before it
    for rows in blocks(len(keys) - 1):
        is_apart[1:-1][rows] = (theirs[1:][rows] ^ theirs[:-1][rows]) > low_bits
    for rows in blocks(len(keys)):
        is_pair = (ours[rows] ^ theirs[rows]) <= low_bits
        is_pair &= is_apart[:-1][rows] & is_apart[1:][rows]
        paired = (theirs[rows] & low_bits).astype(np.int32)
        paired[~is_pair] = UNKNOWN
        positions[(ours[rows] & low_bits).view(np.int64)] = paired
    return positions


def look_up(keys: pl.Series, sealed: pl.Series) -> Ints:
    rows = sealed.to_frame("key").with_row_index("row")
    if len(keys) < len(sealed) / 10:
        rows = rows.filter(pl.col("key").is_in(keys.implode()))
    found = keys.to_frame("key").join(rows, on="key", how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy()
