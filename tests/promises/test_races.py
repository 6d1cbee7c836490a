"""Races between two worker processes, which share nothing but the database."""

from contextlib import ExitStack

import pytest

import holdout
from tests.support.clients import race
from tests.support.data import LABELS, predictions
from tests.support.databases import KINDS, empty_database
from tests.support.processes import replicas

# A race can be won by luck, so each is run twice.
ROUNDS = range(2)


@pytest.fixture(scope="module", params=KINDS)
def racers(request, tmp_path_factory):
    """Sixteen clients, eight for each of two servers that were started together on one vault.

    Behind one port, one worker could accept every connection.
    """
    folder = tmp_path_factory.mktemp("workers")
    with empty_database(request.param, folder) as url, ExitStack() as stack:
        servers = stack.enter_context(replicas(folder, url, 2, slots=8))  # not four at a time
        yield [stack.enter_context(it.admin()) for it in servers * 8]


def test_of_16_files_racing_for_one_spec_one_is_scored(racers, name):
    for round_ in ROUNDS:
        churn = racers[0].seal(f"{name}-{round_}", LABELS, metrics=["accuracy"])
        spec = churn.freeze({"model": "a"})
        entries = [(it.test_set(churn.name), wrong) for wrong, it in enumerate(racers)]

        (won,), lost = race(
            lambda own, wrong, spec=spec: own.submit(spec, predictions(wrong)), entries
        )

        assert [type(it) for it in lost] == [holdout.AlreadyScored] * 15
        assert all(it.result == won for it in lost)
        outcomes = sorted(it["outcome"] for it in churn.log(action="submit"))
        assert (outcomes, churn.looks_left) == (["ok", *["refused"] * 15], 19)


def test_16_specs_racing_on_a_budget_of_3_get_looks_1_2_and_3(racers, name):
    for round_ in ROUNDS:
        churn = racers[0].seal(f"{name}-{round_}", LABELS, metrics=["accuracy"], looks=3)
        entries = [
            (it.test_set(churn.name), churn.freeze({"seed": wrong}), predictions(wrong))
            for wrong, it in enumerate(racers)
        ]

        won, lost = race(holdout.TestSet.submit, entries)

        assert sorted(it.look for it in won) == [1, 2, 3]
        assert [type(it) for it in lost] == [holdout.BudgetSpent] * 13
        indexes = [it["index"] for it in churn.log()]
        assert indexes == list(range(len(indexes)))


def test_the_same_file_racing_under_16_specs_costs_one_look(racers, name):
    churn = racers[0].seal(name, LABELS, metrics=["accuracy"], looks=3)
    entries = [
        (it.test_set(name), churn.freeze({"seed": seed}), predictions(5))
        for seed, it in enumerate(racers)
    ]

    results, errors = race(holdout.TestSet.submit, entries)

    assert ([it.look for it in results], errors, churn.looks_left) == ([1] * 16, [], 2)


def test_racing_retries_of_a_seal_and_a_freeze_make_one_of_each(racers, name):
    def seal_and_freeze(client):
        return client.seal(name, LABELS, metrics=["accuracy"]).freeze({"model": "a"}).hash

    hashes, errors = race(seal_and_freeze, [(it,) for it in racers])

    done = [it["action"] for it in racers[0].test_set(name).log(outcome="ok")]
    assert (len(set(hashes)), errors, done.count("seal"), done.count("freeze")) == (1, [], 1, 1)
