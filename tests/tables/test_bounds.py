"""A small file cannot cost much: the test set's size bounds predictions, and no reader explodes."""

import gzip
import json
import random
import resource

import numpy as np
import openpyxl
import polars as pl
import pytest

from holdout_service.limits import Limits
from holdout_service.messages import FileRefused, Refusal
from holdout_service.tables.cells import literals
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.reading import Expected, ValueType
from tests.datasets.helpers import saved, zipped
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.processes import forked_server

MANY = 110_000


def read(data, value_type=ValueType.CLASS, **limits):
    expected = Expected(value_type, ("id", "y"), has_ids=True, set_rows=100, are_predictions=True)
    return read_table(data, Limits(**limits), expected=expected).frame


def why_refused(data, **limits):
    with pytest.raises(Refusal) as caught:
        read(data, **limits)
    refusal = caught.value
    return (
        refusal.problems[-1].code if isinstance(refusal, FileRefused) else refusal.members["limit"]
    )


def json_lines(records):
    return "\n".join(map(json.dumps, records)).encode()


# A damaged end shows that the file was refused before it was parsed.
TOO_MANY_ROWS = {
    "gzip": lambda: gzip.compress(b"id,y\n" + b"a,1\n" * 2_000_000, 1)[:-100],
    "csv": lambda: b"id,y\n" + b"a,1\n" * 2_000_000 + b"," * 20_000,
    "zip": lambda: zipped({"y.csv": b"id,y\n" + b"a,1\n" * MANY}),
    "json": lambda: b"[" + b'{"id": "a,]", "y": [1, 2]},' * MANY + b"}",
    "json lines": lambda: b'{"y": 1}\n' * MANY + b"{",
    "printed list": lambda: str(["a"] * MANY).encode() + b"'",
    "parquet": lambda: saved(pl.DataFrame({"y": np.zeros(MANY)}).write_parquet),
    "feather": lambda: saved(pl.DataFrame({"y": np.zeros(MANY)}).write_ipc),
    "npy": lambda: saved(np.save, np.zeros(MANY))[:200],
}


@pytest.mark.parametrize("form", TOO_MANY_ROWS)
def test_far_more_rows_than_the_set_has_are_refused(form):
    assert why_refused(TOO_MANY_ROWS[form]()) == "too_many_rows"


def test_the_set_s_size_bounds_the_unpacking():
    cut_short = gzip.compress(b"x" * 5_000_000)[:-100]

    assert why_refused(cut_short, max_bytes_per_row=1000) == "HOLDOUT_MAX_BYTES_PER_ROW"


def beside_training_rows():
    book = openpyxl.Workbook()
    for row in [("id", "y"), *(("a", number) for number in range(100))]:
        book.active.append(row)
    book.create_sheet("train").cell(MANY, 1, "the last")
    return saved(book.save)


HONEST = {
    "another sheet's rows": beside_training_rows,
    "a sheet's empty rows": lambda: b"id,y\n" + b"a,1\n" * 100 + b",\n" * (2**20 - 101),
    "texts of many lines": lambda: b"id,y,why\n" + (b'a,1,"' + b"x\n" * 13_000 + b'"\n') * 100,
    "a long list in each row": lambda: json.dumps([{"id": "a", "y": [0] * 2000}] * 100).encode(),
    "commas in texts": lambda: json.dumps(["a," * 2000] * 100).encode(),
}


@pytest.mark.parametrize("form", HONEST)
def test_lines_and_items_that_are_no_rows_do_not_count(form):
    assert read(HONEST[form]()).height == 100


def test_a_ranking_run_has_many_rows_for_each_query():
    assert read(b"id,doc,y\n" + b"a,b,1\n" * MANY, ValueType.MAPPING).height == MANY


@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_names_and_cells_have_a_greatest_length(write):
    def file(name, cell):
        table = pl.DataFrame({"id": ["a"] * 30, "n" * name: ["b"] * 29 + ["c" * cell]})
        return saved(getattr(table, write))

    assert read(file(10_000, 20_000), max_cell_bytes=20_000).height == 30
    assert why_refused(file(10_001, 1)) == "long_name"
    assert why_refused(file(1, 20_001), max_cell_bytes=20_000) == "HOLDOUT_MAX_CELL_BYTES"


def test_batches_of_ids_and_values_are_rows():
    batches = [{"a": 1, "b": 0}, {"c": 1, "d": 0}, {"e": 1}]

    assert read(json_lines(batches)).rows() == list(zip("abcde", [1, 0, 1, 0, 1], strict=True))


def test_the_quick_way_to_read_a_printed_list_agrees_with_python():
    rng = random.Random(0)
    for _ in range(300):
        items = ["".join(rng.choices("a, ]['\"\\é", k=rng.randrange(3))) for _ in range(3)]
        if not any('"' in item or "'" in item for item in items):
            assert json.loads(literals.as_json(str(items))) == items


def test_small_files_of_awkward_shapes_are_answered_under_caps(tmp_path):
    """Seconds of processor time, which a busy machine does not stretch. Each took over five."""
    rows = "".join(f"{key},{label}\n" for key, label in LABELS.items())
    accents, keys = "a" + "\u0301\u0316" * 100_000, [f"r{number}" for number in range(9000)]
    files = {
        "long_name": [
            f"id,{'a_' * 2_500_000}\n{rows}".encode(),
            f"id,y,{accents}\n{rows}".encode(),
        ],
        "too_many_rows": [gzip.compress(b"id,y\n" + b"a,1\n" * 19_900_000, 1)],
        "sparse_records": [
            json_lines({"id": key, key: 1} for key in keys),
            json.dumps({key: {key: 1} for key in keys}).encode(),
        ],
        "unknown_ids": [
            json.dumps([{key: 1} for key in keys]).encode(),
            json_lines({key: 1} for key in keys),
            json_lines({key: 1, f"{key}b": 0} for key in keys[:4900]),
            json_lines([{"id": "a", "y": dict.fromkeys(map(str, range(100_000)), 1)}] * 2),
            f"id,y\n{rows}{accents},{accents}\n".encode(),
        ],
    }
    caps = {resource.RLIMIT_DATA: 2**30, resource.RLIMIT_CPU: 8}
    with (
        forked_server(tmp_path, caps=caps) as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        admin.seal("churn", LABELS, metrics=["accuracy"])
        for code, contents in files.items():
            for content in contents:
                reply = client.post("/test-sets/churn/checks", content=content, timeout=180)
                assert code in [problem["code"] for problem in reply.json()["problems"]]
        print(server.usage())
