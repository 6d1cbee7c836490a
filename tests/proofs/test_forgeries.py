"""No forged file verifies, and each failure names its check."""

import json

import pytest

import holdout
from holdout.cli import main
from tests.proofs.forgeries import by_python, edited_cases, signed_cases

KINDS = ["receipt", "extract", "sealed export", "export with labels"]


def misjudged(cases, folder):
    verdicts = ((case, by_python(case, folder)) for case in cases)
    return {case.name: verdict for case, verdict in verdicts if not case.expects(verdict)}


def test_a_signed_history_verifies_only_if_it_keeps_the_rules(tmp_path):
    assert misjudged(signed_cases(), tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "status", "verdicts"),
    [
        ("one history", 0, ["verified"] * 5),
        ("a second score", 6, ["failed"]),
        ("a later file beside a good one", 1, ["verified", "upgrade"]),
        ("a later file beside a forged one", 6, ["upgrade", "failed"]),
    ],
)
def test_the_command_gives_each_file_its_verdict(name, status, verdicts, tmp_path, capsys):
    [case] = (case for case in signed_cases() if case.name == name)
    assert main(["verify", *map(str, case.write(tmp_path)), "--key", case.key, "--json"]) == status
    assert [file["verdict"] for file in json.loads(capsys.readouterr().out)["files"]] == verdicts


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.heavy) for seed in range(1, 4))]
)
def test_every_edit_of_a_real_file_is_noticed(real, kind, seed, tmp_path):
    documents, key = real
    cases = list(edited_cases(kind, documents[kind], key, seed))
    assert len(cases) > 150
    assert misjudged(cases, tmp_path) == {}


def test_no_character_of_a_receipt_can_change(real, tmp_path):
    documents, key = real
    text, path = json.dumps(documents["receipt"], separators=(",", ":")), tmp_path / "receipt.json"
    for at in range(0, len(text), 11):
        path.write_text(text[:at] + ("1" if text[at] == "0" else "0") + text[at + 1 :])
        with pytest.raises(holdout.VerificationFailed):
            holdout.verify(path, key=key)


def test_the_real_files_tell_one_history(real, tmp_path):
    documents, key = real
    for kind, document in documents.items():
        (tmp_path / kind).write_text(json.dumps(document, indent=3, sort_keys=True))
    assert holdout.verify(*(tmp_path / kind for kind in KINDS), key=key).raw["one_history"]
