"""A blob comes back whole, or not at all."""

import random
import secrets
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import delete, select, update

from holdout_service.messages import Refusal
from holdout_service.store import blobs
from holdout_service.store.database import Database
from holdout_service.store.schema import Blob, BlobChunk

KEY = bytes(range(32))


class Shelf:
    """A blob store, and its database."""

    def __init__(self, database):
        self.database, self.store = database, blobs.BlobStore(database)

    def write(self, name, pieces):
        with self.store.draft(KEY, pieces) as blob, self.database.write() as session:
            blobs.name_blob(session, KEY, blob, name)
        return blob

    def ids(self):
        with self.database.read() as session:
            return set(session.scalars(select(Blob.id).union(select(BlobChunk.blob_id))))


@pytest.fixture
def shelf(vault):
    with closing(Database(vault.database)) as database:
        yield Shelf(database)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10)


def is_damaged(refusal):
    return refusal.code == "damaged"


@pytest.mark.parametrize("large_bytes", [0, 100], ids=["chunk by chunk", "at once"])
def test_any_pieces_come_back_joined(shelf, name, small_chunks, monkeypatch, large_bytes):
    monkeypatch.setattr(blobs, "LARGE_BYTES", large_bytes)
    rng = random.Random(large_bytes)
    for case in range(15):
        sizes = [rng.choice([0, 1, 9, 10, 11, 20, 35]) for _ in range(rng.randrange(4))]
        pieces = [rng.randbytes(size) for size in sizes]
        shelf.write(f"{name}{case}", pieces)
        with shelf.database.read() as session:
            assert shelf.store.read(session, KEY, f"{name}{case}") == b"".join(pieces)


def test_chunks_are_4_mib_of_aes_gcm_bound_to_their_place(shelf, name):
    content = secrets.token_bytes(4 * 2**20 + 5)
    blob = shelf.write(name, [content])

    query = select(BlobChunk.sealed).where(BlobChunk.blob_id == blob).order_by(BlobChunk.index)
    with shelf.database.read() as session:
        first, last = session.scalars(query)
    assert AESGCM(KEY).decrypt(first[:12], first[12:], f"{blob}/0/more".encode()) == content[:-5]
    assert AESGCM(KEY).decrypt(last[:12], last[12:], f"{blob}/1/last".encode()) == content[-5:]
    assert first[:12] != last[:12]


def at(blob, index):
    return (BlobChunk.blob_id == blob) & (BlobChunk.index == index)


def test_no_chunk_can_be_changed_moved_or_dropped(shelf, name, small_chunks):
    a, b = (shelf.write(name + letter, [bytes(30)]) for letter in "ab")
    with shelf.database.write() as session:
        sealed = {
            (it.blob_id, it.index): it.sealed
            for it in session.scalars(select(BlobChunk).where(BlobChunk.blob_id.in_([a, b])))
        }
        middle = sealed[a, 1]
        stand_ins = [sealed[a, 0], sealed[b, 1], middle[:-1] + bytes([middle[-1] ^ 1]), b""]
        harms = [update(BlobChunk).where(at(a, 1)).values(sealed=it) for it in stand_ins]
        harms += [update(BlobChunk).where(at(a, 1)).values(sealed=middle * 99)]
        harms += [delete(BlobChunk).where(at(a, index)) for index in range(3)]
        harms += [delete(BlobChunk).where(BlobChunk.blob_id == a)]

        for harm in harms:
            savepoint = session.begin_nested()
            session.execute(harm)
            with pytest.raises(Refusal, check=is_damaged):
                shelf.store.read(session, KEY, f"{name}a")
            savepoint.rollback()

        assert shelf.store.read(session, KEY, f"{name}a") == bytes(30)
        with pytest.raises(Refusal, check=is_damaged):
            shelf.store.read(session, bytes(32), f"{name}a")


def test_a_name_cannot_be_moved_to_another_blob(shelf, name):
    a, b = (shelf.write(name + letter, [letter.encode()]) for letter in "ab")
    with shelf.database.write() as session:
        tag = session.scalar(select(Blob.name_tag).where(Blob.id == a))
        session.execute(update(Blob).where(Blob.id == a).values(name=None))
        session.execute(update(Blob).where(Blob.id == b).values(name=f"{name}a", name_tag=tag))

        with pytest.raises(Refusal, check=is_damaged):
            shelf.store.read(session, KEY, f"{name}a")
        session.rollback()


def test_a_draft_that_a_crash_left_goes_after_a_day(shelf, name):
    named, now = shelf.write(name, [b"kept"]), datetime.now(UTC)
    with shelf.database.write() as session:
        old, in_use = (shelf.store.create(session, 9) for _ in range(2))
        for blob, hours in ((named, 99), (old.id, 25), (in_use.id, 23)):
            created_at = now - timedelta(hours=hours)
            session.execute(update(Blob).where(Blob.id == blob).values(created_at=created_at))
    for index in range(9):
        shelf.store.put_chunk(KEY, old, index, b"x", is_last=False)

    shelf.store.sweep()

    assert shelf.ids() & {named, old.id, in_use.id} == {named, in_use.id}
    with pytest.raises(Refusal):
        shelf.store.put_chunk(KEY, old, 9, b"x", is_last=True)
