"""TREC judgments (`query 0 document grade`) and runs (`query Q0 document rank score tag`)."""

import re

import polars as pl

from holdout_service.tables.faults import Findings, Lines
from holdout_service.tables.formats.text import first_lines, split_lines
from holdout_service.tables.reading import Reading, ValueType
from holdout_service.tables.table import Table

_JUDGMENT = re.compile(r"\s*[^\s,;]+\s+(\S+)\s+(\S+)\s+[+-]?\d+(\.0*)?\s*")
_RESULT = re.compile(r"\s*[^\s,;]+\s+(\S+)\s+(\S+)\s+\d+\s+[+-]?[\d.]+(e[+-]?\d+)?(\s.*)?", re.I)
_FIELDS = {
    _JUDGMENT: {"query": 0, "document": 2, "grade": 3},
    _RESULT: {"query": 0, "document": 2, "score": 4},
}


def read(text: bytes, reading: Reading) -> Table | None:
    if reading.dialect.header_rows:
        return None
    head = [line for line in first_lines(text) if line.strip() and not line.startswith("#")]
    fields = next((f for form, f in _FIELDS.items() if _is_form(form, head, reading)), None)
    if fields is None:
        return None

    line = pl.col("line")
    words = line.str.extract_all(r"\S+").list
    rows = split_lines(text, reading).to_frame().with_row_index("number", offset=1)
    rows = rows.filter(line != "", ~line.str.starts_with("#"))
    frame = rows.select(**{name: words.get(n, null_on_oob=True) for name, n in fields.items()})
    findings = Findings(Lines(rows["number"].to_numpy()))
    findings.flag(
        frame[:, -1].is_null(),
        "too_few_cells",
        "A TREC line is cut short",
        "Write `query 0 document grade` or `query Q0 document rank score tag`.",
    )
    findings.settle()
    return Table(frame, findings.lines)


def _is_form(form: re.Pattern[str], head: list[str], reading: Reading) -> bool:
    matches = [match for line in head if (match := form.fullmatch(line))]
    if not matches or not form.fullmatch(head[0]) or len(matches) < len(head) / 2:
        return False
    iterations = {match[1].upper() for match in matches}
    if reading.expected.value_type is ValueType.MAPPING or iterations == {"Q0"}:
        return len(iterations) <= max(1, len(matches) / 2)
    # Without being told, a matrix of numbers must not pass for judgments.
    return iterations == {"0"} and len({match[2] for match in matches}) > max(2, len(matches) / 2)
