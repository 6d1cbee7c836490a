"""Any sequence of operations does what a small model of the rules says."""

from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from holdout_service.testing import temporary_vault
from tests.faults.model.steps import Machine
from tests.support.clients import http

OPERATIONS = (
    "seal split grant revoke transfer join leave freeze plan abandon pick top_up disqualify "
    "reschedule close reveal retire amend fetch_labels"
)
SUBMISSIONS = "scored known replayed already_scored budget_spent invalid_file"


def run(database, clock, folder, sequences):
    seen = Counter()
    clock.set("2031-03-01T00:00Z")
    with (
        temporary_vault(database=database, clock=clock, rate_limit=0) as admin,
        http(admin) as client,
    ):
        run_state_machine_as_test(
            lambda: Machine(admin, client, clock, folder, seen),
            settings=settings(
                max_examples=sequences,
                stateful_step_count=50,
                deadline=None,
                derandomize=True,
                database=None,
                phases=[Phase.generate],  # shrinking against a real server takes many minutes
                suppress_health_check=list(HealthCheck),
            ),
        )
    print(seen.total(), sorted(seen.items()))
    return seen


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_few_sequences(database, clock, tmp_path):
    assert run(database, clock, tmp_path, 2)["submit", "scored"]


@pytest.mark.heavy
def test_many_sequences_that_reach_every_operation(database, clock, tmp_path):
    seen = run(database, clock, tmp_path, 50)

    assert [it for it in OPERATIONS.split() if not seen[it, "ok"]] == []
    assert [it for it in SUBMISSIONS.split() if not seen["submit", it]] == []
