import hashlib
import struct
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from holdout._client.errors import InvalidPipeline
from holdout._models.describe import describe
from holdout._models.provenance import provenance

ROWS = {
    "id": [2**60, 2**60 + 1, 3],
    "text": ["a", "", None],
    "x": [0.5, None, 2.0],
    "count": [1, None, 3],
    "flag": [True, False, True],
    "at": [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2, 3)],
    "tags": [["a"], [], ["b", "c"]],
}


def sha256(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def digest(train):
    return describe({}, train=train)["training_data"]


def test_a_frames_digest_is_the_documented_one():
    content = b'[2,"x","y"]#' + struct.pack("<2d", 1, 2) + b'["a",null]'
    frame = pd.DataFrame({"x": [1, 2], "y": ["a", None]})
    assert digest(frame) == {"digest": sha256(content), "rows": 2}


@pytest.mark.parametrize("missing", [(), ("pyarrow",), ("numpy",)])
def test_the_same_rows_have_one_digest_in_any_library(without, missing):
    frames = [
        pd.DataFrame(ROWS, index=[5, 3, 1]),
        pd.DataFrame(ROWS).astype({"text": "category", "x": "float32", "count": "Int8"}),
        pl.DataFrame(ROWS),
        pa.table(ROWS),
        pl.DataFrame(ROWS).to_dicts(),
    ]
    expected = digest(ROWS)
    without(*missing)
    assert [digest(frame) for frame in frames] == [expected] * len(frames)


def test_any_change_to_the_data_changes_its_digest():
    frame = pd.DataFrame(ROWS)
    long = np.zeros(70_000)
    data = [
        *(frame, frame[::-1], frame[:2], frame.rename(columns={"x": "z"})),
        *(frame.assign(**{name: frame[name].to_numpy()[[1, 0, 2]]}) for name in ROWS),
        *((frame, [0, 1, 0]), (frame, [0, 1, 1]), [frame, frame], ["ab", "c"], ["a", "bc"]),
        *(long, np.append(long[1:], 1), long.reshape(7, 100, 100)),
        *(sparse.eye(10**5), sparse.eye(10**5) * 2, sparse.eye(10**5, k=1)),
    ]
    assert len({str(digest(each)) for each in data}) == len(data)


def test_files_are_named_without_the_folders_above_them(tmp_path):
    for name in ("a/model.py", "b/model.py", "b/prompt.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert describe({}, files=tmp_path.glob("*/*"), train=tmp_path / "a/model.py") == {
        "files": {
            "a/model.py": sha256(b"a/model.py"),
            "b/model.py": sha256(b"b/model.py"),
            "prompt.txt": sha256(b"b/prompt.txt"),
        },
        "training_data": {"digest": sha256(b"a/model.py")},
    }


def test_a_folders_digest_follows_its_files_but_not_its_caches(tmp_path):
    (tmp_path / "model.py").write_text("1")
    before = describe({}, files=tmp_path)
    (tmp_path / "__pycache__").mkdir()
    assert describe({}, files=tmp_path) == before
    (tmp_path / "model.py").write_text("2")
    assert describe({}, files=tmp_path) != before


def test_what_the_pipeline_says_of_its_data_is_kept():
    pipeline = {"training_data": "March"}
    described = describe(pipeline, train=b"x")
    assert described == {"training_data": {"declared": "March", "digest": sha256(b"x")}}
    assert describe(described, train=b"x") == described
    assert pipeline == {"training_data": "March"}


@pytest.mark.parametrize(
    "options", [{"files": ["no/such"]}, {"train": "no/such"}, {"train": iter([])}]
)
def test_data_that_cannot_be_digested_is_refused(options):
    with pytest.raises(InvalidPipeline, match=r"no/such|iterator"):
        describe({}, **options)


def test_provenance_tells_the_commit_and_whether_it_was_edited(tmp_path, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    monkeypatch.chdir(tmp_path)
    assert provenance()["git"] is None
    git("init", "-q")
    (tmp_path / "train.py").write_text("1")
    git("add", ".")
    git("commit", "-qm", "Train")
    assert provenance()["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    (tmp_path / "train.py").write_text("22")
    assert provenance()["git"]["dirty"]


def test_provenance_lists_imported_packages_only():
    packages = provenance()["environment"]["packages"]
    assert (packages["pandas"], packages["scipy"]) == (version("pandas"), version("scipy"))
    assert "ruff" not in packages
