"""Pickles that carry the user's code, and do not change from one process to the next."""

import pickle
import runpy
import subprocess
import sys
from copy import copy
from pathlib import Path
from random import Random

import pytest

import holdout
from holdout._models.bundling.pickles import dump

SCRIPT = """
import enum
import helpers
from helpers import doubled

helpers.OFFSET = 100
WORDS = {"alpha", "beta", "gamma", "delta"}

class Kind(enum.Enum):
    ONE = 1

class Base:
    def value(self, x):
        return x + len(WORDS) + Kind.ONE.value

def make(factor):
    def depth(n):
        return 0 if n == 0 else 1 + depth(n - 1)

    class Model(Base):
        __secret = 3

        def value(self, x):
            '''Documented.'''
            from helpers import late

            parts = [doubled(n) for n in range(2)]  # a comment
            more = self.__secret + helpers.shifted(depth(2)) + late(parts)
            return super().value(x) * factor + more

    return Model()

model = make(2)
"""
HELPERS = """
OFFSET, UNUSED = 1, open(__file__)
def doubled(x): return 2 * x
def shifted(x): return x + OFFSET
def late(parts): return sum(parts)
"""


@pytest.fixture
def model_of(tmp_path, monkeypatch):
    """Run a script beside its helpers, and then take both away."""

    def pickled(script, folder="work"):
        (work := tmp_path / folder).mkdir()
        (work / "helpers.py").write_text(HELPERS)
        (work / "train.py").write_text(script)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(work)
            try:
                dump(runpy.run_path(str(work / "train.py"), run_name="x")["model"], work / "m")
            finally:
                sys.modules.pop("helpers").UNUSED.close()
        return (work / "m").read_bytes()

    yield pickled
    sys.modules.pop("helpers", None)


def test_the_users_code_travels_as_source_without_its_files(model_of):
    content = model_of(SCRIPT)

    assert pickle.loads(content).value(1) == (1 + 4 + 1) * 2 + 3 + 102 + 2
    assert b"from_bytecode" not in content
    assert b"return 2 * x" in content


def test_comments_layout_and_the_folder_change_nothing_but_an_edit_does(model_of):
    moved = "# A header.\n\n" + SCRIPT.replace("a comment", "other").replace("Documented", "New")

    assert model_of(SCRIPT) == model_of(moved, "elsewhere")
    assert model_of(SCRIPT, "again") != model_of(SCRIPT.replace("x + len", "x - len"), "edited")


def test_code_without_source_needs_the_same_python(tmp_path, monkeypatch):
    dump(eval("lambda x: x + 1", {"__name__": "__main__"}), tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    assert pickle.loads(content)(1) == 2

    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 99, 0))
        with pytest.raises(holdout.InvalidPipeline, match="def"):
            pickle.loads(content)


def test_a_credential_that_the_code_reads_is_refused(model_of):
    with pytest.raises(holdout.InvalidPipeline, match="API_KEY"):
        model_of("import helpers\nAPI_KEY = 'abc'\ndef model(): return API_KEY")


@pytest.mark.parametrize("seed", range(5))
def test_equal_values_give_equal_bytes_however_they_were_built(seed, tmp_path):
    def build(draw, arrange, depth=3):
        kind = draw.choice([list, tuple, set, dict] if depth else [str])
        if kind is str:
            return arrange(f"word {draw.randrange(4)}")
        if kind is set:
            return set(arrange([8 * draw.randrange(99) for _ in range(4)]))  # They collide.
        items = [build(draw, arrange, depth - 1) for _ in range(4)]
        return dict(enumerate(items)) if kind is dict else kind(items)

    def otherwise(value):
        return sys.intern(value) if isinstance(value, str) else value[::-1]

    one, other = ([build(Random(seed + n), way) for n in (0, 9)] for way in (copy, otherwise))
    dump(one, tmp_path / "one")
    dump(other, tmp_path / "other")

    assert pickle.dumps(one) != pickle.dumps(other)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()
    assert pickle.loads((tmp_path / "one").read_bytes()) == one


FITTED = """
import sys
from pathlib import Path
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from holdout._models.bundling.pickles import dump
from holdout._models.estimators.training import Training
from tests.bundles.unpacked import customers

STOP = {"a", "b", "c", "d"}
def words(text):
    return [word for word in text.split() if word not in STOP]

rows = customers(60)
columns = make_column_transformer(
    (TfidfVectorizer(tokenizer=words, token_pattern=None), "plan"),
    (OneHotEncoder(), ["plan"]),
    ("passthrough", ["age"]),
    sparse_threshold=0,
)
for n, last in enumerate([
    GridSearchCV(LogisticRegression(), [{"C": [1, 2]}, {"tol": [0.1]}], cv=2),
    RandomForestClassifier(3, random_state=0, n_jobs=2),
    HistGradientBoostingClassifier(max_iter=3, random_state=0),
    KNeighborsClassifier(),
    SVC(random_state=0),
]):
    model = make_pipeline(columns, last).fit(rows, rows["left"])
    dump((model, Training.of(rows).outline(["left"])), Path(sys.argv[1], str(n)))
"""


@pytest.mark.heavy
def test_fitted_models_pickle_alike_in_another_process(tmp_path, monkeypatch):
    (tmp_path / "fit.py").write_text(FITTED)
    pickles = []
    for seed in "12":
        (tmp_path / seed).mkdir()
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        start = f"import runpy; runpy.run_path({str(tmp_path / 'fit.py')!r}, run_name='__main__')"
        root = Path(__file__).parents[2]
        subprocess.run([sys.executable, "-c", start, tmp_path / seed], check=True, cwd=root)
        pickles.append([file.read_bytes() for file in sorted((tmp_path / seed).iterdir())])

    assert [one == other for one, other in zip(*pickles, strict=True)] == [True] * 5
