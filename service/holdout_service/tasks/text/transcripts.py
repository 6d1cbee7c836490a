"""Speech transcripts with an id on each line: Kaldi's `utt1 words` and sclite's `words (utt1)`."""

import re

import polars as pl

from holdout.protocol.options import Option
from holdout_service.messages import Note
from holdout_service.tables.cells.values import are_row_numbers
from holdout_service.tables.faults import Lines
from holdout_service.tables.formats.text import first_lines, split_lines
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table

_FORMS = (r"^(?P<id>[\w.-]+)(?: +(?P<text>.*))?$", r"^(?P<text>.*?) ?\((?P<id>[\w.-]+)\)$")
# Texts may well start with a number or a date, or end in a year.
_ID = re.compile(r"(?=.*\d)(?=.*([^\W\d]|\d-\d{3,}-\d))[\w.-]+")
_NOTE = Note(
    "ids_in_lines",
    "Each line was read as an id and a text.",
    (Option("separator", "none", "if the ids are part of the texts"),),
)


def read(text: bytes, reading: Reading) -> Table | None:
    expected = reading.expected
    is_by_position = expected.rows is not None and not expected.has_ids
    if is_by_position or reading.dialect.header_rows:
        return None
    head = [line.strip() for line in first_lines(text) if line.strip()]
    form = next((form for form in _FORMS if _is_form(form, head, has_ids=expected.has_ids)), None)
    if form is None:
        return None
    rows = split_lines(text, reading).to_frame().with_row_index("number", offset=1)
    rows = rows.filter(pl.col("line") != "")
    parts = rows["line"].str.extract_groups(form).struct.unnest()
    frame = parts.select("id", reference=pl.col("text").replace("", None))
    notes = () if expected.has_ids else (_NOTE,)
    return Table(frame, Lines(rows["number"].to_numpy()), notes, has_nulls=False)


def _is_form(form: str, head: list[str], *, has_ids: bool) -> bool:
    found = [match for line in head if (match := re.match(form, line))]
    ids = [match["id"][:200] for match in found]
    texts = [match["text"] for match in found if match["text"]]
    if not len(set(ids)) == len(head) > 1 or not texts or all(text[0] in ",;|" for text in texts):
        return False
    if all(map(str.isdecimal, ids)):
        return has_ids or (len(ids) > 2 and are_row_numbers(pl.Series(ids)))
    return all(map(_ID.fullmatch, ids))
