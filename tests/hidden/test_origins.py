"""Declared, run, and fitted and run read the same everywhere, and only where something ran."""

import json
import re

import pytest

import holdout
from holdout._views import boards, jobs
from holdout._views.text import as_text
from tests.reports.pages import read
from tests.support.data import LABELS, score
from tests.support.stand_ins import TEST_ROWS, Bench, predictions
from tests.views.test_everywhere import text_of
from tests.web.visitors import Visitor

SECTION = "Where the predictions came from"


def token_of(user):
    return user.http.headers["Authorization"].removeprefix("Bearer ")


@pytest.mark.heavy
def test_each_view_tells_the_three_apart(sqlite_vault, name):
    with (
        Bench(sqlite_vault, name) as bench,
        holdout.Vault(sqlite_vault.url, token_of(bench.sam)) as vault,
        Visitor(vault.url) as visitor,
    ):
        bench.run(bench.sam, 1, name="alpha", fit="fit")
        bench.run(bench.sam, 2, 1.0, name="beta")
        test_set = vault.test_set(name)
        sent = test_set.submit(
            test_set.freeze({"a": 1}, name="gamma"), predictions(TEST_ROWS, 2.0).encode()
        )
        visitor.sign_in(vault.token)
        board = test_set.leaderboard()
        lists = {
            "board": str(board),
            "csv": boards.board_csv(bench.sam.get("leaderboard")),
            "report": test_set.report(format="markdown"),
            **{
                tab: "\n".join(
                    " ".join(text_of(row).split())
                    for row in visitor.get(f"/sets/{name}{tab}").text.split("<tr")
                )
                for tab in ("", "/specs", "/wall")
            },
        }
        for place, text in lists.items():
            for spec, word in (("alpha", "fitted and run"), ("beta", "run"), ("gamma", "declared")):
                said = re.search(rf"{spec}.*?\b(fitted and run|run|declared)\b", text)
                assert said[1] == word, place
        assert "Fitted and run: " in str(test_set.spec("alpha").result)
        assert "declared" not in str(sent).lower()
        assert "alpha was fitted and run; gamma was declared" in str(
            test_set.compare("alpha", "gamma")
        )
        facts = read(test_set, "markdown")
        for words, mark in (
            ("submitter's word", "declared"),
            ("operator's word", "declared"),
            ("memorised", "declared"),
            ("taken only from the runner", "prevented"),
            ("fitted and run, 1; run, 1; declared, 1", "detected"),
        ):
            assert facts.says(SECTION, words).lower().startswith(mark)


def test_a_set_on_which_nothing_ran_has_no_word_of_it(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS, metrics="accuracy")
    told = f"{score(test_set, 10)}\n{test_set.leaderboard()}"
    assert not re.search(r"(?i)\b(run|declared|runner)\b", told)


@pytest.mark.heavy
def test_a_hidden_set_s_whole_history_verifies(sqlite_vault, name, tmp_path):
    with Bench(sqlite_vault, name, hidden_inputs=True, competition=True) as bench:
        bench.run(bench.sam, 1)
        bench.run(bench.sam, 2)  # the same predictions
        bench.fail(bench.tia, 3)
        assert bench.verified(tmp_path, user=bench.sam)["hidden_inputs"]
        settings = {"name": f"{name}-2", "reason": "for a test", "metrics": ["rmse"]}
        bench.cora.ask("POST", "amend", files={"settings": json.dumps(settings).encode()})
        bench.move_to(settings["name"])
        bench.run(bench.tia, 4)
        for version in (settings["name"], name):
            bench.move_to(version)
            for step in ("close", "reveal", "retire"):
                bench.cora.post(step)
            assert bench.cora.send("GET", "inputs").is_success == (version == name)
            facts = bench.verified(tmp_path)
            assert (facts["hidden_inputs"], facts["run"]) == (True, facts["looks"])
        entries = bench.cora.get("export")["entries"]
        assert json.loads(entries[0]["leaf"])["version"] == 2


@pytest.mark.parametrize(
    ("state", "step", "expected"),
    [
        ("queued", None, "waiting waiting waiting"),
        ("running", "rehearsal", "done running waiting"),
        ("failed", "rehearsal", "done failed skipped"),
        ("cancelled", None, "skipped skipped skipped"),
        ("scored", "test", "done done done"),
    ],
)
def test_a_job_s_steps_show_how_far_it_came(state, step, expected):
    job = {"on": "test", "state": state, "step": step, "steps": ["prepare", "rehearsal", "test"]}
    assert [state for _, state in jobs.step_states(job)] == expected.split()


def test_a_log_cannot_steer_the_terminal():
    step = {"step": "fit", "log": "\x1b]0;title\x07\x1b[2Jok", "seconds": 1, "exit_status": 0}
    logs = {"steps": [step | {"notes": []}], "withheld": False}
    assert as_text(jobs.job_logs({"on": "test"}, logs)).replace("\n", "").isprintable()
