"""Ids as they come back from a spreadsheet, a float column or a date parser."""

from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from holdout_service.messages import FileRefused
from holdout_service.metrics import Ints
from holdout_service.splits.stacks import matching
from holdout_service.splits.times import INSTANT, from_sheet_days, read_times
from holdout_service.tables.cells.values import unwrapped
from holdout_service.tables.faults import Findings

_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[ -]\pL{3,9}[ -]\d{2,4}|\pL{3,9}\.? \d\d?,? \d{4})([T ,]|$)"
)
# A float holds 15 digits. Longer ids come back with an exponent or a point, or ending in 0.
ROUNDED = r"^\d[.,]?\d*[eE]\+?\d\d$|^\d{16,}\.0$"
ZEROED = r"^\d{15,}0$"
_PARTS_OF_PATHS = (
    r"^.*\pL.*[/\\]",
    r"(?i)\.(jpe?g|png|tiff?|bmp|webp|dcm|nii(\.gz)?|wav|flac|mp3|ogg|mp4|txt|npy)$",
)


def comparable(given: pl.Series, sealed: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Two id columns, with equal text wherever only the spelling differs.

    >>> given, sealed = comparable(pl.Series(["1/13/2024"]), pl.Series(["2024-01-13"]))
    >>> given.equals(sealed)
    True
    """
    # Each distinct date is parsed on its own, so a file does not get to bring many more of them.
    if are_dates(sealed) and given.n_unique() <= 2 * sealed.n_unique() + 100:
        pairs = [(ours, theirs) for ours in _readings(given) for theirs in _readings(sealed)]
        if len(pairs) > 1:
            pairs = [(ours, theirs) for ours, theirs in pairs if ours.is_in(theirs.implode()).all()]
        if len(pairs) == 1:
            ours, theirs = pairs[0]
            return ours.cast(pl.String).alias(given.name), theirs.cast(pl.String).alias(sealed.name)
    if sealed.str.contains(r"^\d{4}-\d\d$").all():
        given = _as_months(given)
    # Only what one side lacks throughout is left out: `train/7.jpg` is not `test/7.jpg`.
    for part in _PARTS_OF_PATHS:
        for has, lacks in ((given, sealed), (sealed, given)):
            if has.str.contains(part).all() and not lacks.str.contains(part).any():
                given, sealed = given.str.replace(part, ""), sealed.str.replace(part, "")
    return _plain(given), _plain(sealed)


def _as_months(ids: pl.Series) -> pl.Series:
    """Return `Jan-24`, as a spreadsheet shows it, and `2024-01-01` as `2024-01`."""
    shown = ("1-" + ids).str.to_date("%d-%b-%y", strict=False).dt.to_string("%Y-%m")
    return shown.fill_null(ids.str.replace(r"^(\d{4}-\d\d)-01$", "$1")).alias(ids.name)


def flag_rounded(rows: Ints, findings: Findings) -> None:
    findings.flag(
        rows,
        "rounded_ids",
        "A spreadsheet or a float column has rounded the id",
        "Write the file again with the ids as text.",
    )


def are_dates(ids: pl.Series) -> bool:
    return bool(written_dates([ids]))


def written_dates(columns: Iterable[pl.Series]) -> list[pl.Series]:
    """Return the columns of text in which every filled cell is spelled like a date."""
    return matching(columns, _DATE)


def _readings(ids: pl.Series) -> list[pl.Series]:
    """The instants that a column may mean: two readings where the day or the month may be first."""
    if ids.str.contains(r"^\d{5}(\.\d+)?$").all():  # a date cell that has lost its format
        times = from_sheet_days(ids.cast(pl.Float64, strict=False))
        return [times] if times.dtype == INSTANT else []
    readings: list[pl.Series] = []
    for example in ("31/01/2000", "01/31/2000") if are_dates(ids) else ():
        with suppress(FileRefused):
            times = read_times(pl.concat([ids, pl.Series([example])]), None)[:-1]
            if not any(map(times.equals, readings)):
                readings.append(times)
    # Nobody puts the month first between dots.
    return readings[:1] if ids.str.contains(r"^\d\d?\.").all() else readings


def _plain(ids: pl.Series) -> pl.Series:
    """Return ids without case, leading zeros or a zero fraction, unless digits may be lost."""
    text = pl.first().str.normalize("NFC").str.to_lowercase()
    is_grouped = text.str.contains(r"^[1-9]\d{0,2}((,\d{3})+|([\s'’]\d{3})+)$")
    text = pl.when(is_grouped).then(text.str.replace_all(r"\D", "")).otherwise(text)
    bare = unwrapped(ids).to_frame().select(text.str.replace(r"^0*(\d{1,15})(?:[.,]0*)?$", "$1"))
    number = pl.first().cast(pl.Float64, strict=False)
    # numpy.savetxt writes 7 as 7.000000000000000000e+00. A spreadsheet's 1.2E+11 has lost digits.
    is_exact = pl.first().str.contains(r"^\d\.\d{15,}e\+(0\d|1[0-4])$|^\de\+0\d$")
    whole = number.cast(pl.Int64, strict=False).cast(pl.String)
    unpadded = pl.first().str.replace(r"^0+(\d+)$", "$1")
    plain = pl.when(is_exact & (number % 1 == 0)).then(whole).otherwise(unpadded)
    return bare.select(plain).to_series()
