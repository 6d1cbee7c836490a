"""A report is checked against the export that logs it, and each file gets its own verdict."""

import copy
import gzip
import json
from hashlib import sha256

import pytest

import holdout
from holdout.cli import main
from tests.proofs.forger import VAULT, Log, Signer
from tests.proofs.forgeries import Case
from tests.verify_page.judges import each_by_page, each_by_python

HTML = '<!doctype html>\n<p class="kind">Holdout report</p>0.500<pre>{}</pre>\n</html>\n'
MARKDOWN = "# Holdout report on forged\n\n0.500\n\n```\n{}```\n\nMethods.\n\n"


def logged(log, text):
    log.add("report", "sam", {"sha256": sha256(text.encode()).hexdigest()})
    return text


def cases():
    """Each case's files, and the verdict on each. The last word is on them all together."""
    log = Log().score(1, 1)
    receipt, older = log.receipt(), log.export()
    before = copy.deepcopy(log)
    report = logged(log, HTML.format(log.checkpoint()))
    markdown = logged(log, MARKDOWN.format(log.checkpoint()))
    extract, other_extract = copy.deepcopy(log).extract(0, 5), copy.deepcopy(log).extract(0)
    export, edited = log.export(), report.replace("0.500", "0.900")
    broken = export | {"entries": export["entries"][1:]}

    meanwhile = copy.deepcopy(before).export()
    restored = copy.deepcopy(before).restore(2)
    rewritten = Log().freeze(1).submit(1, 1, 0.9)
    rewritten.export()
    for later in (restored, rewritten):
        logged(later, "another report")
    stranger = HTML.format(log.checkpoint(Signer(2)))
    quoting = logged(log, MARKDOWN.format(f"{stranger}\n{log.checkpoint()}"))
    return {
        "genuine": ([report, markdown, export, receipt], "ok ok ok ok ok"),
        "in an entrant's extract": ([report, extract], "ok ok ok"),
        "that quotes another checkpoint": ([quoting, log.export()], "ok ok ok"),
        "from PowerShell": ([report.replace("\n", "\r\n").encode("utf-16"), export], "ok ok ok"),
        "packed and trimmed": ([gzip.compress(markdown.strip().encode()), export], "ok ok ok"),
        "alone": ([report], "unchecked unchecked"),
        "with a receipt": ([report, receipt], "unchecked ok unchecked"),
        "with an older export": ([report, older], "unchecked ok unchecked"),
        "with an export made meanwhile": ([report, meanwhile], "unchecked ok unchecked"),
        "with another set's export": ([report, Log("other").export()], "unchecked ok unchecked"),
        "with another's extract": ([report, other_extract], "unchecked ok unchecked"),
        "lost in a restore": ([report, restored.export()], "unchecked ok unchecked"),
        "with a broken export": ([report, broken, receipt], "unchecked failed ok index"),
        "edited": ([edited, report, receipt, export], "failed ok ok ok report"),
        "edited, with an old export too": ([older, edited, export], "ok failed ok report"),
        "edited, and alone": ([edited], "unchecked unchecked"),
        "without its checkpoint": ([HTML.format(""), export], "failed ok report"),
        "under another key": ([stranger, export], "failed ok signature"),
        "of a rewritten log": ([report, rewritten.export()], "failed ok one_history"),
        "beside what is no evidence": (["%PDF-1.7", report, export], "failed ok ok form"),
        "beside a contradiction": ([report, export, rewritten.export()], "ok ok ok one_history"),
    }


def test_both_verifiers_give_each_file_its_own_verdict(page, tmp_path):
    expected, asked = {}, []
    for name, (files, verdicts) in cases().items():
        expected[name] = verdicts.replace("ok", "verified").split()
        texts = [json.dumps(file) if isinstance(file, dict) else file for file in files]
        asked.append(Case(name, texts, VAULT.key, False))
    assert dict(zip(expected, each_by_page(page, asked), strict=True)) == expected
    assert {case.name: each_by_python(case, tmp_path) for case in asked} == expected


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
