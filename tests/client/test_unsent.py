"""Predictions outlive an outage: the command that is printed sends them."""

import io
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import holdout
from holdout.cli import main
from tests.models.tables import NUMBERS, labelled
from tests.support.data import LABELS, predictions
from tests.support.shells import SHELLS, shell_command


@pytest.fixture(params=SHELLS)
def send_later(request, far_vault, proxy, capsys, tmp_path, monkeypatch):
    """Make a call while the vault is down, then run what it printed from another folder."""
    shell = shell_command(request.param)
    folder = tmp_path / "it's $HOME; a `run`"
    folder.mkdir()
    monkeypatch.chdir(folder)

    def send_later(call):
        proxy.is_down = True
        with pytest.raises(holdout.Unreachable) as raised:
            call()
        command = capsys.readouterr().err.splitlines()[-1]
        assert command in str(raised.value)
        assert far_vault.token not in command

        proxy.is_down = False
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "HOLDOUT_TOKEN": far_vault.token}
        ran = subprocess.run([*shell, command], cwd=tmp_path, env=env, capture_output=True)
        assert ran.returncode == 0, ran.stderr.decode()

    return send_later


def test_a_frozen_specs_predictions(far_vault, name, send_later):
    sealed = far_vault.seal(name, list(LABELS.values()), metrics=["accuracy"])
    spec = sealed.freeze({"model": "m"})

    send_later(lambda: sealed.submit(spec, np.array(list(predictions(10).values()))))

    assert sealed.spec(spec).result.scores["accuracy"].value == 0.9


def test_a_pipeline_that_is_not_frozen_yet(far_vault, name, send_later):
    sealed = far_vault.seal(name, LABELS, metrics=["accuracy"])
    pipeline = {"model": "m", "seed": 2**64 - 1, "limit": float("inf")}

    send_later(lambda: sealed.submit(pipeline, predictions(20), freeze=True))

    assert sealed.spec(pipeline).result.scores["accuracy"].value == 0.8


def test_a_model_with_all_that_was_to_be_recorded(far_vault, name, send_later):
    train, test = labelled()[:200], labelled()[200:]
    sealed = far_vault.seal(name, test[["id", "y"]], metrics=["brier"], positive="gone")
    first = sealed.freeze({"model": "buggy"})
    model = LogisticRegression().fit(train[NUMBERS], train.y)
    options = {
        "inputs": test.drop(columns="y"),
        "name": "--it's $(late)",
        "dev_scores": {"brier": 0.2},
        "trials": 4,
        "supersedes": first,
        "reason": 'A "bug" & more',
    }

    send_later(lambda: sealed.evaluate(model, **options))

    result = sealed.evaluate(model, **options)
    assert (result.replayed, result.name) == (True, options["name"])
    assert result.supersedes.reason == options["reason"]
    declared = sealed.spec(result.spec).raw["declared"]
    assert (declared["dev_scores"], declared["trials"]) == ({"brier": 0.2}, 4)


def test_a_file_is_not_copied(far_vault, proxy, name, tmp_path):
    sealed = far_vault.seal(name, LABELS, metrics=["accuracy"])
    (tmp_path / "mine.csv").write_text("id,y\n")
    proxy.is_down = True
    with pytest.raises(holdout.Unreachable, match=f"{tmp_path}/mine.csv --spec=deep --column=y"):
        sealed.submit("deep", "mine.csv", column="y")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]


def test_a_folder_that_cannot_be_written_is_told(far_vault, proxy, name, tmp_path):
    sealed = far_vault.seal(name, LABELS, metrics=["accuracy"])
    (tmp_path / "holdout-unsent").write_text("in the way")
    proxy.is_down = True
    with pytest.raises(holdout.Unreachable, match="could not be saved"):
        sealed.submit("deep", predictions(0))


@pytest.fixture
def pipe_to_submit(far_vault, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDOUT_URL", far_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", far_vault.token)
    Path("model.yaml").write_text("model: m\n")

    def pipe_to_submit(content, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        status = main(["submit", name, "-", "--spec", "model.yaml", "--freeze", "--json", *flags])
        return status, json.loads(capsys.readouterr().out)

    return pipe_to_submit


def test_piped_predictions_outlive_an_outage(far_vault, proxy, name, pipe_to_submit, monkeypatch):
    sealed = far_vault.seal(name, LABELS, metrics=["accuracy"])
    proxy.is_down = True

    _, problem = pipe_to_submit(json.dumps(predictions(10)).encode(), "--name", "piped")

    proxy.is_down = False
    monkeypatch.chdir("holdout-unsent")
    assert main(shlex.split(problem["command"])[1:]) == 0
    assert sealed.spec("piped").result.scores["accuracy"].value == 0.9


def test_piped_predictions_outlive_a_refusal(far_vault, name, pipe_to_submit):
    far_vault.seal(name, LABELS, metrics=["accuracy"])

    status, problem = pipe_to_submit(b"id,y\nnobody,1\n")

    assert (status, Path(problem["kept"]).read_bytes()) == (3, b"id,y\nnobody,1\n")
