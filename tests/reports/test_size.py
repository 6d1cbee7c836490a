"""A large set costs few more queries than a small one, and its report says what it leaves out."""

import pytest

import holdout
from holdout_service.reports.sections import specs
from holdout_service.vault.results import history
from tests.reports.pages import read
from tests.support.data import LABELS, predictions, score
from tests.support.queries import queries_for


def test_queries_do_not_grow_with_specs_or_refusals(sqlite_vault, name):
    test_set, counts = sqlite_vault.seal(name, LABELS, metrics="accuracy", looks=30), []
    for wrongs in (range(2), range(2, 20)):
        for wrong in wrongs:
            result = score(test_set, wrong, dev_scores={"accuracy": 0.5})
            with pytest.raises(holdout.AlreadyScored):
                test_set.submit(result.spec, predictions(50))
        counts.append(queries_for(lambda: read(test_set)))
    assert counts[0] == counts[1] > 0
    assert len(read(test_set).rows["Every spec"]) == 20


def test_past_the_limit_the_latest_are_listed_and_all_are_counted(vault, name, monkeypatch):
    monkeypatch.setattr(specs, "MOST_SPECS", 3)
    monkeypatch.setattr(history, "_BATCH", 2)
    test_set = vault.seal(name, LABELS, metrics="accuracy")
    score(test_set, 1)
    for seed in range(6):
        test_set.freeze({"seed": seed})
    page = read(test_set)
    assert [it[2] for it in page.rows["Every spec"]][1:] == ["seed: 3 → 4", "seed: 4 → 5"]
    assert page.rows["Every spec"][0][2].startswith("seed: 2 → 3")
    assert page.says("Every spec", "3 of 7: the latest")
    assert "7 pipelines were frozen" in page.methods
    assert "0.990" in page.methods
