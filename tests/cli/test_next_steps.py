"""The command advises only what the vault would take, and says which rows a score is of."""

from pathlib import Path

from tests.support.data import LABELS, predictions

ARMS = {"small": {"depth": 2}, "large": {"depth": 8}}


def test_retiring_one_version_does_not_offer_its_labels(cli, sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    new = old.amend({"r000": 0}, name=f"{name}-2", reason="a typo")

    assert f"holdout retire {new.name}" in cli("close", new.name, "--yes").out
    assert "holdout download" not in cli("retire", new.name, "--yes").out
    assert f"holdout download {name} labels" in cli("retire", name, "--yes").out


def test_a_reveal_is_advised_only_after_the_successors(cli, sqlite_vault, name):
    old = sqlite_vault.seal(name, LABELS, metrics="accuracy", release="deferred")
    new = old.amend({"r000": 0}, name=f"{name}-2", reason="a typo")
    new.close()

    assert "holdout reveal" not in cli("close", name, "--yes").out
    new.reveal()
    assert f"holdout reveal {name}" in cli("close", name, "--yes").out


def test_a_plans_runs_are_asked_for_only_while_they_are_taken(cli, sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    test_set.submit(test_set.make_plan(ARMS, name="depth").runs[0].spec, predictions(10))

    assert "holdout submit" in cli("plans", name, "depth").out
    assert "1 reserved for a plan" in cli("show", name).out
    assert "withheld (plan not complete)" in cli("specs", name).out
    assert "plan not complete" in cli("leaderboard", name).rows[2]
    test_set.close()
    assert "holdout submit" not in cli("plans", name, "depth").out


def test_scores_say_whether_they_are_public_or_private(cli, sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy", private=0.5, release="now")
    for wrong, run in enumerate(test_set.make_plan(ARMS, name="depth").runs, start=1):
        result = test_set.submit(run.spec, predictions(20 * wrong))

    assert "public accuracy" in str(result)
    assert "on the public rows" in str(test_set.leaderboard())
    assert "public accuracy" in cli("specs", name).out
    assert "on the public rows" in cli("leaderboard", name).out
    assert "on the public rows" in cli("plans", name, "depth").out
    cli("report", name, "--out", "report.md")
    assert "Public accuracy" in Path("report.md").read_text()

    test_set.close()
    test_set.reveal()
    shown = cli("plans", name, "depth")
    private = test_set.spec(result.spec).result.private_scores["accuracy"]
    assert "on the private rows" in shown.out
    assert "on the private rows" in str(test_set.plan("depth"))
    run = next(row for row in shown.rows if row[0] == "large")
    assert float(run[-1].split()[0]) == private.value
