"""A report is checked against the export that logs it, and each file gets its own verdict."""

import json

import pytest

import holdout
from holdout.cli import main
from tests.proofs.forger import VAULT
from tests.proofs.reports import cases


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ("edited.html", "report.html", "receipt.json", "history.json")
    for name, file in zip(names, cases()["edited"][0], strict=True):
        (tmp_path / name).write_text(json.dumps(file) if isinstance(file, dict) else file, "utf-8")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("names", "status", "told"),
    [
        ("report.html history.json", 0, "report.html: a report on forged, as the vault wrote it"),
        ("report.html", 1, "report.html: a report, not checked: no verified export"),
        ("edited.html history.json", 6, "edited.html: check 16 (report) fails: it is none of"),
        ("absent.json edited.html history.json", 6, "Cannot read absent.json"),
        ("absent.json", 3, "Cannot read absent.json"),
    ],
)
def test_the_command_tells_them_apart_and_goes_on_to_the_receipt(names, status, told, capsys):
    assert main(["verify", *names.split(), "receipt.json", "--key", VAULT.key]) == status
    printed = " ".join("".join(capsys.readouterr()).split())
    assert told in printed
    assert "receipt.json: a receipt for a score on forged, verified" in printed


@pytest.mark.usefixtures("files")
def test_a_report_without_an_export_is_no_failed_verification():
    with pytest.raises(holdout.HoldoutError) as error:
        holdout.verify("report.html", key=VAULT.key)
    assert (type(error.value), error.value.code) == (holdout.HoldoutError, "export_needed")
