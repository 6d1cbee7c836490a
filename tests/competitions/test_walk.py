"""Before the reveal, no route tells any role anything of the private rows.

Two vaults hold competitions whose public rows score alike. Other rows are private in each, and
their labels favour another entrant. So a private score, an order by one or a mark of a private
row would make some reply differ between the two.
"""

import io
import random
import re
import zipfile
from contextlib import contextmanager

import pytest

from holdout_service.testing import temporary_vault
from tests.support.routes import api_routes
from tests.support.scenes import Scene, numbers, table
from tests.support.walker import require_all_answered, walk

PAIRS = 60
_RANDOM = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"  # times
    r"|\b[0-9a-f]{8}\b|[0-9a-f]{12,}"  # suffixes, ids and hashes
    r"|holdout_[\w-]{43}|[\w+/]{40,}=*"  # tokens, keys and signatures
)


class Twin(Scene):
    """Rows come in pairs with one prediction. One row of each is public, with the same label."""

    def __init__(self, admin, side, **settings):
        draw, favourite = random.Random(0), numbers(PAIRS, ("second", "rival-first")[side])
        self.usage, labels = [], []
        for public, sent in zip(numbers(PAIRS, "labels"), favourite, strict=True):
            pair = [("Public", public), ("Private", round(sent + draw.uniform(1, 9) + side, 3))]
            for usage, label in pair[:: 1 if draw.getrandbits(1) == side else -1]:
                self.usage.append(usage), labels.append(label)
        # It takes the disqualifying, so that the submitter and the rival stay ranked.
        self.cheat = admin.users.add("cheat")["name"]
        super().__init__(admin, labels, competition=True, private="usage", **settings)

    def _set_up(self, settings):
        super()._set_up(settings | {"target": "y"})
        self.act("custodian", "POST", "grants", json={"who": self.cheat, "role": "submitter"})

    def predictions(self, seed):
        return table(id=self.ids, prediction=[it for it in numbers(PAIRS, seed) for _ in "ab"])

    def known(self, route):
        return super().known(route) | {"entrant": self.cheat}

    def file(self, name):
        is_sealing = name == "labels" and not self.replies
        if is_sealing:
            return table(id=self.ids, y=self.labels, usage=self.usage)
        return (
            table(id=self.ids, y=numbers(2 * PAIRS, "any"))
            if name == "labels"
            else super().file(name)
        )


def told(response):
    """All of a reply but what is random in any vault."""
    content = response.content
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    return response.status_code, _RANDOM.sub("*", content.decode("latin-1"))


@contextmanager
def twin(side, release):
    with temporary_vault(rate_limit=0) as admin, Twin(admin, side, release=release) as scene:
        yield scene


@pytest.mark.parametrize(
    "release",
    ["now", *(pytest.param(it, marks=pytest.mark.heavy) for it in ("ladder", "deferred"))],
)
def test_no_reply_before_the_reveal_depends_on_the_private_rows(release):
    with twin(0, release) as one, twin(1, release) as other:
        assert all(a != b for a, b in zip(one.usage, other.usage, strict=True))
        assert list(map(told, one.replies)) == list(map(told, other.replies))

        routes, visits = api_routes(one.url), []
        walks = (walk(scene, routes, stages=("open", "closed")) for scene in (one, other))
        for visit, twins_visit in zip(*walks, strict=True):
            assert told(visit.response) == told(twins_visit.response), visit
            visits.append(visit)
        require_all_answered([it for it in visits if it.route.word != "labels"])

        leaders = []
        for scene in (one, other):
            scene.act("custodian", "POST", "reveal")
            leaders.append(scene.act("reviewer", "GET", "leaderboard")["items"][0]["entrant"])
        assert leaders == [one.users["submitter"], other.users["rival"]]
