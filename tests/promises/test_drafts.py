"""Labels and predictions are stored before a lock is taken, and kept only with a set or a look."""

import pytest
import sqlalchemy as sa

import holdout
from holdout_service.store import blobs
from holdout_service.store.schema import Blob, BlobChunk
from holdout_service.vault.sealing.serving import Tables
from tests.support.databases import behind_the_server

LABELS = ["cat", "dog"] * 50
CATS, DOGS = ["cat"] * 100, ["dog"] * 100


def chunks_by_blob(vault):
    query = sa.select(Blob.id, sa.func.count()).select_from(BlobChunk).outerjoin(Blob)
    with behind_the_server(vault.database) as connection:
        return dict(connection.execute(query.group_by(Blob.id)).all())


def test_only_a_new_look_keeps_its_predictions(vault, name, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 64)
    pets = vault.seal(name, LABELS, metrics=["accuracy"], looks=1)
    sealed = chunks_by_blob(vault)
    pets.submit(pets.freeze({"model": "first"}), CATS)
    scored = chunks_by_blob(vault)

    assert pets.submit(pets.freeze({"model": "known"}), CATS).look == 1
    with pytest.raises(holdout.BudgetSpent):
        pets.submit(pets.freeze({"model": "refused"}), DOGS)

    (kept,) = scored.keys() - sealed.keys()
    assert scored[kept] > 1
    assert chunks_by_blob(vault) == scored


def test_a_seal_that_loses_its_name_keeps_no_blob(vault, name, monkeypatch):
    store, stored = Tables.store, []

    def lose_the_race(tables, drafts):
        monkeypatch.undo()
        vault.seal(name, LABELS[::-1], metrics=["accuracy"])
        stored.append(chunks_by_blob(vault))
        return store(tables, drafts)

    monkeypatch.setattr(Tables, "store", lose_the_race)
    with pytest.raises(holdout.HoldoutError, check=lambda error: error.code == "conflict"):
        vault.seal(name, LABELS, metrics=["accuracy"])

    assert [chunks_by_blob(vault)] == stored
