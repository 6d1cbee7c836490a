"""Finding each row of a file among a test set's rows, by id or by position."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from holdout_service.frames import names
from holdout_service.frames.cells import as_text
from holdout_service.frames.faults import SHOWN, Findings, counted, quoted
from holdout_service.frames.ids import KEY_JOINER, RowIds, id_text, keys_of, public_order
from holdout_service.frames.respelling import comparable
from holdout_service.frames.tables.table import Table
from holdout_service.metrics import Bools, Ints, Values

UNKNOWN = -1
# A float holds 15 digits. Longer ids come back with an exponent or a point, or ending in 0.
ROUNDED = r"^\d[.,]?\d*[eE]\+?\d\d$|^\d{16,}\.0$"
_ZEROED = r"^\d{15,}0$"


@dataclass(frozen=True, eq=False, repr=False)
class Matched:
    """Where each row of a file belongs."""

    ids: RowIds
    id_columns: tuple[str, ...]  # as the file calls them
    keys: pl.Series | None
    positions: Ints  # for each row of the file, its sealed row or UNKNOWN
    is_in_order: bool = False

    @cached_property
    def sources(self) -> Ints:
        """For each sealed row, its first row in the file, or UNKNOWN."""
        sources = np.full(len(self.ids) + 1, UNKNOWN, dtype=np.int32)
        sources[self.positions[::-1]] = np.arange(len(self.positions), dtype=np.int32)[::-1]
        return sources[:-1]

    def missing(self) -> tuple[int, str]:
        """How many sealed rows the file lacks, and the first of their ids."""
        rows = np.flatnonzero(self.sources == UNKNOWN)
        if not len(rows) or not self.id_columns:
            return len(rows), ""
        lacking = self.ids.take(rows)
        return len(rows), _shown(keys_of(lacking.columns[public_order(lacking)[: SHOWN + 1]]))

    def flag_missing(self, findings: Findings) -> None:
        if self.is_in_order:
            return
        count, shown = self.missing()
        if count:
            message = f"The file lacks {counted(count, 'id')}: {shown}. Give each id a row."
            findings.problem("missing_ids", message, count)

    def flag_unknown(self, findings: Findings) -> None:
        if self.is_in_order or self.keys is None:
            return
        rows = np.flatnonzero(self.positions == UNKNOWN)
        keys = self.keys[rows]
        findings.flag(rows[keys.is_null().to_numpy()], "empty_id", "The id is empty", "Give one.")
        is_rounded = keys.str.contains(f"{ROUNDED}|{_ZEROED}").fill_null(False)
        flag_rounded(rows[is_rounded.to_numpy()], findings)
        is_other = keys.is_not_null() & ~is_rounded
        findings.flag(
            rows[is_other.to_numpy()],
            "unknown_ids",
            "The id is not in the test set",
            f"Remove or correct {_shown(keys.filter(is_other))}; the template lists every id.",
        )

    def repeats(self) -> tuple[Ints, Ints]:
        """The file's rows whose id came before, and the first row with each of those ids."""
        is_known = self.positions != UNKNOWN
        if np.count_nonzero(is_known) == np.count_nonzero(self.sources != UNKNOWN):
            return self.positions[:0], self.positions[:0]
        known = np.flatnonzero(is_known)
        firsts = self.sources[self.positions[known]]
        return known[firsts != known], firsts[firsts != known]


def flag_rounded(rows: Ints, findings: Findings) -> None:
    findings.flag(
        rows,
        "rounded_ids",
        "A spreadsheet or a float column has rounded the id",
        "Write the file again with the ids as text.",
    )


def collapse_repeats(
    parts: list[Values], later: Ints, firsts: Ints, findings: Findings, what: str
) -> None:
    """Note the repeats of an id that agree with its first row, and flag those that do not."""
    if not len(later):
        return
    differ = np.zeros(len(later), dtype=np.bool_)
    for part in parts:
        differ |= _differ(part[later], part[firsts])
    findings.flag(
        later[differ],
        "repeated_ids",
        f"An id is repeated with different {what}",
        "Keep one row for each id.",
    )
    findings.note(
        "repeats_collapsed",
        f"An id is repeated with the same {what} in {counted(len(later), 'row')}. "
        "Each id counts once.",
    )


def _differ(a: Any, b: Any) -> Bools:
    if isinstance(a, pl.Series):
        return np.asarray(a.ne_missing(b))
    return np.asarray((a != b).reshape(len(a), -1).any(axis=1))


def _shown(keys: pl.Series) -> str:
    return quoted(
        keys.unique(maintain_order=True).head(SHOWN + 1).str.replace_all(KEY_JOINER, ", ")
    )


def match_rows(table: Table, ids: RowIds, findings: Findings) -> Matched:
    """Match a file's rows. Of the faults, only a wrong count of rows without ids is flagged."""
    height = table.frame.height
    in_order = np.arange(height, dtype=np.int32)
    if not ids.columns.width:
        if height != len(ids):
            findings.problem(
                "row_count",
                f"The test set has {counted(len(ids), 'row')} and the file has {height:,}. "
                "Rows match by position here, so give one row for each, in order."
                + " If the first row is a header, call it 'prediction'."
                * (height == len(ids) + 1),
            )
        _note_reordered(table, findings)
        return Matched(ids, (), None, in_order, is_in_order=True)

    id_columns, given = _find_ids(table, ids, findings)
    keys, sealed = keys_of(given), keys_of(ids.columns)
    if height == len(ids) and keys[-1] == sealed[-1] and keys.equals(sealed):
        return Matched(ids, id_columns, keys, in_order, is_in_order=True)
    positions = _pair_by_hash(keys, sealed)
    if len(rest := np.flatnonzero(positions == UNKNOWN)):
        positions[rest] = _look_up(keys if len(rest) == height else keys[rest], sealed)
        _match_respelled(given, ids, positions, findings)
    return Matched(ids, id_columns, keys, positions)


def _note_reordered(table: Table, findings: Findings) -> None:
    numbered = [table.index, *(table.frame[name] for name in table.named(names.ID))]
    if any(is_shuffled(cells) for cells in numbered if cells is not None):
        findings.note(
            "row_order",
            "The file numbers its rows out of order, but this test set has no ids. The rows were "
            "matched as they stand, so sort them first if the numbers give the right order.",
        )


def is_shuffled(index: pl.Series) -> bool:
    numbers = as_text(index).cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and not numbers.is_sorted() and numbers.is_unique().all()


def _find_ids(
    table: Table, ids: RowIds, findings: Findings
) -> tuple[tuple[str, ...], pl.DataFrame]:
    wanted, columns = ids.columns.columns, table.frame.columns
    by_name = [table.find(name) for name in wanted] if table.has_header else [[]]
    if table.is_keyed and len(wanted) == 1:
        found = columns[:1]
    elif all(by_name):
        found = [table.column(name) for name in wanted]
    elif (index := _index_as_ids(table, ids)) is not None:
        return (), index
    else:
        found = _ids_by_content(table, ids)
    if not found:
        raise findings.refusal(
            "missing_id_column",
            f"Rows of this test set match by id, and the file has no column {quoted(wanted)}. "
            "Add it, as in the template; from Python, pass ids=.",
        )
    return tuple(found), id_text(table.frame, found)


def _index_as_ids(table: Table, ids: RowIds) -> pl.DataFrame | None:
    if table.index is None or ids.columns.width > 1:
        return None
    index = as_text(table.index)
    # Row numbers are no ids, even where the ids happen to be the same numbers.
    numbers = index.cast(pl.Int64, strict=False)
    if numbers[0] in (0, 1) and (numbers.diff().slice(1) == 1).fill_null(False).all():
        return None
    return index.to_frame() if _holds_ids(index, ids.columns.to_series()) else None


def _ids_by_content(table: Table, ids: RowIds) -> list[str]:
    """Id columns under other names: they come first, or are called like ids."""
    columns, width = table.frame.columns, ids.columns.width
    if len(columns) <= width:
        return []
    choices = [[name] for name in columns if width == 1 and names.suggests_id(name)][:5]
    for choice in (*choices, columns[:width]):
        if all(map(_holds_ids, id_text(table.frame.head(1000), choice), ids.columns)):
            keys = keys_of(id_text(table.frame, choice))
            # A column of 0s and 1s is among the ids 0 to 99 too.
            if choice in choices or keys.n_unique() > min(len(keys), len(ids)) / 2:
                return choice
    return []


def _holds_ids(given: pl.Series, sealed: pl.Series) -> bool:
    head = given.head(1000)
    if head.is_in(sealed.implode()).sum() >= len(head) / 2:
        return True
    head, sealed = comparable(head, sealed)
    return head.is_in(sealed.implode()).sum() >= len(head) / 2


def _pair_by_hash(keys: pl.Series, sealed: pl.Series) -> Ints:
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


def _look_up(keys: pl.Series, sealed: pl.Series) -> Ints:
    rows = sealed.to_frame("key").with_row_index("row")
    if len(keys) < len(sealed) / 10:
        rows = rows.filter(pl.col("key").is_in(keys.implode()))
    found = keys.to_frame("key").join(rows, on="key", how="left", maintain_order="left")
    return found["row"].cast(pl.Int32).fill_null(UNKNOWN).to_numpy()


def _match_respelled(given: pl.DataFrame, ids: RowIds, positions: Ints, findings: Findings) -> None:
    """Match `7.0` to `7` and `1` to `001`, where neither side has a second such spelling."""
    if not len(rows := np.flatnonzero(positions == UNKNOWN)):
        return
    sides = zip(*map(comparable, given, ids.columns), strict=True)
    loose, sealed = (keys_of(pl.DataFrame(list(side))) for side in sides)
    spellings = pl.DataFrame({"loose": loose, "key": keys_of(given)})
    is_alone = spellings.select(pl.col("key").n_unique().over("loose") == 1).to_series()
    rows = rows[is_alone.to_numpy()[rows]]
    positions[rows] = _look_up(loose[rows], sealed.set(sealed.is_duplicated(), None))
    if count := int(np.count_nonzero(positions[rows] != UNKNOWN)):
        findings.note(
            "ids_respelled",
            f"The id is spelled differently in {counted(count, 'row')}, as when leading zeros are "
            "lost or a date is reformatted. Each fits one id only, and was matched to it.",
        )
