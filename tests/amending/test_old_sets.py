"""Amending what version 0.1.0 sealed gives the scores that an independent library gives."""

import numpy as np
import pytest
import sacrebleu
from sklearn import metrics as sk

import holdout
from tests.compatibility import faulty
from tests.compatibility.faulty import ANIMALS, CHANCES, HITS, IDS, by_id
from tests.support.messages import codes, options
from tests.support.operating import operate


def amend(upgraded, name, fixes=None, **settings):
    old = upgraded.custodian.test_set(name)
    return old.amend(fixes, name=f"{name}-2", reason="an old fault", **settings)


def refusal(upgraded, name, fixes=None, **settings):
    with pytest.raises(holdout.InvalidFile) as refused:
        amend(upgraded, name, fixes, **settings)
    return refused.value


def new_scores(successor):
    return {row["name"]: row["new_scores"] for row in successor.rescored()}


def is_near(score, exact):
    return score["value"] == pytest.approx(exact, rel=0.002, abs=max(score.get("step") or 0, 0.006))


def faults(test_set):
    return [fault["code"] for fault in test_set.info["faults"]]


def served(test_set, part):
    return test_set._table(part).to_pandas()


def recomputes(upgraded, successor, tmp_path):
    """Ends both versions, and checks each export with its labels."""
    old = upgraded.custodian.test_set(successor.name.removesuffix("-2"))
    for step in (successor.close, old.close, successor.retire, old.retire):
        step()
    for version in (old, successor):
        export = version.export(tmp_path / f"{version.name}.json", labels=True)
        checked = operate("check", export, "--key", upgraded.custodian.key(), data=tmp_path)
        assert checked.exit_code == 0, checked.output
    return True


def test_another_positive_class_asks_what_the_stored_scores_were_for(upgraded, tmp_path):
    assert codes(refusal(upgraded, "positive", {"r000": 2}).problems) == ["positive"]
    asked = refusal(upgraded, "positive", positive=2)
    assert options(asked) == [("scores_for", "2"), ("scores_for", "1")]

    new = amend(upgraded, "positive", positive=2, scores_for=2)

    scores, before = new_scores(new), {row["name"]: row["old_scores"] for row in new.rescored()}
    auc = sk.roc_auc_score(HITS, CHANCES)
    assert is_near(before["for-2"]["roc_auc"], 1 - auc)
    for spec in ("for-2", "for-1"):
        assert is_near(scores[spec]["roc_auc"], auc)
        assert is_near(scores[spec]["brier"], sk.brier_score_loss(HITS, CHANCES))
        assert is_near(scores[spec]["accuracy"], sk.accuracy_score(HITS, np.array(CHANCES) > 0.5))
    assert is_near(scores["always-1"]["accuracy"], 1 - np.mean(HITS))
    assert (new.looks_left, faults(new)) == (17, ["losses_told_labels"])

    # Whichever way a file was read, the same one replays, and gets no score under another spec.
    theirs, turned = upgraded.submitter.test_set(new.name), [round(1 - p, 4) for p in CHANCES]
    for spec, file in (("for-2", by_id(CHANCES)), ("for-1", by_id(turned))):
        replay = theirs.submit(spec, file)
        assert (replay.replayed, replay.scores) == (True, None)
        assert "scores_reread" not in codes(replay.notes)
    again = theirs.submit({"again": 1}, by_id(turned), freeze=True)
    assert again.look == 4
    assert again.scores["roc_auc"].value == pytest.approx(1 - auc, abs=0.01)
    assert recomputes(upgraded, new, tmp_path)


def test_a_dropped_input_is_served_by_no_version_and_its_scores_lose_their_rank(upgraded, tmp_path):
    new = amend(upgraded, "renamed", drop="outcome")

    theirs = upgraded.submitter.test_set(new.name)
    assert list(theirs.inputs().to_records()[0]) == ["id", "x"]
    with pytest.raises(holdout.Closed):
        upgraded.submitter.test_set("renamed").inputs().to_records()
    (line,) = new.leaderboard().raw["items"]
    assert (line["rank"], line["leak"]["dropped"]) == (None, ["outcome"])
    with pytest.raises(holdout.LeakFound):
        theirs.submit({"same": "file"}, by_id(HITS), freeze=True)
    assert faults(new) == ["rows_served"]
    assert "input_reveals_target" not in codes(new.notes)
    receipt = new.receipt("copy")
    receipt.save(tmp_path / "receipt.json")
    assert "amendment dropped outcome" in str(
        holdout.verify(tmp_path / "receipt.json", key=upgraded.custodian.key())
    )


@pytest.mark.heavy
def test_dropped_ids_become_neutral_and_corrections_may_use_the_old_ones(upgraded, tmp_path):
    other = "dog" if ANIMALS[0] == "cat" else "cat"
    new = amend(upgraded, "paths", {faulty.PATHS[0]: other}, drop="id")

    theirs = upgraded.submitter.test_set(new.name)
    spec = theirs.freeze({"by": "x"})
    rows = theirs.inputs().to_records()
    assert not any("jpg" in row["id"] for row in rows)
    assert [row["x"] for row in rows] != faulty.NOISE[2]
    by_x = dict(zip(faulty.NOISE[2], [other, *ANIMALS[1:]], strict=True))
    result = theirs.submit(spec, {row["id"]: by_x[row["x"]] for row in rows})
    assert result.scores["accuracy"].value >= 0.99  # Two rows share an x.
    assert is_near(new_scores(new)["copy"]["accuracy"], 0.995)
    assert faults(new) == []
    third = new.amend({faulty.PATHS[0]: ANIMALS[0]}, name="paths-3", reason="back")
    assert new_scores(third)["copy"]["accuracy"]["value"] == 1


@pytest.mark.heavy
def test_a_sorted_order_gives_way_to_neutral_ids(upgraded):
    new = amend(upgraded, "sorted", drop="row-order")
    new.freeze({"by": "x"})
    served = [row["value"] for row in new.inputs().to_records()]
    assert sorted(served) == sorted(faulty.NOISE[2])
    assert served != faulty.NOISE[2]


@pytest.mark.heavy
def test_a_group_counts_in_the_interval(upgraded):
    new = amend(upgraded, "patients", group="Patient_ID")
    (row,) = new.rescored()
    assert new.info["changes"] == [{"setting": "group", "before": [], "after": ["patient_id"]}]
    assert row["new_scores"]["accuracy"]["low"] != row["old_scores"]["accuracy"]["low"]


@pytest.mark.heavy
def test_the_probabilities_of_merged_classes_add_up(upgraded, tmp_path):
    new = amend(upgraded, "spellings", classes=["cat", "dog"])

    scores = new_scores(new)["chances"]
    assert (new.task, new.classes) == ("binary", ["cat", "dog"])
    assert is_near(scores["log_loss"], sk.log_loss(HITS, CHANCES))
    assert is_near(scores["accuracy"], sk.accuracy_score(HITS, np.array(CHANCES) > 0.5))
    assert recomputes(upgraded, new, tmp_path)


@pytest.mark.heavy
def test_unlabelled_rows_go_unless_they_are_corrected(upgraded, tmp_path):
    settings = {"classes": ["cat", "dog"], "drop_unlabelled": True}
    rescued = {"r000": ANIMALS[0]}
    assert codes(refusal(upgraded, "gaps", rescued, **settings).problems) == [
        "unscored_predictions"
    ]

    new = amend(upgraded, "gaps", rescued, **settings, allow_unscored=True)

    scores = new_scores(new)
    assert (new.rows, new.looks_left) == (191, 18)
    assert (scores["right"]["accuracy"]["value"], scores["na"]) == (1, {})
    assert "unscored_predictions" in codes(new.spec("na").result.notes)
    assert [row["id"] for row in new.inputs().to_records()] == [
        key for row, key in enumerate(IDS) if row % 20 or not row
    ]
    assert recomputes(upgraded, new, tmp_path)


def _lists_f1():
    lists = [("a", "b", "ab", "c", "bc")[int(5 * draw)] for draw in faulty.NOISE[0]]
    flags = [
        [[letter in row for letter in "abc"] for row in rows]
        for rows in (lists, [r[0] for r in lists])
    ]
    return sk.f1_score(*flags, average="macro")


def _kappa():
    scale = ["low", "medium", "high"]
    return sk.cohen_kappa_score(
        faulty.GRADES, faulty.GUESSED_GRADES, labels=scale, weights="quadratic"
    )


def _bleu():
    return sacrebleu.corpus_bleu(faulty.TRANSLATED, [faulty.CHINESE], tokenize="zh").score


@pytest.mark.parametrize(
    ("name", "settings", "metric", "exact"),
    [
        ("lists", {"task": "multilabel"}, "f1_macro", _lists_f1),
        ("grades", {"classes": ["low", "medium", "high"]}, "kappa_quadratic", _kappa),
        ("chinese", None, "bleu", _bleu),
        ("answers", None, "token_f1", lambda: 0.5),
        ("tags", None, "entity_f1", lambda: 0.5),
        ("ranking", None, "kaggle_map@2", lambda: 1),
    ],
)
@pytest.mark.heavy
def test_an_answer_gives_the_right_score(upgraded, name, settings, metric, exact):
    """Without `settings`, it is the first that the warning offers."""
    offer = upgraded.custodian.test_set(name).info["faults"][0]["options"][0]
    new = amend(upgraded, name, **(settings or {offer["name"]: offer["value"]}))

    (row,) = new.rescored()
    assert is_near(row["new_scores"][metric], exact())
    assert not is_near(next(iter(row["old_scores"].values())), exact()) or name == "answers"
    assert len(new.metrics) == len(row["old_scores"])
    assert faults(new) == []


def test_constant_predictions_lose_their_correlation(upgraded):
    assert new_scores(amend(upgraded, "constant", metrics="pearson")) == {"mean": {}}


def test_keeping_a_doubted_setting_settles_it(upgraded):
    new = amend(upgraded, "scale", classes="1,2,5")
    assert (new.classes, faults(new), new.info["changes"]) == (["1", "2", "5"], [], [])


def test_a_clean_set_is_corrected_without_a_question(upgraded):
    new = amend(upgraded, "clean", {"r000": 1 - HITS[0]})
    assert (faults(new), new.info["changes"]) == ([], [])


@pytest.mark.heavy
def test_what_no_setting_mends_stays_with_the_successor(upgraded):
    new = amend(upgraded, "split-patients", group="patient_id")
    assert faults(new) == ["groups_in_training"]
    assert ("replaces", new.name) in [(o.name, o.value) for note in new.notes for o in note.options]
    assert faults(amend(upgraded, "seed", metrics="accuracy")) == ["seed_shown"]


@pytest.mark.heavy
def test_all_parts_of_a_split_get_neutral_ids(upgraded):
    old = upgraded.custodian.test_set("split-runs")
    before = {part: served(old, part) for part in ("train", "dev", "folds")}
    new = amend(upgraded, "split-runs", drop="Id")

    after = {part: served(new, part) for part in before}
    ids = [*after["train"].Id, *after["dev"].Id, *new.template()["Id"]]
    assert len(set(ids)) == faulty.ROWS
    assert all(key.startswith("r") for key in ids)
    assert list(after["folds"].Id) == list(after["train"].Id)
    for part, table in after.items():
        assert table.drop(columns="Id").equals(before[part].drop(columns="Id"))
    assert new.check(after["dev"][["Id", "y"]], on="dev").scores["accuracy"].value == 1


@pytest.mark.heavy
def test_unlabelled_rows_go_from_every_part(upgraded):
    old = upgraded.custodian.test_set("split-gaps")
    folds = dict(served(old, "folds").to_numpy())
    new = amend(upgraded, "split-gaps", classes=["cat", "dog"], drop_unlabelled=True)

    train, dev, sizes = new.train().to_pandas(), new.dev().to_pandas(), new.info["split"]["rows"]
    assert (len(train), len(dev), new.rows, 10) == tuple(sizes.values())
    assert set(train.y) == {"cat", "dog"}
    assert dict(served(new, "folds").to_numpy()) == {key: folds[key] for key in train.id}
    assert new.check(dev[["id", "y"]], on="dev").scores["accuracy"].value == 1
