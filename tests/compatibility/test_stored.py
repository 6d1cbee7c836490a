"""What an earlier version stored opens whole in this one."""

import gzip
import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import holdout
from tests.compatibility.keep import TASKS, content
from tests.support.clients import http
from tests.support.databases import empty_database
from tests.support.operating import operate, serving
from tests.support.stand_ins import User

KEPT = sorted(Path(__file__).parent.glob("format-*"))
each_format = pytest.mark.parametrize("kept", KEPT, ids=lambda it: it.name)


def unpack(kept, data, database=True):
    """Make a data folder of it, and return its record."""
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(kept / name, data / name)
    if database:
        (data / "vault.db").write_bytes(gzip.decompress((kept / "vault.db.gz").read_bytes()))
    return json.loads((kept / "record.json").read_text())


def as_far_as(reply, recorded):
    """`reply` without the fields that have been added since, or the faults that were found."""
    if isinstance(reply, dict) and isinstance(recorded, dict):
        if faults := reply.get("faults"):
            reply = reply | {"notes": [note for note in reply["notes"] if note not in faults]}
        return {key: as_far_as(reply[key], it) for key, it in recorded.items() if key in reply}
    if isinstance(reply, list) and isinstance(recorded, list) and len(reply) == len(recorded):
        return list(map(as_far_as, reply, recorded))
    return reply


@each_format
@pytest.mark.parametrize("opened_as", ["database", "backup on postgres"])
def test_a_vault_tells_the_same_and_goes_on(kept, opened_as, tmp_path):
    record = unpack(kept, tmp_path, database=opened_as == "database")
    with empty_database("sqlite" if opened_as == "database" else "postgres", tmp_path) as database:
        if opened_as != "database":
            restored = operate("restore", kept / "vault.backup", data=tmp_path, database=database)
            assert restored.exit_code == 0, restored.output

        # Some replies, such as the looks left today, hold only for the day of the record.
        then = datetime.fromisoformat(record["told"]["/test-sets/cup"]["retired_at"])
        clock = {"clock": lambda: then + timedelta(seconds=1)}
        with serving(tmp_path, database, **clock) as vault, http(vault) as api:
            for path, recorded in record["told"].items():
                assert as_far_as(content(api.get(path)), recorded) == recorded, path
            for sent in record["sent"]:
                test_set, file = vault.test_set(sent["test_set"]), sent["file"].encode()
                first = test_set.submit(sent["pipeline"], file)
                renamed = test_set.submit({"was": sent["pipeline"]}, file, freeze=True)
                assert (first.replayed, renamed.look) == (True, first.look)
            new = vault.test_set("binary").submit(
                {"new": 1}, b"id,y\na,.9\nb,.2\nc,.8\nd,.1", freeze=True
            )
            assert (new.look, new.scores["roc_auc"].value) == (2, 1)
            vault.test_set("binary").export(tmp_path / "later.json")
            holdout.verify(kept / "receipt.json", tmp_path / "later.json", key=vault.key())
        assert operate("check", data=tmp_path, database=database).exit_code == 0


@each_format
def test_receipts_and_exports_verify_and_their_scores_recompute(kept, tmp_path):
    key = json.loads((kept / "record.json").read_text())["told"]["/key"]["key"]
    for proof in set(kept.glob("*.json")) - {kept / "record.json"}:
        assert holdout.verify(proof, key=key)
    checked = operate("check", kept / "export.json", "--key", key, data=tmp_path)
    assert checked.exit_code == 0, checked.output


@each_format
def test_new_looks_on_an_old_set_follow_their_noise_and_all_looks_recompute(kept, tmp_path):
    record = unpack(kept, tmp_path)
    with empty_database("sqlite", tmp_path) as database, serving(tmp_path, database) as vault:
        new = vault.test_set("regression").submit({"n": 1}, b"id,y\na,2\nb,7\nc,1", freeze=True)
        assert all(score.step for score in new.scores.values())

        for sent in (it for it in record["sent"] if it["test_set"] in TASKS):
            test_set = vault.test_set(sent["test_set"])
            known = test_set.submit({"was": 1}, sent["file"].encode(), freeze=True)
            assert known.look == 1
            if kept.name == "format-1":  # It had no steps.
                assert not any(score.step for score in known.scores.values())
            test_set.close()
            test_set.retire()
            export = test_set.export(tmp_path / f"{test_set.name}.json", labels=True)
            checked = operate("check", export, "--key", vault.key(), data=tmp_path)
            assert checked.exit_code == 0, checked.output


@pytest.mark.parametrize("kept", KEPT[1:], ids=lambda it: it.name)
def test_a_queued_job_runs_and_a_gate_judges_by_its_stored_rule(kept, tmp_path):
    unpack(kept, tmp_path)
    with serving(tmp_path) as vault:
        token = vault.tokens.create(user="box-hidden")["token"]
        with holdout.Vault(vault.url, token) as box, http(box) as api:
            assert User(api, "box-hidden", "hidden").lease().finish(0.5)["state"] == "scored"

        gated = vault.test_set("gated")
        assert [it.on for it in gated.subscriptions()] == [["reveal"]]
        gated.submit({"all": 1}, dict.fromkeys(gated.template()["id"], 1), freeze=True)
        verdict = gated.gate({"all": 1})
        assert (verdict.passed, verdict.candidates) == (False, 2)
