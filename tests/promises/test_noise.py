"""Every released score shows its interval and its look, and leaves by one rule for everyone."""

import numpy as np
import pytest
from scipy import stats

from tests.support.data import LABELS, predictions, score
from tests.support.databases import dump
from tests.support.messages import without_seconds
from tests.support.routes import api_routes
from tests.support.scenes import Scene, numbers
from tests.support.walker import walk

METRICS = {"mae", "rmse"}
# These name a side or a gate's limit for each metric, and hold no score.
NOT_SCORES = {"better", "at_least", "at_most"}


def scores_in(node, around=()):
    """Whatever stands under a metric's name in a reply, with the objects around it."""
    if isinstance(node, dict):
        yield from ((node[it], around) for it in METRICS & node.keys())
        around, node = (*around, node), [node[key] for key in node.keys() - NOT_SCORES]
    for child in node if isinstance(node, list) else ():
        yield from scores_in(child, around)


def readings(scene, **options):
    routes = [
        it
        for it in api_routes(scene.url)
        if "name" in it.placeholders and it.word not in ("amend", "train", "dev", "folds")
        if it.method == "GET" or it.word in ("submissions", "comparisons")
    ]
    clients = {role: scene.clients[role] for role in ("submitter", "custodian")}
    return [it for it in walk(scene, routes, clients=clients, **options) if it.response.is_success]


def test_every_score_in_any_reply_has_an_interval_and_a_look(sqlite_vault):
    with Scene(sqlite_vault, private=0.5) as scene:
        visits = readings(scene, stages=["open", "closed", "revealed"])

    seen = set()
    for visit in visits:
        is_json = visit.response.headers["content-type"] == "application/json"
        for found, around in scores_in(is_json and visit.response.json()):
            seen.add(visit.route.word)
            assert found["low"] <= found["value"] <= found["high"] != found["low"], str(visit)
            # A log entry has it in its leaf, and a plan's mean is of several looks.
            told = {key for it in around for key in it if it[key] is not None}
            assert told & {"look", "a_look", "leaf", "runs"}, f"{visit} has no look"
    assert seen >= {"submissions", "specs", "leaderboard", "comparisons", "log", "plans"}


def test_a_withheld_score_is_in_no_reply_not_even_a_custodians(sqlite_vault):
    with Scene(sqlite_vault, release="deferred", digits="full") as scene:
        visits = readings(scene, stages=["open", "closed", "revealed"])
    errors = np.subtract(scene.labels, numbers(len(scene.labels), "first"))
    mae = str(np.abs(errors).mean())[:7]

    assert {it.stage for it in visits if mae in it.response.text} == {"revealed"}
    assert not any(mae in it.text for it in scene.replies)


def test_the_interval_is_the_textbooks_and_looks_are_numbered(vault, name):
    churn = vault.seal(name, LABELS, metrics=["accuracy"], digits="full")

    results = [score(churn, wrong) for wrong in (10, 25)]

    wilson = stats.binomtest(75, 100).proportion_ci(method="wilson")
    accuracy = results[1].scores["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx((wilson.low, wilson.high))
    assert [(it.look, it.looks_left) for it in results] == [(1, 19), (2, 18)]


def test_no_unrounded_score_is_stored(vault, name):
    pets = vault.seal(name, [0.0] * 50, metrics=["mae"], digits=3)

    result = pets.submit(pets.freeze({"model": "a"}), [0.5, 6.8359375] * 25)

    assert result.scores["mae"].value == 3.6
    assert b"3.6679" not in without_seconds(dump(vault.database))


def test_notes_on_a_withheld_score_do_not_depend_on_it(vault, name):
    churn = vault.seal(name, LABELS, metrics=["accuracy"], release="deferred")

    good, poor = (
        churn.submit(churn.freeze({"n": it}, dev_scores={"accuracy": 0.8}), predictions(it))
        for it in (5, 45)
    )

    assert (good.scores, poor.scores, good.notes) == (None, None, poor.notes)
    churn.close()
    churn.reveal()
    assert "dev_score_above_interval" in [it.code for it in churn.spec(poor.spec).result.notes]
