"""History cannot be rewritten unseen by anyone who kept a receipt or a checkpoint."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import sqlalchemy as sa

import holdout
from holdout._client.login import home
from holdout._proofs.pins import forget_vault, read_key
from holdout_service.store.schema import Entry, Look, Submission
from tests.proofs import tampering
from tests.support.data import LABELS, predictions, score
from tests.support.databases import KINDS
from tests.support.messages import codes, refused_with


@pytest.fixture
def database(own_vault):
    return own_vault.database


def kept(pattern="*/*"):
    return list((home() / "checkpoints").glob(f"*/{pattern}"))


@pytest.mark.parametrize("own_vault", KINDS, indirect=True)
def test_a_rewritten_log_is_noticed(churn, database, tmp_path, monkeypatch, own_vault):
    receipt = score(churn, 30).receipt.save(tmp_path / "receipt.json")
    (tmp_path / "checkpoint").write_bytes(churn.checkpoint().encode())
    tampering.improve_first_score(database, own_vault.data, rehash=True)

    with refused_with(holdout.VerificationFailed, cause="rewritten") as failure:
        score(churn, 20)
    result = pickle.loads(pickle.dumps(failure.value)).result
    assert (result.look, result.scores["accuracy"].value) == (2, 0.8)
    assert result.receipt is not None
    with pytest.raises(holdout.VerificationFailed):  # A fork is not forgiven by being reported.
        churn.witness()

    # To someone who kept nothing, the new history looks sound.
    monkeypatch.setenv("HOLDOUT_HOME", str(tmp_path / "reviewer"))
    export = churn.export(tmp_path / "export.json")
    holdout.verify(export)
    assert churn.witness() == []
    for earlier in (receipt, tmp_path / "checkpoint"):
        with refused_with(holdout.VerificationFailed, cause="rewritten"):
            holdout.verify(earlier, export)
        with refused_with(holdout.VerificationFailed, cause="rewritten"):
            churn.witness(earlier)


def test_an_entry_edited_under_its_old_hashes_is_noticed(churn, own_vault, database, tmp_path):
    receipt = score(churn, 30).receipt.save(tmp_path / "receipt.json")
    tampering.improve_first_score(database, own_vault.data, rehash=False)

    with refused_with(holdout.VerificationFailed, check="root"):
        holdout.verify(receipt, churn.export(tmp_path / "export.json"))
    with refused_with(holdout.VerificationFailed, check="root"):
        score(churn, 30)


def test_a_result_that_is_not_the_logged_one_is_noticed(churn, own_vault, database):
    score(churn, 30)
    better = {"accuracy": {"value": 1.0, "low": 1.0, "high": 1.0}}
    tampering.run(database, sa.update(Look).values(scores=better), data=own_vault.data)
    with refused_with(holdout.VerificationFailed, cause="other_result"):
        score(churn, 30)


def test_a_second_score_bought_by_deleting_the_first_is_noticed(churn, database, tmp_path):
    spec = churn.freeze({"model": "lucky"})
    first = churn.submit(spec, predictions(30)).receipt.save(tmp_path / "first.json")
    tampering.run(database, sa.delete(Submission))
    second = churn.submit(spec, predictions(10)).receipt.save(tmp_path / "second.json")

    with refused_with(holdout.VerificationFailed, check="once"):
        holdout.verify(churn.export(tmp_path / "export.json"))
    with pytest.raises(holdout.VerificationFailed, match="twice"):
        holdout.verify(first, second)


def test_deleted_entries_are_noticed_and_cost_no_result(churn, database):
    score(churn, 30)
    tampering.run(database, sa.delete(Entry).where(Entry.index < 4))
    with refused_with(holdout.VerificationFailed, cause="damaged_log") as failure:
        score(churn, 20)
    assert failure.value.result.scores["accuracy"].value == 0.8


@pytest.mark.parametrize("reads_since", [0, 9], ids=["still shorter", "grown again"])
def test_a_rollback_is_noticed(churn, database, tmp_path, reads_since):
    score(churn, 30)
    copy = tampering.copy_of(database)
    score(churn, 25)
    receipt = score(churn, 20).receipt.save(tmp_path / "receipt.json")
    tampering.roll_back(database, copy)
    for _ in range(reads_since):
        churn.refresh()

    with refused_with(holdout.VerificationFailed, cause="rewritten") as failure:
        score(churn, 10)
    assert failure.value.result.look == 2
    with refused_with(holdout.VerificationFailed, cause="rewritten"):
        score(churn, 30)  # even by a replay from before the copy
    with refused_with(holdout.VerificationFailed, check="one_history") as failure:
        holdout.verify(receipt, churn.export(tmp_path / "export.json"))
    assert failure.value.document["cause"] in ("rewritten", "short_export")


def test_a_logged_restore_is_explained_once(churn, database, tmp_path):
    survivor = score(churn, 30).receipt.save(tmp_path / "survivor.json")
    copy = tampering.copy_of(database)
    lost = score(churn, 20).receipt.save(tmp_path / "lost.json")
    tampering.restore(database, copy)

    [note] = (it for it in score(churn, 30).notes if it.code == "restored")
    assert "restored from a backup" in note.message
    assert "restored" not in codes(score(churn, 10))
    export = churn.export(tmp_path / "export.json")
    assert "restored from a backup" in str(holdout.verify(survivor, export))
    for evidence in (lost, *kept("*-before-restore/*")):
        with refused_with(holdout.VerificationFailed, cause="restored"):
            holdout.verify(evidence, export)
    assert [note.code for note in churn.witness(lost)] == ["restored"]

    tampering.roll_back(database, copy)
    with refused_with(holdout.VerificationFailed, cause="restore_undone"):
        churn.witness()


def test_a_restore_that_lost_nothing_seen_needs_no_note(churn, database):
    score(churn, 30)
    tampering.restore(database, tampering.copy_of(database))
    assert "restored" not in codes(score(churn, 20))


def test_a_restore_does_not_excuse_a_rewrite_before_it(churn, own_vault, database):
    score(churn, 30)
    tampering.improve_first_score(database, own_vault.data, rehash=True)
    tampering.restore(database, tampering.copy_of(database))
    with refused_with(holdout.VerificationFailed, cause="rewritten"):
        score(churn, 20)


def test_a_set_sealed_anew_under_its_name_is_noticed(own_vault, database):
    copy = tampering.copy_of(database)
    score(own_vault.seal("churn", LABELS), 30)
    tampering.roll_back(database, copy)
    with refused_with(holdout.VerificationFailed, cause="other_log"):
        score(own_vault.seal("churn", LABELS), 20)


def test_a_later_version_asks_for_an_upgrade_and_is_no_cover_for_a_fork(
    churn, own_vault, database, tmp_path, monkeypatch
):
    score(churn, 30)
    tampering.as_a_later_version(database, own_vault.data)
    with refused_with(holdout.VerificationFailed, cause="rewritten"):
        score(churn, 30)

    monkeypatch.setenv("HOLDOUT_HOME", str(tmp_path / "a home that kept nothing"))
    result = score(churn, 30)
    assert (result.scores["accuracy"].value, "upgrade_needed" in codes(result)) == (0.7, True)
    with pytest.raises(holdout.HoldoutError) as error:
        churn.receipt(result.spec)
    assert (type(error.value), error.value.code) == (holdout.HoldoutError, "upgrade_needed")
    assert "upgrade_needed" not in codes(score(churn, 20))
    assert churn.witness() == []


def test_a_vault_that_gives_no_proof_costs_no_result(sqlite_vault, name, monkeypatch):
    def without_proofs(transport, request, send=httpx.HTTPTransport.handle_request):
        if request.url.path.endswith("/consistency"):
            raise httpx.ConnectError("No answer.")
        return send(transport, request)

    score(sqlite_vault.seal(name, LABELS), 30)
    before = kept()
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", without_proofs)
    with holdout.Vault(sqlite_vault.url, sqlite_vault.token, retries=0) as impatient:
        assert "unwitnessed" in codes(score(impatient.test_set(name), 20))
    assert kept() == before


def test_a_home_that_cannot_be_written_costs_no_result(
    churn, database, tmp_path, monkeypatch, caplog
):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("HOLDOUT_HOME", str(tmp_path / "a file" / "home"))
    copy = tampering.copy_of(database)
    assert [score(churn, wrong).look for wrong in (30, 20)] == [1, 2]
    assert caplog.text.count("Cannot write to") == 1

    tampering.roll_back(database, copy)
    with pytest.raises(holdout.VerificationFailed):
        score(churn, 10)


def test_racing_submissions_leave_the_latest_checkpoint(sqlite_vault, name):
    test_set = sqlite_vault.seal(name, LABELS)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda wrong: score(test_set, wrong), range(10)))
    assert not any("unwitnessed" in codes(result) for result in results)
    sizes = [holdout.verify(it).raw["files"][0]["size"] for it in kept()]
    assert max(sizes) == max(result.raw["entry"] for result in results) + 1


def test_a_vault_can_be_forgotten(sqlite_vault, name):
    score(sqlite_vault.seal(name, LABELS), 1)
    forget_vault(read_key(sqlite_vault.key()))
    assert [it for it in home().rglob("*") if it.is_file()] == []


WORKER = """
import sys, holdout
test_set, worker = holdout.Vault().test_set(sys.argv[1]), int(sys.argv[2])
for wrong in range(3 * worker, 3 * worker + 3):
    result = test_set.submit(test_set.freeze({"wrong": wrong}), [0.5 + wrong] * 50)
    assert result.receipt and "unwitnessed" not in [note.code for note in result.notes]
"""


@pytest.mark.heavy
def test_eight_processes_share_a_home(sqlite_vault, name, monkeypatch):
    labels = [row * 19 % 50 / 7 for row in range(50)]
    test_set = sqlite_vault.seal(name, labels, metrics=["mae"], looks=24)
    monkeypatch.setenv("HOLDOUT_URL", sqlite_vault.url)
    monkeypatch.setenv("HOLDOUT_TOKEN", sqlite_vault.token)
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, name, str(it)]) for it in range(8)]
    assert [worker.wait(120) for worker in workers] == [0] * 8

    last = max(entry["index"] for entry in test_set.log(action="submit"))
    assert max(holdout.verify(it).raw["files"][0]["size"] for it in kept()) == last + 1
    test_set.witness()
    assert len(kept()) == 1
