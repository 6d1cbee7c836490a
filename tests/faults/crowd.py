"""Clients that seal, freeze and submit at once, and note all that they are told."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from tests.faults.ledger import BUDGET, Ledger
from tests.support.data import LABELS, predictions
from tests.support.processes import PATIENCE_SECONDS, wait_until
from tests.support.scenes import table

CLIENTS = 4
# Few enough that clients race for one spec and send known files, and enough to spend the budget.
_SPECS, _FILES, _TURNS_A_SET = 10, 9, 16


class GaveUp(Exception):
    pass


def sealing(name):
    settings = {"name": name, "metrics": ["accuracy"], "looks": BUDGET, "digits": "full"}
    return {
        "settings": json.dumps(settings).encode(),
        "labels": table(id=LABELS, y=LABELS.values()),
    }


def file_with(wrong):
    return table(id=LABELS, prediction=predictions(wrong).values())


class Crowd:
    """Each request goes to any of `urls`. `events` counts what became of them."""

    def __init__(self, urls, token, seed):
        self.ledger, self.events = Ledger(), Counter()
        self._urls, self._token, self._seed = urls, token, seed
        self._stop, self._counting, self._clients = threading.Event(), threading.Lock(), []

    def wait_for(self, event, more=1):
        goal = self.events[event] + more

        def is_reached():
            for client in self._clients:
                if client.done():
                    client.result()
            return self.events[event] >= goal

        wait_until(is_reached, f"{more} more of {event!r} after {self.events}")

    @contextmanager
    def at_work(self):
        self._stop.clear()
        with ThreadPoolExecutor(CLIENTS) as pool:
            self._clients = [pool.submit(self._work, number) for number in range(CLIENTS)]
            try:
                yield self
            finally:
                self._stop.set()
        for client in self._clients:
            client.result()

    def _count(self, event):
        with self._counting:
            self.events[event] += 1

    def _work(self, number):
        draw = random.Random(f"{self._seed}/{number}/{self.events['turn']}")
        headers = {"Authorization": f"Bearer {self._token}"}
        options = {"timeout": PATIENCE_SECONDS, "trust_env": False, "verify": False}
        with httpx.Client(headers=headers, **options) as client:
            while not self._stop.is_set():
                with suppress(GaveUp):
                    self._take_turn(client, draw)

    def _take_turn(self, client, draw):
        name = f"set-{self.events['turn'] // _TURNS_A_SET}"
        with self._counting:
            told = self.ledger[name]
        if not told.ids:
            reply = self._send(client, draw, "POST", "", files=sealing(name))
            told.ids.add(reply.raise_for_status().json()["id"])

        pipeline = {"pipeline": {"seed": draw.randrange(_SPECS)}}
        reply = self._send(client, draw, "POST", f"/{name}/specs", json=pipeline)
        told.specs.add(spec := reply.raise_for_status().json()["hash"])

        wrong, path = draw.randrange(_FILES), f"/{name}/submissions/{spec}?receipt=true"
        reply = self._send(client, draw, "PUT", path, content=file_with(wrong))
        expected = ("already_scored", "budget_spent")
        assert reply.is_success or reply.json()["code"] in expected, reply.text
        told.submissions.append((wrong, reply.status_code, reply.json()))
        self._count("turn")
        if reply.status_code == 201:
            self._count("score")

    def _send(self, client, draw, method, path, **request):
        """Mostly it is sent again until it is answered, but some clients never learn the end."""
        is_patient = draw.random() < 0.8
        while not self._stop.is_set():
            url = f"{draw.choice(self._urls)}/api/v1/test-sets{path}"
            try:
                reply = client.request(method, url, **request)
            except httpx.ConnectError:
                self._count("no server")
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                self._count("cut off")
                if not is_patient:
                    break
            else:
                if reply.status_code != 503:
                    assert not reply.is_server_error, reply.text
                    return reply
                self._count(reply.json()["code"])
            time.sleep(0.03)
        raise GaveUp
