"""A plug-in that fails has no value, wherever a score is told."""

import json

import pytest

import holdout
from holdout.cli import main
from tests.support.messages import codes
from tests.support.operating import operate
from tests.vault.contest import IDS
from tests.web.visitors import Visitor

LABELS = [{"id": key, "y": n * n * 7919 % 1009 / 30, "usage": n % 2} for n, key in enumerate(IDS)]
SOUND = dict.fromkeys(IDS, 30)
FAILS_IN_PUBLIC, FAILS_IN_PRIVATE = SOUND | {IDS[0]: -1}, SOUND | {IDS[1]: -1}


@pytest.mark.parametrize("others", [[], ["mae"]])
def test_a_failure_spends_its_look_and_leaves_no_number(
    host, fragile_metric, others, tmp_path, capsys, monkeypatch
):
    contest = host(labels=LABELS, metrics=[fragile_metric, *others], competition=False)
    shared, vault = contest.custodian, contest.vault
    files = {"public": FAILS_IN_PUBLIC, "private": FAILS_IN_PRIVATE, "sound": SOUND}
    results = [shared.submit(shared.freeze({"n": n}, name=n), file) for n, file in files.items()]
    again = shared.submit(shared.freeze({"n": "again"}), FAILS_IN_PUBLIC)

    assert [result.look for result in (*results, again)] == [1, 2, 3, 1]
    assert list(results[0].scores) == list(again.scores) == others
    assert "metric_failed" not in " ".join(codes(results[1]))
    board = {line.name: line for line in contest.end()}
    assert list(board["private"].private_scores) == others
    assert [board[name].rank for name in files] == [1, None, 1]

    monkeypatch.setenv("HOLDOUT_URL", vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", vault.token)
    for command in (["leaderboard"], ["specs"], ["show", "public"], ["show", "private"]):
        assert main([command[0], shared.name, *command[1:]]) == 0
        assert "withheld" not in capsys.readouterr().out
    with Visitor(vault.url) as visitor:
        visitor.sign_in(vault.token)
        for page in ("", "/specs", f"/specs/{results[0].spec}", f"/specs/{results[1].spec}"):
            assert ">withheld<" not in visitor.open(f"/sets/{shared.name}{page}").text
    shared.report(tmp_path / "report.md")
    assert "failed" in (tmp_path / "report.md").read_text()

    for name, label in (("public", ""), ("private", "private ")):
        receipt = shared.receipt(name).save(tmp_path / f"{name}.json")
        assert f"  {label}fragile could not be computed" in str(
            holdout.verify(receipt, key=vault.key())
        )
    shared.retire()
    export = shared.export(tmp_path / "export.json", labels=True)
    bodies = [json.loads(entry["body"]) for entry in json.loads(export.read_text())["entries"]]
    failures = [body for body in bodies if "failed" in body]
    assert [list(body.get("scores", body.get("private_scores"))) for body in failures] == [
        others
    ] * 3
    checked = operate("check", export, "--key", vault.key(), data=tmp_path)
    assert checked.exit_code == 0, checked.output


def test_a_further_metric_that_fails_is_left_out_of_slices_comparisons_and_means(
    host, fragile_metric
):
    settings = {"competition": False, "private": None, "slices": ["part"]}
    labels = [row | {"part": row["usage"]} for row in LABELS]
    contest = host(labels=labels, metrics=["mae", fragile_metric], **settings)
    shared = contest.custodian
    plan = shared.make_plan({"sound": {"n": 1}, "faulty": {"n": 2}})
    for run, file in zip(plan.runs, (SOUND, FAILS_IN_PUBLIC), strict=True):
        result = shared.submit(run.spec, file)

    report = shared.plan(plan)

    assert [list(scores) for scores in result.slices["part"].values()] == [
        ["mae"],
        ["mae", fragile_metric],
    ]
    assert list(shared.compare(*(run.spec for run in plan.runs)).differences) == ["mae"]
    assert [list(means) for means in report.means.values()] == [["mae", fragile_metric], ["mae"]]
    assert list(report.differences["faulty"]) == ["mae"]
    with Visitor(contest.vault.url) as visitor:
        visitor.sign_in(contest.vault.token)
        assert "not computed" in visitor.open(f"/sets/{shared.name}/plans/{plan.name}").text


def test_a_dev_check_has_no_value_for_it_either(sqlite_vault, name, fragile_metric):
    rows = [{"x": n * 7919 % 101, "y": n * 31 % 97 / 3} for n in range(100)]
    parts = sqlite_vault.split(name, rows, target="y", metrics=[fragile_metric, "mae"])

    checked = parts.check([-1.0] * len(parts.dev()), on="dev")

    assert (list(checked.scores), "metric_failed" in codes(checked)) == (["mae"], True)
