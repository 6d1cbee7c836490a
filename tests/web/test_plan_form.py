"""What the form for a plan reads, and what its review refuses."""

import pytest

from tests.support.data import LABELS, score

ARMS = {"small": {"depth": 2}, "large": {"depth": 8, "rate": 0.001}}
TYPED = "small: {depth: 2}\r\nlarge:\r\n  depth: 8\r\n  rate: 1e-3\r\n"
TOML = b"seeds = [0, 1]\n[arms.small]\ndepth = 2\n[arms.large]\ndepth = 8\nrate = 0.001\n"


@pytest.fixture
def test_set(sqlite_vault, name):
    return sqlite_vault.seal(name, LABELS, metrics="accuracy", looks=5)


@pytest.fixture
def visitor(visit_as, sqlite_vault):
    return visit_as(sqlite_vault)


@pytest.mark.parametrize(
    "form",
    [
        {"arms": TYPED, "seeds": "0,1"},
        {"arms": TYPED, "seeds": " [0; 1] "},
        {"files": {"file": TOML}, "file_name": "plan.toml"},
    ],
)
def test_a_form_makes_the_plan_that_python_would(test_set, visitor, name, form):
    visitor.send_reviewed(f"/sets/{name}/plan", confirm="plan", name="depth", **form)

    again = test_set.make_plan(ARMS, seeds=[0, 1])

    assert (again.raw["replayed"], again.name) == (True, "depth")
    assert "planned already" in visitor.send_form(f"/sets/{name}/plan/review", **form).text


def test_the_review_names_each_fault_and_stores_nothing(test_set, visitor, name):
    score(test_set, 10)
    test_set.make_plan({"first": {"m": 1}}, name="taken")
    faults = {
        "a name and a pipeline": {"arms": "depth: 2"},
        "whole numbers": {"arms": TYPED, "seeds": "0-4"},
        "the same pipeline": {"arms": TYPED, "seeds": "1, 1"},
        "needs 4 looks": {"arms": TYPED, "seeds": "0, 1"},
        "has been scored": {"arms": "old: {wrong: 10}"},
        "belongs to another plan": {"arms": "again: {m: 1}\nnew: {m: 2}"},
        "is called taken": {"arms": TYPED, "name": "taken"},
        "not both": {"arms": TYPED, "files": {"file": TOML}},
        "has the key": {"files": {"file": b"depth: 2"}},
    }

    for cause, form in faults.items():
        reply = visitor.send_form(f"/sets/{name}/plan/review", **form)
        assert reply.is_client_error
        assert cause in reply.text
    assert (len(test_set.specs()), test_set.looks_left) == (2, 3)


def test_other_runs_than_those_reviewed_are_refused(test_set, visitor, name):
    path = f"/sets/{name}/plan"
    reviewed = visitor.review(path, arms=TYPED, seeds="0")

    reply = visitor.send_form(path, confirm="plan", arms=TYPED, seeds="0, 1", **reviewed)

    assert (reply.status_code, test_set.specs()) == (409, [])
