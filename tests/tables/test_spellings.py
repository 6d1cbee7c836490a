"""What spreadsheets, R, databases and print() do to a file changes no value."""

import json
from datetime import date

import pandas as pd
import polars as pl
import pytest

from holdout_service import datasets
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, predict, refusal, saved, seal, value, zipped
from tests.support.messages import codes
from tests.tables.test_formats import workbook


def amounts(*cells, separator=";", beside=None):
    """A file with a column of these cells, and maybe another one that repeats `beside`."""
    lines = [["id", "y", "x"], *([f"r{n}", f'"{cell}"', beside] for n, cell in enumerate(cells))]
    return "\n".join(separator.join(line[: 3 if beside else 2]) for line in lines).encode()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (amounts("80%", "60,5 %", "0"), [0.8, 0.605, 0]),
        (amounts("$1,250.50", "-$3.00", "($0.25)"), [1250.5, -3, -0.25]),
        (amounts("1.250,50 €", "3,00- €", "2 €"), [1250.5, -3, 2]),
        (amounts("1'250'000.5", "1 250 000 000"), [1250000.5, 1.25e9]),
        (amounts("1,25,000", "12,000"), [125000, 12000]),
        (amounts("1.250", "1.212.000", "999"), [1250, 1212000, 999]),
        (amounts("1.250", "999", beside="0.5"), [1.25, 999]),
        (amounts("1,250", "999", beside="0.5", separator=","), [1250, 999]),
        (amounts("1,250", "999", beside="0,5", separator="\t"), [1.25, 999]),
        (amounts("1,250", "3.5"), [1250, 3.5]),
        (amounts("1.250", "999.000", separator=","), [1.25, 999]),
        (amounts("np.float64(0.5)", "tensor([2.5])", "[3]"), [0.5, 2.5, 3]),
    ],
    ids=range(12),
)
def test_a_column_of_numbers_has_one_spelling(data, expected):
    assert seal(data, "mae").answers.truth.values[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (("1.250", "999"), "ambiguous_number"),
        (("5%", "10"), "not_a_number"),
        (("$5", "€5"), "not_a_number"),
        (("5k", "7k"), "not_a_number"),
        (("1,5", "1,250.5"), "not_a_number"),
    ],
)
def test_numbers_that_read_two_ways_are_refused(cells, code):
    assert codes(refusal(seal, amounts(*cells), "mae")) == [code]


def test_settling_a_comma_leaves_ids_and_texts_alone():
    labels = seal(b"id;y\n1,250;1,500\n1,350;2,500\n", "exact_match")

    assert labels.ids.frame()["id"].to_list() == ["1,250", "1,350"]
    assert labels.answers.truth.values.to_list() == [["1,500"], ["2,500"]]


def test_na_is_a_missing_number_but_a_class_like_any_other():
    data = rows("a,1.5; b,NA; c,2")

    assert codes(refusal(seal, data, "mae")) == ["unlabelled"]
    assert seal(data, "mae", drop_unlabelled=True).layout.rows == 2
    assert seal(rows("a,EU; b,NA; c,EU"), classes=("EU", "NA")).layout.rows == 3


PETS = "id,y\na,cat\nb,dog\nc,cat\n"
PETS_FRAME = pd.DataFrame({"id": list("abc"), "y": ["cat", "dog", "cat"]})
SAME_PETS = {
    "comments among the rows": PETS.replace("b,", "# fold 2 of 5\nb,") + "# end\n",
    "a footer": PETS + "\nWritten by the export tool\n",
    "a count": PETS + "Total,3\n",
    "markdown": "| id | y |\n|---|:-:|\n| a | cat |\n| b | dog |\n| c | cat |\n",
    "psql": " id | y\n----+----\n a | cat\n b | dog\n c | cat\n(3 rows)\n",
    "write.table": '"id" "y"\n"7" "a" "cat"\n"3" "b" "dog"\n"5" "c" "cat"\n',
    "a printed frame": PETS_FRAME.to_string(),
    "whole lines in quotes": "".join(f'"{line}"\n' for line in PETS.split()),
    "whole lines in a sheet's column": workbook(pets=[[line] for line in PETS.split()]),
    "joined by copy": "\ufeffid,y\na,cat\n\ufeffid,y\nb,dog\nc,cat\n\x1a",
    "spaces without width": PETS.replace("dog", "dog\u200b"),
    "cells as formulas": PETS.replace("a,", '="a",'),
    "the id twice": "id,id,y\na,a,cat\nb,b,dog\nc,c,cat\n",
    "an index of names": PETS_FRAME.set_index("id").rename_axis(None).to_csv(),
    "two indexes": PETS_FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "remarks": "id,pet,Remarks\na,cat,ok\nb,dog,\nc,cat,ok\n",
    "a printed dict": str({"a": "cat", "b": "dog", "c": "cat"}),
    "json with a last comma": '{"a": "cat", // sure\n "b": "dog", "c": "cat",\n}',
    "json rows below a header": json.dumps([line.split(",") for line in PETS.split()]),
    "json keys in two cases": PETS_FRAME.to_json(orient="records").replace('"y"', '"Y"', 1),
    "json by row number": PETS_FRAME.to_json(orient="index"),
    "json split with an index": PETS_FRAME.set_index("id").to_json(orient="split"),
    "a larger sheet of other things": workbook(
        costs=[["month", "cost"], *[[n, n] for n in range(9)]],
        pets=[line.split(",") for line in PETS.split()],
    ),
}


@pytest.mark.parametrize("name", SAME_PETS)
def test_what_stands_around_a_table_changes_nothing(name):
    data = SAME_PETS[name].encode() if isinstance(SAME_PETS[name], str) else SAME_PETS[name]
    clean = seal(PETS.encode())

    assert seal(data).digest() == clean.digest()
    assert value(clean, data) == 1


@pytest.mark.parametrize(
    "footer", ["Total,3.67", "Summe,3.66", ",3.66", "Mean,1.83", "Total,3.66\nAverage,1.83"]
)
def test_a_row_that_sums_up_the_others_is_skipped(footer):
    labels = seal(rows(f"a,1.33; b,2.33; {footer}"), "mae")

    assert labels.layout.rows == 2
    assert "footer_skipped" in codes(labels.notes)


def test_rows_that_only_resemble_asides_stay():
    assert seal(rows("#1,1; # 2,0; c,1; d,0; e,1")).layout.rows == 5
    assert codes(refusal(seal, rows("a,1; b,0; c d,"))) == ["unlabelled"]
    assert codes(refusal(seal, rows("a,1; b,0; ,1"))) == ["empty_id"]


def test_a_workbook_with_two_tables_is_refused_by_their_names():
    table = [line.split(",") for line in PETS.split()]

    refused = refusal(seal, workbook(train=[*table, ["d", "dog"]], test=table))

    assert codes(refused) == ["several_tables"]
    assert "'train', 'test'" in refused.message


def test_other_programs_zip_files_are_named():
    assert "torch.save" in refusal(seal, zipped({"p/data.pkl": "x", "p/version": "3"})).message


@pytest.mark.parametrize(
    "days",
    [
        ["1/2/2024", "1/13/2024"],
        ["02/01/24", "13/01/24"],
        ["02.01.2024", "13.01.2024"],
        ["2 Jan 2024", "13 Jan 2024"],
        ["2024-01-02T00:00:00.000", "2024-01-13T00:00:00.000"],
        [45293, 45304],
        pd.to_datetime(["2024-01-02", "2024-01-13"]),
        [date(2024, 1, 2), date(2024, 1, 13)],
    ],
    ids=range(8),
)
def test_dates_match_as_ids_in_any_spelling(days):
    labels = seal(rows("2024-01-13,2; 2024-01-02,1", "day,y"), "mae")

    assert value(labels, pd.DataFrame({"day": days, "y": [1, 2]}).to_parquet()) == 0


def test_the_test_set_settles_the_order_of_day_and_month_or_the_file_is_refused():
    data = rows("01/02/2024,1; 01/03/2024,2", "day,y")
    both_ways = seal(rows("2024-01-02,1; 2024-02-01,2", "day,y"), "mae")

    assert value(seal(rows("2024-03-01,2; 2024-02-01,1", "day,y"), "mae"), data) == 0
    assert value(seal(rows("2024-01-03,2; 2024-01-02,1", "day,y"), "mae"), data) == 0
    refused = refusal(predict, both_ways, rows("01/02/2024,1; 02/01/2024,2", "day,y"))
    assert codes(refused) == ["missing_ids", "unknown_ids"]


@pytest.mark.parametrize(
    "text",
    [
        "b'a1',b'true'; b'1002',b'false'",
        "A1,WAHR; '1002,FALSCH",
        'a1,tensor(1); "1,002",tensor(0)',
        "a1,[1]; 1002,[0]",
    ],
)
def test_ids_and_classes_are_known_in_their_wrappers(text):
    assert value(seal(rows("a1,true; 1002,false")), rows(text)) == 1


@pytest.mark.parametrize(
    "data",
    [
        rows("a,.1,.9; b,.8,.2; c,.4,.6", "id,dog_prob,cat_prob"),
        rows("a,.1,.9; b,.8,.2; c,.4,.6", "id,P(dog),P(cat)"),
        rows("a,cat,.9; b,dog,.2; c,cat,.6", "id,prediction,probability"),
        rows("a,cat,.9; b,dog,.8; c,cat,.6", "id,label,score"),
        json.dumps(
            {
                key: [{"label": "dog", "score": 1 - p}, {"label": "cat", "score": p}]
                for key, p in zip("abc", [0.9, 0.2, 0.6], strict=True)
            }
        ).encode(),
    ],
    ids=range(5),
)
def test_scores_find_the_positive_class(data):
    labels = seal(PETS.encode(), "roc_auc", positive="cat")

    assert predict(labels, data).predicted.scores.tolist() == pytest.approx([0.9, 0.2, 0.6])


@pytest.mark.parametrize("column", ["p0", "class_0", "0_prob", "P(0)"])
def test_a_lone_score_for_the_other_class_is_refused_under_any_name(column):
    refused = refusal(
        predict, seal(rows("a,1; b,0"), "roc_auc"), rows("a,.1; b,.8", f"id,{column}")
    )

    assert codes(refused) == ["negative_class_column"]


@pytest.mark.parametrize(
    "data", [b"cat,dog,cat", b"['cat', 'dog', 'cat']", b"0\ncat\ndog\ncat\n"], ids=range(3)
)
def test_values_without_ids_on_one_line_or_below_a_series_name(data):
    clean = seal(b"cat\ndog\ncat\n")

    assert seal(data).digest() == clean.digest()
    assert value(clean, data) == 1


def test_a_shuffled_index_is_noted_and_can_be_named_as_the_id():
    data = pd.DataFrame({"y": [1, 0, 1]}, index=[17, 4, 9])
    file, sorted_file = data.to_csv().encode(), data.sort_index().to_csv().encode()

    assert "index_dropped" in codes(seal(file).notes)
    assert value(seal(file, ids=("#1",)), sorted_file) == 1


def test_columns_may_be_listed_with_commas_unless_a_header_is_spelled_so():
    data = rows("s,1,2,3; s,2,3,4", 'shop,day,"low,high",low')

    layout = seal(data, "mae", ids=("shop, day",), targets=("low,high",)).layout

    assert (layout.id_columns, layout.targets) == (("shop", "day"), ("low,high",))


def test_features_and_days_are_not_guessed_to_be_ids():
    assert seal(rows("2024-01-01,5,1; 2024-01-02,5,0", "day,x,y")).layout.id_columns == ()
    assert seal(rows("hello,1; bye,0", "word,y"), features=("Word",)).layout.id_columns == ()


def test_quotes_may_follow_a_backslash():
    labels = seal(b'id,y\na,"say \\"hi\\", then go"\nb,x\n', "wer")

    assert labels.answers.truth.values[0].to_list() == ['say "hi", then go']


def test_lists_may_be_sets_or_tuples_and_are_not_taken_for_classes():
    labels = seal(rows("a,x y; b,y; c,"), task="multilabel")

    assert value(labels, rows("""a,"{'x', 'y'}"; b,"('y',)"; c,set()""")) == 1
    assert refusal(seal, rows("a,x|y; b,y; c,y|z; d,y")).problems[0].options[0].name == "task"


def test_csv_that_starts_with_a_list_is_no_json():
    assert datasets.read_table(b"[1],2\n[3],4\n", LIMITS).frame.rows() == [
        ("[1]", "2"),
        ("[3]", "4"),
    ]


def test_inputs_keep_their_spaces_and_parquet_its_text_columns():
    frame = pl.DataFrame({"id": ["a ", "b"], "code": ["  def f():\n", "x"], "zip": ["1", "2"]})
    labels, options = seal(rows("b,1; a,0")), datasets.LabelOptions()

    parquet, _ = datasets.read_inputs(saved(frame.write_parquet), labels, options, LIMITS)
    lines, _ = datasets.read_inputs(saved(frame.write_ndjson), labels, options, LIMITS)

    assert parquet.rows() == [("b", "x", "2"), ("a", "  def f():\n", "1")]
    assert lines["code"].equals(parquet["code"])
