"""A damaged blob gives an error. It never gives a wrong score, and spends nothing."""

import json
import random
from contextlib import contextmanager
from itertools import count, product

import sqlalchemy as sa

from holdout_service.store.schema import Blob, BlobChunk
from tests.faults.crowd import file_with, sealing
from tests.faults.ledger import Ledger
from tests.faults.sizes import sizes
from tests.support.clients import http
from tests.support.data import LABELS
from tests.support.databases import behind_the_server
from tests.support.operating import operate
from tests.support.processes import forked_server
from tests.support.scenes import table

# Each part, and the requests that cannot be answered without it.
NEEDED_BY = {
    "ids": {"submit", "amend", "template", "inputs"},
    "answers": {"submit", "amend", "compare"},
    "inputs": {"amend", "inputs"},
    "predictions/everyone/1": {"amend", "compare"},
}


def flipped(sealed, _other, draw):
    at = draw.randrange(len(sealed))
    return sealed[:at] + bytes([sealed[at] ^ 1 << draw.randrange(8)]) + sealed[at + 1 :]


HARMS = {
    "a flipped bit": flipped,
    "cut short": lambda sealed, _, draw: sealed[: draw.randrange(len(sealed))],
    "zeros": lambda sealed, *_: bytes(len(sealed)),
    "emptied": lambda *_: b"",
    "another part in its place": lambda _, other, __: other,
    "deleted": lambda *_: None,
}


@contextmanager
def harmed(database, blob, harm, draw):
    def put(sealed):
        with behind_the_server(database) as connection:
            connection.execute(sa.delete(BlobChunk).where(BlobChunk.blob_id == blob_id))
            if sealed is not None:
                connection.execute(
                    sa.insert(BlobChunk).values(blob_id=blob_id, index=0, sealed=sealed)
                )

    with behind_the_server(database) as connection:
        blob_id = connection.scalar(sa.select(Blob.id).where(Blob.name == blob))
        named = sa.select(Blob.name, BlobChunk.sealed).join(BlobChunk)
        chunks = dict(connection.execute(named).all())
    second_look = f"{blob.partition('/')[0]}/predictions/everyone/2"
    put(harm(chunks[blob], chunks[second_look], draw))
    yield
    put(chunks[blob])


class Victim:
    """A set with two scores, and the requests that read its blobs."""

    def __init__(self, client, name, ledger):
        self._client, self._name, self._told, self._wrong = client, name, ledger[name], count(1)
        inputs = {"inputs": table(id=LABELS, x=range(len(LABELS)))}
        self.id = client.post("/test-sets", files=sealing(name) | inputs).json()["id"]
        self._told.ids.add(self.id)
        self._pair = {side: self.submit().json()["spec"] for side in "ab"}

    def _send(self, method, part, **request):
        return self._client.request(method, f"/test-sets/{self._name}/{part}", **request)

    def submit(self):
        wrong = next(self._wrong)
        spec = self._send("POST", "specs", json={"pipeline": {"wrong": wrong}}).json()["hash"]
        reply = self._send("PUT", f"submissions/{spec}?receipt=true", content=file_with(wrong))
        if reply.is_success:
            self._told.submissions.append((wrong, reply.status_code, reply.json()))
        return reply

    def amend(self):
        settings = json.dumps({"name": f"{self._name}-2", "reason": "a fix"}).encode()
        return self._send("POST", "amend", files={"settings": settings, "fixes": b"id,y\nr000,0\n"})

    def reads(self):
        return {
            "template": self._send("GET", "template"),
            "inputs": self._send("GET", "inputs"),
            "compare": self._send("POST", "comparisons", json=self._pair),
        }


@sizes(
    "cases", sqlite=list(zip(NEEDED_BY, HARMS, strict=False)), heavy=[*product(NEEDED_BY, HARMS)]
)
def test_damage_gives_an_error_and_a_repair_brings_all_back(database, tmp_path, cases):
    ledger, draw = Ledger(), random.Random(0)
    with (
        forked_server(tmp_path, database) as server,
        server.admin() as admin,
        http(admin) as client,
    ):
        for number, (part, harm) in enumerate(cases):
            victim = Victim(client, f"set-{number}", ledger)
            sound = {name: it.raise_for_status().content for name, it in victim.reads().items()}

            with harmed(database, f"{victim.id}/{part}", HARMS[harm], draw):
                replies = victim.reads() | {"submit": victim.submit(), "amend": victim.amend()}
                inspection = operate("check", data=server.data, database=database)

            failed = {name: it.json()["code"] for name, it in replies.items() if it.is_error}
            assert failed == dict.fromkeys(NEEDED_BY[part], "damaged"), (part, harm)
            assert all(replies[name].content == sound[name] for name in sound.keys() - failed)
            assert inspection.exit_code == 6, (part, harm)
            assert {name: it.content for name, it in victim.reads().items()} == sound
            assert victim.submit().status_code == 201

        print(ledger.check(server, tmp_path))
