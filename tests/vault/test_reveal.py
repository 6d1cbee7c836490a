"""Public and private rows, finals, and the reveal."""

import json
from collections import Counter

import pytest

import holdout
from tests.support.messages import codes, refused_with
from tests.vault.contest import LABELS, accuracy, answers, play


def test_until_the_reveal_everyone_sees_the_public_score_alone(host):
    contest = host(labels=b"id,y,usage\na,1,Public\nb,0,Public\nc,1,Private\nd,0,Private\n")
    ada, reviewer = contest.user(), contest.user("reviewer")

    result = ada.submit(ada.freeze({"model": 1}), b"id,y\na,1\nb,0\nc,0\nd,0\n")
    contest.custodian.close()

    assert accuracy(result.scores) == 1
    for reader in (ada, reviewer, contest.custodian):
        told = [reader.leaderboard().raw, reader.spec(result.spec).raw, list(reader.log())]
        assert '"value": 1.0' in json.dumps(told)
        assert '"value": 0.' not in json.dumps(told)
    contest.custodian.reveal()
    assert accuracy(ada.spec(result.spec).result.private_scores) == 0.5
    (entry,) = ada.log(action="score_private")
    assert entry["body"]["private_scores"]["accuracy"]["value"] == 0.5


@pytest.mark.parametrize(
    ("public", "private"), [("PUBLIC", " private "), ("FALSE", "TRUE"), (False, True), (0, 1)]
)
def test_private_rows_are_marked_by_words_in_any_case_or_by_booleans(host, public, private):
    labels = [row | {"usage": private if row["usage"] == "Private" else public} for row in LABELS]
    contest = host(labels=labels)
    play(contest.user(), 80, 30)

    (line,) = contest.end()

    assert (accuracy(line.scores), accuracy(line.private_scores)) == (0.8, 0.3)


def drawn(vault, name, labels, **options):
    test_set = vault.seal(name, labels, target="y", metrics="accuracy", private=0.7, **options)
    test_set.close(), test_set.reveal(), test_set.retire()
    return [row for row in test_set.labels().to_records() if row["usage"] == "Private"]


def test_a_private_fraction_is_drawn_in_secret_and_respects_strata_and_groups(sqlite_vault, name):
    labels = [{"id": row, "y": "rare" if row % 10 == 0 else "usual"} for row in range(200)]
    first, second = (drawn(sqlite_vault, f"{name}-{n}", labels) for n in (1, 2))
    grouped = [row | {"site": f"s{row['id'] // 5}"} for row in labels]
    sites = Counter(row["site"] for row in drawn(sqlite_vault, name, grouped, group="site"))

    assert Counter(row["y"] for row in first) == {"rare": 14, "usual": 126}
    assert first != second
    assert (len(sites), set(sites.values())) == (28, {5})


def test_a_percentage_of_private_rows_is_refused_with_an_example(host):
    with refused_with("invalid_request", match=r"^private: .* 0\.7 "):
        host(private=70)


def test_a_host_is_warned_where_ids_or_inputs_mark_the_private_rows(host):
    inputs = [{"id": row["id"], "phase": row["usage"] == "Public", "x": 1} for row in LABELS]
    contest = host(inputs=inputs)

    (note,) = [it for it in contest.custodian.notes if it.code == "private_rows_marked"]
    assert "by 'phase'." in note.message
    assert "private_rows_marked" not in codes(contest.user())


def test_the_private_column_is_not_served_among_the_inputs(host):
    contest = host(inputs=[row | {"x": 1} for row in LABELS])
    ada = contest.user()

    assert list(ada.inputs().to_records()[0]) == ["id", "x"]
    assert "private_rows_marked" not in codes(contest.custodian)


def test_an_entrant_is_ranked_by_the_best_of_its_finals(host_on_each):
    contest = host_on_each()
    ada, bob, cy = contest.users(3)
    for public, private in ((90, 60), (70, 99), (80, 65)):  # by default, the two best public ones
        play(ada, public, private)
    for public, private in ((85, 95), (60, 70)):
        play(bob, public, private, name=f"at {public}")
    play(cy, 75, 65)
    bob.pick("at 85")
    bob.pick("at 60")  # replaces the first pick, and is not filled up to two

    board = contest.end()

    assert [
        (it.rank, it.entrant, accuracy(it.private_scores), it.public_rank, it.move) for it in board
    ] == [(1, bob.user, 0.7, 2, 1), (2, ada.user, 0.65, 1, -1), (2, cy.user, 0.65, 3, 1)]
    (entry,) = cy.log(action="reveal")
    assert entry["body"]["finals"] == {
        ada.user: [holdout.spec_hash({"right": it}) for it in ([90, 60], [80, 65])],
        bob.user: [holdout.spec_hash({"right": [60, 70]})],
        cy.user: [holdout.spec_hash({"right": [75, 65]})],
    }


def test_default_finals_are_chosen_at_the_reveal_among_distinct_looks(host):
    contest = host()
    ada = contest.user()
    play(ada, 50, 99, name="early")
    ada.pick("early")
    assert ada.pick()["specs"] == []
    play(ada, 90, 55)
    ada.submit(ada.freeze({"the same": "again"}), answers(90, 55))
    play(ada, 80, 70)
    play(ada, 80, 98)  # an equal public score: the earlier one is taken

    assert accuracy(contest.end()[0].private_scores) == 0.7


def test_a_pick_that_a_plan_never_released_is_no_final(host):
    contest = host(finals=1)
    ada = contest.user()
    best = play(ada, 70).spec
    held = ada.make_plan({"only": {"depth": 1}}, seeds=[0, 1]).runs[0].spec
    ada.submit(held, answers(90))
    ada.pick(held)

    contest.end()

    assert [it["body"]["finals"] for it in ada.log(action="reveal")] == [{ada.user: [best]}]


def test_picks_are_ones_own_scored_specs_and_no_more_than_allowed(host):
    contest = host(finals=1)
    ada, bob = contest.users(2)
    first, second, rivals = play(ada, 60), play(ada, 61), play(bob, 62)
    ada.pick(first.spec, first.spec)

    for specs, code, cause in (
        ([first.spec, second.spec], "conflict", "too_many_finals"),
        ([ada.freeze({"not": "scored"})], "conflict", "no_score"),
        ([rivals.spec], "not_found", "no_spec"),
    ):
        with refused_with(code, cause=cause):
            ada.pick(*specs)
    finals = {it["entrant"]: it["finals"] for it in contest.custodian.entrants()}
    assert finals == {ada.user: [first.spec], bob.user: []}


def test_a_disqualified_entrant_is_unranked_and_stopped_until_that_is_undone(host):
    contest = host()
    (red, ada), bob = contest.team(), contest.user()
    first = play(ada, 90, 90)
    play(bob, 60, 60)
    ada.freeze({"frozen": "in time"})

    contest.custodian.disqualify(red, reason="two accounts")

    assert [(it.rank, it.entrant, it.disqualified) for it in bob.leaderboard()] == [
        (1, bob.user, None),
        (None, red, "two accounts"),
    ]
    for stopped in (
        lambda: play(ada, 91),
        lambda: ada.pick(first.spec),
        lambda: ada.make_plan({"only": {"frozen": "in time"}}),
    ):
        with refused_with(holdout.NotAllowed, cause="disqualified", match="two accounts"):
            stopped()
    assert [(it.rank, it.move) for it in contest.end()] == [(1, 0), (None, None)]

    contest.custodian.disqualify(red, reason="they were twins", undo=True)
    assert [it.entrant for it in bob.leaderboard() if it.rank] == [red, bob.user]
    assert [it["body"]["undo"] for it in bob.log(action="disqualify")] == [False, True]


def test_custodians_add_baselines_that_are_not_ranked(host):
    contest = host()
    ada, bob = contest.users(2)
    play(ada, 90), play(bob, 60)
    play(contest.custodian, 70, name="logistic"), play(contest.custodian, 95, name="human")

    board = bob.leaderboard()

    assert [(it.rank, it.baseline, it.name) for it in board] == [
        (None, True, "human"),
        (1, False, None),
        (None, True, "logistic"),
        (2, False, None),
    ]
    assert board.looks_used == 2
    with pytest.raises(holdout.NotAllowed):
        contest.custodian.pick("human")
    with refused_with("conflict", cause="baselines"):
        contest.custodian.disqualify("baselines", reason="x")
