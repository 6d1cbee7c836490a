"""Rows of a grid that are no data: comments, ruled lines, remarks and totals."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.faults import Findings
from holdout_service.tables.header import Row
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table

_LONGEST_FOOTER = 10
_RULED = re.compile(r"[-=+:|_ ]{3,}")
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?(totals?|sum|average|avg|mean|count)|overall|totale|summe|gesamt\w*"
    r"|mittelwert|somme|moyenne|suma|promedio|合計|合计|итого):?"
)


def is_ruled_line(row: Row) -> bool:
    """Whether a row is a line drawn across a table, as in Markdown or a database's output."""
    return all(_RULED.fullmatch(cell) for cell in row if cell is not None)


def without_comments(body: Table, reading: Reading, findings: Findings) -> Table:
    """Drop the rows that start with `# `, unless their other cells show them to be data."""
    first = body.frame.to_series()
    is_hashed = first.str.starts_with("#").fill_null(False)
    if not is_hashed.any() or is_hashed.sum() > len(first) / 2:
        return body
    is_comment = is_hashed & first.str.contains(r"^#+ +\D")
    if reading.expected.rows is None:  # Otherwise matching the rows shows a wrong guess.
        is_comment = _confirmed_comments(body, is_comment, reading)
    if count := int(is_comment.sum()):
        findings.note("comments_skipped", f"Skipped {counted(count, 'comment line')}.")
        return body.take(~is_comment.to_numpy())
    return body


def _confirmed_comments(body: Table, is_hashed: pl.Series, reading: Reading) -> pl.Series:
    """Pick those rows that have no other cell. Asks about any that do not look like data."""
    first, *others = body.frame.get_columns()
    usual = first.filter(~is_hashed).head(1000)
    is_comment = is_hashed & (bool(others) or not as_numbers(usual).has_nulls())
    is_data = is_hashed & usual.str.contains(" ", literal=True).any()
    for cells in others:
        is_comment &= cells.is_null()
        is_data |= cells.is_in(cells.filter(~is_hashed).implode()).fill_null(False)
        is_data |= as_numbers(cells).is_not_null()
    if not (is_ambiguous := is_hashed & ~is_comment & ~is_data).any():
        return is_comment
    lines = body.lines.numbers[is_ambiguous.to_numpy()].tolist()
    return is_comment | (is_ambiguous & reading.skips_stray_rows("a comment", lines))


def without_footer(body: Table, reading: Reading, findings: Findings) -> Table:
    """Drop the totals and remarks below the table."""
    frame = body.frame
    if frame.width < 2:
        return body
    head = frame.head(1000)
    ids = head.filter(pl.any_horizontal(pl.col(head.columns[1:]).is_not_null())).to_series()
    words_in_ids = int(ids.str.count_matches(r"\S+").fill_null(0).to_numpy().max(initial=0))
    end = frame.height
    while end > max(2, frame.height - _LONGEST_FOOTER):
        is_stray = _is_remark(frame.row(end - 1), words_in_ids) or _ends_in_total(frame[:end])
        if is_stray is None and (reading.expected.are_labels or reading.dialect.stray_rows):
            is_stray = reading.skips_stray_rows("a total", [body.lines.numbers[end - 1]])
        if not is_stray:
            break
        end -= 1
    if end < frame.height:
        below = body.lines.describe(np.arange(end, frame.height))
        findings.note(
            "footer_skipped",
            f"Totals or remarks below the table ({below}) were skipped.",
            Option("stray_rows", "keep", "to read them as data"),
        )
    return body.slice(0, end)


def _is_remark(row: Row, words_in_ids: int) -> bool:
    """Whether a row has only a first cell, which is unlike the id of an unlabelled row."""
    first, *rest = row
    if not first or any(rest):
        return False
    is_count = re.fullmatch(r"[(\[]?\d+ rows?\b.*", first)
    return bool(is_count or _RULED.fullmatch(first)) or len(first.split()) > 2 * words_in_ids > 0


def _ends_in_total(frame: pl.DataFrame) -> bool | None:
    """Whether the last row holds the sums, means or counts of those above.

    None if it is called a total, and its numbers do not show that it is one.
    """
    ids, *columns = frame.get_columns()
    columns = [cells for cells in columns if cells[-1]]
    if ids[-1] is None:
        # A 1 below one other 1 must not pass for their sum.
        return ids.null_count() == 1 and all(
            cells[-1] not in cells[:-1] and _ends_in_any(cells, _summaries(cells[:-1])[1:2])
            for cells in columns
        )
    if not _SUMMARY.fullmatch(ids[-1]):
        return False
    is_data = ~ids.str.contains(f"^{_SUMMARY.pattern}$").fill_null(True)
    if (~is_data).sum() > _LONGEST_FOOTER:
        return False  # The word is one of the column's usual values.
    # A 1 below one other 1 is a label, whatever its id. A true total stands out somewhere.
    is_new = not columns or any(cells[-1] not in cells.filter(is_data) for cells in columns)
    adds_up = all(_ends_in_any(cells, _summaries(cells.filter(is_data))) for cells in columns)
    return True if is_new and adds_up else None


def _summaries(cells: pl.Series) -> list[tuple[float, int]]:
    """Return the count, the sum and the mean, each with how many rounding errors it may hold."""
    numbers = as_numbers(cells).drop_nulls().to_numpy()
    of_numbers = [(numbers.sum(), len(numbers) + 1), (numbers.mean(), 1)] if len(numbers) else []
    return [(cells.count(), 0), *of_numbers]


def _ends_in_any(cells: pl.Series, summaries: Sequence[tuple[float, int]]) -> bool:
    """Whether the last cell is one of `summaries`, within the rounding errors."""
    if (last := as_numbers(cells)[-1]) is None:
        return False
    decimals = re.search(r"[.,](\d{1,15})\D*$", cells[-1])
    step = 10.0 ** -len(decimals[1]) if decimals else 0
    return any(np.isclose(last, value, atol=step * errors**0.5) for value, errors in summaries)
