import csv
import json
import os
from pathlib import Path


def test_the_log_is_filtered_and_exported(cli, sealed):
    cli.score(sealed, 10)
    cli.score(sealed, 20)
    cli("submit", sealed, "worse.csv", "--spec", "w10", status=4)
    submits = ["log", sealed, "--action", "Submit"]

    entries = cli.json(*submits)["items"]

    assert [it["outcome"] for it in entries] == ["ok", "ok", "refused"]
    assert cli(*submits).rows[-1][-1] == (
        "Tried to submit predictions: the spec had its score already (w10) [refused]"
    )
    assert cli.json(*submits, "--spec", "20.yaml")["items"] == entries[1:2]
    assert cli.json(*submits, "--outcome", "REFUSED", "--actor", "admin")["items"] == entries[2:]
    assert cli(*submits, "--until", "1 May 2001").out == "No entry matches.\n"
    assert cli.json(*submits, "--since", "2090-01-01")["items"] == []

    piped = cli(*submits, "--format", "JSONL").out
    assert [json.loads(line) for line in piped.splitlines()] == entries
    assert cli.json(*submits, "--out", "log.jsonl")["entries"] == 3
    assert Path("log.jsonl").read_text() == piped
    cli(*submits, "--out", "log.csv")
    rows = csv.DictReader(Path("log.csv").read_text().splitlines())
    assert [int(row["index"]) for row in rows] == [it["index"] for it in entries]


def test_a_refused_log_prints_only_its_problem_and_overwrites_nothing(cli):
    Path("log.csv").write_text("kept")

    assert cli.json("log", "absent", status=5)["code"] == "not_found"
    assert cli("log", "absent", "--format", "csv", status=5).out == ""
    cli("log", "absent", "--out", "log.csv", status=5)

    assert Path("log.csv").read_text() == "kept"


def test_without_a_name_the_log_is_the_vaults(cli):
    assert cli("log", "--action", "create-vault").rows[1][3] == "The vault was created"
    cli("log", "--spec", "deep", status=2)


def test_proofs_verify_offline_and_a_changed_one_does_not(cli, sealed, other_key, monkeypatch):
    cli.score(sealed, 10, "--receipt", "first.json")
    cli.score(sealed, 20)
    fetched = cli.json("receipt", sealed, "w20", "--out", "second.json")
    assert json.loads(Path("second.json").read_text()) == fetched
    Path("note").write_text(cli("checkpoint", sealed).out, encoding="utf-8")
    assert "agrees" in cli("witness", sealed, "first.json", "note").out
    cli("export", sealed, "--out", "history.json")
    Path("vault.pub").write_text(cli("key").out)
    monkeypatch.delenv("HOLDOUT_URL")
    files = ["history.json", "first.json", "second.json", "note"]

    assert "the whole history" in cli("verify", *files).out
    assert cli.json("verify", *files)["one_history"]
    assert cli.json("verify", "first.json", "--key", "vault.pub")["verified"]

    cli("verify", "first.json", "--key", other_key, status=6)
    cli("verify", "first.json", "--key", "no key", status=2)
    cli("verify", "absent.json", status=3)
    Path("forged.json").write_text(Path("first.json").read_text().replace("0.9", "0.99"))
    assert cli.json("verify", "forged.json", status=6)["file"] == "forged.json"


def test_a_retired_sets_export_can_carry_its_labels(cli, sealed):
    cli.score(sealed, 10)
    export = ["export", sealed, "--out", "all.json", "--labels"]
    cli(*export, status=5)
    assert not Path("all.json").exists()
    cli("close", sealed)
    assert "--out labels.csv" not in cli("retire", sealed).out  # the file that was sealed

    cli(*export)

    assert "match their logged fingerprints" in cli("verify", "all.json").out


def test_a_log_that_cannot_be_trusted_shows_the_result_and_keeps_the_receipt(cli, sealed):
    cli("witness", sealed)
    (seen,) = Path(os.environ["HOLDOUT_HOME"]).glob(f"checkpoints/*/{sealed}-*/*")
    seen.write_text("not what the vault signed")
    submit = ["submit", sealed, "good.csv", "--spec", "pipeline.yaml", "--freeze"]

    said = cli(*submit, "--receipt", "r.json", status=6).err

    assert "0.900" in said
    assert cli.json("verify", "r.json")["files"][0]["look"] == 1


def test_a_report_is_html_or_markdown_and_can_be_blind(cli, sealed, sqlite_vault, new_user):
    ada = new_user(sqlite_vault, "ada")
    cli("grant", sealed, ada.name, "submitter")
    cli.be(ada)
    cli.score(sealed, 10)
    cli.be(sqlite_vault)

    cli("report", sealed, "--out", "report.html")
    cli("report", sealed, "--out", "blind.md", "--blind")

    page, blind = Path("report.html").read_text(), Path("blind.md").read_text()
    assert "<html" in page
    assert ada.name in page
    assert blind.startswith("#")
    assert ada.name not in blind.replace("\\", "")
    assert cli("report", sealed, "--out", "-", "--format", "Markdown").out.startswith("#")
