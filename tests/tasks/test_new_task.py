"""A task is one package and its registration: no other file knows of the two added here."""

import json
import re
import sys
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest

import holdout
from holdout.cli import main
from holdout.protocol.checkpoints import VerifierKey
from holdout_service.tasks import TASKS
from holdout_service.vault.evidence.recompute import recompute
from tests.support.servers import running_server
from tests.tasks import bearings
from tests.web.visitors import Visitor

ROOT = Path(__file__).parents[2]
WITH_NEW_TASKS = f"""
import runpy, sys
sys.path += [{str(ROOT)!r}, "."]
import recipe
from holdout_service.tasks import register
from tests.tasks import bearings
register(bearings.TASK)
register(recipe.TASK)
runpy.run_module("holdout_service", run_name="__main__")
"""
PROGRAM = (sys.executable, "-c", WITH_NEW_TASKS)

RNG = np.random.default_rng(0)
TRUTH = RNG.permutation(
    np.repeat([10, 100, 190, 350], [200, 100, 60, 40]) + RNG.integers(0, 9, 400)
)
ROWS = pl.DataFrame(
    {"id": RNG.permutation(400), "x": RNG.normal(size=400), "heading": [f"{n}°" for n in TRUTH]}
)
LABELS = ROWS.drop("x")
OFF = RNG.uniform(20, 60, 400).round(2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    page = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    recipe = re.search(r"(?s)## Adding a task.*?```py\n(.*?)```", page)[1]
    (folder / "recipe.py").write_text(recipe, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def admin(folder):
    with running_server(folder, program=PROGRAM) as server:
        yield server.admin()


def submit(test_set, off):
    file = LABELS.with_columns(heading=pl.Series((TRUTH + off) % 360))
    spec = test_set.freeze({"off": float(off.sum())})
    return spec, test_set.submit(spec, file)


def test_it_is_sealed_scored_compared_ranked_reported_and_amended(admin, name):
    test_set = admin.seal(name, LABELS, digits="full")
    assert (test_set.task, test_set.info["task_options"]) == ("bearings", {"period": 360})
    assert test_set.template().columns[:2] == ["id", "heading"]

    (far, result), (near, _) = submit(test_set, OFF), submit(test_set, OFF - 1)
    median, mean = result.scores["median_error"], result.scores["mae"]
    assert mean.value == pytest.approx(OFF.mean())
    assert median.value == pytest.approx(np.sort(OFF)[199])
    # The median of 400 draws from a range of 40 has a standard error of 40 / (2 · √400).
    assert median.high - median.low == pytest.approx(2 * 1.96, rel=0.3)

    gap = test_set.compare(far, near).differences["median_error"]
    assert (gap.low, gap.high) == pytest.approx((1, 1))  # Its resamples are paired.
    assert [row.spec for row in test_set.leaderboard().items] == [near.hash, far.hash]
    assert "period 360" in test_set.report()

    fix = {int(LABELS["id"][0]): int(TRUTH[0]) + 5}
    successor = test_set.amend(fix, name=f"{name}-2", reason="Lines have no head.", period=90)
    assert successor.info["task_options"] == {"period": 90}
    errors = np.append(OFF[0] - 5, OFF[1:])
    assert successor.spec(far.hash).result.scores["mae"].value == pytest.approx(
        np.minimum(errors, 90 - errors).mean()
    )


def test_it_is_split_by_its_own_strata(admin, name):
    test_set = admin.split(name, ROWS, target="heading", test=0.25, dev=0.25, quiet=True)

    quadrants = np.bincount((np.asarray(test_set.dev()["heading"]) // 90).astype(int))

    assert (test_set.task, quadrants.tolist()) == ("bearings", [50, 25, 15, 10])


def test_its_export_is_scored_again(admin, name, tmp_path, monkeypatch):
    test_set = admin.seal(name, LABELS, period=180)
    submit(test_set, OFF)
    for step in (test_set.close, test_set.reveal, test_set.retire):
        step()
    monkeypatch.setitem(TASKS, "bearings", bearings.TASK)

    export = test_set.export(tmp_path / "export", labels=True)

    assert recompute(export, [VerifierKey.parse(admin.key())], None).scores == 2


def test_a_metrics_name_means_what_the_task_says(admin, name):
    numbers = LABELS.with_columns(heading=pl.Series(TRUTH + 0.5))

    assert admin.seal(f"{name}-a", LABELS, metrics="map").metrics == ["median_error"]
    assert admin.seal(f"{name}-b", numbers, metrics="mae").task == "regression"
    assert admin.seal(f"{name}-c", numbers, metrics="mae", period=360).task == "bearings"
    takes = {info["takes"] for info in admin.metrics() if info["name"] == "mae"}
    assert takes >= {"bearings", "numbers"}


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"period": -1}, "invalid_request"),
        ({"periods": 180}, "invalid_request"),
        ({"period": 180, "task": "text"}, "invalid_file"),
        ({"tokenizer": "zh", "task": "bearings"}, "invalid_file"),
    ],
)
def test_a_wrong_option_or_another_tasks_is_refused(admin, name, options, code):
    with pytest.raises(holdout.HoldoutError) as refusal:
        admin.seal(name, LABELS, **options)

    assert refusal.value.code == code
    assert name not in [test_set["name"] for test_set in admin.test_sets()]


def test_its_options_reach_the_command(admin, name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOLDOUT_URL", admin.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", admin.token)
    LABELS.write_csv(file := tmp_path / "labels.csv")

    assert main(["seal", name, "--period", "180", str(file), "--north=true", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["task_options"] == {"period": 180, "north": "true"}
    assert main(["show", name]) == 0
    assert re.search(r"period +180", capsys.readouterr().out)
    assert main(["seal", f"{name}-2", str(file), "--metrc", "mae"]) == 2


def test_its_options_reach_the_pages_and_the_api(admin, name):
    files = {"labels": LABELS.write_csv().encode()}
    with Visitor(admin.url) as visitor:
        visitor.sign_in(admin.token)
        review = visitor.send_form("/seal/review", files, name=name).text
        visitor.send_reviewed("/seal", files, name=name, period=180, confirm="seal")
        amend = visitor.open(f"/sets/{name}/amend").text

    for page in (review, amend):
        assert re.search(r'<input[^>]* name="period"', page)
        assert re.search(r'(?s)<select name="north".*?value="magnetic"', page)
    assert admin.test_set(name).info["task_options"] == {"period": 180}
    assert '"period"' in httpx.get(f"{admin.url}/openapi.json", trust_env=False).text


def test_the_manuals_recipe_works(admin, name):
    test_set = admin.seal(name, dict.fromkeys("abcd", 100), task="estimates", tolerance=0.2)

    result = test_set.submit(
        test_set.freeze({"model": "guess"}), {"a": 100, "b": 85, "c": 119, "d": 130}
    )

    assert result.scores["near"].value == 0.75
