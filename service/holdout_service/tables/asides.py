"""Rows of a grid that are no data: comments, rules, footers and totals."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.faults import Findings
from holdout_service.tables.header import Row
from holdout_service.tables.table import Reading, Table

_LONGEST_FOOTER = 10
_RULE = re.compile(r"[-=+:|_ ]{3,}")
SUMMARY = re.compile(
    r"(?i)((grand |sub)?(totals?|sum|average|avg|mean|count)|overall|totale|summe|gesamt\w*"
    r"|mittelwert|somme|moyenne|suma|promedio|合計|合计|итого):?"
)


def is_rule(row: Row) -> bool:
    """Whether a row is a line drawn across a table, as in Markdown or a database's output."""
    return all(_RULE.fullmatch(cell) for cell in row if cell is not None)


def without_comments(body: Table, reading: Reading, findings: Findings) -> Table:
    """Drop the rows that start with `# `, unless their other cells show them to be data."""
    first = body.frame.to_series()
    is_hashed = first.str.starts_with("#").fill_null(False)
    if not is_hashed.any() or is_hashed.sum() > len(first) / 2:
        return body
    is_comment = is_hashed & first.str.contains(r"^#+ +\D")
    if reading.expected.rows is None:  # Otherwise matching the rows shows a wrong guess.
        is_comment = _sure_comments(body, is_comment, reading)
    if count := int(is_comment.sum()):
        findings.note("comments_skipped", f"Skipped {counted(count, 'comment line')}.")
        return body.take(~is_comment.to_numpy())
    return body


def _sure_comments(body: Table, is_hashed: pl.Series, reading: Reading) -> pl.Series:
    first, *others = body.frame.get_columns()
    usual = first.filter(~is_hashed).head(1000)
    is_plain = is_hashed & (bool(others) or not as_numbers(usual).has_nulls())
    is_data = is_hashed & usual.str.contains(" ", literal=True).any()
    for cells in others:
        is_plain &= cells.is_null()
        is_data |= cells.is_in(cells.filter(~is_hashed).implode()).fill_null(False)
        is_data |= as_numbers(cells).is_not_null()
    if not (is_open := is_hashed & ~is_plain & ~is_data).any():
        return is_plain
    lines = body.lines.numbers[is_open.to_numpy()].tolist()
    return is_plain | (is_open & reading.skips_stray_rows("a comment", lines))


def footer_rows(body: Table, reading: Reading, findings: Findings) -> int:
    """How many of the last rows stand below the table."""
    frame, count = body.frame, 0
    if frame.width < 2:
        return 0
    head = frame.head(1000)
    above = head.filter(pl.any_horizontal(pl.col(head.columns[1:]).is_not_null())).to_series()
    most_words = int(above.str.count_matches(r"\S+").fill_null(0).to_numpy().max(initial=0))
    while count < min(_LONGEST_FOOTER, frame.height - 2):
        first, *rest = frame.row(-1 - count)
        words = len((first or "").split())
        is_remark = not any(rest) and bool(first) and _is_remark(first, words, most_words)
        is_aside = is_remark or _sums_up(frame.head(-count or frame.height))
        if is_aside is None and (reading.expected.are_labels or reading.dialect.stray_rows):
            is_aside = reading.skips_stray_rows("a total", [body.lines.numbers[-1 - count]])
        if not is_aside:
            break
        count += 1
    if count:
        below = body.lines.describe(np.arange(frame.height - count, frame.height))
        findings.note(
            "footer_skipped",
            f"Totals or remarks below the table ({below}) were skipped.",
            Option("stray_rows", "keep", "to read them as data"),
        )
    return count


def _is_remark(text: str, words: int, most_words: int) -> bool:
    """A row with nothing but an id is unlabelled, so a remark has to be unlike any id."""
    is_count = re.fullmatch(r"[(\[]?\d+ rows?\b.*", text)
    return bool(is_count or _RULE.fullmatch(text)) or words > 2 * most_words > 0


def _sums_up(frame: pl.DataFrame) -> bool | None:
    """Whether the last row is called a total or a mean, or has no id, and computes as one.

    None if it is only called so.
    """
    first, *rest = frame.row(-1)
    is_named = bool(first and SUMMARY.fullmatch(first))
    if not is_named and (first or frame.to_series().null_count() > 1):
        return False
    is_data = ~frame.to_series().str.contains(f"^{SUMMARY.pattern}$").fill_null(True)
    if is_named and (~is_data).sum() > _LONGEST_FOOTER:
        return False  # one of a column's usual values
    pairs = [(cells, last) for cells, last in zip(frame[:, 1:], rest, strict=True) if last]
    if is_named:
        # A 1 below one other 1 is a label, whatever its id. A true total stands out somewhere.
        is_new = not pairs or any(last not in cells.filter(is_data) for cells, last in pairs)
        if is_new and all(_is_among(c, _summaries(c.filter(is_data))) for c, _ in pairs):
            return True
        return None
    # Without a name, a 1 below one other 1 must not pass for their sum.
    return all(
        last not in cells.head(-1) and _is_among(cells, _summaries(cells.head(-1))[1:2])
        for cells, last in pairs
    )


def _summaries(cells: pl.Series) -> list[tuple[float, int]]:
    """The count, and of numbers the sum and the mean, each with how many roundings it adds up."""
    numbers = as_numbers(cells).drop_nulls().to_numpy()
    of_numbers = [(numbers.sum(), len(numbers) + 1), (numbers.mean(), 1)] if len(numbers) else []
    return [(cells.count(), 0), *of_numbers]


def _is_among(cells: pl.Series, summaries: Sequence[tuple[float, int]]) -> bool:
    """Whether the last cell is one of them, but for its own rounding and that of those above."""
    if (last := as_numbers(cells)[-1]) is None:
        return False
    decimals = re.search(r"[.,](\d{1,15})\D*$", cells[-1])
    step = 10.0 ** -len(decimals[1]) if decimals else 0
    return any(np.isclose(last, it, atol=step * roundings**0.5) for it, roundings in summaries)
