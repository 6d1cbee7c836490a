"""The vault's promises, on every page and form, for every role."""

import re

import pytest

from holdout_service.app import create_app
from holdout_service.settings import Settings
from holdout_service.web.guard import PageRoute
from tests.support.databases import failing_inserts
from tests.support.logs import MONITORING, UNLOGGED, fault_in, watching
from tests.support.markers import (
    assert_nothing_left_behind,
    marked_labels,
    tells_marker,
    watched_server,
)
from tests.support.routes import drafts
from tests.support.walker import STAGES, require_all_answered, walk
from tests.web.walking import PageScene, page_routes

COMPETITION = {"competition": True, "private": 0.5}


def with_a_set(routes):
    return [it for it in routes if "name" in it.placeholders]


@pytest.mark.parametrize("kind", ["sqlite", pytest.param("postgres", marks=pytest.mark.heavy)])
def test_every_page_is_logged_and_none_tells_a_label(kind, tmp_path):
    """The labels are more than the 1 MiB that Starlette's form parser would keep in memory."""
    routes, visits, faults = page_routes(), [], []
    with (
        watched_server(kind, tmp_path) as server,
        server.admin() as admin,
        watching(server.database) as watch,
        PageScene(admin, marked_labels(5500), id_width=190, **COMPETITION) as scene,
    ):
        assert len(scene.file("labels")) > 2**20
        send = scene.sender(watch)
        again = () if kind == "sqlite" else STAGES
        for visit in walk(scene, routes, clients=scene.visitors, send=send, again=again):
            visits.append(visit)
            if fault := fault_in(visit, watch.entries, scene.users[visit.role]):
                faults.append(f"{visit}: {fault}")
        reads = [it for it in with_a_set(routes) if it.method == "GET"]
        custodian = {"custodian": scene.visitors["custodian"]}
        visits += walk(scene, reads, clients=custodian, send=scene.sender(), stages=["retired"])
        assert_nothing_left_behind(server)

    require_all_answered(visits, routes)
    assert faults == []
    assert [str(it) for it in visits if it.response.is_server_error] == []
    telling = {(it.route.word, it.role, it.stage) for it in visits if tells_marker(it.response)}
    assert telling == {(word, "custodian", "retired") for word in ("labels", "export")}
    policies = {it.response.headers["content-security-policy"] for it in visits}
    assert all("default-src 'none'" in it and "unsafe" not in it for it in policies)
    assert {it.response.headers["cache-control"] for it in visits} == {"no-store"}


def test_no_page_shows_a_withheld_score(sqlite_vault):
    """The same search finds the scores after the reveal."""

    def send(request, _role, visitor):
        # Or the walk's own entries would push the scores off the log's first page.
        request.query |= {"action": "submit"} if request.route.word == "log" else {}
        return request.send(visitor)

    routes = with_a_set(page_routes())
    with PageScene(sqlite_vault, **COMPETITION, release="deferred", digits="full") as scene:
        visitors = {it: scene.visitors[it] for it in ("reviewer", "submitter", "custodian")}
        stages = ("open", "closed", "revealed")
        visits = list(walk(scene, routes, clients=visitors, send=scene.sender(send), stages=stages))
        results = [it["result"] for it in scene.act("custodian", "GET", "specs")["items"]]

    secrets = {
        str(number)[:7]  # Pages show seven digits, the last of them rounded.
        for result in filter(None, results)
        for kind in ("scores", "private_scores")
        for score in (result.get(kind) or {}).values()
        for number in score.values()
        if len(str(number)) > 6
    }
    search = re.compile("|".join(map(re.escape, secrets)))
    telling = {(it.stage, it.route.word) for it in visits if search.search(it.response.text)}
    assert {stage for stage, _ in telling} == {"revealed"}
    assert {word for _, word in telling} >= {"sets", "specs", "wall", "board.csv", "log", "report"}


def test_no_page_answers_while_the_log_cannot_be_written(sqlite_vault):
    routes = [it for it in page_routes() if it.word not in UNLOGGED]
    with PageScene(sqlite_vault, **COMPETITION) as scene:
        requests = [scene.request_for(draft) for it in routes for draft in drafts(it, scene)]
        with failing_inserts(sqlite_vault.database, "log_entries"):
            replies = [
                request.send(scene.visitors[role])
                for request in requests
                for role in ("admin", "custodian")
            ]
    assert [it.request for it in replies if not it.is_server_error] == []
    assert not any(scene.name in it.text for it in replies)


def test_no_form_works_without_its_token_or_from_another_site(sqlite_vault):
    with PageScene(sqlite_vault, **COMPETITION) as scene:
        forms = [it for it in page_routes() if it.method == "POST"]
        requests = [scene.request_for(draft) for it in forms for draft in drafts(it, scene)]
        visitor, accepted = scene.visitors["custodian"], []
        for token, site in (
            ("", "same-origin"),
            (scene.visitors["rival"].csrf, "same-origin"),
            (visitor.csrf, "same-site"),
        ):
            visitor.csrf, visitor.headers["Sec-Fetch-Site"] = token, site
            replies = [request.send(visitor) for request in requests]
            accepted += [it.url for it in replies if "form is from another site" not in it.text]
    assert len(requests) > 20
    assert accepted == []


def test_only_the_known_pages_are_outside_the_guard(tmp_path):
    app = create_app(Settings(data=tmp_path))
    app.state.runtime.database.close()
    # A router's own routes are not listed here: they are the API's, or the walk's.
    loose = {it.path for it in app.routes if hasattr(it, "path") and not isinstance(it, PageRoute)}
    static = {"/static", "/static/swagger", "/docs", "/openapi.json", "/verify"}
    known = {"/sign-in", *static, *MONITORING}
    assert {it for it in loose if not it.startswith("/api/")} <= known
    assert "/sign-in" in loose
