"""CoNLL: a token a line, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from holdout_service.tables.faults import Lines
from holdout_service.tables.formats import delimited
from holdout_service.tables.formats.text import first_lines, split_lines
from holdout_service.tables.reading import Expected, Reading, ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.spans.sentences import (
    TAG,
    TAGS_COLUMN,
    are_kinds,
    are_marked,
    are_tags,
    may_be_tags,
)

_NO_TOKEN = r"^(# *(id |newdoc|newpar|[a-z_]+ ?=)|-DOCSTART-)"  # A token may be `#` too.


def read(text: bytes, reading: Reading) -> Table | None:
    """A row for each sentence, with a list of tags for each column of them, and its tokens."""
    expected = reading.expected
    if expected.has_ids:
        return None
    head = first_lines(text[: 2**17].strip()[: 2**16] + b"\n")[:-1]
    rows = [line.split() for line in head if not re.match(_NO_TOKEN, line)]
    widths = Counter(len(row) for row in rows if row)
    if widths.total() in (0, len(rows)):
        return None
    # A few tokens may hold a space, or be one.
    width, count = widths.most_common(1)[0]
    if count < 0.9 * widths.total():
        return None
    columns = [
        pl.Series(cells) for cells in zip(*(r for r in rows if len(r) == width), strict=True)
    ]
    if not (places := _tag_places(columns, expected)):
        return None

    line = pl.col("line")
    names = _column_names(places, columns, expected)
    cells = {
        name: line.str.extract(rf"(\S+)(?:\s+\S+){{{width - place}}}$")
        for place, name in names.items()
    }
    first = 1 + (width > 2 and columns[0].str.contains(r"^\d+$").all())  # after a running number
    if first < places[0] and not expected.are_predictions:
        token = line.str.extract(rf"^(?:\S+\s+){{{first - 1}}}(.+?)(?:\s+\S+){{{width - first}}}$")
        names, cells = {first: "tokens"} | names, {"tokens": token.fill_null(" ")} | cells
    sentences = (
        split_lines(text, reading)
        .to_frame()
        .with_row_index("number", offset=1)
        .with_columns(sentence=(line == "").cum_sum())
        .filter(line != "", ~line.str.contains(_NO_TOKEN))
        .group_by("sentence", maintain_order=True)
        .agg(pl.col("number").first(), **cells)
    )
    rivals = [name for name in names.values() if name.startswith(f"{TAGS_COLUMN}_")]
    return Table(
        sentences.select(*names.values()),
        Lines(sentences["number"].to_numpy()),
        is_header_sure=False,
        places={name: place for place, name in names.items()},
        spellings={name: [TAGS_COLUMN] for name in rivals},
    )


def read_token_table(text: bytes, reading: Reading) -> Table | None:
    """A table without a header whose rows each start with a word or an id, and end in a tag."""
    if reading.expected.has_ids:
        return None
    lines = [line for line in first_lines(text) if line.strip()]
    for separator in ";,":
        rows = [[cell.strip(' "') for cell in line.split(separator)] for line in lines]
        if len(set(map(len, rows))) != 1 or len(rows[0]) == 1:
            continue
        tags = {row[-1] for row in rows}
        tags_in_front = sum(row[0] in tags or bool(re.fullmatch(TAG, row[0])) for row in rows)
        if may_be_tags(pl.Series(list(tags))) and tags_in_front < len(rows) / 2:
            return delimited.read(text, reading)
    return None


def _tag_places(columns: Sequence[pl.Series], expected: Expected) -> list[int]:
    """The numbers of the columns that hold tags, from 1. Empty if this is no CoNLL file."""
    is_stated, first, last = expected.value_type is ValueType.SEQUENCE, columns[0], columns[-1]
    if len(columns) > 1 and (are_marked(first) or _is_mostly_outside(first)):
        return []  # sentences of one length, one a line
    marked = [place for place, cells in enumerate(columns, 1) if are_marked(cells)]
    if marked and (is_stated or any(are_tags(columns[place - 1]) for place in marked)):
        return marked
    has_header = expected.is_column(last[0]) or (are_marked(last[1:]) and are_tags(last[1:]))
    is_bare = _is_mostly_outside(last) or (is_stated and len(columns) > 1 and are_kinds(last))
    if has_header or not is_bare:
        return []
    others = [place for place, cells in enumerate(columns[:-1], 1) if _is_mostly_outside(cells)]
    return [*others, len(columns)]


def _is_mostly_outside(cells: pl.Series) -> bool:
    """Whether these are bare kinds, such as `PER`, among a good many `O`."""
    return are_kinds(cells) and 3 * int((cells == "O").sum()) >= len(cells)


def _column_names(
    places: list[int], columns: Sequence[pl.Series], expected: Expected
) -> dict[int, str]:
    """Name the columns of tags. In predictions the last one counts, as in conlleval."""
    if expected.are_predictions:
        picked = [place for place in places if f"#{place}" in expected.columns]
        return {(picked or places)[-1]: TAGS_COLUMN}
    # CoNLL-2003 has its phrase chunks, which are inputs, before its entities.
    if [columns[place - 1].str.ends_with("-NP").any() for place in places] == [True, False]:
        return {places[0]: "chunks", places[1]: TAGS_COLUMN}
    if len(places) == 1:
        return {places[0]: TAGS_COLUMN}
    return {place: f"{TAGS_COLUMN}_{place}" for place in places}
