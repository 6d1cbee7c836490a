import io
import zipfile

import polars as pl
import pytest

from holdout_service.limits import Limits
from holdout_service.messages import Refusal
from holdout_service.tables.formats.folders import open_folder
from holdout_service.tables.formats.reader import read_table
from holdout_service.tables.reading import Expected
from holdout_service.tables.table import Table


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def notes(data, reading):
    folder = open_folder(data, reading)
    if folder is None or any(path.suffix != ".note" for path in folder.paths):
        return None
    rows = [{"id": str(path), "text": folder.read(path).decode()} for path in folder.paths]
    return Table.of_rows(pl.DataFrame(rows))


def read(data, **limits):
    return read_table(data, Limits(**limits), expected=Expected(binary_readers=(notes,))).frame


def test_a_folder_lists_its_files_without_clutter_or_the_folders_around_them():
    files = {"x/y/": "", "x/y/b.note": "", "x\\y\\c\\a.note": "1", "x/y/.DS_Store": "?"}
    files |= {"__MACOSX/x/._b.note": "?", "x/README.md": "?"}
    assert read(zipped(files)).rows() == [("b.note", ""), ("c/a.note", "1")]


@pytest.mark.parametrize("data", [b"id,y\na,1\n", zipped({"a.csv": "id,y\na,1\n"})])
def test_what_a_tasks_reader_declines_is_read_as_a_table(data):
    assert read(data).rows() == [("a", "1")]


@pytest.mark.parametrize("limit", [{"max_rows": 2}, {"max_unpacked_bytes": 2500}])
def test_the_limits_hold_for_a_folder_as_a_whole(limit):
    with pytest.raises(Refusal) as refusal:
        read(zipped({f"{n}.note": "x" * 1000 for n in range(3)}), **limit)
    assert refusal.value.code == "too_large"
