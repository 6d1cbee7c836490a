"""Entrants stay apart: nobody reads a rival's pipeline, or learns that a file equals a rival's."""

import json

import pytest

import holdout
from tests.support.messages import codes, refused_with
from tests.vault.contest import IDS, answers, play

SECRETS = ("secret-model", "secret-name", "secret-note")


def freeze_secret(test_set):
    return test_set.freeze({"model": "secret-model"}, name="secret-name", note="secret-note")


def all_told(test_set):
    specs = [test_set.spec(it).raw for it in test_set.specs()]
    return json.dumps([test_set.refresh(), test_set.leaderboard().raw, specs, list(test_set.log())])


def test_the_same_spec_name_and_file_are_new_to_each_entrant(host_on_each):
    ada, bob, cy = host_on_each().users(3)
    first = play(ada, 60, name="best")

    spec = bob.freeze({"right": [60, 50]}, name="best")
    same = bob.submit("best", answers(60))
    other = cy.submit(cy.freeze({"right": [60, 50]}), answers(70))

    assert (spec.raw["replayed"], spec.result, same.replayed) == (False, None, False)
    assert (same.look, same.looks_left, same.notes) == (1, 19, first.notes)
    assert (other.spec, other.scores["accuracy"].value) == (first.spec, 0.7)
    (of_ada,), (of_bob,) = ada.log(action="submit"), bob.log(action="submit")
    assert of_ada["outcome"] == of_bob["outcome"] == "ok"
    assert of_ada["body"]["predictions_fingerprint"] != of_bob["body"]["predictions_fingerprint"]


def test_only_custodians_are_shown_identical_files(host_on_each):
    contest = host_on_each(release="deferred")
    ada, bob, cy, reviewer = *contest.users(3), contest.user("reviewer")
    original, own = play(bob, 60), play(cy, 61)
    copy = ada.submit(ada.freeze({"mine": True}), dict(reversed(answers(60).items())))
    assert "known_predictions" in codes(cy.submit(cy.freeze({"again": True}), answers(61)))

    assert contest.custodian.leaderboard().identical_files == [
        [{"entrant": bob.user, "spec": original.spec}, {"entrant": ada.user, "spec": copy.spec}]
    ]
    assert codes(copy) == codes(own)
    contest.end()
    for reader in (ada, reviewer):
        assert "identical_files" not in reader.leaderboard().raw


def test_a_rivals_pipeline_name_and_note_stay_unread_also_after_the_reveal(host):
    contest = host()
    ada, bob, reviewer = *contest.users(2), contest.user("reviewer")
    spec = freeze_secret(bob)
    bob.submit(spec, answers(70))
    bob.pick(spec)
    play(ada, 60)

    assert all(secret in all_told(reviewer) for secret in SECRETS)
    assert not any(secret in all_told(ada) for secret in (*SECRETS, spec.hash))
    contest.end()
    assert not any(secret in all_told(ada) for secret in SECRETS)
    assert spec.hash in all_told(ada)


def test_a_rivals_spec_is_refused_in_the_words_of_one_that_is_not_there(host):
    ada, bob = host().users(2)
    own, spec = play(ada, 60).spec, holdout.spec_hash({"model": "secret-model"})

    def answers_to_guesses():
        told = []
        for guess in (spec, spec[7:15], "secret-name"):
            for ask in (
                lambda it: ada.spec(it),
                lambda it: ada.spec(it, entrant=bob.user),
                lambda it: ada.submit(it, answers(70)),
                lambda it: ada.check(answers(70), spec=it),
                lambda it: ada.compare(own, it),
                lambda it: ada.pick(it),
                lambda it: ada.freeze({"fixed": True}, supersedes=it, reason="a bug"),
            ):
                with pytest.raises(holdout.NotFound) as refusal:
                    ask(guess)
                told.append(refusal.value.document)
            told.append(list(ada.log(spec=guess)))
        return [*told, ada.specs(entrant=bob.user), list(ada.log(actor=bob.user))]

    before = answers_to_guesses()
    bob.submit(freeze_secret(bob), answers(70))

    assert answers_to_guesses() == before


def test_until_the_reveal_the_log_holds_ones_own_entries_and_the_rules(host):
    contest = host()
    (red, ada, al), (blue, bob) = contest.team(2), contest.team()
    play(al, 60), play(bob, 70), play(contest.custodian, 50)
    contest.custodian.top_up(1, entrant=blue, reason="theirs")
    contest.custodian.top_up(1, reason="for all")
    contest.custodian.close()

    entries = list(ada.log())

    assert [it["action"] for it in entries if it["entrant"] != red] == ["seal", "top_up", "close"]
    assert [it["actor"] for it in entries if it["action"] == "submit"] == [al.user]
    for forbidden in (ada.grants, ada.entrants):
        with pytest.raises(holdout.NotAllowed):
            forbidden()
    contest.custodian.reveal()
    indexes = [it["index"] for it in ada.log()]
    assert indexes == list(range(len(indexes)))


def test_who_changes_teams_unbound_leaves_the_first_teams_entries_behind(host, tmp_path):
    contest = host()
    (red, ada, al), (blue, _) = contest.team(2), contest.team()
    spec = play(ada, 60).spec
    # Neither binds al, and neither makes sense to a verifier without the first team's scores.
    al.submit(spec, answers(60))
    al.pick(spec)
    contest.vault.teams.leave(red, al.user)
    contest.vault.teams.join(blue, al.user)

    assert holdout.verify(al.export(tmp_path / "own.json")).raw["files"][0]["kind"] == "extract"
    assert red not in json.dumps(list(al.log()))


def test_a_pipeline_that_several_entrants_froze_is_told_apart_by_a_name_in_any_case(host):
    contest = host(inputs=[{"id": it, "x": 1} for it in IDS])
    (red, ada), bob, custodian = contest.team(), contest.user(), contest.custodian
    spec, *_ = (play(it, 60).spec for it in (ada, bob, custodian))
    own = play(bob, 70).spec

    assert len(custodian.inputs(spec)["id"]) == len(IDS)
    assert custodian.spec(spec, entrant=red.upper()).entrant == red
    assert [it.entrant for it in custodian.specs(entrant=red.upper())] == [red]
    with refused_with(holdout.NotFound, cause="no_spec", match=red):
        ada.spec(own)
    assert not list(ada.log(spec=own))
    contest.end()
    assert [it["entrant"] for it in ada.log(spec=own[7:19], action="submit")] == [bob.user]


def test_a_file_is_not_scored_for_a_team_that_its_sender_left_meanwhile(
    sqlite_vault, name, new_user, while_scoring
):
    vault = sqlite_vault
    cup = vault.seal(
        name, ["cat", "dog"] * 20, metrics="interrupted", competition=True, private=0.5
    )
    ada, bob, old, new = new_user(vault), new_user(vault), f"{name}-old", f"{name}-new"
    vault.teams.add(old, [ada.name, bob.name])
    vault.teams.add(new)
    cup.grant([old, new], "submitter")
    spec = ada.test_set(name).freeze({"model": "a"})

    def bob_moves():
        vault.teams.leave(old, bob.name)
        vault.teams.join(new, bob.name)

    while_scoring(bob_moves)
    with pytest.raises(holdout.NotFound):  # At the retry, the spec is a rival's.
        bob.test_set(name).submit(spec.hash, ["cat"] * 40)

    assert not list(cup.log(action="submit", outcome="ok"))
