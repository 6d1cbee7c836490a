"""Through a real server, nothing gives back what the rounding of a look has hidden."""

import numpy as np
import pytest
from scipy.special import expit

from holdout_service.metrics import score, scores_by_method_1
from holdout_service.tasks import find_metric
from tests.metrics.cases import binary
from tests.vault.contest import IDS, PRIVATE, PUBLIC, ROWS, TRUTH


def crafted(top):
    """Each of eight public and eight private rows counts half as much as the one before."""
    logits = np.zeros(ROWS)
    for rows in (PUBLIC, PRIVATE):
        logits[rows[:8]] = top / 2.0 ** np.arange(8)
    return expit(logits)


def numbers(reply):
    """All the fractions in a reply, wherever they are."""
    if isinstance(reply, dict):
        reply = list(reply.values())
    if isinstance(reply, list):
        return [number for part in reply for number in numbers(part)]
    return [reply] if isinstance(reply, float) else []


@pytest.mark.parametrize("release", ["now", "ladder"])
def test_labels_that_the_finer_digits_told_apart_get_the_same_replies(sqlite_vault, name, release):
    files, twin = [crafted(30), crafted(20)], list(TRUTH)
    for row in (PUBLIC[6], PRIVATE[7]):
        twin[row] ^= 1
    loss = [find_metric("log_loss", "binary")]
    fixed = [scores_by_method_1(loss, *binary(labels, files[0]), 3) for labels in (TRUTH, twin)]
    assert fixed[0] != fixed[1]

    def everything_told(labels, suffix):
        table = {"id": IDS, "y": labels, "usage": [int(row in PRIVATE) for row in range(ROWS)]}
        cup = sqlite_vault.seal(
            name + suffix,
            table | {"all": ["rows"] * ROWS},
            target="y",
            private="usage",
            metrics=["log_loss", "brier"],
            slices=["all"],
            open_slices=True,
            release=release,
        )
        plan = release == "now" and cup.make_plan({"a": {"n": 0}, "b": {"n": 1}})
        specs = [run.spec for run in plan.runs] if plan else [cup.freeze({"n": n}) for n in (0, 1)]
        for spec, file in zip(specs, files, strict=True):
            cup.submit(spec, dict(zip(IDS, file.tolist(), strict=True)))

        def replies():
            specs = [spec.raw for spec in cup.specs()]
            return [specs, cup.leaderboard().raw, plan and cup.plan(plan).raw, list(cup.log())]

        while_open = replies()
        cup.close(), cup.reveal()
        return numbers([while_open, replies(), cup.compare(*specs).raw])

    told = everything_told(TRUTH, "-a")
    assert len(told) > 100
    assert everything_told(twin, "-b") == told


def test_a_served_loss_says_its_step_and_full_digits_are_exact(sqlite_vault, name):
    file = expit(np.random.default_rng(0).normal(np.array(TRUTH) - 0.5))
    exact = score([find_metric("log_loss", "binary")], *binary(TRUTH, file)).estimates

    usual, full = (
        sqlite_vault.seal(f"{name}-{digits}", TRUTH, metrics="log_loss", digits=digits)
        .submit({"n": 1}, file, freeze=True)
        .scores["log_loss"]
        for digits in (3, "full")
    )

    assert (full.value, full.step) == (pytest.approx(exact["log_loss"].value, abs=1e-12), None)
    assert (usual.value, usual.step) == (round(full.value, 2), 0.01)


def test_slices_isolate_no_rows_with_each_other_or_with_the_private_rows(sqlite_vault, name):
    rows = np.arange(400)
    table = {
        "y": rows * 7 % 11 < 5,
        "usage": rows >= 300,
        "site": np.where(rows < 150, "a", "b"),
        "almost_site": np.where(rows < 151, "a", "b"),
        "almost_usage": np.where(rows < 299, "a", "b"),
    }
    columns = list(table)[2:]
    cup = sqlite_vault.seal(
        name, table, target="y", private="usage", slices=columns, open_slices=True
    )

    result = cup.submit({"n": 1}, rows % 2 == 0, freeze=True)

    assert [list(result.slices[column]) for column in columns] == [["a", "b"], *[["(other)"]] * 2]
