"""Training images or audio in a leak check. Only their fingerprints are compared, and none kept."""

import io
from collections.abc import Mapping

import numpy as np
import polars as pl

from holdout.protocol.media import FILE_COLUMN, THUMBNAIL_COLUMN
from holdout.protocol.media.images import THUMBNAIL_BYTES
from holdout_service import datasets, splits, work
from holdout_service.datasets.files.archives import open_archive
from holdout_service.datasets.files.collection import Collection
from holdout_service.limits import Limits
from holdout_service.messages import refused
from holdout_service.tables.faults import sanitise_errors
from holdout_service.vault.core.files import StoredFiles

_BYTES_PER_IMAGE = 2000


@sanitise_errors
def as_fingerprints(data: bytes, limits: Limits) -> bytes:
    """Return a zip file's images or audio as the table that a client sends. All else stays."""
    if (archive := open_archive(io.BytesIO(data), limits)) is None:
        return data
    collection = Collection()
    found = collection.fingerprints(range(len(collection.add(archive))))
    thumbnails = pl.Series([each.thumbnail for each in found], dtype=pl.Binary).bin.encode("base64")
    table = {FILE_COLUMN: [each.key for each in found], THUMBNAIL_COLUMN: thumbnails}
    return datasets.write_table(pl.DataFrame(table), "parquet")


def number_copies(
    train: pl.DataFrame, parts: Mapping[str, pl.DataFrame], files: StoredFiles, *, only_exact: bool
) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """Return all tables with a number for each file, which its copies share."""
    if not {FILE_COLUMN, THUMBNAIL_COLUMN} <= set(train.columns):  # Mere names tell nothing.
        return splits.without(train, [FILE_COLUMN]), dict(parts)
    tables = [*parts.values(), train]
    keys = pl.concat([table[FILE_COLUMN].cast(pl.String) for table in tables])
    work.reserve("copies", len(keys) * _BYTES_PER_IMAGE)
    seen: list[bytes] = []
    if not only_exact:
        seen = files.thumbnails(keys[: len(keys) - train.height].to_list())
        seen += _thumbnails(train[THUMBNAIL_COLUMN])
    numbers = pl.Series(FILE_COLUMN, splits.file_copies(keys, seen))
    starts = np.cumsum([0, *map(len, tables)]).tolist()
    *own, train = (
        table.with_columns(numbers.slice(start, table.height))
        for table, start in zip(tables, starts, strict=False)
    )
    return train.drop(THUMBNAIL_COLUMN), dict(zip(parts, own, strict=True))


def _thumbnails(cells: pl.Series) -> list[bytes]:
    found = cells.cast(pl.String, strict=False).fill_null("").str.decode("base64", strict=False)
    sizes = [0, THUMBNAIL_BYTES, 2 * THUMBNAIL_BYTES]
    if not found.bin.size().is_in(sizes).fill_null(False).all():
        message = f"{THUMBNAIL_COLUMN!r} holds no thumbnails. Send the files themselves."
        raise refused("wrong_type", message)
    return found.to_list()
