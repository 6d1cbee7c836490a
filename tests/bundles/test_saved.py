"""ONNX and MLflow models of each usual shape score as the models that they were made from."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import holdout
from tests.bundles.unpacked import customers, score_of
from tests.models.tables import values

pytestmark = pytest.mark.heavy

NUMBERS = ["age", "monthly fee"]


def assert_scores_alike(vault, test_set, saved, model, folder, **options):
    run = score_of(vault, test_set, test_set.bundle(saved, **options), folder)
    assert values(run) == pytest.approx(values(test_set.evaluate(model, **options)), abs=1e-4)


def save_onnx(folder, model, x, **options):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    (folder / "m.onnx").write_bytes(to_onnx(model, x, **options).SerializeToString())
    return folder / "m.onnx"


def test_onnx_with_an_input_for_each_column(sqlite_vault, split, tmp_path):
    test_set = split()
    train = test_set.train().to_pandas()
    x = train[[*NUMBERS, "plan"]].astype({"plan": object} | dict.fromkeys(NUMBERS, "float32"))
    columns = make_column_transformer((OneHotEncoder(), [2]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression()).fit(x, train["left"])

    assert_scores_alike(sqlite_vault, test_set, save_onnx(tmp_path, model, x), model, tmp_path)


@pytest.mark.parametrize(
    ("model", "labels", "metrics", "options"),
    [
        (LogisticRegression(), [2, 10, 11], ["log_loss", "accuracy"], {"zipmap": False}),
        (LogisticRegression(), ["b", "a", "C"], ["log_loss", "accuracy"], {"zipmap": False}),
        (LinearSVC(), [0, 1], ["roc_auc", "accuracy"], None),
        (LinearRegression(), None, ["rmse"], None),
    ],
    ids=["numbered-classes", "named-classes", "decisions", "regression"],
)
def test_onnx_with_one_matrix(sqlite_vault, split, tmp_path, model, labels, metrics, options):
    frame = customers()[["id", *NUMBERS]]
    signal = frame["age"] + np.random.default_rng(1).normal(size=len(frame))
    target = (
        signal
        if labels is None
        else np.array(labels)[np.digitize(signal, [0, 1][: len(labels) - 1])]
    )
    test_set = split(frame.assign(left=target), metrics=metrics)
    train = test_set.train().to_pandas()
    x = train[NUMBERS].to_numpy(np.float32)
    saved = save_onnx(tmp_path, model.fit(x, train["left"]), x, options=options)

    assert_scores_alike(sqlite_vault, test_set, saved, model, tmp_path)


def test_an_mlflow_function_with_a_signature(sqlite_vault, split, tmp_path):
    import mlflow.pyfunc

    test_set = split()
    train = test_set.train().to_pandas()
    model = LogisticRegression().fit(train[NUMBERS], train["left"])

    class Gone(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model.predict_proba(model_input)[:, 0]

    signature = mlflow.models.infer_signature(train[NUMBERS].astype("float32"))
    mlflow.pyfunc.save_model(
        tmp_path / "saved", python_model=Gone(), signature=signature, pip_requirements=[]
    )

    assert_scores_alike(sqlite_vault, test_set, tmp_path / "saved", model, tmp_path)


def test_a_pickle_is_not_taken_for_a_saved_model(split, tmp_path):
    (tmp_path / "model.pkl").write_bytes(b"")
    with pytest.raises(holdout.InvalidPipeline) as refused:
        split().evaluate(tmp_path / "model.pkl", run=True)
    assert refused.value.document["cause"] == "not_a_model"
