"""Each example runs as a user runs it, against a real vault."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest

from holdout_service.testing import temporary_vault
from tests.support.runners import require_bubblewrap

EXAMPLES = Path(__file__).parents[2] / "examples"

# A leak that is found, or training data that is not checked, comes as a UserWarning.
pytestmark = pytest.mark.filterwarnings("error:.*leak:UserWarning")


@pytest.fixture
def user(sqlite_vault, new_user):
    return new_user(sqlite_vault)


@pytest.fixture
def run(user, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("HOLDOUT_URL", user.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", user.token)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.chdir(tmp_path)

    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", [example, *map(os.fspath, arguments)])
        runpy.run_path(str(EXAMPLES / example), run_name="__main__")
        return capsys.readouterr().out

    return run


def only_spec(user, name, *other_notes):
    sealed = user.test_set(name)
    (spec,) = sealed.specs()
    assert sealed.looks_left == 19
    expected = {"by_custodian", "rough_interval", *other_notes}
    assert {note.code for note in spec.result.notes} <= expected
    return sealed.spec(spec)


def test_star_wars(run, user, shared_data):
    run("star_wars.py", shared_data / "star-wars" / "StarWars.csv")

    spec = only_spec(user, "star-wars")
    assert spec.result.scores["accuracy"].low > 552 / 836  # Always answering Yes.
    assert spec.pipeline["training_data"]["rows"] + user.test_set("star-wars").rows == 836
    assert (spec.pipeline["fit"], spec.raw["declared"]["trials"]) == ("train+dev", 4)


@pytest.mark.heavy
def test_images_and_its_rerun(run, user, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    run("images.py")
    assert "look 1, 19 left, replayed" in run("images.py")

    spec = only_spec(user, "digit-images")
    assert spec.result.scores["accuracy"].low > 0.93
    assert spec.raw["leaks"]["checked"][0] == "copied_files"


@pytest.fixture
def vault_with_runner(run, monkeypatch):
    require_bubblewrap()
    with temporary_vault(with_runner=True) as vault:
        monkeypatch.setenv("HOLDOUT_URL", vault.url)
        monkeypatch.setenv("HOLDOUT_TOKEN", vault.token)
        yield vault


@pytest.mark.heavy
def test_star_wars_is_fitted_and_run(run, vault_with_runner, shared_data):
    run("star_wars.py", shared_data / "star-wars" / "StarWars.csv", "--hidden-inputs")

    result = only_spec(vault_with_runner, "star-wars").result
    assert result.ran.fitted
    assert result.scores["accuracy"].low > 552 / 836


@pytest.mark.heavy
def test_a_language_model_answers_hidden_questions(run, vault_with_runner):
    pytest.importorskip("transformers")
    run("hidden_questions.py")
    assert "replayed" in run("hidden_questions.py")

    result = only_spec(vault_with_runner, "moves").result
    assert result.ran.fitted is False
    assert result.scores["exact_match"].value > 0.6  # Picking one of the two cities gives 0.5.


@pytest.mark.heavy
@pytest.mark.usefixtures("fixed_draws")
def test_noise_is_fitted_and_run(run):
    require_bubblewrap()
    printed = run("noise.py", "--repeats=1", "--features=100", "--hidden-inputs")

    leaky, _, sealed = map(float, re.findall(r": ([\d.]+)%", printed))
    assert 35 < sealed < min(65, leaky)
    assert "10 of them were fitted and run" in printed


def test_forecast_and_its_rerun(run, user):
    run("forecast.py")
    assert "look 1, 19 left, replayed" in run("forecast.py")

    spec = only_spec(user, "sales")
    assert spec.name == "16-weeks"
    assert spec.result.scores["mase"].high < 0.6  # Repeating the last week scores about 1.


@pytest.mark.heavy
@pytest.mark.usefixtures("fixed_draws")
def test_noise(run, tmp_path):
    printed = run("noise.py", "--repeats=1", "--features=100")

    leaky, honest, sealed = map(float, re.findall(r": ([\d.]+)%", printed))
    assert leaky > honest + 10
    assert 25 < min(honest, sealed) <= max(honest, sealed) < 62
    assert (tmp_path / "noise.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.heavy
def test_torch_stops_early_and_its_rerun_does_not_train(run, user):
    pytest.importorskip("torch")
    stopped, kept = re.search(
        r"epoch (\d+), and kept epoch (\d+)", run("torch_early_stopping.py")
    ).groups()

    assert int(stopped) == int(kept) + 3
    assert "epoch" not in run("torch_early_stopping.py")
    assert only_spec(user, "digits").result.scores["accuracy"].low > 0.9


@pytest.mark.heavy
def test_prompt(run, user):
    pytest.importorskip("transformers")
    tried = re.findall(r"dev accuracy ([\d.]+)", run("prompt.py"))

    # The best of three on 13 dev groups is sometimes lucky.
    spec = only_spec(user, "reviews", "dev_score_above_interval")
    assert len(tried) == user.test_set("reviews").info["dev_checks"] == 3
    assert spec.raw["declared"]["dev_scores"] == {"accuracy": max(map(float, tried))}
    assert spec.result.scores["accuracy"].value > 0.55  # The 16 test groups differ by user.


@pytest.mark.heavy
def test_answers(run, user):
    pytest.importorskip("transformers")
    printed = run("answers.py")

    scores = {name: s.value for name, s in only_spec(user, "sums").result.scores.items()}
    assert "last_number_v1" in printed
    assert max(scores["numeric_match"], scores["majority@5"]) < scores["pass@5"]


def test_every_example_is_listed_and_uses_public_names_only():
    listed = (EXAMPLES / "README.md").read_text()
    for example in EXAMPLES.glob("*.py"):
        assert f"({example.name})" in listed
        assert not re.search(
            r"holdout(_service)?\.(?!testing|[A-Z]|describe|spec_hash|verify)\w",
            example.read_text(),
        )
        assert not re.search(r"\._[a-z]", example.read_text())
