import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import holdout
from tests.gates.releases import BETTER, COLLAPSED, IDS, LABELS, NEAR, ROWS, WORSE, Release, model
from tests.leaks.exam import Exam
from tests.support.messages import codes, refused_with
from tests.support.stand_ins import Bench


def verified(test_set, folder, *receipts):
    files = [receipt.save(folder / f"{at}.json") for at, receipt in enumerate(receipts)]
    found = holdout.verify(*files, test_set.export(folder / "export.json"))
    assert found.raw["one_history"]
    return found.raw["files"]


def test_only_a_model_that_is_shown_to_be_no_worse_passes(release, tmp_path):
    gated = release()
    models = {"worse": WORSE, "collapsed": COLLAPSED, "near": NEAR, "better": BETTER}
    worse, collapsed, near, better = (gated.judge(*named) for named in models.items())

    assert [worse.verdict, collapsed.verdict, near.verdict] == ["fail", "fail", "unclear"]
    assert [bool(worse), bool(near), bool(better)] == [False, False, True]
    assert collapsed.checks[0]["verdict"] == "pass"
    assert (collapsed.slice, collapsed.raw["slices"]) == (("land", "FR"), None)
    assert near.rows_needed > ROWS
    assert [each.candidates for each in (worse, collapsed, near, better)] == [1, 2, 3, 4]

    again = gated.cora.gate("collapsed")
    assert (again.replayed, again.checks, again.candidates) == (True, collapsed.checks, 2)
    assert again.receipt == collapsed.receipt
    slices = {part["value"]: part for part in again.raw["slices"]}
    assert {land: part["worse"] for land, part in slices.items() if part["worse"] == "a"} == {
        "FR": "a"
    }
    assert (slices["FR"]["a"]["value"], slices["FR"]["b"]["value"]) == (0.567, 0.8)

    receipt, export = verified(gated.cora, tmp_path, collapsed.receipt)
    assert (receipt["gate"], receipt["rule"]["margin"], export["verdicts"]) == ("fail", 0.01, 4)

    gated.cora.promote("collapsed", reason="urgent")
    report = gated.cora.report(tmp_path / "report.md")
    assert all(text in report for text in ("FR", "urgent", "promoted against its verdict"))
    blind = gated.cora.report(tmp_path / "blind.md", blind=True)
    assert not any(text in blind for text in ("= FR", "urgent", "collapsed", gated.ci_client.name))


def test_nobody_picks_the_rule_or_the_baseline_after_the_look(release, tmp_path):
    gated = release({"margin": 0.01})
    gated.score("worse", WORSE)
    gated.score("worst", model(200))
    gated.cora.set_gate(margin=0.5)
    gated.cora.promote("worst")

    first, twin = gated.ci.gate("worse"), gated.judge("twin", WORSE)

    for verdict in (first, twin):
        assert (verdict.verdict, verdict.raw["baseline_name"]) == ("fail", "old")
        assert (verdict.raw["rule"]["margin"], verdict.candidates) == (0.01, 2)
        assert codes(verdict) == ["production_changed", "rule_changed"]
    with refused_with("conflict", cause="no_gate"):
        gated.ci.gate("old")
    gated.cora.promote("old")
    later = gated.judge("nudged", model(121))
    assert (later.verdict, later.candidates, codes(later)) == ("pass", 3, ["rule_replaced"])
    verified(gated.cora, tmp_path, twin.receipt)


def test_a_job_is_judged_by_what_stood_when_it_was_queued(sqlite_vault, name, tmp_path):
    with Bench(sqlite_vault, name) as bench:
        bench.cora.ask("PUT", "gate", json={"at_most": {"mae": 0.5}})
        job = bench.sam.queue(1)
        bench.cora.ask("PUT", "gate", json={"at_most": {"mae": 100}})
        bench.box.lease().finish()

        verdict = bench.sam.post("verdicts", spec=job["spec"])

        assert (verdict["verdict"], verdict["rule"]["at_most"]) == ("fail", {"mae": 0.5})
        assert bench.verified(tmp_path)["verdicts"] == 1
        (file := tmp_path / "verdict.json").write_text(json.dumps(verdict["receipt"]))
        holdout.verify(file, key=bench.cora.get("/key")["key"])


def test_a_withheld_score_gets_its_verdict_and_no_figure(release):
    gated = release(
        {"margin": 0.01, "each_slice": True, "at_least": {"acc": 0.7}}, release="deferred"
    )
    gated.score("near", NEAR)

    for verdict in (gated.cora.gate("near"), gated.judge("collapsed", model(0, FR=130, IT=100))):
        assert {(check["score"], check["rows_needed"]) for check in verdict.checks} == {
            (None, None)
        }
        assert verdict.raw["slices"] is None
        assert verdict.receipt.raw["entries"][3]["body"] is None
    assert verdict.slice == ("land", "FR")
    assert "IT" not in json.dumps([verdict.checks, verdict.receipt.raw["entries"][-1]["body"]])


def test_private_rows_play_no_part_and_keep_the_slice_unnamed(release):
    gated = release(private=0.3)
    verdict = gated.judge("collapsed", COLLAPSED)
    assert (verdict.verdict, verdict.slice, verdict.raw["on"]) == ("fail", None, "public")

    gated.cora.close()
    gated.cora.reveal()

    assert gated.ci.gate("collapsed").checks == verdict.checks


def test_a_plan_cannot_be_stopped_early_by_a_verdict(release):
    gated = release()
    first, second = gated.ci.make_plan({"a": {"a": 1}, "b": {"b": 1}}, name="p").raw["runs"]
    gated.ci.submit(first["spec"], BETTER, ids=IDS)
    gated.score("twin", BETTER)
    for ask in (gated.ci.gate, gated.cora.promote):
        for spec in (first["spec"], "twin"):
            with refused_with("conflict", cause="plan"):
                ask(spec)
    gated.ci.submit(second["spec"], WORSE, ids=IDS)
    assert gated.ci.gate(first["spec"]).passed


@pytest.mark.heavy
def test_a_successor_keeps_the_gate_and_gives_no_second_verdict(release, name, tmp_path):
    gated = release()
    assert gated.judge("near", NEAR).verdict == "unclear"
    gated.score("unasked", WORSE)
    gated.cora.amend({IDS[0]: 1 - int(LABELS[0])}, name=f"{name}-2", reason="a wrong label")
    old, gated.ci = gated.ci, gated.ci_client.test_set(f"{name}-2")

    gated.score("twin", NEAR)
    for spec in ("near", "twin"):
        with refused_with("conflict", cause="inherited"):
            gated.ci.gate(spec)
    verdict = gated.judge("better", BETTER)

    assert (verdict.verdict, verdict.candidates) == ("pass", 3)
    assert verdict.checks[0]["score"] is None  # It would tell the baseline's new score.
    assert codes(old.gate("near")) == ["verdict_before_amendment"]
    reworded = gated.judge("reworded", model()).receipt
    assert [entry["body"] for entry in reworded.raw["entries"][1::3]] == [None, None]  # the scores
    verified(gated.ci, tmp_path, verdict.receipt, reworded)
    late = old.gate("unasked")
    assert (late.verdict, late.candidates) == ("fail", 2)  # Its log knows of no successor's look.
    verified(old, tmp_path, late.receipt)


def test_productions_own_predictions_pass_and_tell_nothing(release, tmp_path):
    gated = release({"margin": 0.01, "submitters_promote": True}, release="deferred")
    gated.judge("better", BETTER)
    reworded = gated.judge("reworded", model())  # Its look is older than the gate.

    assert reworded.passed
    assert [(check["check"], check["score"]) for check in reworded.checks] == [("unchanged", None)]
    assert "production's own predictions" in reworded.markdown()
    for spec in ("reworded", "better"):
        assert gated.ci.promote(spec).production["name"] == spec
    with refused_with("conflict", cause="no_gate"):
        gated.judge("reverted", model())
    gated.cora.set_gate(at_least={"accuracy": 0.99})
    assert gated.judge("probe", BETTER).checks == reworded.checks
    receipt, _ = verified(gated.cora, tmp_path, reworded.receipt)
    assert (receipt["gate"], receipt["look_began_at"]) == ("pass", None)


@pytest.mark.heavy
def test_submitters_promote_only_a_present_pass_and_only_if_let(release, tmp_path):
    gated = release()
    gated.judge("early", model(40))
    with refused_with("not_allowed", cause="custodians_promote"):
        gated.ci.promote("early")
    gated.cora.set_gate(margin=0.01, submitters_promote=True)
    for name, predictions in {"worse": WORSE, "better": BETTER, "rival": model(35)}.items():
        gated.judge(name, predictions)

    for name in ("early", "worse", "better", "better", "rival"):
        if name == "better":
            gated.ci.promote(name)
            continue
        with refused_with("not_allowed", cause="not_passed"):
            gated.ci.promote(name)

    now, before = gated.ci.gates().promotions
    assert (now["name"], now["verdict"], before["until"]) == ("better", "pass", now["at"])
    gated.ci.freeze({"an": "impostor"}, name="@production")
    assert gated.ci.spec("@production").name == "better"
    assert {entry["spec"] for entry in gated.ci.log(spec="@production")} == {now["spec"]}
    assert "production_changed" not in codes(gated.judge("reworded", BETTER))
    assert gated.ci.promote("reworded").production["name"] == "reworded"
    verified(gated.cora, tmp_path)


@pytest.mark.heavy
def test_a_rule_that_cannot_be_meant_is_refused(release):
    gated = release(None, metrics=["accuracy", "f1"], positive=1)
    for rule in (
        {},
        {"margin": -0.1},
        {"margin": 1},
        {"margin": 0.1, "metric": "mae"},
        {"margin": 0.1, "slice_margin": 0.1},
        {"at_least": {"accuracy": 80}},
        {"at_most": {"accuracy": 0.8}},
    ):
        with refused_with("invalid_request"):
            gated.cora.set_gate(**rule)
    with refused_with("not_allowed"):
        gated.ci.set_gate(margin=0.5)
    with refused_with("not_found", cause="no_production"):
        gated.ci.spec("@production")

    gated.cora.set_gate(margin=0.01, at_least={"F1": 0.5})
    with refused_with("conflict", cause="no_production"):
        gated.judge("first", model())
    gated.cora.set_gate(at_least={"accuracy": 0.8})
    verdicts = [gated.judge(f"m{wrong}", model(wrong)).verdict for wrong in (30, 59, 90)]
    assert verdicts == ["pass", "unclear", "fail"]


def test_a_comparison_says_that_the_better_model_collapsed(release):
    gated = release()
    gated.score("collapsed", COLLAPSED)
    gated.score("better", BETTER)

    told, seen = (
        gated.ci.compare("collapsed", "@production"),
        gated.cora.compare("old", "collapsed"),
    )

    assert (told.raw["better"], told.collapsed) == ({"accuracy": "a"}, ["accuracy"])
    assert told.slices is None
    assert "worse on a slice" in str(told)
    assert [part["value"] for part in seen.slices if part["worse"] == "b"] == ["FR"]
    assert (seen.collapsed, "land = FR" in str(seen)) == (["accuracy"], True)
    assert gated.ci.compare("better", "old").collapsed == []


def test_the_command_exits_with_8_and_writes_a_comment(release, logged_out, name, sqlite_vault):
    gated, cli = release(None), logged_out
    gated.score("old", model())
    cli.be(sqlite_vault)
    cli("set-gate", name, "--margin", "1%", status=2)
    cli("set-gate", name, "--margin", "0,01", "--each-slice", "--at-least", "accuracy = 0.7")
    cli("promote", name, "old")
    gated.score("@all `x` | <b>", COLLAPSED)
    gated.score("better", BETTER)

    blocked = cli("gate", name, "@all `x` | <b>", "--markdown", "comment.md", status=8)
    cli("gate", name, "better", "--receipt", "verdict.json")

    assert "land = FR" in blocked.out
    comment = Path("comment.md").read_text()
    assert "`` @all `x` | <b> `` fails the gate: it is worse on `land` = `FR`" in comment
    assert "0.567" not in comment  # Its readers are not the custodian who asked.
    assert "pass" in cli("verify", "verdict.json").out
    assert [each["verdict"] for each in cli.json("gates", name)["verdicts"]] == ["pass", "fail"]


@pytest.mark.heavy
def test_a_leaked_score_and_a_competition_get_no_verdict(sqlite_vault, name):
    exam = Exam.seal(sqlite_vault, name)
    exam.test_set.set_gate(at_least={"accuracy": 0.5})
    exam.score("leaky", wrong=10)
    assert exam.test_set.gate("leaky").passed
    exam.score("twin", wrong=10)
    exam.find_later("leaky", leaked=50)
    for spec in ("leaky", "twin"):
        with refused_with(holdout.LeakFound):
            exam.test_set.gate(spec)

    cup = sqlite_vault.seal(f"{name}-cup", dict(zip(IDS, LABELS, strict=True)), competition=True)
    with refused_with("conflict", cause="competition"):
        cup.set_gate(margin=0.1)


@pytest.mark.heavy
def test_racing_requests_log_one_verdict(vault, name, new_user, tmp_path):
    gated = Release(vault, name, new_user, {"margin": 0.01, "each_slice": True}, {})
    gated.score("better", BETTER)

    with ThreadPoolExecutor(6) as pool:
        verdicts = list(pool.map(gated.ci.gate, ["better"] * 6))

    assert sorted(verdict.replayed for verdict in verdicts) == [False, *[True] * 5]
    assert verified(gated.cora, tmp_path)[0]["verdicts"] == 1
