"""JSON and JSON Lines, in the shapes that people dump labels and predictions in."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.tables.cells.literals import as_json
from holdout_service.tables.faults import Lines, no_rows
from holdout_service.tables.formats.documents import are_records, flattened, require_rows_by_id
from holdout_service.tables.formats.objects import series_of
from holdout_service.tables.formats.scanning import count_byte, is_ascii
from holdout_service.tables.memory import PER_OBJECT, reserve_parsing
from holdout_service.tables.reading import Reading, ValueType
from holdout_service.tables.table import Table, with_header

# For these, an inner list is one value and no row of a table.
_LIST_TYPES = (ValueType.SET, ValueType.MAPPING, ValueType.SEQUENCE, ValueType.TEXT)
_START = re.compile(rb"\s*(//[^\n]*\s*)*+(?=[\[{])")
_SURELY_JSON = re.compile(r"""\{\s*(["']|\d+:)|\[\s*([{\[']|$|\n)|\[[^\n]*,\s*\]\s*\Z""")
_STRING = r""""(?:[^"\\]|\\.)*(?:"|\\?$)|'(?:[^'\\\n]|\\.)*(?:'|\\?$)"""
_NO_MARKS = bytes(set(range(256)) - set(b"[]{},"))
# Records may leave out keys, but a table for those that share hardly any would be quadratic.
_CELLS_PER_VALUE, _SPARE_CELLS = 200, 2**21


class _Repeating(dict[str, Any]):
    """An object with a key twice, which a plain dict would hide."""

    pairs: list[tuple[str, Any]]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    if len(plain) == len(pairs):
        return plain
    repeating = _Repeating(plain)
    repeating.pairs = pairs
    return repeating


def _pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    return mapping.pairs if isinstance(mapping, _Repeating) else list(mapping.items())


def read(text: bytes, reading: Reading) -> Table | None:
    if not (start := _START.match(text)):
        return None
    # Python's objects take some tens of bytes each, however short their text.
    items = count_byte(text, b",") + count_byte(text, b"[") + count_byte(text, b"{")
    reading.require_size(32 * items)
    if items > (most_rows := reading.expected.most_rows):
        # Mostly its start shows that a file has too many.
        for end in (text.rfind(b",", 0, 16 * int(most_rows)) + 1, len(text)):
            reading.require_rows_for_set(_least_rows(text[:end]))
    reserve_parsing(items, PER_OBJECT)
    reserve_parsing(len(text), 2 if is_ascii(text) else 8, "decoded")
    source = "\n" * start[0].count(b"\n") + text[start.end() :].decode()
    try:
        documents, lines = _parse(source, reading)
    except json.JSONDecodeError as error:
        if not _SURELY_JSON.match(source.lstrip()):
            return None
        try:
            documents, lines = _parse(as_json(source), reading)
        except json.JSONDecodeError:
            if re.match(r"\s*\[ *[^\s\[{]", source):
                return None  # Lines of text may start like a list.
            message = (
                f"The JSON breaks at line {error.lineno}, column {error.colno}. "
                "Look there for a stray or missing comma, quote or bracket."
            )
            raise refused("invalid_json", message, error.lineno) from None
    return _of_documents(documents, lines, reading).stripped()


def _least_rows(text: bytes) -> int:
    """Count the outermost values and the items of a lone one, far quicker than parsing would."""
    bare = pl.Series([text]).cast(pl.String).str.replace_all(_STRING, "")
    marks = np.frombuffer(bare.cast(pl.Binary)[0].translate(None, _NO_MARKS), np.uint8)
    steps = np.isin(marks, list(b"[{")).astype(np.int8) - np.isin(marks, list(b"]}"))
    depths = np.cumsum(steps, dtype=np.int32)
    values = np.count_nonzero((depths == 0) & (steps < 0))
    return int(values if values > 1 else np.count_nonzero((depths == 1) & (steps == 0)))


def _of_documents(documents: list[Any], lines: list[int], reading: Reading) -> Table:
    if len(documents) == 1:
        return _of_document(documents[0], reading)
    table = _of_list(documents, reading)
    is_one_a_line = table.frame.height == len(lines) and not table.is_keyed
    return replace(table, lines=Lines(np.array(lines))) if is_one_a_line else table


def _parse(source: str, reading: Reading) -> tuple[list[Any], list[int]]:
    """Each JSON value in `source`, and the line on which it starts."""
    decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode
    # Some end each line with a comma. Within a line, a comma shows that this is CSV.
    find_value = re.compile(r"[^\s,]|,(?! *+(?:\n|\Z))").search
    documents, lines = [], []
    line, start, end = 1, 0, 0
    while found := find_value(source, end):
        line += source.count("\n", start, found.start())
        start = found.start()
        document, end = decode(source, start)
        documents.append(document)
        lines.append(line)
        work.checkpoint()
    reading.require_shape(len(documents), 0)
    return documents, lines


def _of_document(document: Any, reading: Reading) -> Table:
    """Read one JSON value: a list, an envelope around records, columns, or `{id: value}`."""
    if isinstance(document, list):
        return _of_list(document, reading)
    values = list(document.values())
    has_names = any(map(reading.expected.is_column, list(document)[:100]))
    if {"columns", "data"} <= document.keys():  # pandas' orient="split"
        rows = [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
        table = _of_list(rows, reading)
        has_index = len(document.get("index", ())) == len(rows)
        return replace(table, index=series_of(document["index"])) if has_index else table
    tables = [value for value in values if value and isinstance(value, list)]
    is_by_id = len(values) > 1 and all(isinstance(value, list) for value in values)
    is_by_id = is_by_id and not has_names and "data" not in document
    if len(tables) == 1 and are_records(tables[0]) and len(values) <= 10 and not is_by_id:
        return _of_list(tables[0], reading)  # records in an envelope, like {"data": [...]}
    if has_names and len(values) == 1 and isinstance(values[0], dict):
        return _of_document(values[0], reading)
    if has_names and len(values) <= reading.limits.max_columns:
        if all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
            return _of_columns(document, reading)
        if all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
            by_index = {name: [cells[key] for key in values[0]] for name, cells in document.items()}
            return _of_columns({"": list(values[0]), **by_index}, reading)  # pandas' default
        if sum(map(reading.expected.is_column, document)) > 1 and len(values) <= 10:
            return _of_list([document], reading)  # JSON Lines with one line
    require_rows_by_id(document, reading.expected)
    return _of_pairs(_pairs(document), reading)


def _of_list(items: list[Any], reading: Reading) -> Table:
    if not items:
        raise no_rows()
    reading.require_shape(len(items), 1)
    if all(isinstance(item, dict) for item in items):
        if _are_pairs(items):
            return _of_pairs([pair for item in items for pair in _pairs(item)], reading)
        return _of_columns(_columns_of(flattened(items, reading.expected), reading), reading)
    columns: Sequence[Sequence[Any]] = [items]
    is_even = all(isinstance(item, list) and len(item) == len(items[0]) for item in items)
    if is_even and (reading.expected.has_ids or reading.expected.value_type not in _LIST_TYPES):
        reading.require_shape(len(items), len(items[0]))
        if len(items) > 1 and _is_header(items[0], items[1:], reading):
            below = map(list, zip(*items[1:], strict=True))
            return _of_columns(dict(zip(items[0], below, strict=True)), reading)
        columns = list(zip(*items, strict=True)) or columns
    frame = pl.DataFrame({str(n): series_of(cells) for n, cells in enumerate(columns)})
    return Table.of_rows(frame, has_header=False)


def _are_pairs(records: list[dict[str, Any]]) -> bool:
    """Whether the records are `{id: value}`, one or a batch each, so that no key names a column."""
    keys = set(chain.from_iterable(records))
    if all(len(record) == 1 for record in records):
        return len(set(map(names.fold, keys))) > 1
    are_new = len(records) > 2 and len(keys) == sum(map(len, records))
    return are_new and len(set(map(names.fold, keys))) == len(keys)


def _is_header(first: list[Any], below: list[list[Any]], reading: Reading) -> bool:
    if not all(isinstance(cell, str) for cell in first) or len(set(first)) < len(first):
        return False
    recurs = any(cell == name for row in below[:100] for cell, name in zip(row, first, strict=True))
    return any(map(reading.expected.is_column, first)) and not recurs


def _of_pairs(pairs: list[tuple[str, Any]], reading: Reading) -> Table:
    """Read pairs of an id and its value, list or record."""
    keys, values = [key for key, _ in pairs], [value for _, value in pairs]
    columns: dict[str, list[Any]] = {"id": keys, "value": values}
    if pairs and all(isinstance(value, dict) for value in values):
        if reading.expected.value_type is ValueType.MAPPING and not _are_document_records(values):
            nothing: list[Any] = [(None, None)]
            rows = [(k, *pair) for k, v in pairs for pair in _pairs(v) or nothing]
            cells = map(list, zip(*rows, strict=True))
            columns = dict(zip(("query", "document", "score"), cells, strict=True))
        else:
            fields = _columns_of(values, reading)
            if keys == list(map(str, range(len(keys)))) and any(map(names.suggests_id, fields)):
                return _of_columns({"": keys, **fields}, reading)  # pandas' orient="index"
            columns = {"key" if "id" in fields else "id": keys, **fields}
    return replace(_of_columns(columns, reading), is_keyed=True)


def _are_document_records(values: list[dict[str, Any]]) -> bool:
    return any(names.fold(key) in names.DOCUMENT for key in values[0])


def _columns_of(records: list[dict[str, Any]], reading: Reading) -> dict[str, list[Any]]:
    """Return a column for each key. Keys that differ only in spelling share one."""
    if any(isinstance(record, _Repeating) for record in records):
        raise refused("repeated_key", "A JSON record has the same key twice. Keep one.")
    keys = dict.fromkeys(chain.from_iterable(records))
    if len(records) * len(keys) > _SPARE_CELLS + _CELLS_PER_VALUE * sum(map(len, records)):
        raise refused(
            "sparse_records",
            f"The JSON's records have {len(keys):,} different keys, and each only a few of them. "
            "Give them the same keys, and put what varies in a list.",
        )
    reading.require_shape(len(records), len(keys))
    reserve_parsing(len(records) * len(keys), 24, "cells")
    columns: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    for key in keys:
        cells = [record.get(key) for record in records]
        first = spellings.setdefault(names.fold(key), key)
        if first != key and not any(first in record and key in record for record in records):
            columns[first] = [
                b if a is None else a for a, b in zip(columns[first], cells, strict=True)
            ]
        else:
            columns[key] = cells
    return columns


def _of_columns(columns: dict[str, list[Any]], reading: Reading) -> Table:
    reading.require_shape(max(map(len, columns.values()), default=0), len(columns))
    frame = pl.DataFrame({str(n): series_of(cells) for n, cells in enumerate(columns.values())})
    return with_header(Table.of_rows(frame), [name.strip() for name in columns])
