"""What a set takes over from the one that it replaces."""

import json

import polars as pl
import pytest

import holdout
from tests.support.messages import codes, options, refused_with
from tests.support.stand_ins import TEST_ROWS, Bench, as_csv


def rows(prefix, labels=("no", "yes")):
    return pl.DataFrame(
        {"id": f"{prefix}{row}", "y": labels[row * 7 % 11 % len(labels)], "land": "DF"[row % 2]}
        for row in range(120)
    )


def roles(test_set):
    return {(grant["who"], grant["role"]) for grant in test_set.grants()}


@pytest.fixture
def worn(sqlite_vault, name):
    settings = {"metrics": ["f1", "accuracy"], "positive": "no", "slices": "land"}
    test_set = sqlite_vault.seal(name, rows("old"), target="y", **settings)
    test_set.set_gate(margin=0.02, each_slice=True)
    return test_set


@pytest.fixture
def replace(sqlite_vault, worn):
    def seal(labels=None, by=sqlite_vault, **settings):
        labels = rows("new") if labels is None else labels
        return by.seal(f"{worn.name}-next", labels, target="y", replaces=worn.name, **settings)

    return seal


def test_metrics_roles_and_gate_are_carried(sqlite_vault, worn, replace, new_user, tmp_path):
    sam, gone = new_user(sqlite_vault), new_user(sqlite_vault)
    worn.grant([sam.name, gone.name], "submitter")
    sqlite_vault.users.change(gone.name, disabled=True)
    with refused_with(holdout.NotAllowed):
        replace(by=sam)

    new = replace()
    assert (new.metrics, new.info["positive"]) == (["f1", "accuracy"], "no")
    assert roles(new) == roles(worn) - {(gone.name, "submitter")}
    rule = new.gates().rule
    assert (rule["metric"], rule["margin"], rule["each_slice"]) == ("f1", 0.02, True)
    (note,) = (note for note in new.notes if note.code == "carried")
    assert all(part in note.message for part in ("f1, accuracy", "1 submitter", "gate"))
    assert replace().info["replayed"]
    holdout.verify(new.export(tmp_path / "export.zip"), key=sqlite_vault.key())


def test_what_is_given_wins(sqlite_vault, worn, replace, new_user):
    worn.grant(new_user(sqlite_vault).name, "reviewer")
    new = replace(metrics="roc_auc", positive="yes", leave_behind="Roles")

    assert (new.metrics, new.info["positive"]) == (["roc_auc"], "yes")
    assert len(roles(new)) == 1
    assert new.gates().rule is None
    assert "not_carried" in codes(new)


def test_labels_that_do_not_suit_what_is_carried_meet_a_question(replace):
    other = rows("new", ("low", "mid", "high"))
    for labels, way in ((other, "metrics"), (other.drop("land"), "gate")):
        with pytest.raises(holdout.InvalidFile) as refusal:
            replace(labels)
        assert ("leave_behind", way) in options(refusal.value)
    assert replace(other.drop("land"), leave_behind="metrics, gate").task == "multiclass"


@pytest.mark.heavy
def test_rivals_are_not_let_into_a_shared_set_nor_the_disqualified_back(vault, name, new_user):
    sam, cheat = new_user(vault), new_user(vault)
    cup = vault.seal(name, rows("old"), target="y", competition=True)
    cup.grant([sam.name, cheat.name], "submitter")
    cup.disqualify(cheat.name, reason="two accounts")
    settings = {"target": "y", "replaces": name}

    shared = vault.seal(f"{name}-a", rows("a"), **settings)
    assert (len(roles(shared)), "not_carried" in codes(shared)) == (1, True)
    again = vault.seal(f"{name}-b", rows("b"), competition=True, **settings)
    assert roles(again) == roles(cup) - {(cheat.name, "submitter")}


@pytest.mark.heavy
def test_an_amended_set_gives_what_its_latest_version_has(worn, replace):
    fixed = worn.amend(name=f"{worn.name}-v2", metrics=["accuracy", "f1"], reason="rank anew")
    fixed.set_gate(margin=0.1)
    new = replace()
    assert (new.metrics, new.gates().rule["margin"]) == (["accuracy", "f1"], 0.1)


def follow(bench, *, with_train=True):
    """Replace the bench's set with fresh rows, and return the codes of the reply's notes."""
    fresh = [row | {"id": f"new-{row['id']}", "x": row["x"] + 10} for row in TEST_ROWS]
    settings = {"name": f"{bench.name}-next", "target": "y", "replaces": bench.name}
    files = {"settings": json.dumps(settings).encode()}
    if with_train:
        train = [row | {"id": f"t{row['id']}", "x": row["x"] + 10} for row in fresh]
        files |= {"data": as_csv(train).encode(), "test": as_csv(fresh).encode()}
    else:
        inputs = [{"id": row["id"], "x": row["x"]} for row in fresh]
        files |= {"labels": as_csv(fresh).encode(), "inputs": as_csv(inputs).encode()}
    reply = bench.cora.ask("POST", "/splits" if with_train else "/test-sets", files=files)
    bench.move_to(settings["name"])
    return [note["code"] for note in reply["notes"]]


def test_production_is_rerun_from_a_colleagues_bundle(sqlite_vault, name, tmp_path):
    with Bench(sqlite_vault, name) as bench:
        cora, sam = bench.cora, bench.sam
        cora.ask("PUT", "gate", json={"margin": 0.5})
        buggy = bench.run(sam, 0, shift=1)["spec"]
        job = sam.queue(1, name="ship", supersedes=buggy, reason="a bug", runs_in="gpu")
        bench.box.lease("gpu").finish()
        cora.post("promotions", spec="ship")

        assert "rerun_offered" in follow(bench, with_train=False)
        assert "rerun_offered" not in [note["code"] for note in sam.get()["notes"]]
        rerun = {"json": {"spec": "@production"}}
        assert sam.refused("POST", "jobs", **rerun) == ("not_found", "no_production")
        assert cora.ask("POST", "jobs", **rerun)["spec"] == job["spec"]
        held = bench.box.lease("gpu")
        assert held.runner.send("GET", f"{held.path}/bundle").content == b"a bundle"
        held.finish()

        client = bench.client_of(cora)
        new = client.test_set(cora.test_set)
        assert new.rerun().spec == new.gates().production["spec"] == job["spec"]
        assert (new.rerun().look, new.refresh()["looks_used"]) == (1, 1)
        assert {"rerun_offered", "no_baseline"}.isdisjoint(codes(new))
        assert len(list(client.test_set(name).log(action="fetch_bundle"))) == 1
        bench.verified(tmp_path)


@pytest.mark.heavy
@pytest.mark.parametrize("with_train", [True, False])
def test_a_rerun_is_offered_only_where_it_can_be_fitted(sqlite_vault, name, with_train):
    with Bench(sqlite_vault, name) as bench:
        bench.cora.post("promotions", spec=bench.run(bench.sam, 0, fit="fit")["spec"])
        bench.amend(f"{name}-2").raise_for_status()
        notes = follow(bench, with_train=with_train)

        assert ("rerun_offered" if with_train else "no_baseline") in notes
        reply = bench.cora.send("POST", "jobs", json={"spec": "@production"})
        assert reply.json().get("cause") == (None if with_train else "no_rerun")
        if with_train:
            assert bench.box.lease().finish()["state"] == "scored"


def test_an_amendment_says_beforehand_that_it_drops_the_rule(worn):
    change = {"name": f"{worn.name}-2", "metrics": "accuracy", "reason": "f1 misleads"}
    assert "lacks what the rule tests: f1" in str(worn.preview_amendment(**change)["faults"])
    fixed = worn.amend(**change)
    assert ("not_carried" in codes(fixed), fixed.gates().rule) == (True, None)


def test_a_rule_without_a_margin_outlasts_the_first_metric(worn, replace):
    worn.set_gate(at_least={"accuracy": 0.2})
    new, guess = replace(metrics="accuracy"), rows("new")["id", "y"]
    for comment in ("first", "second"):
        new.submit(spec := new.freeze({"comment": comment}), guess)
        assert new.gate(spec).passed
        new.promote(spec)
