import io
import json
import math
import subprocess
import sys
import uuid
from collections import namedtuple
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from holdout._client.errors import InvalidFile
from holdout._models.uploads import are_shards, as_upload

IDS = ["b", "a", "c"]
VALUES = [0.5, 0.25, 1.0]
TABLE = {"id": IDS, "value": VALUES}
MATRIX = [[0.75, 0.25], [0.5, 0.5], [0.0, 1.0]]


@pytest.fixture(params=[(), ("pyarrow",), ("pyarrow", "polars")], ids=["arrow", "polars", "json"])
def any_writer(request, without):
    without(*request.param)


def sent(data, **options):
    """What a reader finds in the upload, by column."""
    content = as_upload(data, **options)
    if content.startswith(b"PAR1"):
        return pl.read_parquet(content).to_dict(as_series=False)
    records = json.loads(content)
    return {name: [record[name] for record in records] for name in records[0]}


class ForeignTensor:
    def __array__(self, dtype=None, copy=None):
        return np.array(VALUES)


@pytest.mark.usefixtures("any_writer")
class TestWithAnyWriter:
    @pytest.mark.parametrize(
        "data",
        [
            TABLE,
            dict(zip(IDS, VALUES, strict=True)),
            {"id": np.array(IDS), "value": pd.Series(VALUES)},
            pd.DataFrame(TABLE),
            pd.DataFrame(TABLE, index=[2, 0, 1]),
            pd.DataFrame(TABLE).astype({"id": "category", "value": "Float32"}),
            pd.DataFrame(TABLE).set_index("id"),
            pd.DataFrame(TABLE).set_index("id", drop=False),
            pd.Series(VALUES, index=IDS),
            pd.Series(VALUES, index=pd.Index(IDS, name="customer")),
            pl.DataFrame(TABLE),
            pl.LazyFrame(TABLE),
            pa.table(TABLE),
            pl.DataFrame(TABLE).to_dicts(),
            list(map(namedtuple("Row", "id value"), IDS, VALUES)),
            pd.DataFrame(TABLE).to_records(index=False),
        ],
    )
    def test_every_kind_of_table_gives_the_same_rows(self, data):
        assert sent(data, id_columns=["id"]) == TABLE

    @pytest.mark.parametrize(
        "values",
        [
            VALUES,
            tuple(VALUES),
            list(np.array(VALUES, "f4")),
            [[value] for value in VALUES],
            np.array(VALUES, ">f8"),
            np.array(VALUES, "f2").reshape(3, 1),
            np.array(VALUES, object),
            [np.array(VALUES[:2]), np.array(VALUES[2:])],
            pd.Series(VALUES, index=[7, 8, 9]),
            pl.Series(VALUES),
            pa.chunked_array([VALUES[:1], VALUES[1:]]),
            ForeignTensor(),
        ],
    )
    def test_ids_go_beside_any_values(self, values):
        assert sent(values, ids=IDS) == TABLE

    @pytest.mark.parametrize(
        "ids",
        [
            np.array(IDS),
            pd.Index(IDS),
            pd.Series(IDS, name="other"),
            pl.Series(IDS),
            dict.fromkeys(IDS).keys(),
            pd.DataFrame({"age": [1, 2, 3], "Key": IDS}),
        ],
    )
    def test_any_ids_take_the_name_of_the_sets_id_column(self, ids):
        assert sent(VALUES, ids=ids, id_columns=["key"]) == {"key": IDS, "value": VALUES}

    @pytest.mark.parametrize(
        "matrix",
        [
            MATRIX,
            np.asfortranarray(MATRIX),
            sparse.csr_matrix(MATRIX),
            list(np.array(MATRIX)),
            [np.array(MATRIX[:2]), np.array(MATRIX[2:])],
            pd.DataFrame(MATRIX),
            pl.Series(MATRIX),
        ],
    )
    def test_columns_names_a_matrix(self, matrix):
        assert sent(matrix, ids=IDS, columns=np.array(["pear", "fig"])) == {
            "id": IDS,
            "pear": [0.75, 0.5, 0.0],
            "fig": [0.25, 0.5, 1.0],
        }

    @pytest.mark.parametrize(
        "values",
        [
            [0.1 + 0.2, 5e-324, 1.7976931348623157e308],
            [2**53 + 1, -(2**63) + 1, None],
            ["", None, "NA", " é\n,"],
            [True, False, None],
            [[], ["a", ""], None],
            [[1], [2.5, 3], []],
            [[[0, 4]], [], [[1, 2], [3, 4]]],
            ["one answer", ["two", "answers"]],
        ],
    )
    def test_values_survive_exactly(self, values):
        assert sent(values) == {"value": values}
        assert sent(pd.Series(values, dtype=object)) == {"value": values}

    def test_an_integer_that_fits_no_type_keeps_its_digits(self):
        for values in ([2**70 + 1, 1], [2**53 + 1, 0.5], [1, "a"], [uuid.UUID(int=1), 1]):
            assert list(map(str, sent(values)["value"])) == list(map(str, values))

    def test_nan_stays_nan_except_as_the_missing_value_of_pandas(self):
        assert math.isnan(sent([1.0, math.nan])["value"][1])
        frame = pd.DataFrame(
            {"x": [1, np.nan], "y": ["", np.nan], "z": pd.array([2**60 + 1, None])}
        )
        assert sent(frame) == {"x": [1, None], "y": ["", None], "z": [2**60 + 1, None]}

    def test_times_survive(self):
        times = pd.to_datetime(["2024-01-02 03:04:05", None]).as_unit("ns")
        for data in (pd.Series(times), times.to_numpy(), list(times)):
            first, second = sent(data)["value"]
            assert (datetime.fromisoformat(str(first)), second) == (times[0], None)

    def test_ids_of_several_columns(self):
        keys = [("x", 1), ("x", 2)]
        for data, ids in [
            (dict(zip(keys, [5, 6], strict=True)), None),
            ([5, 6], keys),
            ([5, 6], pl.DataFrame({"day": [1, 2], "shop": ["x", "x"]})),
            (pd.Series([5, 6], index=pd.MultiIndex.from_tuples(keys)), None),
        ]:
            assert sent(data, ids=ids, id_columns=["shop", "day"]) == {
                "shop": ["x", "x"],
                "day": [1, 2],
                "value": [5, 6],
            }

    def test_equal_tables_give_equal_bytes(self):
        whole = pa.table({"y": np.arange(3000)})
        assert as_upload(whole) == as_upload(pa.concat_tables([whole[:7], whole[7:]]))
        assert sent([set("holdut")]) == {"value": [sorted("holdut")]}


def test_a_bare_array_goes_as_npy():
    assert np.load(io.BytesIO(as_upload(np.array(MATRIX).T))).T.tolist() == MATRIX
    assert np.load(io.BytesIO(as_upload(np.array([VALUES]).T))).tolist() == VALUES


def test_a_tall_matrix_keeps_every_cell():
    matrix = np.random.default_rng(0).random((1000, 3))
    columns = sent(matrix, columns=[3, 1, 2])
    assert [columns[name] for name in "312"] == matrix.T.tolist()


def test_scores_by_document_stay_sparse():
    run = {"q1": {"d1": np.float32(0.5)}, np.int64(2): {"d2": 1}, "q3": {}}
    assert json.loads(as_upload(run)) == {"q1": {"d1": 0.5}, "2": {"d2": 1}, "q3": {}}
    assert as_upload(list(run.values()), ids=list(run)) == as_upload(run)


def test_pairs_of_id_and_value_are_left_for_the_vault_to_read():
    pairs = list(zip(IDS, np.arange(3), strict=True))
    assert json.loads(as_upload(pairs, id_columns=["id"])) == [["b", 0], ["a", 1], ["c", 2]]


def test_a_dict_of_lists_is_told_from_a_table():
    lists = [["d1", "d2", "d3"], ["d4", "d5", "d6"]]
    by_query = dict(zip(["q1", "q2"], lists, strict=True))
    table = dict(zip(["text", "label"], lists, strict=True))
    assert sent(by_query) == {"id": ["q1", "q2"], "value": lists}
    assert sent(table) == table
    assert sent(table, id_columns=["query"]) == {"query": ["text", "label"], "value": lists}
    assert sent(table, ids=IDS, id_columns=["id"]) == {"id": IDS, **table}


@pytest.mark.parametrize("index", [None, [2, 0, 1]])
def test_an_index_that_counts_rows_is_never_taken_for_ids(index):
    series = pd.Series(VALUES, index=index)
    with pytest.raises(InvalidFile, match="ids="):
        as_upload(series, id_columns=["id"])
    assert sent(series) == {"value": VALUES}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("no/such.csv", {}, "no file"),
        ("x" * 5000, {}, "no file"),
        (b"y\n1\n", {"ids": [1]}, "not with a file"),
        (VALUES, {"ids": IDS[:2]}, "2 ids for 3 rows"),
        (VALUES, {"ids": "id"}, "ids themselves"),
        (VALUES, {"ids": set(IDS)}, "ids themselves"),
        (VALUES, {"ids": IDS, "id_columns": ["shop", "item", "day"]}, "shop, item, day"),
        ({"a": 1}, {"ids": ["a"]}, "ids already"),
        (pd.DataFrame(TABLE), {"ids": sorted(IDS)}, "differs from the ids"),
        (MATRIX, {"columns": ["a", "b", "c"]}, "3 column name"),
        (MATRIX, {"columns": [1, "1"]}, "called '1'"),
        ({"id": IDS, "y": [1]}, {}, "from 1 to 3"),
        (np.zeros((2, 3, 4)), {}, "reshape"),
        (np.array([1j]), {}, "complex"),
        (sparse.csr_matrix((10**5, 10**5)), {}, "2 GiB"),
        ([], {}, "no rows"),
        ({}, {}, "no rows"),
        (None, {}, "NoneType"),
        ([object()], {}, "type object"),
        (["\udc80"], {}, "Unicode"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(data, options, message):
    with pytest.raises(InvalidFile, match=message):
        as_upload(data, **options)


def test_files_go_as_they_are(tmp_path):
    path = tmp_path / "p.csv"
    path.write_bytes(b"y\n1\n")
    just_written = io.StringIO()
    just_written.write("y\n1\n")
    assert as_upload(str(path)) == path
    with path.open("rb") as file:
        assert as_upload(file) == as_upload(just_written) == as_upload(bytearray(b"y\n1\n"))


def test_shards_are_told_from_class_names(tmp_path):
    (tmp_path / "part.csv").touch()
    assert are_shards([str(tmp_path / "part.csv"), tmp_path / "missing.csv"])
    assert are_shards((pd.DataFrame(TABLE), pl.DataFrame(TABLE)))
    for values in ([], ["cat", "dog"], [str(tmp_path)], ["x" * 5000], ["\0"], [1], "part.csv"):
        assert not are_shards(values)


def test_pandas_works_alone_and_importing_loads_no_large_library():
    script = """
import sys
from holdout._models.uploads import as_upload
assert not {"numpy", "pandas", "polars", "pyarrow"} & set(sys.modules)
sys.modules["pyarrow"] = sys.modules["polars"] = None
import pandas as pd
sys.stdout.buffer.write(as_upload(pd.Series(["", None], index=["a", "b"]), id_columns=["id"]))
"""
    output = subprocess.check_output([sys.executable, "-c", script])
    assert json.loads(output) == [{"id": "a", "value": ""}, {"id": "b", "value": None}]


@pytest.mark.heavy
def test_tensors_go_in_as_they_are(without):
    torch = pytest.importorskip("torch")
    values = torch.tensor(VALUES, requires_grad=True)
    matrix = torch.tensor(MATRIX)
    for data in (values, values.bfloat16(), values[:, None], list(values), values.split(2)):
        assert sent(data, ids=IDS) == TABLE
    for data in (matrix, matrix.to_sparse(), list(matrix), matrix.split(2)):
        assert sent(data, columns=["a", "b"])["a"] == [0.75, 0.5, 0.0]
    assert sent(torch.arange(4).split(2)) == {"value": [0, 1, 2, 3]}
    assert sent(VALUES, ids=torch.arange(3))["id"] == [0, 1, 2]
    assert sent(dict(zip(torch.arange(3), values, strict=True))) == {
        "id": [0, 1, 2],
        "value": VALUES,
    }

    without("numpy", "pyarrow", "polars")
    for data in (values, values[:, None], list(values), values.split(2)):
        assert sent(data, ids=IDS) == TABLE


@pytest.mark.heavy
def test_a_hugging_face_dataset_gives_its_selected_rows():
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_dict({"text": list("abcd"), "label": [0, 1, -1, 1]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["neg", "pos"]))
    chosen = dataset.select([3, 2, 0]).with_format("numpy")
    assert sent(chosen) == {"text": ["d", "c", "a"], "label": [1, None, 0]}
    assert sent(VALUES, ids=chosen["text"])["id"] == ["d", "c", "a"]
    with pytest.raises(InvalidFile, match="splits train, test"):
        as_upload(dataset.train_test_split(0.5))


@pytest.mark.parametrize("frame", [pd.DataFrame, dict])
@pytest.mark.parametrize("hidden", [(), ("pyarrow",)], ids=["arrow", "polars"])
def test_bytes_arrive_as_they_are(frame, hidden, without):
    images = [b"\x89PNG\xff", b"", None]
    records = [{"bytes": image, "path": "a.png"} for image in images[:2]] + [None]
    columns = {"id": IDS, "image": images, "record": records, "frames": [images, [], None]}
    data = frame(columns)
    without(*hidden)

    assert sent(data) == columns


def test_without_a_parquet_writer_bytes_go_as_text_or_all_in_base64(without):
    without("pyarrow", "polars")

    assert sent({"id": IDS, "y": [b"cat", b"dog", None]})["y"] == ["cat", "dog", None]
    assert sent({"id": IDS, "x": [b"cat", b"\xff", None]})["x"] == ["Y2F0", "/w==", None]
