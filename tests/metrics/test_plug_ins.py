import math
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from scipy import special

from holdout_service.metrics import (
    Better,
    Measured,
    Takes,
    compare,
    mean_of_rows,
    metric,
    score,
    unsupported,
)
from holdout_service.metrics.task import installed_plug_ins
from holdout_service.tasks import catalogue, find_metric, tasks_of
from tests.metrics.cases import draw, estimate, regression

EXAMPLE = Path(__file__).parents[2] / "examples" / "metric-plugin"
TRAITS = {"takes": Takes.NUMBER, "better": Better.HIGHER}

SEVERAL = """
from holdout_service.metrics import Better, Takes, mean_of_rows

def define(name, version):
    traits = dict(version=version, takes=Takes.NUMBER, better=Better.LOWER)
    return mean_of_rows(name, **traits)(lambda labels, predictions: version * predictions)

old, new, impostor, no_metric = define("bias", 1), define("bias", 2), define("MAE", 3), 7
bleu = define("bleu", 4)
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder for installed packages, as a server that is about to start sees it."""
    monkeypatch.syspath_prepend(tmp_path)
    installed_plug_ins.cache_clear()
    yield tmp_path
    installed_plug_ins.cache_clear()
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.fixture
def several(site):
    (site / "several.py").write_text(SEVERAL)
    (info := site / "several-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: several\nVersion: 1\n")
    entries = [
        f"{name} = several:{name}"
        for name in ("missing", "no_metric", "new", "old", "impostor", "bleu")
    ]
    (info / "entry_points.txt").write_text("\n".join(["[holdout.metrics]", *entries]))


def test_the_example_package_adds_its_metric_once_installed(site):
    (wheel,) = WheelBuilder(str(EXAMPLE)).build(directory=str(site), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    truth, predicted = draw("regression", 0, weighted=True)

    result = estimate("Huber", truth, predicted)

    losses = special.huber(1, predicted.values - truth.values).mean(axis=1)
    assert result.value == pytest.approx(np.average(losses, weights=truth.weights))
    assert 0 < result.low < result.value < result.high
    assert next(info for info in catalogue() if info.name == "huber").description.startswith("Half")


@pytest.mark.usefixtures("several")
def test_a_new_set_gets_the_newest_version_and_a_sealed_one_keeps_its_own():
    assert find_metric("bias", "regression").version == 2
    assert find_metric("bias", "regression", version=1).version == 1


@pytest.mark.usefixtures("several")
def test_broken_plug_ins_are_logged_and_cannot_replace_a_built_in_metric(caplog):
    assert "bias" in [info.name for info in catalogue()]
    assert find_metric("mae", "regression").version == 1
    assert len(caplog.records) == 3


@pytest.mark.usefixtures("several")
def test_a_plug_in_may_take_a_name_that_only_another_task_has():
    versions = {task: find_metric("bleu", task).version for task in tasks_of("bleu")}

    assert versions == {"regression": 4, "text": 2}


def quotes_a_label(labels, predictions=None):
    raise ValueError(f"cannot take {getattr(labels, 'values', labels)}")


def exhausts_memory(labels, predictions):
    raise MemoryError


def overwrites(labels, predictions):
    labels -= predictions
    return labels


@pytest.mark.parametrize(
    "faulty",
    [
        mean_of_rows("faulty", **TRAITS)(quotes_a_label),
        mean_of_rows("faulty", **TRAITS)(overwrites),
        mean_of_rows("faulty", **TRAITS)(lambda labels, _: labels * math.nan),
        mean_of_rows("faulty", **TRAITS)(lambda labels, _: labels / 0),
        mean_of_rows("faulty", **TRAITS)(lambda labels, _: labels[:1]),
        mean_of_rows("faulty", **TRAITS)(lambda labels, _: None),
        metric("faulty", **TRAITS)(lambda sample: Measured(1.0, np.zeros(1))),
        metric("faulty", **TRAITS)(lambda sample: 1.0),
        metric("faulty", **TRAITS)(lambda sample: Measured(1.0, np.zeros(3), note="odd")),
        metric("faulty", **TRAITS)(lambda sample: Measured(1.0, np.ones(1), np.ones(3))),
        mean_of_rows("faulty", **TRAITS)(exhausts_memory),
        mean_of_rows("faulty", counts_hits=True, **TRAITS)(lambda labels, _: labels / 1e4),
        mean_of_rows("faulty", **TRAITS)(lambda labels, _: sys.exit(7701)),
        mean_of_rows("faulty", bounds=(0, math.inf), **TRAITS)(lambda labels, _: -labels),
    ],
)
def test_a_faulty_metric_has_a_note_in_place_of_a_value_and_spoils_nothing(faulty, caplog):
    truth, predicted = regression([7701, 7702, 7703], [7700, 7700, 7700])

    scored = score([faulty, find_metric("mae", "regression")], truth, predicted)

    assert list(scored.estimates) == ["mae"]
    assert scored.estimates["mae"].value == 2
    assert [note.code for note in scored.notes] == ["metric_failed"]
    assert compare(faulty, truth, predicted, predicted) is None
    assert "faulty" in caplog.text
    assert "7701" not in caplog.text + scored.notes[0].message


def test_a_faulty_check_refuses_the_metric_without_quoting_a_label(caplog):
    faulty = mean_of_rows("faulty", check=quotes_a_label, **TRAITS)(np.subtract)

    reason = unsupported(faulty, regression([7701, 7702], [0, 0])[0])

    assert "operator" in reason
    assert "7701" not in reason + caplog.text
