"""Each limit at its default value and just past it, on a server with capped memory and time."""

import gzip
import io
import json
import resource
import zipfile

import numpy as np
import polars as pl
import pytest

from holdout_service.limits import Limits
from tests.datasets.helpers import saved
from tests.support.clients import http
from tests.support.data import LABELS, score
from tests.support.processes import forked_server
from tests.support.scenes import table

GIB = 2**30
PREDICTIONS = table(id=LABELS, y=LABELS.values())
# Enough rows that predictions for them may be of any size.
MANY = {f"r{row}": row % 2 for row in range(4096)}


def pieces(size):
    """A valid file of predictions that a column of remarks fills to `size` bytes."""
    head = b"id,y,remark\n"
    each, extra = divmod(size - len(head), len(MANY))
    yield head
    for row, (key, label) in enumerate(MANY.items()):
        yield f"{key},{label},".encode().ljust(each - 1 + (row < extra), b"x") + b"\n"


def gzipped(size):
    return b"".join(gzip.compress(piece, 1) for piece in pieces(size))


def zipped(size):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("predictions.csv", "w", force_zip64=True) as member,
    ):
        member.writelines(pieces(size))
    return file.getvalue()


def checking(content):
    return "/test-sets/many/checks", {"content": content}


def sealing(labels, **settings):
    settings = {"name": f"set-{len(labels)}", "metrics": ["accuracy"], **settings}
    return "/test-sets", {"files": {"settings": json.dumps(settings).encode(), "labels": labels}}


def freezing(pipeline):
    return "/test-sets/churn/specs", {"json": {"pipeline": pipeline}}


def bits(rows):
    return (np.arange(rows) % 2).astype(np.int8)


def wide(columns):
    return pl.DataFrame({"y": [0, 1]} | {f"x{it}": [2, 3] for it in range(columns - 1)})


def nested(depth):
    return {"a": nested(depth - 1) if depth > 1 else 1}


def shards(files):
    one_row = b"".join(PREDICTIONS.splitlines(keepends=True)[:2])
    parts = [PREDICTIONS, *[one_row] * (files - 1)]
    return "/test-sets/churn/checks", {"files": [("predictions", part) for part in parts]}


def planning(runs):
    return "/test-sets/churn/plans", {"json": {"arms": {"a": {}}, "seeds": list(range(runs))}}


def case(name, limit, request, gib=2, seconds=60, *, is_quick=False):
    marks = [] if is_quick else [pytest.mark.heavy]
    return pytest.param(limit, request, gib, seconds, id=name, marks=marks)


ROWS, COLUMNS = Limits.max_rows, Limits.max_columns
CASES = [
    case("upload", Limits.max_upload_bytes, lambda n: checking(pieces(n)), 12),
    case("gzip", Limits.max_unpacked_bytes, lambda n: checking(gzipped(n)), 12, 180),
    case("zip", Limits.max_unpacked_bytes, lambda n: checking(zipped(n)), 12, 180),
    case("csv rows", ROWS, lambda n: sealing(pl.DataFrame({"y": bits(n)}).write_csv().encode()), 8),
    case("parquet rows", ROWS, lambda n: sealing(saved(pl.DataFrame([bits(n)]).write_parquet)), 8),
    case("npy rows", ROWS, lambda n: sealing(saved(np.save, bits(n))), 8),
    case("json rows", ROWS, lambda n: sealing(json.dumps(bits(n).tolist()).encode()), 8, 180),
    case("csv columns", COLUMNS, lambda n: sealing(wide(n).write_csv().encode(), target="y")),
    case("parquet columns", COLUMNS, lambda n: sealing(saved(wide(n).write_parquet), target="y")),
    case("json columns", COLUMNS, lambda n: sealing(wide(n).write_ndjson().encode(), target="y")),
    case(
        "pipeline",
        Limits.max_pipeline_bytes,
        lambda n: freezing({"a": "x" * (n - len('{"a":""}'))}),
        is_quick=True,
    ),
    case("nesting", Limits.max_pipeline_depth, lambda n: freezing(nested(n))),
    case("shards", 10_000, shards, 2, 180),
    case("runs", 1000, planning),
    case("people", 10_000, lambda n: ("/user-imports", {"content": table(user=range(n))}), 2, 120),
]


@pytest.mark.parametrize(("limit", "request_of", "gib", "seconds"), CASES)
def test_a_limit_refuses_one_more_and_admits_its_value(tmp_path, limit, request_of, gib, seconds):
    """Seconds of processor time, which a busy machine does not stretch. Memory is no limit here."""
    caps = {resource.RLIMIT_DATA: gib * GIB, resource.RLIMIT_CPU: seconds}
    with (
        forked_server(tmp_path, caps=caps, max_memory="32GB") as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        churn = admin.seal("churn", LABELS, metrics=["accuracy"], looks=2000)
        admin.seal("many", MANY, metrics=["accuracy"])
        replies = []
        for amount in (limit + 1, limit):
            path, request = request_of(amount)
            replies.append(client.post(path, **request, timeout=10 * seconds))
            print(f"{amount:,}: {server.usage()}")

        past, at = replies
        assert (past.is_client_error, f"{limit:,}" in past.text) == (True, True), past.text
        assert at.is_success, at.text
        assert score(churn, 1).look == 1
