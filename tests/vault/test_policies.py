"""When a score is released: now, on a ladder, or deferred. And when its slices are."""

import json
import math
import random

import pytest

import holdout
from tests.support.messages import codes, refused_offering, refused_with
from tests.vault.contest import IDS, LABELS, PUBLIC, TRUTH, accuracy, answers, play

on_both_kinds = pytest.mark.parametrize("competition", [True, False], ids=["rivals", "shared"])


@pytest.mark.parametrize(
    ("competition", "private", "release"),
    [(True, "usage", "now"), (True, 0.5, "now"), (True, None, "deferred"), (False, None, "now")],
)
def test_by_default_rivals_get_no_feedback_from_the_rows_that_rank_them(
    host, competition, private, release
):
    assert host(competition=competition, private=private).custodian.info["release"] == release


@on_both_kinds
def test_a_deferred_score_is_nowhere_until_the_reveal(host, competition):
    contest = host(competition=competition, private=None, release="deferred")
    ada, bob, reviewer = *contest.users(2), contest.user("reviewer")
    worse = ada.submit(ada.freeze({"n": 1}, dev_scores={"accuracy": 0.99}), answers(61, 62))
    better = play(bob, 83, 84)
    with pytest.raises(holdout.AlreadyScored) as refusal:
        ada.submit(worse.spec, answers(99))
    known = ada.submit(ada.freeze({"n": 2}), answers(61, 62))
    contest.custodian.close()

    assert (worse.scores, known.scores, refusal.value.result.scores) == (None, None, None)
    assert codes(worse) == ["withheld"]
    for reader in (ada, reviewer, contest.custodian):
        board = reader.leaderboard()
        told = json.dumps([board.raw, [it.raw for it in reader.specs()], list(reader.log())])
        assert '"low"' not in told
        assert {(it.rank, it.overlaps_leader) for it in board} == {(None, None)}
        assert (board[0].scored_at, board.optimism) == (worse.scored_at, None)
    with refused_with("conflict", cause="no_score"):
        reviewer.compare(worse.spec, better.spec)

    contest.custodian.reveal()
    assert [(it.rank, accuracy(it.scores)) for it in ada.leaderboard()][:2] == [
        (1, 0.835),
        (2, 0.615),
    ]
    assert "dev_score_above_interval" in codes(ada.spec(worse.spec).result)


@on_both_kinds
def test_the_ladder_shows_what_beats_the_best_shown_by_its_own_standard_error(host, competition):
    contest = host(competition=competition, release="ladder")
    ada = contest.user()
    # 64 beats 60 by less than its own 4.8 points; 65 then counts against 60, and not against 64.
    rights = [60, 64, 65, 40, 69, 70, 95, 96, 97]
    expected, best = [], -1
    for share in (right / 100 for right in rights):
        is_step = share > best + math.sqrt(share * (1 - share) / 99)
        best = share if is_step else best
        expected.append(share if is_step else None)

    shown = [accuracy(play(ada, right).scores) for right in rights]

    assert shown == expected == [0.6, None, 0.65, None, None, 0.7, 0.95, None, 0.97]
    contest.end()
    assert [round(accuracy(it.result.scores) * 100) for it in ada.specs()] == rights


def test_the_ladder_knows_when_lower_is_better(host):
    draw = random.Random(0)
    labels = {key: draw.uniform(0, 9) for key in IDS}
    rows = [{"id": key, "y": value} for key, value in labels.items()]
    ada = host(labels=rows, private=None, metrics="mae", release="ladder").user()

    def is_shown(miss):
        file = {key: y + miss * (row % 3) for row, (key, y) in enumerate(labels.items())}
        return ada.submit(ada.freeze({"miss": miss}), file).scores is not None

    assert [is_shown(miss) for miss in (2, 3, 1.98, 1)] == [True, False, False, True]


def test_each_entrant_has_its_own_ladder_and_moves_from_the_board_that_was_seen(host):
    contest = host(release="ladder")
    ada, bob = contest.users(2)
    play(ada, 70, 50)
    assert accuracy(play(bob, 68, 50).scores) == 0.68
    assert play(bob, 72, 90).scores is None

    assert [(it.entrant, accuracy(it.scores)) for it in contest.custodian.leaderboard()] == [
        (ada.user, 0.7),
        (bob.user, 0.68),
    ]
    assert [(it.entrant, it.public_rank, it.move) for it in contest.end()] == [
        (bob.user, 2, 1),
        (ada.user, 1, -1),
    ]


SITES = ["north"] * 80 + ["south"] * 70 + ["east"] * 30 + ["west"] * 20
SLICED = [row | {"site": site} for row, site in zip(LABELS, SITES, strict=True)]


def sites(result):
    return result.slices and {site: accuracy(it) for site, it in result.slices["site"].items()}


def test_submitters_see_slices_after_the_close_and_small_ones_are_pooled(host, clock):
    clock.set("2031-03-01T00:00Z")
    options = {"competition": False, "private": None, "closes_at": "2031-03-02"}
    contest = host(labels=SLICED, slices="site", **options)
    ada, reviewer = contest.user(), contest.user("reviewer")
    file = answers(70, 55)
    hits = [file[key] == label for key, label in zip(IDS, TRUTH, strict=True)]
    parts = {"north": hits[:80], "south": hits[80:150], "(other)": hits[150:]}
    expected = {site: round(sum(part) / len(part), 3) for site, part in parts.items()}

    result = play(ada, 70, 55)
    clock.set("2031-04-01T00:00Z")  # The deadline could still be moved.

    assert sites(result) is sites(ada.spec(result.spec).result) is None
    assert sites(reviewer.spec(result.spec).result) == expected
    contest.custodian.close()
    assert sites(ada.spec(result.spec).result) == expected


def test_a_custodian_can_open_slices_and_they_follow_the_policy(host):
    ada = host(
        labels=SLICED, slices="site", open_slices=True, release="ladder", private=None
    ).user()

    assert set(sites(play(ada, 70))) == {"north", "south", "(other)"}
    assert sites(play(ada, 60)) is None


def test_slices_wait_for_the_reveal_since_they_tell_which_rows_are_public(host):
    labels = [row | {"site": "a" if n in PUBLIC else "b"} for n, row in enumerate(LABELS)]
    contest = host(labels=labels, slices="site")
    ada = contest.user()
    spec = play(ada, 70).spec
    contest.custodian.close()

    assert sites(ada.spec(spec).result) is sites(contest.custodian.spec(spec).result) is None
    contest.custodian.reveal()
    assert sites(ada.spec(spec).result) == {"a": 0.7}


def test_a_lapsed_deadline_does_not_unlock_a_shared_sets_inputs(host, clock):
    clock.set("2031-03-01T00:00Z")
    inputs = [{"id": key, "x": 1} for key in IDS]
    ada = host(competition=False, inputs=inputs, closes_at="2031-03-02").user()
    clock.set("2031-04-01T00:00Z")

    with refused_offering(holdout.NotAllowed):  # It is too late to freeze.
        ada.inputs().to_records()
