"""Comparing cells that were saved, and then read, in different ways."""

from collections.abc import Iterable
from itertools import compress

import numpy as np
import polars as pl

from holdout_service.messages import FileRefused
from holdout_service.splits.stacks import changed, totals
from holdout_service.splits.times import read_together

_BOOLEANS = {"true": "1", "false": "0"}
_FLOAT32_WHOLE = 2**24
_WHOLE_NUMBER = r"^0*(\d+?)(?:\.0*)?$"
_DAY = r"\b\d{1,4}[/.-]\w{1,3}[/.-]\d{1,4}|\b\p{L}{3,9}\.? (?:\d\d?,? )?\d{4}\b"


def as_text(values: pl.Series) -> pl.Series:
    """Spell a column of any type as stripped text. An empty cell is null."""
    if values.dtype.is_nested():
        values = json_text(values)
    elif values.dtype == pl.Binary:
        values = values.bin.encode("hex")
    elif values.dtype == pl.Duration:
        values = values.dt.to_string()
    return values.cast(pl.String).str.strip_chars().replace("", None)


def json_text(values: pl.Series) -> pl.Series:
    """Lists and records as JSON, in which bytes are base64.

    >>> json_text(pl.Series([{"image": b"\\xff"}, None])).to_list()
    ['{"image":"/w=="}', None]
    """
    cell = _without_bytes(pl.col("v"), values.dtype)
    wrapped = values.to_frame("v").select(pl.struct(cell).struct.json_encode()).to_series()
    return wrapped.str.slice(len('{"v":')).str.head(-1).replace("null", None).alias(values.name)


def _without_bytes(cell: pl.Expr, dtype: object) -> pl.Expr:
    if "Binary" not in repr(dtype):  # at any depth
        return cell
    if isinstance(dtype, pl.Struct):
        fields = (_without_bytes(pl.field(field.name), field.dtype) for field in dtype.fields)
        return cell.struct.with_fields(fields)
    if isinstance(dtype, pl.List | pl.Array):
        return cell.cast(pl.List(dtype.inner)).list.eval(_without_bytes(pl.element(), dtype.inner))
    return cell.bin.encode("base64")


def joined(values: pl.Series) -> pl.Series:
    """Lists of words as text, with spaces between. Any other column stays as it is."""
    return values.list.join(" ") if values.dtype == pl.List(pl.String) else values


def group_keys(groups: pl.Series) -> pl.Series:
    """Equal texts for values that name one group, however they were typed.

    >>> group_keys(pl.Series(["P013", " p013", "007", "7.0", "Ann  Lee"])).to_list()
    ['p013', 'p013', '7', '7', 'ann lee']
    """
    text = as_text(groups)
    if text.str.contains("[^!-~]").any():  # Most ids are spared these two slow steps.
        text = text.str.normalize("NFKC").str.replace_all(r"\s+", " ")
    text = text.str.to_lowercase()
    return text.str.replace(_WHOLE_NUMBER, "$1") if text.str.contains(r"^0|\.0*$").any() else text


def stack_names(first: pl.Series, second: pl.Series) -> pl.Series:
    """One column of both sides' ids or groups. They stay text, but `007`, `7` and `7.0` agree."""
    text = pl.concat([as_text(first), as_text(second)])
    return text.str.replace(_WHOLE_NUMBER, "$1")


def stack_columns(pairs: Iterable[tuple[pl.Series, pl.Series]]) -> list[pl.Series]:
    """Return `stack_values` of each pair. The pairs of words are done together."""
    pairs = list(pairs)
    texts = [at for at, pair in enumerate(pairs) if all(side.dtype == pl.String for side in pair)]
    heads = (side.head(100) for at in texts for side in pairs[at])
    words = list(compress(texts, totals(heads, _is_word).reshape(-1, 2).min(axis=1)))
    stacked = changed((pl.concat(pairs[at]) for at in words), as_text)
    done = dict(zip(words, stacked, strict=True))
    return [done[at] if at in done else stack_values(*pair) for at, pair in enumerate(pairs)]


def _is_word(cells: pl.Series) -> pl.Series:
    """Whether a cell shows that its column holds neither numbers nor dates."""
    return as_text(cells).str.contains(r"^\D+$") & _as_numbers(cells).is_null()


def stack_values(first: pl.Series, second: pl.Series) -> pl.Series:
    """One column of both sides' values, in which equal ones agree whatever their types.

    >>> stack_values(pl.Series([1, 0]), pl.Series(["1.0", " False"])).to_list()
    [1.0, 0.0, 1.0, 0.0]
    """
    sides = first, second
    if any(map(_holds_dates, sides)):
        try:
            return pl.concat(read_together(*sides, None))
        except FileRefused:
            return pl.concat([as_text(side) for side in sides])
    if all(_is_whole(side) for side in sides):
        return pl.concat([side.cast(pl.Int128) for side in sides])
    # Beside numbers, a word such as `NA` is a missing value.
    if any(side.dtype.is_numeric() or _spells_numbers(side) for side in sides):
        numbers = np.concatenate([_as_numbers(side).to_numpy() for side in sides])
        if not np.isnan(numbers).all():
            # A copy may have passed through float32, or lost its last digits in a file.
            is_small = np.abs(numbers) < _FLOAT32_WHOLE
            numbers[is_small] = numbers[is_small].astype(np.float32)
            return pl.Series(first.name, numbers, nan_to_null=True)
    return pl.concat([as_text(side) for side in sides])


def _holds_dates(values: pl.Series) -> bool:
    if values.dtype != pl.String:
        return values.dtype in (pl.Date, pl.Datetime)
    some = as_text(values.drop_nulls().head(100)).drop_nulls()
    return len(some) > 0 and (some.str.contains(_DAY) & (some.str.len_chars() < 50)).all()


def _is_whole(values: pl.Series) -> bool:
    if values.dtype == pl.String:
        return values.cast(pl.Int128, strict=False).null_count() == values.null_count()
    return values.dtype.is_integer()


def _spells_numbers(values: pl.Series) -> bool:
    def all_of(some: pl.Series) -> bool:
        return _as_numbers(some).null_count() == as_text(some).null_count() < len(some)

    return all_of(values.drop_nulls().head(100)) and all_of(values)


def _as_numbers(values: pl.Series) -> pl.Series:
    if not values.dtype.is_numeric():
        values = as_text(values).str.to_lowercase().replace(_BOOLEANS)
    return pl.Series(values.cast(pl.Float64, strict=False).to_numpy(), nan_to_null=True)
