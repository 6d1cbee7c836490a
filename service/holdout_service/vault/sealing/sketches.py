"""A sketch of a set's rows, which tells whether most of them come back and not whether one does.

It is a Bloom filter under randomised response. Each sampled row sets one bit, which the vault's key
picks, and then every bit is flipped by chance. The chance is as near a half as the number of rows
allows, so one row shifts the odds of a sketch only a little, even for whoever knows all others.
"""

import base64
import hashlib
import math
import secrets
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdout_service import splits, work
from holdout_service.datasets import Labels
from holdout_service.ids.row_ids import keys_of
from holdout_service.metrics import Ints
from holdout_service.metrics.sample import blocks
from holdout_service.splits.stacks import by_column, stacks
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema.base import Json
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.history import HistoryTask
from holdout_service.vault.sealing.serving import Tables

Hashes = NDArray[np.uint64]

_BITS, _SAMPLED_ROWS, _FEWEST_ROWS = 2**17, 8192, 60
_LEAST_NOISE = 0.1  # odds of 9 to 1
# In standard errors above a table that shares half the rows: the same table, and a match.
_SIGNAL, _THRESHOLD = 12, 4.5
_BYTES_PER_ROW = 80


@dataclass(frozen=True, repr=False)
class RowHashes:
    """A hash of each test row, in groups. Chance puts at most half of an even mix in a sketch."""

    groups: Sequence[Hashes]
    others: Sequence[Hashes] = ()  # of training and dev rows

    def tested(self, below: int) -> Hashes:
        sampled = [np.sort(group[group <= below]) for group in self.groups]
        each = min(*map(len, sampled), _SAMPLED_ROWS)
        return np.concatenate([group[:each] for group in sampled])


def input_hashes(tables: Tables) -> RowHashes | None:
    """Hash the rows' features, whatever their ids, their order and the file's format."""
    layout = tables.labels.layout
    features = splits.without(tables.inputs_or_ids(), layout.id_columns)
    if not features.width or isinstance(TASKS[layout.task], HistoryTask):  # Its inputs recur.
        return None
    parts = [tables.parts[part] for part in ("train", "dev") if part in tables.parts]
    parts = [part for part in parts if {*features.columns} <= {*part.columns}]
    work.reserve("recognising rows", _BYTES_PER_ROW * sum(map(len, [features, *parts])))
    hashes = np.concatenate(
        [_hashes([part[name] for name in features.columns]) for part in (features, *parts)]
    )
    # Of rows that occur once, a fresh sample of the same population has at most 1/e again.
    _, places, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    is_lone, is_test = counts[places] == 1, np.arange(len(hashes)) < features.height
    return RowHashes([hashes[is_lone & is_test]], [hashes[is_lone & ~is_test]])


def label_hashes(tables: Tables, others: Iterable[Labels] = ()) -> RowHashes:
    """Hash each label with its row's id in the file, or with its position."""
    test = tables.labels
    work.reserve("recognising rows", _BYTES_PER_ROW * len(test.ids))
    labels, hashes = _label_hashes(test, (tables.former_ids or test.ids).frame())
    # Unrelated sets may number their rows alike, and agree on a common label. But no row of
    # theirs has a label from both of two groups.
    _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    cut = np.abs(counts[order].cumsum() - len(labels) / 2).argmin()
    is_common = np.isin(places, order[: cut + 1])
    rest = [_label_hashes(part, part.ids.frame())[1] for part in others]
    return RowHashes([hashes[is_common], hashes[~is_common]], rest)


def sketch_of(key: bytes, versions: Sequence[RowHashes]) -> Json | None:
    """Return one sketch of all versions' rows, or None if too few can be told from others."""
    rows = np.unique(np.concatenate([part for v in versions for part in (*v.groups, *v.others)]))
    # Powers of two, so that these two numbers say next to nothing of one row either.
    below = 2 ** (64 - math.ceil(math.log2(max(1, len(rows) / _SAMPLED_ROWS)))) - 1
    if (tested := len(versions[0].tested(below))) < _FEWEST_ROWS:
        return None
    noise = max(_LEAST_NOISE, (1 - _SIGNAL / math.sqrt(2 ** (tested.bit_length() - 1))) / 2)
    bits = _draws(_BITS) < noise
    bits[np.unique(_places(key, rows[rows <= below]))] ^= True
    packed = base64.b64encode(np.packbits(bits).tobytes()).decode()
    return {"bits": packed, "noise": noise, "below": f"{below:x}"}


def recognises(key: bytes, sketch: Json, rows: RowHashes) -> bool:
    """Whether more than half of these test rows are shown to be in the sketch."""
    bits = np.unpackbits(np.frombuffer(base64.b64decode(sketch["bits"]), np.uint8))
    found = bits[np.unique(_places(key, rows.tested(int(sketch["below"], 16))))]
    by_half = (bits.mean() + 1 - sketch["noise"]) / 2
    return bool(found.sum() - by_half * len(found) > _THRESHOLD * math.sqrt(len(found)) / 2)


def _draws(count: int) -> NDArray[np.float64]:
    """Nobody may be able to repeat them, or the noise could be taken off."""
    return np.frombuffer(secrets.token_bytes(4 * count), np.uint32) / 2**32


def _places(key: bytes, rows: Hashes) -> Ints:
    own = fingerprint(key, "sketch")
    digests = (hashlib.blake2s(row.to_bytes(8), key=own).digest() for row in rows.tolist())
    return np.array([int.from_bytes(digest[:4]) % _BITS for digest in digests], np.int64)


def _label_hashes(labels: Labels, ids: pl.DataFrame) -> tuple[Hashes, Hashes]:
    """Return the hashes of the labels alone, and with their ids."""
    layout, count = labels.layout, len(labels.ids)
    values = TASKS[layout.task].canonical_labels(layout, labels.answers.truth.values)
    if isinstance(values, pl.Series):
        alone = _hashes([values.alias("label")])
    else:
        alone = _hashes(pl.from_numpy(values.reshape(count, -1), orient="row").get_columns())
    keys = as_text(keys_of(ids)) if ids.width else pl.int_range(count, eager=True)
    return alone, _mixed(alone + _hashes([keys.alias("id")]))


def _hashes(columns: Sequence[pl.Series]) -> Hashes:
    """Stored sketches rest on these, so no library's own hash will do."""
    salts = _mixed(_of_texts([names.fold(column.name).encode() for column in columns]))
    total = np.zeros(len(columns[0]), np.uint64)
    # How times and bytes are spelled depends on their whole column, so they are not stacked so.
    spelled = (as_text(c) if c.dtype in (pl.Datetime, pl.Binary) else c for c in columns)
    for places, stack in stacks(spelled):
        if stack.dtype.is_numeric():
            numbers = by_column(stack.cast(pl.Float32), len(places))
            cells = np.where(np.isnan(numbers), 0, (numbers + 0).view(np.uint32) + np.uint64(1))
        else:
            texts = as_text(stack).fill_null("").cast(pl.Binary)
            pieces = [_of_texts(texts[rows].to_list()) for rows in blocks(len(texts))]
            cells = np.concatenate(pieces).reshape(len(places), -1)
        total += _mixed(cells + salts[places, None]).sum(axis=0)
    return total


def _of_texts(texts: Sequence[bytes]) -> Hashes:
    return np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts))


def _mixed(numbers: NDArray[Any]) -> Hashes:
    """SplitMix64's last step."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers
