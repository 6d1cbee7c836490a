"""Reading a file of any format. Its content decides which, since an upload may have no name."""

from collections.abc import Callable
from dataclasses import replace

from holdout_service.limits import Limits
from holdout_service.messages import FileRefused
from holdout_service.tables.decimals import with_decimal_mark
from holdout_service.tables.dialect import MARKS, Dialect
from holdout_service.tables.faults import no_rows, not_read, sanitise_errors
from holdout_service.tables.formats import (
    delimited,
    excel,
    feather,
    json,
    lines,
    npy,
    parquet,
    plain,
)
from holdout_service.tables.formats.archives import unpack
from holdout_service.tables.formats.text import as_utf8
from holdout_service.tables.memory import reserve_table
from holdout_service.tables.reading import Expected, Reading, ValueType
from holdout_service.tables.table import Table

# A binary format is known by its first bytes. Any zip file that is left by now is a workbook.
_BINARY: dict[bytes, Callable[[bytes | bytearray, Reading], Table]] = {
    b"PAR1\x15": parquet.read,
    feather.MAGIC + b"\0\0": feather.read,
    b"\x93NUMPY": npy.read,
    b"PK\x03\x04": excel.read,
}
_UNSUPPORTED = {
    b"\x80\x02": "a pickle",
    b"\x80\x03": "a pickle",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"%PDF-": "a PDF document",
    b"version https://git-lfs": "a Git LFS pointer",
    b"<!DOCTYPE html": "a web page",
    b"7z\xbc\xaf": "packed with 7-Zip",
}


@sanitise_errors
def read_table(
    data: bytes | bytearray,
    limits: Limits,
    dialect: Dialect | None = None,
    *,
    expected: Expected | None = None,
) -> Table:
    """Read a file of any supported format, or refuse it.

    >>> read_table(b"id;y\\r\\n a ;1\\r\\n", Limits()).frame.rows(named=True)
    [{'id': 'a', 'y': '1'}]
    """
    limits.require("max_upload_bytes", len(data), "bytes in an upload")
    reading = Reading(limits, expected or Expected(), dialect or Dialect())
    try:
        own = (read_own(data, reading) for read_own in reading.expected.binary_readers)
        table = next(filter(None, own), None) or _read(unpack(data, reading), reading)
        if table.frame.is_empty():
            raise no_rows()
    except FileRefused as refusal:  # A wrong reading may be its cause.
        raise FileRefused([*reading.questions, *refusal.problems]) from None
    if reading.questions:
        raise FileRefused(reading.questions)
    reading.require_shape(*table.frame.shape)
    reading.require_short_cells(table.frame)
    is_run = reading.expected.value_type is ValueType.MAPPING  # Its rows are grouped and sorted.
    reserve_table(data, table.frame, is_only_scored=reading.expected.are_predictions and not is_run)
    if decimal := reading.dialect.decimal:
        table = with_decimal_mark(table, MARKS[decimal], reading.expected)
    return replace(table, limits=limits)


def _read(data: bytes | bytearray, reading: Reading) -> Table:
    reading.require_size(len(data))
    for magic, read_binary in _BINARY.items():
        if data.startswith(magic):
            return read_binary(data, reading)
    for magic, what in _UNSUPPORTED.items():
        if data.startswith(magic):
            raise not_read(what)
    if table := plain.read(data, reading):
        return table
    text, notes = as_utf8(data, reading.dialect.encoding)
    del data  # It may be gigabytes that were unpacked, and the text a copy.
    match reading.dialect.separator:
        case None:
            readers = (json.read, *reading.expected.readers, lines.read)
        case "none":
            readers = (lines.read,)
        case _:
            readers = (json.read,)
    readers = (*reading.expected.document_readers, *readers)
    tables = (read_text(text, reading) for read_text in readers)
    table = next(filter(None, tables), None) or delimited.read(text, reading)
    return replace(table, notes=(*notes, *table.notes))
