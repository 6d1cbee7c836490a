"""A leak shows wherever its score does."""

import json
from pathlib import Path

import pytest

import holdout
from tests.cli.conftest import logged_out, write_table  # noqa: F401 (a fixture)
from tests.leaks.exam import Exam, heavy_but, predictions, training_file
from tests.models.test_mlflow import mlflow  # noqa: F401 (a fixture)
from tests.proofs.forgeries import Case
from tests.verify_page.conftest import browser, page, served  # noqa: F401 (fixtures)
from tests.verify_page.judges import disagreements
from tests.web.conftest import visit_as  # noqa: F401 (a fixture)

REASON = "=1+1 <b>ceiling</b>"


@pytest.fixture
def scored(exam):
    """An honest score, one with a leak of 9 rows, and one whose 77 were found later."""
    exam.score("honest", 40, leaked=0)
    exam.score("leaky", 0, leaked=9, accept_leak=REASON)
    exam.score("late", 4)
    exam.find_later("late", 77)
    return exam.test_set


def test_in_python_and_in_a_notebook(scored, tmp_path):
    spec, board = scored.spec("leaky"), scored.leaderboard()
    fix = scored.freeze({"model": "fix"}, supersedes=spec, reason="It leaked")
    later = scored.submit(fix, predictions(44))
    for shown in (spec.result, board, scored.compare("honest", "leaky"), later):
        assert "9 of 400" in str(shown)
        assert "9 of 400" in shown._repr_html_()
    assert "9 of 400" in spec._repr_html_()
    assert [line["leaked_rows"] for line in board.to_records()] == [None, 9, 77]
    assert f",9,'{REASON}" in board.save(tmp_path / "board.csv").read_text()


def test_on_the_pages_and_in_the_report(scored, sqlite_vault, visit_as):  # noqa: F811
    visitor, home = visit_as(sqlite_vault), f"/sets/{scored.name}"
    late = scored.spec("late").hash
    pages = [visitor.open(home + path) for path in ("", "/wall", "/specs", f"/specs/{late}")]
    pages.append(visitor.send_form(f"{home}/specs/honest/comparisons", against="late"))
    for shown in pages:
        assert "77 of 400" in shown.text, shown.url
        assert "<b>ceiling" not in shown.text
    report = str(scored.report())
    assert "77 of 400 leaked" in report
    assert "2 scores were left out of the ranking" in report


def test_the_page_refuses_lists_the_rows_and_takes_a_reason(exam, sqlite_vault, visit_as):  # noqa: F811
    visitor, home = visit_as(sqlite_vault), f"/sets/{exam.test_set.name}"
    spec = exam.freeze("leaky").hash
    checked = visitor.send_form(f"{home}/leak-checks", {"training": training_file(77)}, spec=spec)
    assert "Rows 601-677" in checked.text
    assert 'name="accept_leak"' in visitor.open(f"{home}/submit").text

    files = {"predictions": json.dumps(predictions(0)).encode()}
    sent = {"spec": spec, "confirm": "look", "accept_leak": ""}
    assert "77 of 400" in visitor.send_form(f"{home}/submissions/review", files, **sent).text
    visitor.send_reviewed(f"{home}/submissions", files, **sent | {"accept_leak": "A ceiling"})
    assert exam.test_set.spec(spec).result.leak.reason == "A ceiling"


def test_in_a_terminal(exam, sqlite_vault, logged_out):  # noqa: F811
    cli, name = logged_out, exam.test_set.name
    cli.be(sqlite_vault)
    exam.score("honest", 40)
    Path("train.csv").write_bytes(training_file(77))
    cli("freeze", name, "pipeline.yaml", "--train", "train.csv", "--name", "leaky", status=7)
    cli("leaks", name, "train.csv", "--out", "rows.csv", status=7)
    listed = [f"{row},shared_ids" for row in range(601, 678)]
    assert Path("rows.csv").read_text().split() == ["row,finding", *listed]

    submit = ["submit", name, write_table("p.csv", predictions(0)), "--spec", "leaky"]
    refused = cli(*submit, status=7)
    assert (refused.out, "--accept-leak" in refused.err) == ("", True)
    for words in (
        [*submit, "--accept-leak", "A ceiling"],
        *([command, name] for command in ("leaderboard", "specs")),
        ["show", name, "leaky"],
        ["compare", name, "honest", "leaky"],
    ):
        assert "77 of 400" in cli(*words).out, words


def test_in_mlflow(exam, mlflow):  # noqa: F811
    with mlflow.start_run() as run:
        exam.score("leaky", 0, leaked=9, accept_leak="A ceiling")
    kept, key = mlflow.get_run(run.info.run_id).data, f"holdout.{exam.test_set.name}"
    assert "A ceiling" in kept.tags[f"{key}.leak"]
    assert kept.metrics[f"{key}.leaked_rows"] == 9


@pytest.mark.parametrize("settings", heavy_but([{}], [{}, {"competition": True, "private": 0.5}]))
def test_in_receipts_and_exports_to_both_verifiers(sqlite_vault, name, settings, page, tmp_path):  # noqa: F811
    exam, key = Exam.seal(sqlite_vault, name, **settings), sqlite_vault.key()
    accepted = exam.score("leaky", 0, leaked=9, accept_leak=REASON).receipt
    early = exam.score("late", 4).receipt
    exam.score("other", 8)
    for spec in ("late", "other"):
        exam.find_later(spec, 77)
    late = exam.score("late", 4).receipt
    export = exam.test_set.export(tmp_path / "export.json")
    files = [it.save(tmp_path / f"{at}.json") for at, it in enumerate([accepted, early, late])]

    *receipts, history = holdout.verify(*files, export, key=key).raw["files"]
    assert [file["leak"] and file["leak"]["rows"] for file in receipts] == [9, None, 77]
    assert [leak["rows"] for leak in history["leaks"]] == [9, 77, 77]
    assert "77 of 400" in str(holdout.verify(files[2], key=key))

    # The mark of another spec, with a proof under the same checkpoint, is no part of a receipt.
    other = exam.test_set.receipt("other").raw
    proofs = f"test-sets/{name}/proofs/inclusion"
    size = int(other["checkpoint"].split("\n")[1])
    mixed = [
        entry | {"proof": sqlite_vault._connection.get(proofs, index=index, size=size)["proof"]}
        for entry in early.raw["entries"]
        for index in [json.loads(entry["leaf"])["index"]]
    ]
    forged = other | {"entries": [*mixed, other["entries"][-1]]}
    cases = [Case("another's mark", [json.dumps(forged)], key, False, ["complete"])]
    for changed in ({"entries": late.raw["entries"][:-1]}, {"format": "holdout-receipt/1"}):
        cases.append(Case("mixed up", [json.dumps(late.raw | changed)], key, False, ["complete"]))
    for file, told in ((files[0], "9 of 400"), (files[2], "77 of 400"), (export, "77 of 400")):
        cases.append(Case(file.name, [file.read_text()], key, True))
        assert disagreements(page, cases, tmp_path) == []
        assert told in page.locator("#verdict").inner_text()
