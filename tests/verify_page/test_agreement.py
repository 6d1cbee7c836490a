"""The page and `holdout.verify` are two implementations, and reach the same verdicts."""

import json
import random

import pytest

from tests.proofs import reports
from tests.proofs.forger import VAULT, Log
from tests.proofs.forgeries import Case, by_python, edited_cases, signed_cases
from tests.verify_page.judges import by_page, disagreements, each_by_page, each_by_python
from tests.verify_page.traps import traps
from tests.verify_page.walks import walk


def test_on_signed_histories(page, tmp_path):
    cases = list(signed_cases())
    assert {it.verifies for it in cases} == {True, False}
    assert disagreements(page, cases, tmp_path) == []


def test_where_javascript_reads_otherwise(page, tmp_path):
    assert disagreements(page, traps(), tmp_path) == []


def test_on_real_files_and_some_edits(page, real, tmp_path):
    documents, key = real
    cases = [Case("all together", list(map(json.dumps, documents.values())), key, True)]
    for kind, document in documents.items():
        whole, *edited = edited_cases(kind, document, key)
        cases += [whole, *random.Random(0).sample(edited, 25)]
    assert disagreements(page, cases, tmp_path) == []


@pytest.mark.heavy
def test_on_every_edit_of_real_files(page_on_disk, real, tmp_path):
    documents, key = real
    for kind, document in documents.items():
        assert disagreements(page_on_disk, edited_cases(kind, document, key, 1), tmp_path) == []


@pytest.mark.heavy
def test_on_a_file_that_is_read_in_many_pieces(page, tmp_path):
    log, rng = Log(), random.Random(0)
    receipt = json.dumps(log.score(1, 1).receipt())
    for _ in range(1100):
        text = "".join(rng.choices('é\\"😀 ', k=rng.randrange(600)))
        log.add("show", "sam", json.dumps({"a": text}, ensure_ascii=False))
    midway = log.checkpoint()
    log.add("show", "sam", {"longer than a piece": "x" * 2_500_000})
    document = log.export()
    text = json.dumps(document, ensure_ascii=False)
    document["entries"][1030]["salt"] = "0" * 32
    cases = [
        Case("long", [receipt, text, midway], VAULT.key, True),
        Case("long and edited", [json.dumps(document)], VAULT.key, False, ["commitment"], 1030),
    ]
    assert disagreements(page, cases, tmp_path) == []


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=pytest.mark.heavy)])
def test_on_random_histories(page, seeds, tmp_path):
    theirs = []

    def is_lawful(case):
        theirs.append(by_python(case, tmp_path))
        return theirs[-1][0] == "verified"

    cases = [case for seed in seeds for case in walk(seed, 40, is_lawful)]
    assert {None, "role", "frozen", "once", "look", "state"} <= {check for _, check, _ in theirs}
    verdicts = zip(cases, by_page(page, cases), theirs, strict=True)
    # An entry can break two rules, and either may be named.
    assert [(it.name, a, b) for it, a, b in verdicts if (a[0], a[2]) != (b[0], b[2])] == []


def test_on_each_file_beside_a_report(page, tmp_path):
    expected, asked = {}, []
    for name, (files, verdicts) in reports.cases().items():
        expected[name] = verdicts.replace("ok", "verified").split()
        texts = [json.dumps(file) if isinstance(file, dict) else file for file in files]
        asked.append(Case(name, texts, VAULT.key, False))
    assert dict(zip(expected, each_by_page(page, asked), strict=True)) == expected
    assert {case.name: each_by_python(case, tmp_path) for case in asked} == expected
