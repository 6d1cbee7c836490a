"""Small files that unpack large are refused, and damaged ones raise nothing but a refusal."""

import bz2
import gzip
import io
import lzma
import random
import re
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from holdout_service.limits import Limits
from holdout_service.messages import Refusal
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.formats.shards import read_shards
from holdout_service.tables.reading import Expected
from tests.datasets.helpers import predict, saved, seal, zipped
from tests.tables.test_formats import CLEAN, FORMS

SMALL = Limits(max_upload_bytes=10**5, max_unpacked_bytes=10**6, max_rows=1000, max_columns=50)


def far_corner():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["AW999"] = "y", 1
    return saved(book.save)


def far_corner_as(*rows):
    """Rows and cells need not state their place."""
    with zipfile.ZipFile(io.BytesIO(far_corner())) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet, filled = "xl/worksheets/sheet1.xml", b"<sheetData>%b</sheetData>" % b"".join(rows)
    members[sheet] = re.sub(rb"<sheetData>.*</sheetData>", filled, members[sheet])
    return zipped(members)


CELL = b"<c><v>1</v></c>"
WIDE_ROW, SHORT_ROW = b"<row>%b</row>" % (CELL * 49), b"<row>%b</row>" % CELL


def claimed_array(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


def one_text_in_every_row():
    file = io.BytesIO()
    pq.write_table(pa.table({"y": [["x" * 10**4]] * 500}), file, compression="zstd")
    return file.getvalue()


def one_text_in_every_cell():
    book = openpyxl.Workbook()
    for _ in range(200):
        book.active.append(["x" * 10**4])
    with zipfile.ZipFile(io.BytesIO(saved(book.save))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    # Excel stores each text once, and its cells point to that.
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = re.sub(rb't="inlineStr">.*?</c>', b't="s"><v>0</v></c>', members[sheet])
    members["xl/sharedStrings.xml"] = b"<sst><si><t>%b</t></si></sst>" % (b"x" * 10**4)
    return zipped(members)


def each_text_like_the_last():
    file, table = io.BytesIO(), pa.table({"y": ["x" * 10**4] * 500})
    pq.write_table(table, file, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    return file.getvalue()


def as_feather(cells, **options):
    return saved(lambda file: feather.write_feather(pa.table({"y": cells}), file, **options))


LONG_TEXT = "x" * 10**4
ONE_VIEW = pa.array([LONG_TEXT], pa.string_view())
SAME_VIEW = pa.Array.from_buffers(
    ONE_VIEW.type,
    500,
    [None, pa.py_buffer(ONE_VIEW.buffers()[1][:16].to_pybytes() * 500), ONE_VIEW.buffers()[2]],
)

TOO_LARGE = {
    "bzip2": (bz2.compress(b"1" * 2 * 10**6), "UNPACKED_BYTES"),
    "xz": (lzma.compress(b"1" * 2 * 10**6, preset=0), "UNPACKED_BYTES"),
    "zstandard": (pa.compress(b"1" * 10**7, "zstd", asbytes=True), "UNPACKED_BYTES"),
    "feather text": (as_feather([LONG_TEXT] * 500, compression="zstd"), "UNPACKED_BYTES"),
    "feather categories": (
        as_feather(pa.array([LONG_TEXT] * 500).dictionary_encode()),
        "UNPACKED_BYTES",
    ),
    "feather views": (as_feather(SAME_VIEW), "UNPACKED_BYTES"),
    "feather nulls": (as_feather(pa.nulls(10**6)), "UNPACKED_BYTES"),
    "feather rows": (as_feather(np.zeros(1001)), "ROWS"),
    "xlsx text": (one_text_in_every_cell(), "UNPACKED_BYTES"),
    "parquet prefixes": (each_text_like_the_last(), "UNPACKED_BYTES"),
    "gzip in parts": (gzip.compress(b"1" * 10**5) * 20, "UNPACKED_BYTES"),
    "upload": (b"1\n" * 10**5, "UPLOAD_BYTES"),
    "gzip": (gzip.compress(b"1" * 10**7), "UNPACKED_BYTES"),
    "zip": (zipped({"y.csv": b"1" * 10**7}), "UNPACKED_BYTES"),
    "xlsx": (far_corner(), "UNPACKED_BYTES"),
    "xlsx by row": (far_corner_as(WIDE_ROW, b'<row r="999">%b</row>' % CELL), "UNPACKED_BYTES"),
    "xlsx by order": (far_corner_as(WIDE_ROW, SHORT_ROW * 998), "UNPACKED_BYTES"),
    "xlsx with spaces": (
        far_corner_as(SHORT_ROW, b'<row><c r = "AW999"><v>1</v></c></row>'),
        "UNPACKED_BYTES",
    ),
    "parquet text": (one_text_in_every_row(), "UNPACKED_BYTES"),
    "parquet list": (saved(pl.DataFrame({"y": [[0] * 10**6]}).write_parquet), "UNPACKED_BYTES"),
    "parquet rows": (saved(pl.DataFrame({"y": np.zeros(10**4)}).write_parquet), "ROWS"),
    "npy rows": (claimed_array((10**12,)), "ROWS"),
    "npy columns": (claimed_array((1, 10**12)), "COLUMNS"),
    "csv rows": (b"1\n" * 1001, "ROWS"),
    "csv columns": (b"1," * 51, "COLUMNS"),
    "json rows": (str([1] * 1001).encode(), "ROWS"),
    "json columns": (b"\n".join(b'{"id": 1, "k%d": 1}' % n for n in range(51)), "COLUMNS"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_file_past_a_limit_is_refused_by_the_limit_s_name(name):
    data, limit = TOO_LARGE[name]

    with pytest.raises(Refusal) as caught:
        read_table(data, SMALL)

    assert caught.value.members == {"limit": f"HOLDOUT_MAX_{limit}"}


def test_a_file_at_the_limit_is_read():
    assert read_table(b"y\n" + b"1\n" * 1000, SMALL).frame.height == 1000


def test_the_limits_hold_for_all_shards_together():
    with pytest.raises(Refusal) as caught:
        read_shards([b"1\n" * 600] * 2, SMALL, Dialect(), Expected())

    assert caught.value.members == {"limit": "HOLDOUT_MAX_ROWS"}


def test_damaged_files_are_read_or_refused():
    rng, labels, outcomes = random.Random(0), seal(CLEAN.encode(), "mae"), set()
    for form in list(FORMS.values()) * 3:
        data = bytearray(form.encode() if isinstance(form, str) else form)
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice([b"", b'"', b"\n", b",", rng.randbytes(2)])
        for read in (seal, lambda data: predict(labels, data)):
            try:
                read(data)
                outcomes.add("read")
            except Refusal as refusal:
                assert refusal.__cause__ is None  # noqa: PT017
                outcomes.add("refused")

    assert outcomes == {"read", "refused"}
