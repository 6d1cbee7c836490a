"""Finding each row of a file among a test set's rows, by id or by position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.ids.columns import find_ids
from holdout_service.ids.pairing import UNKNOWN, look_up, pair_by_hash
from holdout_service.ids.respelling import ROUNDED, ZEROED, comparable, flag_rounded
from holdout_service.ids.row_ids import KEY_JOINER, RowIds, keys_of, public_order
from holdout_service.messages import Problem
from holdout_service.metrics import Ints
from holdout_service.tables import names
from holdout_service.tables.cells.values import as_text, is_shuffled
from holdout_service.tables.faults import SHOWN, Findings, quoted
from holdout_service.tables.table import Table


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
            ways = tuple(_ways_to_rows(count, findings))
            findings.problems.append(Problem("missing_ids", message, count, options=ways))

    def flag_unknown(self, findings: Findings) -> None:
        if self.is_in_order or self.keys is None:
            return
        rows = np.flatnonzero(self.positions == UNKNOWN)
        keys = self.keys[rows]
        findings.flag(rows[keys.is_null().to_numpy()], "empty_id", "The id is empty", "Give one.")
        is_rounded = keys.str.contains(f"{ROUNDED}|{ZEROED}").fill_null(False)
        flag_rounded(rows[is_rounded.to_numpy()], findings)
        is_other = keys.is_not_null() & ~is_rounded
        findings.flag(
            rows[is_other.to_numpy()],
            "unknown_ids",
            "The test set does not have the id",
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
            findings.ask(
                "row_count",
                f"The test set has {counted(len(ids), 'row')} and the file has {height:,}. "
                "Rows match by position here, so give one row for each, in order.",
                *_ways_to_rows(len(ids) - height, findings),
            )
        return Matched(ids, (), None, in_order, is_in_order=True)

    id_columns, given = find_ids(table, ids, findings)
    keys, sealed = keys_of(given), keys_of(ids.columns)
    if height == len(ids) and keys[-1] == sealed[-1] and keys.equals(sealed):
        return Matched(ids, id_columns, keys, in_order, is_in_order=True)
    positions = pair_by_hash(keys, sealed)
    if len(rest := np.flatnonzero(positions == UNKNOWN)):
        positions[rest] = look_up(keys if len(rest) == height else keys[rest], sealed)
        _match_respelled(given, ids, positions, findings)
    return Matched(ids, id_columns, keys, positions)


def _ways_to_rows(lacking: int, findings: Findings) -> list[Option]:
    """The settings under which a file would have that many more rows, or fewer."""
    noted = {note.code for note in findings.notes}
    ways = []
    if lacking == -1:
        ways.append(Option("header_rows", 1, "if the first row is a header"))
    if lacking == 1 and "header_inferred" in noted:
        ways.append(Option("header_rows", 0, "if the first row is no header"))
    if lacking > 0 and noted & {"comments_skipped", "footer_skipped", "title_skipped"}:
        ways.append(Option("stray_rows", "keep", "if the comments or totals are rows"))
    return ways


def shuffled_index(table: Table) -> pl.Series | None:
    """Return the rows' numbers, if the file has any and they are out of order."""
    numbered = [table.index, *(table.frame[name] for name in table.named(names.ID))]
    found = (cells for cells in numbered if cells is not None and is_shuffled(cells))
    return next((as_text(cells).cast(pl.Int64) for cells in found), None)


def _match_respelled(given: pl.DataFrame, ids: RowIds, positions: Ints, findings: Findings) -> None:
    """Match `7.0` to `7` and `1` to `001`, where neither side has a second such spelling."""
    if not len(rows := np.flatnonzero(positions == UNKNOWN)):
        return
    sides = zip(*map(comparable, given, ids.columns), strict=True)
    loose, sealed = (keys_of(pl.DataFrame(list(side))) for side in sides)
    spellings = pl.DataFrame({"loose": loose, "key": keys_of(given)})
    is_alone = spellings.select(pl.col("key").n_unique().over("loose") == 1).to_series()
    rows = rows[is_alone.to_numpy()[rows]]
    positions[rows] = look_up(loose[rows], sealed.set(sealed.is_duplicated(), None))
    if count := int(np.count_nonzero(positions[rows] != UNKNOWN)):
        findings.note(
            "ids_respelled",
            f"The id is spelled differently in {counted(count, 'row')}, as when leading zeros are "
            "lost or a date is reformatted. Each fits one id only, and was matched to it.",
        )
