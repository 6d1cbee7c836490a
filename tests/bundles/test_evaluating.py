"""`evaluate` through a real runner. Each step starts Python and scikit-learn, so all are heavy."""

import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import holdout
from tests.bundles.unpacked import customers
from tests.support.runners import running_runner

pytestmark = pytest.mark.heavy

NUMBERS = ["age", "monthly fee"]
SCRIPT = """
import sys
import holdout
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

KEPT = {"age", "monthly fee"}
CALLS = []

def numbers(rows):
    CALLS.append(len(rows))
    return rows[sorted(KEPT)]

CALLS += sys.argv[2:]  # Working state, which changes the bundle but not the model.
model = make_pipeline(FunctionTransformer(numbers), LogisticRegression())
search = GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=2, n_jobs=2)
result = holdout.Vault().test_set(sys.argv[1]).evaluate(search, fit="train+dev")
print(result.look, result.replayed, result.ran.fitted, result.scores["roc_auc"].value)
"""


@pytest.fixture
def custodian(sqlite_vault, new_user):
    """One custodian could not serve the rows that another of their sets hides."""
    return new_user(sqlite_vault, "cora")


@pytest.fixture
def served(sqlite_vault, new_user, split):
    box = new_user(sqlite_vault, "box")

    with ExitStack() as stack:

        def served(**options):
            test_set = split(**options)
            test_set.grant(box.name, "runner")
            stack.enter_context(running_runner(box))
            return test_set

        yield served


def test_a_script_is_fitted_and_run_once_on_hidden_inputs(custodian, served, tmp_path):
    test_set = served(hidden_inputs=True)
    (tmp_path / "train.py").write_text(SCRIPT)
    login = {"HOLDOUT_URL": custodian.url, "HOLDOUT_TOKEN": custodian.token}

    def printed(*arguments):
        command = [sys.executable, tmp_path / "train.py", test_set.name, *arguments]
        return subprocess.check_output(command, env=os.environ | login, text=True).split()

    *first, score = printed()

    assert first == ["1", "False", "True"]
    assert float(score) > 0.7
    assert printed() == printed("other") == ["1", "True", "True", score]
    (spec,) = test_set.specs()
    assert (len(test_set.jobs()), test_set.spec(spec).raw["declared"]["trials"]) == (1, 2)


def test_a_fitted_model_is_only_run_and_a_new_fit_buys_no_look(served):
    test_set = served()
    train = test_set.train().to_pandas()

    def evaluate(**options):
        model = RandomForestClassifier(5).fit(train[NUMBERS], train["left"])
        return model, test_set.evaluate(model, run=True, train=train, **options)

    model, result = evaluate()

    assert result.ran.fitted is False
    assert test_set.evaluate(model, train=train).look == result.look
    assert test_set.evaluate(model, run=True, train=train).replayed
    with pytest.raises(holdout.AlreadyScored):
        evaluate()
    _, first = evaluate(if_scored="return")
    assert (first.scores, first.notes[-1].code) == (result.scores, "other_bundle")
    assert test_set.looks_left == 19


def test_a_dev_job_is_not_fitted_on_the_dev_rows(served):
    test_set, options = served(), {"fit": "train+dev", "on": "dev", "features": NUMBERS}

    run = test_set.evaluate(RandomForestClassifier(5), run=True, **options)

    assert run.scores == test_set.evaluate(RandomForestClassifier(5), **options).scores
    assert test_set.specs() == []


def test_a_transform_that_saw_all_rows_is_refused_without_the_inputs(served):
    test_set = served(hidden_inputs=True)
    train, scaler = test_set.train().to_pandas(), StandardScaler().fit(customers()[NUMBERS])
    last = LogisticRegression().fit(scaler.transform(train[NUMBERS]), train["left"])

    with pytest.raises(holdout.LeakFound):
        test_set.evaluate(make_pipeline(scaler, last), train=train)
    assert test_set.jobs() == []


def test_another_scikit_learn_fails_at_no_cost(served, monkeypatch):
    test_set = served(hidden_inputs=True)
    train = test_set.train().to_pandas()
    model = LogisticRegression().fit(train[NUMBERS], train["left"])
    monkeypatch.setattr("sklearn.__version__", "1.2.2")

    with pytest.raises(holdout.JobFailed, match=r"1\.2\.2.*pip install scikit-learn==") as failed:
        test_set.evaluate(model)

    assert failed.value.document["job"]["step"] == "rehearsal"
    assert test_set.looks_left == 20


def test_an_mlflow_model_is_run(served, tmp_path):
    import mlflow.sklearn

    test_set = served()
    train = test_set.train().to_pandas()
    model = LogisticRegression().fit(train[NUMBERS], train["left"])
    mlflow.sklearn.save_model(
        model, tmp_path / "saved", serialization_format="cloudpickle", pip_requirements=[]
    )

    result = test_set.evaluate(tmp_path / "saved", run=True)

    assert (result.look, result.ran.fitted) == (test_set.evaluate(model).look, False)


def test_an_onnx_file_is_run(served, tmp_path):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    test_set = served()
    train = test_set.train().to_pandas()
    x = train[NUMBERS].to_numpy(np.float32)
    model = LogisticRegression().fit(x, train["left"])
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, x).SerializeToString())

    result = test_set.evaluate(tmp_path / "m.onnx", run=True)

    assert result.scores == test_set.evaluate(model).scores
    assert test_set.evaluate(str(tmp_path / "m.onnx")).replayed
