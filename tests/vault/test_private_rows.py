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
from unittest.mock import patch

import pytest

from holdout_service import web
from holdout_service.testing import temporary_vault
from tests.support.routes import Route, api_routes
from tests.support.scenes import ROLES, Scene, numbers, table
from tests.support.walker import require_all_answered, walk

PAIRS = 60
_RANDOM = re.compile(
    r"holdout_[\w-]{43}|[\w+/]{40,}=*"  # tokens, keys and signatures
    r"|\b[0-9a-f]{8}\b|[0-9a-f]{12,}|127\.0\.0\.1:\d+"  # suffixes, ids, hashes and ports
    r"|\d{4}-\d\d-\d\d|\d\d? [A-Z][a-z]{2} \d{4}"  # days
    r"|just now|\d+ \w+ ago"
    r"|(?<!\d)\d\d:\d\d(:\d\d(\.\d+)?)?"  # times
)


class Twin(Scene):
    """Rows come in pairs with one prediction. One row of each is public, with the same label."""

    def __init__(self, admin, side, **settings):
        draw, favourite = random.Random(0), numbers(PAIRS, ("first", "rival-first")[side])
        self.rows = []
        for public, sent in zip(numbers(PAIRS, "labels"), favourite, strict=True):
            pair = [(public, "Public"), (round(sent + draw.uniform(1, 9) + side, 3), "Private")]
            self.rows += pair if draw.getrandbits(1) == side else pair[::-1]
        # It takes the disqualifying, so that the submitter and the rival stay ranked.
        self.cheat = admin.users.add("cheat")["name"]
        super().__init__(admin, numbers(2 * PAIRS, "of other sets"), competition=True, **settings)
        self.act("custodian", "POST", "grants", json={"who": self.cheat, "role": "submitter"})

    def _create(self, path, parts, **settings):
        if settings.get("name") != self.name:
            return super()._create(path, parts, **settings)
        labels, usage = zip(*self.rows, strict=True)
        with patch.dict(self._files, labels=table(id=self.ids, y=labels, usage=usage)):
            return super()._create(path, parts, **settings, target="y", private="usage")

    def predictions(self, seed, rows=None):
        in_pairs = [number for number in numbers(PAIRS, seed) for _ in "ab"]
        return table(id=self.ids[:rows], prediction=in_pairs[:rows])

    def known(self, route):
        return super().known(route) | {"entrant": self.cheat}

    def sign_in(self):
        """Give each role's client the cookie of the pages, beside its token."""
        for role, token in self.tokens.items():
            if token and role in self.clients:
                client = self.clients[role]
                form = {"token": token, "csrf": form_token(client, "/sign-in")}
                assert client.post("/sign-in", data=form).is_redirect


def form_token(client, page):
    found = re.search(r'name="csrf" value="(\w+)"', client.get(page).text)
    return found and found[1]


def page_routes():
    routes = (route for router in web.ROUTERS for route in router.routes)
    return [Route("GET", route.path) for route in routes if "GET" in route.methods]


def compared_on_a_page(scene):
    for client in scene.clients.values():
        form = {"against": "second", "csrf": form_token(client, "/account")}
        yield told(client.post(f"/sets/{scene.name}/specs/first/comparisons", data=form))


def told(response):
    """All of a reply but what is random in any vault."""
    content = response.content
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    return response.status_code, *re.split("[,\n]", _RANDOM.sub("*", content.decode("latin-1")))


@contextmanager
def twin(side, release):
    with temporary_vault(rate_limit=0) as admin, Twin(admin, side, release=release) as scene:
        scene.sign_in()
        yield scene


@pytest.mark.parametrize(
    ("release", "stages"),
    [
        pytest.param("now", ("open",), id="while open"),
        *(
            pytest.param(release, ("open", "closed"), marks=pytest.mark.heavy, id=release)
            for release in ("now", "ladder", "deferred")
        ),
    ],
)
def test_no_reply_before_the_reveal_depends_on_the_private_rows(release, stages, monkeypatch):
    # Or failed logins would be logged at another moment in each vault.
    monkeypatch.setattr("holdout_service.app.FLUSH_SECONDS", 86400)
    # Or each vault's key would draw other training rows.
    monkeypatch.setattr("holdout_service.vault.sealing.seeds.fingerprint", lambda *_: b"same")
    with twin(0, release) as one, twin(1, release) as other:
        assert all(a[1] != b[1] for a, b in zip(one.rows, other.rows, strict=True))
        assert list(map(told, one.replies)) == list(map(told, other.replies))

        routes, visits = api_routes(one.url) + page_routes(), []
        # It has timings. tests/ops holds it to counts of requests.
        routes = [route for route in routes if route.path != "/metrics"]
        # The form for an amendment is refused once the API has made one.
        routes.sort(key=lambda route: route.path != "/sets/{name}/amend")
        routes = [route for route in routes if "/subscriptions" not in route.path]  # tests/notices
        if release == "ladder":  # It takes no plans.
            routes = [route for route in routes if "/plans" not in route.path]
        # The quick walk leaves out those who are only refused, and the second submitter.
        few = ("admin", "runner", "reviewer", "submitter", "custodian")
        roles = ROLES if "closed" in stages else few
        walks = (
            walk(scene, routes, clients={it: scene.clients[it] for it in roles}, stages=stages)
            for scene in (one, other)
        )
        for visit, twins_visit in zip(*walks, strict=True):
            assert told(visit.response) == told(twins_visit.response), str(visit)
            visits.append(visit)
        # Labels wait for retirement, and only `now` releases two scores to compare.
        refusing = {"labels", None if release == "now" else "comparisons"}
        require_all_answered([it for it in visits if it.route.word not in refusing])
        pages = [list(compared_on_a_page(scene)) for scene in (one, other)]
        assert pages[0] == pages[1]
        assert (200 in [status for status, *_ in pages[0]]) == (release == "now")

        leaders = []
        for scene in (one, other):
            for step in ("close", "reveal"):
                scene.act("custodian", "POST", step)
            leaders.append(scene.act("reviewer", "GET", "leaderboard")["items"][0]["entrant"])
        assert leaders == [one.users["submitter"], other.users["rival"]]
