"""Evidence as people pass it on, and what `verify` says of it."""

import gzip
import io
import json
import random
import subprocess
import sys
import tracemalloc

import pytest

import holdout
from holdout.protocol.evidence.reading import members
from holdout.protocol.faults import Fault
from tests.proofs.forger import VAULT, Log, spec
from tests.proofs.histories import ONE, scored_as
from tests.support.messages import refused_with

FORMS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "an empty line after it": lambda text: f"{text}\n".encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "pasted with an indent": lambda text: f"\n{text}".replace("\n", " \n    ").encode(),
}


def saved(folder, document, name="file.json"):
    (folder / name).write_text(json.dumps(document))
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_a_file_verifies_however_it_was_saved(form, tmp_path):
    log = Log()
    for _ in range(300):  # more than is read at once
        log.add("show", "sam")
    texts = {"checkpoint": log.checkpoint(), "export": json.dumps(log.export(), indent=2)}
    for name, text in texts.items():
        (tmp_path / name).write_bytes(FORMS[form](text))
    files = holdout.verify(*(tmp_path / name for name in texts), key=VAULT.key).raw["files"]
    assert [(it["kind"], it["size"]) for it in files] == [("checkpoint", 302), ("export", 303)]


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"null", b"[]", b"{}", b"id,label\n1,0\n", b"\xff\xfe\x00", b"\x1f\x8b\x08"),
        *(b'{"format": "\xff"}', b'{"format": 1e999999}', b'{"entries": ' + b"[" * 10_000),
    ],
    ids=lambda content: repr(content[:20]),
)
def test_what_is_no_evidence_fails_the_first_check(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with refused_with(holdout.VerificationFailed, check="form"):
        holdout.verify(tmp_path / "file", key=VAULT.key)


class Trickle(io.BytesIO):
    def read(self, size=-1):
        return super().read(min(size, self.most))


def test_strings_are_read_as_the_standard_library_reads_them_or_refused():
    rng, refused = random.Random(0), 0
    pieces = [r"\ud83d", r"\uDE00", r"\uD83D\ude00", r"\u0041", r"\\", r"\n", "ud83d", "é", "?"]
    for _ in range(1000):
        text = f'{{"format": "{"".join(rng.choices(pieces, k=3))}", "parts": []}}'
        expected, file = json.loads(text)["format"], Trickle(text.encode())
        file.most = rng.randrange(1, 14)
        if any("\ud800" <= it <= "\udfff" for it in expected):
            refused += 1
            with pytest.raises(Fault, match="not JSON"):
                list(members(file))
        else:
            assert next(members(file)) == ("format", expected)
    assert 100 < refused < 900


def test_a_score_nested_too_deep_for_python_is_a_fault_like_any_other(tmp_path):
    body = f'{{"predictions_fingerprint":"","scores":{"[" * 300}{"]" * 300}}}'
    log = Log().score(1, 1).freeze(2).act("submit", body, spec=spec(2), look=1, outcome="known")
    with refused_with(holdout.VerificationFailed, check="form", match="scores"):
        holdout.verify(saved(tmp_path, log.export()), key=VAULT.key)


def test_a_scores_unchecked_keys_cannot_break_its_summary(tmp_path):
    receipt = scored_as(Log(), ONE | {"step": "fine"}).receipt()
    assert "accuracy 1 (1 to 1)" in str(holdout.verify(saved(tmp_path, receipt), key=VAULT.key))


def test_a_missing_file_is_no_forgery(tmp_path):
    with refused_with(holdout.InvalidFile, match=r"absent\.json"):
        holdout.verify(tmp_path / "absent.json", key=VAULT.key)


def test_it_says_what_was_proved_until_when_and_what_is_sealed(tmp_path):
    log = Log().score(1, 1).freeze(2).submit(2, 2, sealed=True).add("warn", "cora", sealed=True)
    told = str(holdout.verify(saved(tmp_path, log.at("2030-02-03T04:05").export()), key=VAULT.key))
    assert "the whole history of forged, verified up to 2030-02-03T04:05:00" in told
    assert "Specs frozen: 2. Scored: 2. Looks spent: 2." in told
    assert "Entries whose details are still withheld: 2 of 8, 1 of them with scores." in told


def test_receipts_that_only_an_export_can_link_are_not_called_one_history(tmp_path):
    log = Log().add("show", "sam").score(1, 1)
    first = saved(tmp_path, log.receipt(), "first.json")
    for _ in range(20):
        log.add("show", "sam")
    second = saved(tmp_path, log.score(2, 2).receipt(), "second.json")
    assert "Not proved: that these files" in str(holdout.verify(first, second, key=VAULT.key))
    export = saved(tmp_path, log.export())
    assert "These files belong to one history." in str(
        holdout.verify(first, second, export, key=VAULT.key)
    )


def test_a_files_text_cannot_steer_the_terminal(tmp_path):
    trick = "\x1b[2JAll is well"
    told = str(holdout.verify(saved(tmp_path, Log(name=trick).export()), key=VAULT.key))
    with pytest.raises(holdout.VerificationFailed) as failure:
        holdout.verify(saved(tmp_path, Log().add("show", trick).export()), key=VAULT.key)
    assert all(r"\x1b[2JAll is well" in text for text in (told, str(failure.value)))


def test_memory_does_not_grow_with_the_log(tmp_path):
    log = Log()
    for _ in range(6000):
        log.add("show", "sam")
    file = saved(tmp_path, log.export())
    tracemalloc.start()
    try:
        holdout.verify(file, key=VAULT.key)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < file.stat().st_size / 4


def test_verifying_needs_only_the_plain_client(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["holdout_service", "numpy", "polars", "pydantic", "sqlalchemy"]))
import holdout
print(holdout.verify(sys.argv[1], key=sys.argv[2]))
"""
    command = [sys.executable, "-c", script, saved(tmp_path, Log().export()), VAULT.key]
    assert "the whole history" in subprocess.check_output(command, text=True)
