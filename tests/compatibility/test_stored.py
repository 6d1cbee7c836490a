"""What an earlier version stored opens whole in this one."""

import gzip
import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import holdout
from tests.compatibility.keep import content
from tests.support.clients import http
from tests.support.databases import empty_database
from tests.support.operating import operate, serving

KEPT = sorted(Path(__file__).parent.glob("format-*"))
pytestmark = pytest.mark.parametrize("kept", KEPT, ids=lambda it: it.name)


def as_far_as(reply, recorded):
    """`reply` without the fields that have been added since, or the faults that were found."""
    if isinstance(reply, dict) and isinstance(recorded, dict):
        if faults := reply.get("faults"):
            reply = reply | {"notes": [note for note in reply["notes"] if note not in faults]}
        return {key: as_far_as(reply[key], it) for key, it in recorded.items() if key in reply}
    if isinstance(reply, list) and isinstance(recorded, list) and len(reply) == len(recorded):
        return list(map(as_far_as, reply, recorded))
    return reply


@pytest.mark.parametrize("opened_as", ["database", "backup on postgres"])
def test_a_vault_tells_the_same_and_goes_on(kept, opened_as, tmp_path):
    record = json.loads((kept / "record.json").read_text())
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(kept / name, tmp_path / name)
    with empty_database("sqlite" if opened_as == "database" else "postgres", tmp_path) as database:
        if opened_as == "database":
            (tmp_path / "vault.db").write_bytes(
                gzip.decompress((kept / "vault.db.gz").read_bytes())
            )
        else:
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
                {"new": 1}, b"id,y\na,1\nb,0\nc,1\nd,0", freeze=True
            )
            assert (new.look, new.scores["roc_auc"].value) == (2, 1)
            vault.test_set("binary").export(tmp_path / "later.json")
            holdout.verify(kept / "receipt.json", tmp_path / "later.json", key=vault.key())
        assert operate("check", data=tmp_path, database=database).exit_code == 0


def test_receipts_and_exports_verify_and_their_scores_recompute(kept, tmp_path):
    key = json.loads((kept / "record.json").read_text())["told"]["/key"]["key"]
    for name in ("receipt.json", "export.json"):
        assert holdout.verify(kept / name, key=key)
    checked = operate("check", kept / "export.json", "--key", key, data=tmp_path)
    assert checked.exit_code == 0, checked.output


def test_new_looks_on_an_old_set_follow_their_noise_and_all_looks_recompute(kept, tmp_path):
    record = json.loads((kept / "record.json").read_text())
    for name in ("vault.key", "admin.token"):
        shutil.copyfile(kept / name, tmp_path / name)
    (tmp_path / "vault.db").write_bytes(gzip.decompress((kept / "vault.db.gz").read_bytes()))
    with empty_database("sqlite", tmp_path) as database, serving(tmp_path, database) as vault:
        new = vault.test_set("regression").submit({"n": 1}, b"id,y\na,2\nb,7\nc,1", freeze=True)
        assert all(score.step for score in new.scores.values())

        for sent in record["sent"][:7]:
            test_set = vault.test_set(sent["test_set"])
            known = test_set.submit({"was": 1}, sent["file"].encode(), freeze=True)
            assert not any(score.step for score in known.scores.values())
            test_set.close()
            test_set.retire()
            export = test_set.export(tmp_path / f"{test_set.name}.json", labels=True)
            checked = operate("check", export, "--key", vault.key(), data=tmp_path)
            assert checked.exit_code == 0, checked.output
