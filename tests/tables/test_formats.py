"""The same rows, saved in every way, give the same labels and the same predictions."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart

from holdout_service.limits import Limits
from holdout_service.tables.cells.types import typed
from holdout_service.tables.dialect import Dialect
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.formats.writer import write_table
from tests.datasets.examples import rows
from tests.datasets.helpers import LIMITS, predict, refusal, saved, seal, zipped
from tests.support.messages import codes

PRICES = {"Zoë": 1250.5, "b 2": -0.000123456789012, "007": 3.0}
CLEAN = "id,price\n" + "".join(f"{name},{price!r}\n" for name, price in PRICES.items())
RECORDS = [{"id": name, "price": price} for name, price in PRICES.items()]
FRAME = pd.DataFrame(RECORDS)
HEADER, BODY = CLEAN.split("\n", 1)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    return saved(book.save)


SHEET = [["id", "price"], *PRICES.items()]
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "points between thousands": CLEAN.replace(",", ";").replace(".", ",").replace("125", "1.25"),
    "commas between thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "a declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n  \n,\n"),
    "a title": "Prices, as sold\n\n" + CLEAN,
    "a padded title": 'The "final" prices,\n,\n' + CLEAN,
    "export details": "Exported,2024-01-31\nRows,3\n\n" + CLEAN,
    "comments": "# made by export.py\n# rows: 3\n" + CLEAN,
    "group names above the header": "Details,Values\n" + CLEAN,
    "units below the header": f"{HEADER}\n,(EUR)\n{BODY}",
    "a row of totals": CLEAN + f"Total,{sum(PRICES.values())}\n",
    "a repeated header": CLEAN.replace("007", f"{HEADER}\n007"),
    "no header": BODY,
    "spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": "".join(f'"{a}" , "{b}"\n' for a, b in SHEET),
    "another case": f"ID,Price\n{BODY}",
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a typographic minus": CLEAN.replace("-0", "−0"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "an index": FRAME.to_csv(),
    "an index read back": FRAME.reset_index(names="Unnamed: 0").to_csv(index=False),
    "row names from R": HEADER + "".join(f"\n{n},{r}" for n, r in enumerate(BODY.splitlines(), 1)),
    "json records": json.dumps(RECORDS, indent=1),
    "json by id": json.dumps(PRICES),
    "json records by id": json.dumps({name: {"price": p} for name, p in PRICES.items()}),
    "json columns": json.dumps(FRAME.to_dict("list")),
    "json from pandas": json.dumps(FRAME.to_dict()),
    "json split by pandas": json.dumps(FRAME.to_dict("split")),
    "json in an envelope": json.dumps({"version": 2, "data": RECORDS}),
    "json pairs": json.dumps(list(PRICES.items())),
    "json objects by id": json.dumps([{name: price} for name, price in PRICES.items()]),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "parquet": saved(pl.DataFrame(RECORDS).write_parquet),
    "parquet with an index": FRAME.set_axis([7, 3, 9]).to_parquet(),
    "parquet indexed by id": FRAME.set_index("id").to_parquet(),
    "parquet with categories": FRAME.astype({"id": "category"}).to_parquet(),
    "feather from pandas": saved(FRAME.astype({"id": "category"}).to_feather, chunksize=2),
    "feather from polars": saved(pl.DataFrame(RECORDS).cast({"id": pl.Categorical}).write_ipc),
    "feather with zstandard": saved(pl.DataFrame(RECORDS).write_ipc, compression="zstd"),
    "npy records": saved(np.save, np.array(list(PRICES.items()), [("id", "U9"), ("price", ">f8")])),
    "xlsx": workbook(prices=SHEET),
    "xlsx with notes and a title": workbook(
        notes=[["Read me"]], prices=[[], [None, "Prices"], [], *([None, *row] for row in SHEET)]
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 5),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip from a mac": zipped(
        {"a/b/p.csv": CLEAN, "__MACOSX/a/b/._p.csv": "x", "a/.DS_Store": "x", "README.txt": "x"}
    ),
    "xlsx in a zip": zipped({"p.xlsx": workbook(prices=SHEET), "Thumbs.db": "x"}),
}


@pytest.fixture(params=FORMS)
def form(request):
    data = FORMS[request.param]
    return data.encode() if isinstance(data, str) else data


def test_every_form_gives_the_same_labels(form):
    labels = seal(form, "mae")

    ids = labels.ids.frame().to_series()
    assert dict(zip(ids, labels.answers.truth.values[:, 0], strict=True)) == PRICES
    assert labels.digest() == seal(CLEAN.encode(), "mae").digest()


def test_every_form_gives_the_same_predictions(form):
    labels = seal(rows("007,1; Zoë,2; b 2,3", "id,price"), "mae")

    predictions = predict(labels, bytearray(form))

    assert predictions.predicted.values[:, 0].tolist() == [3.0, 1250.5, -0.000123456789012]
    assert predictions.digest == predict(labels, CLEAN.encode()).digest


@pytest.mark.parametrize(
    "data",
    [
        b"0.5\n0.25\n0.125\n",
        b"0,5\n0,25\n0,125\n",
        b"cost\n0,5\n0,25\n0,125\n",
        b"cost\n\n5e-1\n.25\n\n+0.125",
        b"Costs by row\n\ny\n0.5\n0.25\n0.125\n",
        b",0\n0,0.5\n1,0.25\n2,0.125\n",
        b"[0.5, 0.25, 0.125]",
        b"[[0.5], [0.25], [0.125]]",
        b'{"predictions": [0.5, 0.25, 0.125]}',
        saved(np.save, np.array([[0.5], [0.25], [0.125]], dtype=np.float16)),
        saved(np.savetxt, [0.5, 0.25, 0.125], header="y"),
    ],
)
def test_one_value_a_row_is_read_with_or_without_a_header(data):
    labels = seal(data, "mae")

    assert labels.layout.id_columns == ()
    assert labels.answers.truth.values.tolist() == [[0.5], [0.25], [0.125]]
    assert predict(labels, data).predicted.values.tolist() == [[0.5], [0.25], [0.125]]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("yes; no; no", 3),
        ("label; cat; dog", 2),
        ("id; en; id; fr", 4),
        ("species; " + "cat; dog; " * 20 + "cat", 41),
        ("other; 1; 2; other; 1; 2; 1", 7),
        ("sea lion; cat; label; cat; sea lion", 5),
        ("great white; blue whale; great white", 3),
    ],
)
def test_a_first_line_that_is_a_value_is_no_header(text, count):
    assert seal(rows(text, None), "accuracy").layout.rows == count


def test_stray_quotes_stay_text():
    data = b'id\ttext\na\t5" disk\nb\t"Well" he said\nc\t"open\nd\tshut"\n'

    table = read_table(data, LIMITS)

    assert table.frame["text"].to_list() == ['5" disk', '"Well" he said', '"open', 'shut"']


def test_lines_are_counted_as_an_editor_counts_them():
    data = b'Title\n\nid,y,note\na,1,"two\nlines"\n\nb,oops,x\n'

    assert refusal(seal, data, "mae", targets=("y",)).problems[0].lines == (7,)


@pytest.mark.parametrize("before", [0, 500])
def test_a_decimal_comma_between_commas_is_refused_at_its_line(before):
    data = rows("".join(f"r{n},1; " for n in range(before)) + "a,1; b,0,5; c,2")

    (problem,) = refusal(seal, data, "mae").problems

    assert (problem.code, problem.lines) == ("too_many_cells", (before + 3,))


@pytest.mark.parametrize("word", ["Ã©", "é¤¶§±×", "😀", "Ωж猫", "−0.1", "a\u200bb"])
def test_utf_8_that_is_no_prose_is_read(word):
    table = read_table(f"{word}\n{word}\n".encode(), LIMITS, Dialect(header_rows=0))

    assert (table.frame[0, 0], table.notes) == (word, ())


@pytest.mark.parametrize("plain_rows", [0, 20, 3000])
@pytest.mark.parametrize("word", ["café", "it’s", "Größe 2", "東京", "Москва", "😀"])
def test_utf_8_that_lacks_any_one_byte_of_a_letter_is_not_scored(word, plain_rows):
    data = ("y\n" + f"{word}\n" * 3 + "plain words\n" * plain_rows + f"{word}\n").encode()

    for place in np.flatnonzero(np.frombuffer(data, np.uint8) > 127):
        cut = data[:place] + data[place + 1 :]
        assert codes(refusal(seal, cut, "exact_match")) == ["encoding"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("今天早上", "gbk"), ("안녕하세요", "cp949")],
)
def test_another_script_is_not_read_as_windows_1252(text, encoding):
    data = f"id,text\na,{text}\n".encode(encoding)

    assert codes(refusal(read_table, data, LIMITS)) == ["encoding"]
    assert read_table(data, LIMITS, Dialect(encoding=encoding)).frame[0, 1] == text


def test_cut_utf_8_is_refused_whatever_its_cells_are_for():
    data = "id,text\na,café\nb,thé".encode()[:-1] + b"\n"

    assert codes(refusal(read_table, data, LIMITS)) == ["encoding"]


@pytest.mark.parametrize("text", ["créée", "Größe", "ação", "hääyö", "café\xa0: “5€”…"])
def test_western_european_text_is_read_with_a_note(text):
    table = read_table(f"id,text\na,{text}\n".encode("cp1252"), LIMITS)

    assert (table.frame[0, 1], codes(table.notes)) == (text, ["encoding_guessed"])


def test_a_list_of_pairs_is_not_given_a_column_for_each_id():
    data = json.dumps([{f"r{n}": n} for n in range(100)]).encode()

    table = read_table(data, Limits(max_columns=2))

    assert table.frame.rows() == [(f"r{n}", n) for n in range(100)]


LONG = "id,p\n" + "".join(f"{n}.10,0.{n}5\n" for n in range(300))
LATE = "250.10,0.2505"


@pytest.mark.parametrize(
    "late", [f"\n{LATE}", "250.10 , 0.2505", '"250.10",0.2505', f"id,p\n{LATE}", f"# ok\n{LATE}"]
)
def test_what_is_ignored_near_the_top_is_ignored_far_below_it(late):
    table = read_table(LONG.replace(LATE, late).encode(), LIMITS)

    assert table.frame.rows() == [tuple(line.split(",")) for line in LONG.split()[1:]]


def test_a_chart_beside_the_table_leaves_nothing_in_the_log(caplog, capfd):
    book = openpyxl.load_workbook(io.BytesIO(FORMS["xlsx"]))
    book.create_chartsheet("plot").add_chart(BarChart())

    assert read_table(saved(book.save), LIMITS).frame.height == 3
    assert caplog.text + capfd.readouterr().err == ""


def test_a_damaged_name_within_a_record_is_refused_in_silence(capfd):
    data = saved(pl.DataFrame({"y": [{"field": 1}]}).write_ipc).replace(b"field", b"fi\xffld")

    assert codes(refusal(read_table, data, LIMITS)) == ["unreadable"]
    assert capfd.readouterr().err == ""


def test_another_encoding_is_named():
    data = "id,y\na,猫\nb,犬\n".encode("shift_jis")

    assert seal(data, encoding="shift_jis").layout.classes == ("犬", "猫")
    assert refusal(seal, data, encoding="utf-8").problems[0].lines == (2,)
    assert codes(refusal(seal, data, encoding="klingon")) == ["encoding"]


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (zipped({"a.csv": CLEAN, "x/b.csv": CLEAN}), "several_tables", "'a.csv', 'x/b.csv'"),
        (zipped({}), "empty_file", "no rows"),
        (b" \n\n", "empty_file", "no rows"),
        (pickle.dumps([1, 2]), "unknown_format", "pickle"),
        (saved(np.save, np.array([{}], dtype=object)), "pickle", "never opened"),
        (saved(np.save, np.zeros((2, 2, 2))), "array_shape", "(rows, columns)"),
        (b'[{"id": 1},\n{"id" 2}]', "invalid_json", "line 2"),
        (FORMS["parquet"][:-20], "unreadable", "cut short"),
        (FORMS["gzip"][:-9], "unreadable", "cut short"),
        *((FORMS[name][:-9], "unreadable", "cut short") for name in ("bzip2", "xz", "zstandard")),
        (FORMS["feather from pandas"][:-9], "unreadable", "cut short"),
        (bytes(range(256)), "encoding", "not text"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, code, words):
    refused = refusal(read_table, data, LIMITS)

    assert codes(refused) == [code]
    assert words in refused.message


def test_columns_are_found_in_any_case_or_by_number():
    table = read_table(b",Patient ID,x,x\n0,a,1,2\n", LIMITS)

    assert table.column("patient_id") == table.column("#2") == "Patient ID"
    assert table.frame[table.column("#4")].to_list() == ["2"]
    assert codes(refusal(table.column, "x")) == ["ambiguous_column"]
    assert codes(refusal(table.column, "#5")) == ["missing_column"]


def test_text_columns_get_their_natural_types():
    data = b"n;x;flag;zip;word;long\n1;0,5;TRUE;001;NA;%d\nNA;2;false;2;b;1\n" % 2**70

    frame = typed(read_table(data, LIMITS).frame)

    assert frame.rows() == [
        (1, 0.5, True, "001", "NA", str(2**70)),
        (None, 2.0, False, "2", "b", "1"),
    ]
    assert frame.dtypes[:3] == [pl.Int64, pl.Float64, pl.Boolean]


FORMULAS = ["=$A$1&X()", "=.5+SUM(A1:A9)", "+1+1", "-1+1", "-A1", "=", "={1}", '="a"', "＝1", " =1"]
FORMULAS += ["\t=1", "@SUM(A1)", "@a X(1)", "@1+1", "-cmd|x!A1", "+ 1", "'=1", "''+1+1"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_formula_is_written_as_text_and_read_back_whole(dtype):
    plain = ["-5", "+0.5", "-", "@user hello", "'tis", "a=b"]
    frame = pl.DataFrame({"id": "a", "=y": pl.Series(FORMULAS + plain, dtype=dtype)})

    data = write_table(frame, "csv")

    written = [row[1] for row in csv.reader(io.StringIO(data.decode()))]
    assert written == ["'=y", *(f"'{text}" for text in FORMULAS), *plain]
    assert read_table(data, LIMITS).frame.equals(frame.cast(pl.String))


def test_bytes_whose_base64_starts_with_a_sign_are_no_formula():
    assert write_table(pl.DataFrame({"x": [b"\xfb\xff"]}), "csv") == b"x\n'+/8=\n"
