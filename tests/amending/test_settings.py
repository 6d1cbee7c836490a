"""Other settings for a set of today, and the preview of an amendment."""

import random

import numpy as np
import pytest
from sklearn import metrics as sk

import holdout
from holdout_service.vault.sealing.amending.attempts import MOST_UNUSED
from tests.compatibility.faulty import AMOUNTS, CHANCES, HITS, IDS, NOISE, by_id, table
from tests.support.data import LABELS, predictions, score
from tests.support.messages import codes, options


def amend(test_set, fixes=None, how="amend", **settings):
    return getattr(test_set, how)(fixes, name=f"{test_set.name}-2", reason="why", **settings)


def preview(test_set, fixes=None, **settings):
    return amend(test_set, fixes, "preview_amendment", **settings)


def refusal(test_set, fixes=None, **settings):
    with pytest.raises(holdout.InvalidFile) as refused:
        amend(test_set, fixes, **settings)
    return refused.value


def values(successor):
    (row,) = successor.rescored()
    return {metric: score["value"] for metric, score in row["new_scores"].items()}


def sent(vault, name, labels, file, **settings):
    test_set = vault.seal(name, labels, digits="full", **settings)
    test_set.submit({"model": 1}, file, freeze=True)
    return test_set


def test_scores_that_followed_the_rule_are_turned_round(sqlite_vault, name):
    old = sent(sqlite_vault, name, by_id(HITS), by_id(CHANCES), metrics=["precision", "log_loss"])
    new = amend(old, positive=0, scores_for=1)

    assert values(new) == pytest.approx(
        {
            "precision": sk.precision_score(HITS, np.array(CHANCES) > 0.5, pos_label=0),
            "log_loss": sk.log_loss(HITS, CHANCES),
        }
    )


def test_a_new_metric_scores_what_it_can_and_refills_nothing(sqlite_vault, name):
    old = sent(sqlite_vault, name, by_id(HITS), by_id(HITS), metrics="accuracy", looks=2)
    asked = refusal(old, metrics=["accuracy", "roc_auc"])
    assert options(asked) == [("allow_unscored", True)]

    new = amend(old, metrics=["accuracy", "roc_auc"], allow_unscored=True)

    assert (values(new), new.looks_left) == ({"accuracy": 1}, 1)
    later = new.submit({"model": 2}, by_id([float(hit) for hit in HITS]), freeze=True)
    assert (later.look, later.scores["roc_auc"].value) == (2, 1)


@pytest.mark.heavy
def test_logits_are_not_taken_for_probabilities_or_cut_into_classes(sqlite_vault, name):
    logits = by_id([10 * chance - 2 for chance in CHANCES])
    old = sent(sqlite_vault, name, by_id(HITS), logits, metrics="roc_auc")

    assert preview(old, metrics="log_loss", allow_unscored=True)["unscored"] == 1
    new = amend(old, metrics=["roc_auc", "accuracy"], allow_unscored=True)
    assert values(new) == pytest.approx({"roc_auc": sk.roc_auc_score(HITS, CHANCES)})


@pytest.mark.heavy
def test_a_quantile_keeps_its_own_column(sqlite_vault, name):
    file = table(id=IDS, **{"q0.1": [10] * 200, "q0.9": [90] * 200})
    old = sent(sqlite_vault, name, by_id(AMOUNTS), file, metrics=["pinball@0.1", "pinball@0.9"])

    for unsent in ("rmse", "pinball@0.5"):
        assert codes(refusal(old, metrics=unsent).problems) == ["unscored_predictions"]
    exact = sk.mean_pinball_loss(AMOUNTS, [90] * 200, alpha=0.9)
    assert values(amend(old, metrics="pinball@0.9")) == pytest.approx({"pinball@0.9": exact})


@pytest.mark.heavy
def test_grades_in_another_order_keep_their_probabilities_and_their_look(sqlite_vault, name):
    draws, scale = np.random.default_rng(0), ["low", "mid", "high"]
    labels, chances = draws.choice(scale, 200), draws.dirichlet([1, 1, 1], 200)
    file = table(id=IDS, **dict(zip(scale, chances.T, strict=True)))
    old = sent(sqlite_vault, name, by_id(labels), file, metrics="log_loss")
    metrics = ["log_loss", "kappa_quadratic"]
    assert codes(refusal(old, metrics=metrics).problems) == ["grade_order"]

    new = amend(old, metrics=metrics, classes=scale)

    grades = [scale.index(label) for label in labels]
    kappa = sk.cohen_kappa_score(grades, chances.argmax(axis=1), weights="quadratic")
    exact = {"log_loss": sk.log_loss(grades, chances), "kappa_quadratic": kappa}
    assert values(new) == pytest.approx(exact, rel=1e-5)
    assert new.submit({"model": 2}, file, freeze=True).look == 1


def test_a_correction_may_use_a_new_class(sqlite_vault, name):
    old = sent(sqlite_vault, name, by_id(HITS), by_id(HITS), metrics="accuracy")
    new = amend(old, {"r000": 2}, classes=[0, 1, 2])
    assert (new.task, values(new)) == ("multiclass", {"accuracy": 0.995})


@pytest.mark.heavy
def test_slices_come_from_the_inputs_and_can_go_again(sqlite_vault, name):
    inputs = table(id=IDS, x=NOISE[2], site=["north", "south"] * 100)
    new = amend(sent(sqlite_vault, name, by_id(HITS), by_id(HITS), inputs=inputs), slices="Site")

    assert list(new.specs()[0].result.raw["slices"]["site"]) == ["north", "south"]
    assert amend(new, slices=[]).info["columns"]["slices"] == []


def test_all_questions_come_in_one_reply(sqlite_vault, name):
    old = sent(sqlite_vault, name, by_id(HITS), by_id(CHANCES), metrics="roc_auc")
    asked = refusal(old, b"id,y,other\nr000,0,1", positive=0, drop="nothing")
    assert sorted(codes(asked.problems)) == ["ambiguous_target", "missing_column", "scores_for"]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, "nothing_changes"),
        ({"positive": 1, "metrics": ["accuracy", "f1_macro"]}, "nothing_changes"),
        ({"task": "regression"}, "task"),
        ({"group": "nobody"}, "missing_column"),
        ({"drop": "id"}, "no_inputs"),
        ({"drop": "row-order"}, "missing_column"),
        ({"drop": "overlapping-rows"}, "impossible_split"),
        ({"positive": 0, "scores_for": 7}, "scores_for"),
        ({"metrics": "rmse"}, "metric_does_not_fit"),
    ],
)
def test_a_setting_that_does_not_fit_changes_nothing(sqlite_vault, name, settings, code):
    old = sqlite_vault.seal(name, LABELS)
    assert codes(refusal(old, **settings).problems) == [code]
    assert old.state == "open"


@pytest.mark.parametrize("other", ["should_be", "after"])
def test_a_second_column_of_labels_is_asked_about(sqlite_vault, name, other):
    old = sqlite_vault.seal(name, table(id=IDS, churned=HITS))
    right = [1 - HITS[0], 1 - HITS[1], HITS[2]]
    fixes = table(id=IDS[:3], churned=HITS[:3], **{other: right})

    assert options(refusal(old, fixes)) == [("target", other), ("target", "churned")]
    assert codes(refusal(old, fixes, target="churned").problems) == ["nothing_changes"]
    labels = preview(old, fixes, target=other)["labels"]
    assert (labels["changed"], labels["rows"], labels["columns"]) == (2, 3, [other])
    assert old.state == "open"
    (note,) = (note for note in amend(old, fixes, target=other).notes if note.code == "amended")
    assert "2 of the file's 3 rows" in note.message


def test_the_sets_own_columns_and_comments_meet_no_question(sqlite_vault, name):
    flags = [int(draw < 0.5) for draw in NOISE[2]]
    old = sqlite_vault.seal(name, by_id(HITS), inputs=table(id=IDS, is_new=flags))
    fixes = table(id=IDS[:1], is_new=flags, y=[1 - HITS[0]], why=["a typo"])
    assert preview(old, fixes)["labels"]["changed"] == 1


@pytest.mark.parametrize(
    ("settings", "draw"),
    [
        ({"task": "multiclass"}, lambda rng: rng.choice("abc")),
        ({"task": "regression"}, lambda rng: rng.choice([0.1, 2.5, -3])),
        ({"task": "text"}, lambda rng: rng.choice(["so long", "so", "Hello"])),
        ({"task": "multilabel"}, lambda rng: rng.choice(["a b", "a", "b c"])),
        ({"task": "spans"}, lambda rng: rng.choice(["B-PER O", "O O", "B-PER I-PER"])),
        ({"task": "ranking"}, lambda rng: rng.choice(["d1", "d2", "d1 d2"])),
    ],
    ids=lambda value: value["task"] if isinstance(value, dict) else "",
)
@pytest.mark.heavy
def test_the_count_is_of_labels_that_differ(sqlite_vault, name, settings, draw):
    rng = random.Random(1)
    labels = {key: draw(rng) for key in IDS[:40]}
    fixes = {key: draw(rng) for key in rng.sample(IDS[:40], 25)}
    old = sqlite_vault.seal(name, by_id(labels.values()), **settings)

    told = preview(old, by_id(fixes.values(), fixes))["labels"]
    assert told["changed"] == sum(labels[key] != label for key, label in fixes.items())


def test_a_custodian_can_try_only_so_many_files_and_each_is_logged(vault, name, tmp_path):
    old = vault.seal(name, LABELS, metrics="accuracy")
    probes = [{key: 1 - label} for key, label in LABELS.items()]
    # A refusal tells as much as a count.
    refusal(old, dict(list(LABELS.items())[:1]))
    left = [preview(old, probe)["labels"]["files_left"] for probe in probes[: MOST_UNUSED - 1]]
    assert left == list(range(MOST_UNUSED - 2, -1, -1))

    for attempt in (preview, amend):
        with pytest.raises(holdout.BudgetSpent):
            attempt(old, probes[20])
    respelled = b"Value;ID\n%d.0;r000" % probes[0]["r000"]
    assert preview(old, respelled)["labels"]["files_left"] == 0
    tried = [e for e in old.log() if (e["action"], e["outcome"]) == ("try_corrections", "ok")]
    assert [entry["body"]["changed"] for entry in tried] == [0] + [1] * (MOST_UNUSED - 1)
    assert "compared 10 files" in old.report(tmp_path / "report.md")

    # The file that is used comes back, and nothing else.
    new = amend(old, probes[0])
    assert preview(new, probes[20])["labels"]["files_left"] == 0
    with pytest.raises(holdout.BudgetSpent):
        preview(new, probes[21])
    new.top_up(1, reason="one more file")
    preview(new, probes[21])
    new.close()
    assert preview(new, probes[22])["labels"]["files_left"] is None
    for version in (old, new):
        assert holdout.verify(version.export(tmp_path / "export.json"), key=vault.key())


def test_a_submitter_reads_no_count(sqlite_vault, name, new_user):
    old, user = sqlite_vault.seal(name, LABELS), new_user(sqlite_vault)
    old.grant(user.name, "submitter")
    preview(old, predictions(3))

    with pytest.raises(holdout.NotAllowed):
        preview(user.test_set(name), predictions(3))
    (entry,) = (e for e in user.test_set(name).log() if e["action"] == "try_corrections")
    assert entry["body"] is None


def test_old_and_new_scores_say_which_rows_they_are_of(sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy", private=0.5)
    score(old, 10)
    new = amend(old, predictions(5))

    told = [new.rescored()[0]["on"]]
    for version in (new, old):
        version.close()
        version.reveal()
        told.append(new.rescored()[0]["on"])
    assert told == ["public", "public", "private"]
