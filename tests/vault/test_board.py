"""The board, against figures worked out here."""

import csv
import io
import json
import random

import pytest
from scipy import stats

import holdout
from tests.support.clients import http
from tests.support.messages import codes, refused_with
from tests.support.queries import queries_for
from tests.vault.contest import IDS, answers, play


def test_equal_released_scores_share_a_rank_and_the_earlier_stands_first(host):
    ada, bob, cy, dee = host(digits=1).users(4)
    play(ada, 50), play(bob, 79), play(ada, 82), play(cy, 91), play(dee, 20)

    assert [(it.rank, it.entrant, it.looks_used) for it in dee.leaderboard()] == [
        (1, cy.user, 1),
        (2, bob.user, 1),
        (2, ada.user, 2),
        (4, dee.user, 1),
    ]


def test_the_first_metric_ranks_in_its_own_direction(host):
    labels = [{"id": key, "y": row / 3} for row, key in enumerate(IDS)]
    shared = host(
        labels=labels, competition=False, private=None, metrics=["mae", "pearson"], keep="id"
    )
    for name, miss in (("shifted", lambda row: 5), ("noisy", lambda row: row % 3 - 1)):
        file = {key: row / 3 + miss(row) for row, key in enumerate(IDS)}
        shared.custodian.submit(shared.custodian.freeze({"model": name}, name=name), file)

    noisy, shifted = shared.custodian.leaderboard()

    assert (noisy.name, noisy.rank, shifted.rank) == ("noisy", 1, 2)
    assert shifted.scores["pearson"].value >= noisy.scores["pearson"].value


def test_intervals_overlaps_and_optimism_come_from_released_bounds(host):
    contest = host()
    entrants = contest.users(3)
    assert (entrants[0].leaderboard().optimism, len(entrants[0].leaderboard())) == (None, 0)
    play(entrants[0], 90)
    assert entrants[0].leaderboard().optimism == 0
    for entrant, right in ((1, 76), (2, 73), (2, 60), (0, 61)):
        play(entrants[entrant], right)

    board = entrants[2].leaderboard()

    for line, right in zip(board, (90, 76, 73), strict=True):
        low, high = stats.binomtest(right, 100).proportion_ci(method="wilson")
        score = line.scores["accuracy"]
        assert score.low <= low < score.low + 0.001
        assert score.high - 0.001 < high <= score.high
    assert [it.overlaps_leader for it in board] == [True, True, False]
    standard_error = (board[0].scores["accuracy"].high - board[0].scores["accuracy"].low) / 3.92
    assert board.looks_used == 5
    assert board.optimism == pytest.approx(standard_error * stats.norm.ppf(4.625 / 5.25))
    assert board.optimism / standard_error == pytest.approx(1.18, abs=0.005)


@pytest.mark.parametrize("seed", range(2))
def test_a_random_competition_ends_as_its_rules_say(host, seed):
    draw = random.Random(seed)
    finals = draw.randint(1, 2)
    contest, public, private = host(finals=finals), {}, {}
    for entrant in contest.users(4):
        files = draw.sample([(a, b) for a in range(60, 64) for b in range(60, 64)], 3)
        specs = {file: play(entrant, *file).spec for file in files}
        picks = draw.sample(files, draw.randint(0, finals))
        entrant.pick(*map(specs.get, picks))
        public[entrant.user] = max(a for a, _ in files)
        by_default = sorted(files, key=lambda file: -file[0])[:finals]
        private[entrant.user] = max(b for _, b in picks or by_default)

    def rank(scores, entrant):
        return 1 + sum(other > scores[entrant] for other in scores.values())

    assert {it.entrant: it.rank for it in entrant.leaderboard()} == {
        it: rank(public, it) for it in public
    }
    assert {it.entrant: (it.rank, it.move) for it in contest.end()} == {
        it: (rank(private, it), rank(public, it) - rank(private, it)) for it in private
    }


def test_pages_join_up_to_the_whole_board(host):
    contest = host(competition=False)
    for right in (60, 90, 85, 85, 70):
        play(contest.custodian, right, right - len(contest.custodian.specs()))

    with http(contest.vault) as client:
        path = f"/test-sets/{contest.custodian.name}/leaderboard"
        pages = [client.get(path, params={"limit": 2, "cursor": at}).json() for at in (0, 2, 4)]

    assert [page["next_cursor"] for page in pages] == ["2", "4", None]
    assert holdout.Leaderboard._parse(pages) == contest.custodian.leaderboard()
    assert [it["rank"] for page in pages for it in page["items"]] == [1, 2, 2, 4, 5]


def test_the_board_exports_and_a_team_name_stays_text(host, tmp_path):
    contest = host()
    (formula, ada), (plain, bob) = contest.team(prefix='=SUM(1,"2")'), contest.team(prefix="<b>é")
    play(ada, 90, 60, name="@home"), play(bob, 80, 70)
    assert "private" not in str(contest.custodian.leaderboard().to_records())

    board = contest.end()
    board.save(tmp_path / "board.CSV"), board.save(tmp_path / "board.json")

    saved = (tmp_path / "board.CSV").read_bytes()
    rows = list(csv.DictReader(io.StringIO(saved.decode())))
    columns = ("rank", "entrant", "name", "private_accuracy", "accuracy", "move")
    assert [tuple(map(row.get, columns)) for row in rows] == [
        ("1", plain, "", "0.7", "0.8", "1"),
        ("2", f"'{formula}", "'@home", "0.6", "0.9", "-1"),
    ]
    assert float(rows[0]["accuracy_low"]) == board[0].scores["accuracy"].low
    with http(contest.vault) as client:
        path = f"/test-sets/{board.test_set}/leaderboard"
        assert client.get(path, params={"format": "csv"}).content == saved
        assert client.get(path).json() == json.loads((tmp_path / "board.json").read_bytes())
    assert board.to_records()[1]["entrant"] == formula
    assert plain in str(board)
    assert "<b>" not in board._repr_html_()
    with pytest.raises(holdout.HoldoutError, match=r"\.csv or \.json"):
        board.save(tmp_path / "board.xlsx")


def test_the_number_of_queries_does_not_grow_with_the_board(host_on_each):
    contest = host_on_each()

    play(contest.user(), 60)
    for_one = queries_for(contest.custodian.leaderboard)
    for entrant in contest.users(4):
        play(entrant, 60), play(entrant, 70)
    for_five = queries_for(contest.custodian.leaderboard)
    contest.end()

    assert 0 < for_one == for_five == queries_for(contest.custodian.leaderboard)


@pytest.mark.parametrize("listing", ["specs", "plans", "entrants"])
def test_nor_does_it_grow_with_a_list(host, listing):
    contest = host()

    def queries_after_one_more_entrant():
        entrant = contest.user()
        (run,) = entrant.make_plan({"only": {"depth": 1}}).runs
        entrant.submit(run.spec, answers(60))
        entrant.submit(entrant.freeze({"n": 1}, supersedes=run.spec, reason="a bug"), answers(70))
        return queries_for(getattr(contest.custodian, listing))

    assert 0 < queries_after_one_more_entrant() == queries_after_one_more_entrant()


def test_a_score_that_could_not_be_computed_has_no_rank(host, fragile_metric):
    labels = [{"id": key, "y": n / 3, "usage": n % 2} for n, key in enumerate(IDS)]
    contest = host(labels=labels, keep="id", metrics=fragile_metric)
    ada, bob, cy = contest.users(3)
    results = [
        entrant.submit(entrant.freeze({"n": 1}), dict.fromkeys(IDS, value) | change)
        for entrant, value, change in (
            (ada, 30, {IDS[0]: -1}),
            (bob, 31, {IDS[1]: -1}),
            (cy, 0, {}),
        )
    ]

    assert results[0].scores == {}
    assert [codes(it) for it in results] == [["metric_failed"], [], []]
    assert [(it.entrant, it.rank, it.metric_failed) for it in cy.leaderboard()] == [
        (bob.user, 1, False),
        (cy.user, 2, False),
        (ada.user, None, True),
    ]
    assert [(it.entrant, it.rank, it.metric_failed) for it in contest.end()] == [
        (ada.user, 1, False),
        (cy.user, 2, False),
        (bob.user, None, True),
    ]
    assert codes(bob.spec(results[1].spec).result) == ["private_metric_failed"]
    with refused_with("conflict", cause="metric_failed"):
        contest.custodian.compare(*contest.custodian.specs()[:2])


def test_a_score_that_could_not_be_computed_is_in_no_mean(host, fragile_metric):
    labels = [{"id": key, "y": n / 3} for n, key in enumerate(IDS)]
    shared = host(
        labels=labels, keep="id", metrics=fragile_metric, competition=False, private=None
    ).custodian
    plan = shared.make_plan({"only": {"depth": 1}}, seeds=[-1, 1])
    for run in plan.runs:
        shared.submit(run.spec, dict.fromkeys(IDS, run.seed))

    report = shared.plan(plan)

    assert (report.state, report.means, codes(report)) == ("complete", None, ["metric_failed"])
