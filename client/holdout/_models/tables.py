"""Rows downloaded from the vault, for whichever library the caller uses."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from holdout._client.errors import HoldoutError
from holdout._client.files import StrPath, save_file
from holdout._client.options import format_of
from holdout._models.libraries import installed
from holdout.protocol.media import FILE_COLUMN, FILE_KIND
from holdout.protocol.spreadsheets import FORMULA

# The csv module cannot tell "" from no value, so "" gets a mark that no decoded text holds.
_EMPTY_TEXT, _MARK = re.compile(r'(?<![^,\n])""(?![^,\r\n])'), "\ud800"
_GUARDED = re.compile(f"'(?:{FORMULA})")


class Table:
    """A downloaded table: training rows, dev rows, test inputs, a template or exported labels.

    Ids are text. Other columns are text, 64-bit integers or floats, booleans or microsecond
    times, whichever libraries are installed. Where rows have files, `file_name` has their paths,
    which lie in `folder`.
    """

    def __init__(self, fetch: Callable[[str], bytes], types: Mapping[str, str]) -> None:
        self._fetch = fetch
        self._types = {name: "text" if kind == FILE_KIND else kind for name, kind in types.items()}
        self.folder: Path | None = None
        self._is_parquet = installed("pyarrow")
        # Fetching at once makes a refusal, and the log's entry, happen at the call that asked.
        first = "parquet" if self._is_parquet else "csv"
        self._files = {first: fetch(first)}

    @property
    def columns(self) -> list[str]:
        """The columns' names, in order."""
        return list(self._types)

    def __len__(self) -> int:
        if self._is_parquet:
            return int(self._arrow.num_rows)
        return len(next(iter(self._lists.values())))

    def __getitem__(self, column: str) -> list[Any]:
        """One column as a list, with None for a missing value."""
        if column not in self._types:
            raise KeyError(f"No column {column!r} among {', '.join(self._types)}")
        if column == FILE_COLUMN and self.folder:
            return [str(self.folder / name) for name in self._cells(column)]
        return self._cells(column)

    def _cells(self, column: str) -> list[Any]:
        return list(self._arrow[column].to_pylist() if self._is_parquet else self._lists[column])

    def __repr__(self) -> str:
        shown = [f"{name!r} {kind}" for name, kind in list(self._types.items())[:8]]
        if more := len(self._types) - len(shown):
            shown.append(f"and {more:,} more")
        return (
            f"<Table of {len(self):,} rows: {', '.join(shown)}. "
            "Use .to_pandas(), .to_polars(), .to_arrow(), .to_records() or .save(path)>"
        )

    def to_records(self) -> list[dict[str, Any]]:
        """A dict for each row. Needs no library."""
        rows = zip(*(self[name] for name in self._types), strict=True)
        return [dict(zip(self._types, row, strict=True)) for row in rows]

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        _require("pyarrow")
        return self._with_paths()

    def _with_paths(self) -> Any:
        import pyarrow as pa

        if not self.folder:
            return self._arrow
        paths = pa.array(self[FILE_COLUMN], pa.large_string())
        return self._arrow.set_column(self.columns.index(FILE_COLUMN), FILE_COLUMN, paths)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        pl = _require("polars")
        if self._is_parquet:
            return pl.from_arrow(self._with_paths())
        dtypes = {
            "text": pl.String,
            "integer": pl.Int64,
            "number": pl.Float64,
            "boolean": pl.Boolean,
            "time": pl.Datetime,
        }
        return pl.DataFrame(
            [pl.Series(name, self[name], dtypes.get(kind)) for name, kind in self._types.items()]
        )

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Integers and booleans with gaps get pandas' nullable dtypes."""
        pd = _require("pandas")
        return pd.DataFrame({name: self._series(pd, name) for name in self._types})

    def save(self, path: StrPath) -> Path:
        """Write the table as CSV or Parquet, as the path's suffix says, and return the path."""
        return save_file(path, self._file(format_of(path, "csv", "parquet")))

    def _file(self, suffix: str) -> bytes:
        if suffix not in self._files:
            self._files[suffix] = self._fetch(suffix)
        return self._files[suffix]

    def _series(self, pd: Any, name: str) -> Any:
        kind = self._types[name]
        if self._is_parquet and kind != "other" and name != FILE_COLUMN:
            column = self._arrow[name]
            if kind not in ("integer", "boolean") or not column.null_count:
                return column.to_pandas()
        values = self[name]
        if kind == "time":
            return pd.Series(pd.to_datetime(values)).dt.as_unit("us")
        if kind in ("integer", "boolean") and None in values:
            return pd.Series(values, dtype="Int64" if kind == "integer" else "boolean")
        # From pandas 3 on, text has a dtype of its own.
        text = object if pd.__version__.startswith("2.") else "str"
        dtypes = {"text": text, "number": float, "boolean": bool, "other": object}
        # Left to infer, pandas finds int64, or uint64 where that is needed.
        return pd.Series(values, dtype=dtypes.get(kind, None if values else "int64"))

    @cached_property
    def _arrow(self) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        table = pq.ParquetFile(io.BytesIO(self._file("parquet"))).read()
        return pa.table({name: _widened(table[name], kind) for name, kind in self._types.items()})

    @cached_property
    def _lists(self) -> dict[str, list[Any]]:
        text = _EMPTY_TEXT.sub(f'""{_MARK}', self._file("csv").decode("utf-8-sig"))
        csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
        rows = (row or [""] for row in csv.reader(io.StringIO(text, newline="")))
        cells = {_text(name): column for name, *column in zip(*rows, strict=True)}
        return {
            name: [_PARSERS[kind](_text(cell)) if cell else None for cell in cells[name]]
            for name, kind in self._types.items()
        }


def _require(library: str) -> Any:
    if not installed(library):
        raise HoldoutError(
            f"This needs {library}: run `pip install {library}`. "
            "Or use .to_records() or .save(path), which need nothing."
        )
    return import_module(library)


def _widened(column: Any, kind: str) -> Any:
    """Cast an Arrow column to the type that it would have after a trip through CSV."""
    import pyarrow as pa

    if kind == "time":
        zone = "UTC" if getattr(column.type, "tz", None) else None
        return column.cast(pa.timestamp("us", zone), safe=False)
    if kind == "other" or (kind == "integer" and column.type == pa.uint64()):
        return column
    types = {
        "text": pa.large_string(),
        "integer": pa.int64(),
        "number": pa.float64(),
        "boolean": pa.bool_(),
    }
    return column.cast(types[kind])


def _text(cell: str) -> str:
    """Return a cell without the mark, and without the apostrophe that guards a formula."""
    text = cell.replace(_MARK, "")
    return text[1:] if _GUARDED.match(text) else text


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time


def _nested(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError:
        return text


_PARSERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "integer": int,
    "number": float,
    "boolean": lambda text: text.lower() == "true",
    "time": _time,
    "other": _nested,
}
