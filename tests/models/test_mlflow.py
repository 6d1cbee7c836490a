"""A run and a spec point to each other."""

import subprocess
import sys

import pytest

from tests.support.data import LABELS, predictions


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    return pytest.importorskip("mlflow")


def test_the_run_gets_the_result_and_the_spec_gets_the_run(sqlite_vault, name, mlflow):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    with mlflow.start_run() as run:
        spec = sealed.freeze({"model": "m"})
        result = sealed.submit(spec, predictions(10))

    kept, score, key = mlflow.get_run(run.info.run_id), result.scores["accuracy"], f"holdout.{name}"
    assert spec.raw["declared"]["mlflow_run"] == run.info.run_id
    assert kept.data.tags[f"{key}.spec"] == spec.hash
    assert kept.data.metrics == {
        f"{key}.accuracy": 0.9,
        f"{key}.accuracy.low": score.low,
        f"{key}.accuracy.high": score.high,
    }
    artifact = f"{kept.info.artifact_uri}/holdout/{name}-{spec}.json"
    assert mlflow.artifacts.load_dict(artifact) == result.raw


def test_a_withheld_score_leaves_only_the_spec(sqlite_vault, name, mlflow):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"], release="deferred")
    with mlflow.start_run() as run:
        result = sealed.submit({"model": "m"}, predictions(10), freeze=True)
    kept = mlflow.get_run(run.info.run_id).data
    assert (kept.metrics, kept.tags[f"holdout.{name}.spec"]) == ({}, result.spec)


def test_no_run_is_started(sqlite_vault, name, mlflow):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    sealed.submit({"model": "m"}, predictions(10), freeze=True)
    assert mlflow.active_run() is None


def test_a_failing_mlflow_loses_no_score(sqlite_vault, name, mlflow, tmp_path, caplog):
    sealed = sqlite_vault.seal(name, LABELS, metrics=["accuracy"])
    with mlflow.start_run():
        (tmp_path / "runs").rename(tmp_path / "away")
        result = sealed.submit({"model": "m"}, predictions(10), freeze=True)
        (tmp_path / "away").replace(tmp_path / "runs")
    assert result.scores["accuracy"].value == 0.9
    assert "MLflow did not take it" in caplog.text


def test_mlflow_is_not_imported_for_a_script_without_it(sqlite_vault, name):
    sqlite_vault.seal(name, ["a", "b"], metrics=["accuracy"])
    script = """
import sys, holdout
sealed = holdout.Vault(*sys.argv[1:3]).test_set(sys.argv[3])
sealed.submit({"model": "m"}, b"a\\na", freeze=True)
sys.exit(bool({"mlflow", "sklearn", "pandas"} & set(sys.modules)))
"""
    arguments = [sqlite_vault.url, sqlite_vault.token, name]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
