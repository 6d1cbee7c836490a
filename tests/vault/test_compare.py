"""Paired comparisons, and the cap on them."""

import itertools

import numpy as np
import pytest
from scipy import stats

import holdout
from tests.support.clients import race
from tests.support.messages import refused_offering, refused_with
from tests.vault.contest import IDS, PRIVATE, PUBLIC, TRUTH, answers, play


def paired_margin(a, b, rows):
    """The t interval of the rows' differences, with degrees of freedom from their kurtosis."""
    gaps = np.array([int(a[IDS[n]] == TRUTH[n]) - int(b[IDS[n]] == TRUTH[n]) for n in rows])
    influence, units = (gaps - gaps.mean()) / len(gaps), len(gaps)
    squares = (influence**2).sum()
    freedom = min(units - 1, 2 * squares**2 / ((influence**4).sum() - squares**2 / units))
    return stats.t.ppf(0.975, freedom) * stats.sem(gaps)


@pytest.mark.parametrize(("digits", "slack"), [("full", 1e-12), (3, 0.001)])
def test_a_comparison_is_on_the_public_rows_and_after_the_reveal_on_the_private(
    host, digits, slack
):
    contest = host(digits=digits)
    ada = contest.user()
    a, b = play(ada, 80, 55).spec, play(ada, 72, 85).spec

    before = ada.compare(a, b)
    contest.end()
    after = ada.compare(a, b)

    for told, rows, gap in ((before, PUBLIC, 0.08), (after, PRIVATE, -0.3)):
        margin = paired_margin(answers(80, 55), answers(72, 85), rows)
        difference = told.differences["accuracy"]
        assert difference.value == pytest.approx(gap)
        assert -1e-12 <= difference.high - (gap + margin) <= slack
        assert -1e-12 <= (gap - margin) - difference.low <= slack
    assert (before.raw["on"], after.raw["on"], ada.looks_left) == ("public", "private", 18)


def test_until_the_close_there_are_as_many_pairs_as_looks(host, clock):
    clock.set("2031-03-01T00:00Z")
    contest = host(looks=4, closes_at="2031-03-02")
    (_, ada, bob), reviewer = contest.team(2), contest.user("reviewer")
    specs = [play(ada, 60 + n).spec for n in range(4)]
    twin = ada.submit(ada.freeze({"the same": "again"}), answers(60)).spec
    pairs = list(itertools.combinations(specs, 2))

    assert [ada.compare(*pair).pairs_left for pair in pairs[:4]] == [3, 2, 1, 0]
    for free in (pairs[0][::-1], (twin, specs[1]), (twin, specs[0])):
        assert bob.compare(*free).pairs_left == 0
    clock.set("2031-04-01T00:00Z")  # The deadline could still be moved.
    with pytest.raises(holdout.BudgetSpent):
        bob.compare(*pairs[4])
    assert reviewer.compare(*pairs[4]).pairs_left == 3

    contest.custodian.close()
    assert bob.compare(*pairs[4]).pairs_left is None


def test_racing_comparisons_keep_to_the_cap(host_on_each):
    shared = host_on_each(looks=4, competition=False).custodian
    specs = [play(shared, 60 + n).spec for n in range(4)]

    told, errors = race(shared.compare, itertools.combinations(specs, 2))

    assert sorted(it.pairs_left for it in told) == [0, 1, 2, 3]
    assert [type(it) for it in errors] == [holdout.BudgetSpent] * 2


def test_a_host_compares_entrants_even_where_their_specs_are_one(host):
    contest = host()
    for entrant, right in zip(contest.users(2), (80, 70), strict=True):
        entrant.submit(entrant.freeze({"model": "the usual"}), answers(right))

    comparison = contest.custodian.compare(*contest.custodian.specs())

    assert comparison.differences["accuracy"].value == 0.1


def test_a_name_that_entrants_share_is_settled_by_the_option_on_offer(host):
    contest = host()
    ada, bob = contest.users(2)
    for entrant, name, right in ((ada, "a", 80), (ada, "b", 70), (bob, "a", 60), (bob, "b", 90)):
        entrant.submit(entrant.freeze({"model": name}, name=name), answers(right))

    with refused_offering(holdout.HoldoutError, "entrant"):
        contest.custodian.compare("a", "b")
    pairs = [contest.custodian.compare("a", "b", entrant=each.user) for each in (ada, bob)]
    mixed = contest.custodian.compare(ada.spec("a"), "b", entrant=bob.user)

    assert [pair.differences["accuracy"].value for pair in (*pairs, mixed)] == [0.1, -0.3, -0.1]


def test_a_score_that_the_ladder_withholds_cannot_be_compared(host):
    ada = host(release="ladder").user()
    shown, withheld = play(ada, 70).spec, play(ada, 71).spec

    with refused_with("conflict", cause="no_score"):
        ada.compare(shown, withheld)
