"""A blob comes back whole, or not at all."""

import random
import secrets
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import delete, select, update

from holdout_service.messages import Refusal
from holdout_service.store import blobs
from holdout_service.store.database import Database
from holdout_service.store.schema import Blob, BlobChunk

KEY = bytes(range(32))


@pytest.fixture
def session(vault):
    with closing(Database(vault.database)) as database, database.write() as session:
        yield session
        session.rollback()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


def is_damaged(refusal):
    return refusal.code == "damaged"


def test_any_pieces_come_back_joined(session, small_chunks):
    rng = random.Random(0)
    for case in range(60):
        sizes = [rng.choice([0, 1, 9, 10, 11, 20, 35]) for _ in range(rng.randrange(4))]
        pieces = [rng.randbytes(size) for size in sizes]
        blobs.write_blob(session, KEY, f"b{case}", pieces)
        assert blobs.read_blob(session, KEY, f"b{case}") == b"".join(pieces)


def test_chunks_are_4_mib_of_aes_gcm_bound_to_their_place(session):
    content = secrets.token_bytes(4 * 2**20 + 5)
    blob = blobs.write_blob(session, KEY, "b", [content])

    query = select(BlobChunk.sealed).where(BlobChunk.blob_id == blob).order_by(BlobChunk.index)
    first, last = session.scalars(query)
    assert AESGCM(KEY).decrypt(first[:12], first[12:], f"{blob}/0/more".encode()) == content[:-5]
    assert AESGCM(KEY).decrypt(last[:12], last[12:], f"{blob}/1/last".encode()) == content[-5:]
    assert first[:12] != last[:12]


def at(blob, index):
    return (BlobChunk.blob_id == blob) & (BlobChunk.index == index)


def test_no_chunk_can_be_changed_moved_or_dropped(session, small_chunks):
    a, b = (blobs.write_blob(session, KEY, name, [bytes(30)]) for name in "ab")
    sealed = {
        (it.blob_id, it.index): it.sealed
        for it in session.scalars(select(BlobChunk).where(BlobChunk.blob_id.in_([a, b])))
    }
    middle = sealed[a, 1]
    stand_ins = [sealed[a, 0], sealed[b, 1], middle[:-1] + bytes([middle[-1] ^ 1]), b""]
    harms = [update(BlobChunk).where(at(a, 1)).values(sealed=it) for it in stand_ins]
    harms += [delete(BlobChunk).where(at(a, index)) for index in range(3)]
    harms += [delete(BlobChunk).where(BlobChunk.blob_id == a)]

    for harm in harms:
        savepoint = session.begin_nested()
        session.execute(harm)
        with pytest.raises(Refusal, check=is_damaged):
            blobs.read_blob(session, KEY, "a")
        savepoint.rollback()

    assert blobs.read_blob(session, KEY, "a") == bytes(30)
    with pytest.raises(Refusal, check=is_damaged):
        blobs.read_blob(session, bytes(32), "a")


def test_a_name_cannot_be_moved_to_another_blob(session):
    a, b = (blobs.write_blob(session, KEY, name, [name.encode()]) for name in "ab")
    tag = session.scalar(select(Blob.name_tag).where(Blob.id == a))
    session.execute(update(Blob).where(Blob.id == a).values(name=None))
    session.execute(update(Blob).where(Blob.id == b).values(name="a", name_tag=tag))

    with pytest.raises(Refusal, check=is_damaged):
        blobs.read_blob(session, KEY, "a")
