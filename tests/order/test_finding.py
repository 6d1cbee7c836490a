"""Tags, the archive, and the list of sets."""

import pytest

import holdout
from tests.support.data import LABELS, score
from tests.support.messages import refused_with
from tests.support.queries import queries_for


def listed(client, name, **query):
    return [found["name"].removeprefix(name) for found in client.test_sets(**query)]


def test_sets_are_found_by_tag_word_state_and_custody(vault, name, new_user, clock):
    clock.set("2031-03-01T12:00Z")
    cora, sam = new_user(vault), new_user(vault)
    first = cora.seal(f"{name}a", LABELS, tags=["EU, Fraud  Team", "100%"], closes_at="2031-03-02")
    few = queries_for(cora.test_sets)
    cora.seal(f"{name}b", LABELS, tags="eu-west,Zoë", opens_at="2031-03-05")
    sam.seal(f"{name}c", LABELS, tags="eu").grant(cora.name, "reviewer")
    sam.seal(f"{name}d", LABELS, tags="eu")
    assert queries_for(cora.test_sets) == few

    assert first.info["tags"] == ["100%", "eu", "fraud team"]
    for query, expected in (
        ({"tags": "Eu"}, "ac"),
        ({"tags": ["eu", "fraud team"]}, "a"),
        ({"tags": "e_"}, ""),
        ({"search": "ZOË"}, "b"),
        ({"search": "%"}, "a"),
        ({"mine": True}, "ab"),
        ({"state": "upcoming"}, "b"),
        ({"state": "open", "mine": True}, "a"),
    ):
        assert listed(cora, name, **query) == list(expected), query
    assert [found["owners"] for found in cora.test_sets(tags="eu")] == [[cora.name], [sam.name]]

    clock.set("2031-03-06T12:00Z")
    sam.test_set(f"{name}c").close()
    sam.test_set(f"{name}c").retire()
    states = {found["state"]: found["name"] for found in cora.test_sets()}
    assert states.keys() == {"closed", "open", "retired"}
    for state, only in states.items():
        assert [found["name"] for found in cora.test_sets(state=state)] == [only]


def test_an_archived_set_is_only_left_out_of_lists(sqlite_vault, name, new_user):
    cora, sam = new_user(sqlite_vault), new_user(sqlite_vault)
    old = cora.seal(name, LABELS, metrics="accuracy", tags="eu")
    old.grant(sam.name, "submitter")
    for change in (holdout.TestSet.archive, holdout.TestSet.tag):
        with refused_with(holdout.NotAllowed):
            change(sam.test_set(name))
    before = dict(old.refresh())
    after = old.archive()

    assert after["archived_at"]
    assert after | {"archived_at": None} == before
    assert old.archive()["archived_at"] == after["archived_at"]
    assert sam.test_sets() == sam.test_sets(state="open") == []
    assert listed(sam, name, state="archived") == listed(sam, name, state="all") == [""]
    assert score(sam.test_set(name), 10).look == 1
    assert {"kind": "same_rows", "test_set": name} in cora.seal(f"{name}b", LABELS).info["links"]

    successor = old.amend({"r000": 0}, name=f"{name}c", reason="wrong").info
    assert (successor["archived_at"], successor["tags"]) == (None, ["eu"])
    old.archive(undo=True)
    assert listed(sam, name) == ["", "c"]
    logged = [entry["action"] for entry in old.log(outcome="ok") if "archive" in entry["action"]]
    assert logged == ["archive", "unarchive"]


def test_an_entrant_learns_no_custodian_that_the_log_withholds(sqlite_vault, name, new_user):
    cora, hugo, sam = (new_user(sqlite_vault, who) for who in ("cora", "hugo", "sam"))
    cup = cora.seal(name, LABELS, competition=True)
    cup.grant(hugo.name, "custodian")
    cup.grant(sam.name, "submitter")

    assert cora.test_sets()[0]["owners"] == [cora.name, hugo.name]
    assert sam.test_sets()[0]["owners"] == [cora.name]
    cup.close()
    cup.reveal()
    assert sam.test_sets()[0]["owners"] == [cora.name, hugo.name]


@pytest.mark.heavy
def test_tags_are_changed_within_limits_and_verify(sqlite_vault, name, tmp_path):
    test_set = sqlite_vault.seal(name, LABELS, tags="a")
    assert test_set.tag("B", "c, a")["tags"] == ["a", "b", "c"]
    assert test_set.untag("A", "never there")["tags"] == ["b", "c"]
    with refused_with("conflict", cause="too_many_tags"):
        test_set.tag(*map(str, range(19)))
    for bad in ("x" * 51, "a\x00b"):
        with refused_with("invalid_request"):
            test_set.tag(bad)
    assert test_set.refresh()["tags"] == ["b", "c"]

    test_set.archive()
    holdout.verify(test_set.export(tmp_path / "export.zip"), key=sqlite_vault.key())
    test_set.tag("project-falcon")
    assert "falcon" not in test_set.report(blind=True)
