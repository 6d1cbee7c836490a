import random
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from holdout._client.errors import HoldoutError
from holdout._models.tables import Table
from holdout._models.uploads import as_upload
from holdout_service.tables.formats.writer import write_table

COLUMNS = {
    "id": ("text", ["007", "1e3", "9007199254740993"]),
    'a "word", quoted': ("text", ["NA", "", None]),
    "note": ("text", ['""', "two\r\nlines", "é" * 200_000]),
    "quotes": ("text", ['a,",b', '",\n"\n', ',"",']),
    "count": ("integer", [1, 2, 3]),
    "big": ("integer", [2**53 + 1, None, -1]),
    "score": ("number", [0.1 + 0.2, None, float("inf")]),
    "flag": ("boolean", [True, False, True]),
    "maybe": ("boolean", [True, None, False]),
    "at": ("time", [datetime(2024, 1, 2, 3, 4, 5, 6, tzinfo=UTC), None, None]),
    "=formula": ("text", ["=1+1", "'tis", "-1"]),
    "tags": ("other", [["a", "b"], [], None]),
    "day": ("time", [date(2024, 1, 2), date(2024, 1, 3), None]),
}
FRAME = pl.DataFrame({name: values for name, (_, values) in COLUMNS.items()}).cast(
    {"count": pl.Int8}
)


def download(frame=FRAME, fetched=None):
    def fetch(suffix):
        if fetched is not None:
            fetched.append(suffix)
        return write_table(frame, suffix)

    return Table(fetch, {name: COLUMNS[name][0] for name in frame.columns})


@pytest.fixture(params=["parquet", "csv"])
def suffix(request, without):
    if request.param == "csv":
        without("pyarrow")
    return request.param


def test_every_value_arrives_as_it_was(suffix):
    table = download()
    assert table.to_records() == FRAME.cast({"day": pl.Datetime}).to_dicts()
    assert (len(table), table.columns) == (3, list(COLUMNS))
    assert "3 rows: 'id' text" in repr(table)


def test_any_text_arrives_through_csv(without):
    without("pyarrow")
    rng = random.Random(0)
    texts = ["".join(rng.choices('",\n\ra', k=rng.randrange(6))) for _ in range(2000)]
    frame = pl.DataFrame({"id": [*texts, None], "note": [None, *texts]})

    for part in (frame, frame.select("id")):
        assert download(part).to_records() == part.to_dicts()


def test_a_lone_column_keeps_its_missing_values(suffix):
    assert download(FRAME.select("big"))["big"] == COLUMNS["big"][1]


@pytest.mark.parametrize("rows", [3, 0])
def test_frames_are_the_same_by_either_format(without, rows):
    frame = FRAME if rows else FRAME.drop("at", "tags").clear()
    by_parquet = download(frame)
    without("pyarrow")
    by_csv = download(frame)
    pd.testing.assert_frame_equal(by_csv.to_pandas(), by_parquet.to_pandas(), check_exact=True)
    assert_frame_equal(by_csv.to_polars(), by_parquet.to_polars(), check_exact=True)


def test_pandas_keeps_ids_words_and_big_integers(suffix):
    first = download().to_pandas().iloc[0]
    assert first.tolist()[:6] == ["007", "NA", '""', 'a,",b', 1, 2**53 + 1]


def test_a_pandas_frame_is_the_callers_to_edit(suffix):
    table = download()
    frame = table.to_pandas()
    frame.loc[0, "count"] = 9
    assert table["count"] == [1, 2, 3]


def test_each_format_is_fetched_once_and_only_when_needed(suffix, tmp_path):
    fetched = []
    table = download(fetched=fetched)
    assert fetched == [suffix]
    table.to_pandas(), table.to_polars(), table.to_records(), table.save(tmp_path / f"a.{suffix}")
    assert fetched == [suffix]

    assert table.save(tmp_path / "new" / "b.CSV").read_bytes() == write_table(FRAME, "csv")
    assert pl.read_parquet(table.save(tmp_path / "b.parquet")).equals(FRAME)
    assert sorted(fetched) == ["csv", "parquet"]


def test_a_table_can_be_sent_back(suffix):
    table = download()
    assert pl.read_parquet(as_upload(table)).to_dicts() == table.to_records()


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(HoldoutError, match=r"\.csv or \.parquet"):
        download().save(tmp_path / "a.txt")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_missing_library_is_named(without, library):
    without(library)
    with pytest.raises(HoldoutError, match=f"pip install {library}"):
        getattr(download(), f"to_{library.removeprefix('py')}")()
