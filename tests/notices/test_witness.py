"""A channel's notices hold the vault to its log."""

import json
import shutil
import zipfile

import pytest

import holdout
from holdout._proofs.channels import checkpoints_in
from holdout.protocol.checkpoints import VerifierKey
from holdout_service.testing import temporary_vault
from tests.notices.helpers import seal
from tests.support.data import score


def test_notices_are_read_as_people_save_them(admin, name, new_receiver, tmp_path):
    churn, other, hook, chat = (
        seal(admin, name),
        seal(admin, f"{name}-b"),
        *[new_receiver() for _ in "ab"],
    )
    for test_set in (churn, churn, other):
        test_set.notify(hook.url).test()
        test_set.notify(chat.url, format="slack").test()
    texts = [message["text"] for message in chat.taken]
    pasted = "".join(f"Holdout APP — 10:42\r\n{text.strip('`')}\r\n" for text in texts)
    export = json.dumps([{"type": "message", "text": text} for text in texts]).replace("/", "\\/")
    (tmp_path / "folder" / "ml").mkdir(parents=True)
    saved = {
        "lines.jsonl": b"\n".join(post.body for post in hook.posts),
        "sorted.json": json.dumps(hook.taken, indent=2, sort_keys=True).encode(),
        "pasted.txt": pasted.encode(),
        "notepad.txt": pasted.encode("utf-16"),
        "windows.txt": pasted.encode("cp1252"),
        "long.txt": b" " * (2**16 - 300) + pasted.encode(),
        "folder/ml/2031-05-01.json": export.encode(),
    }
    saved["mail.txt"] = "\n".join(
        f"{line[:72]}\n  {line[72:]}" for line in pasted.split("\n")
    ).encode()
    for file, content in saved.items():
        (tmp_path / file).write_bytes(content)
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("users.json", "[]")
        archive.writestr("ml/2031-05-01.json", export)

    key = VerifierKey.parse(admin.key())
    for file in (*saved, "folder", "export.zip"):
        found, notes = checkpoints_in([tmp_path / file], name, key)
        assert (len({checkpoint.size for checkpoint in found}), notes) == (2, []), file
    assert churn.witness(tmp_path / "export.zip", tmp_path / "lines.jsonl") == []

    altered = tmp_path / "altered.txt"
    altered.write_text(texts[0] + texts[1][:-40] + ")")
    assert [note.code for note in churn.witness(altered)] == ["unsigned_notices"]
    for text in (texts[2], texts[0].partition("\n\n")[0]):
        altered.write_text(text)
        with pytest.raises(holdout.VerificationFailed) as failed:
            churn.witness(altered)
        assert failed.value.document["cause"] == "no_notice"


@pytest.mark.heavy
def test_a_pasted_message_shows_that_a_look_was_undone(name, receiver, tmp_path, monkeypatch):
    data, copy = tmp_path / "data", tmp_path / "copy"
    with temporary_vault(data=data) as vault:
        seal(vault, name)
    shutil.copytree(data, copy)
    with temporary_vault(data=data, notice_hosts="127.0.0.1") as vault:
        score(churn := vault.test_set(name), 10)
        churn.notify(receiver.url, format="slack").test()
    (tmp_path / "pasted.txt").write_text(receiver.taken[0]["text"])

    monkeypatch.setenv("HOLDOUT_HOME", str(tmp_path / "a reviewer's"))
    with temporary_vault(data=copy) as rolled_back:
        churn = rolled_back.test_set(name)
        assert churn.witness() == []
        with pytest.raises(holdout.VerificationFailed) as failed:
            churn.witness(tmp_path / "pasted.txt")
    assert failed.value.document["cause"] == "rewritten"
