"""Each access is logged, and no label leaves: one walk of all routes is judged for both."""

from dataclasses import dataclass, field

import pytest

from tests.support.databases import KINDS
from tests.support.logs import fault_in, watching
from tests.support.markers import (
    assert_no_notice_tells,
    assert_nothing_left_behind,
    listening,
    marked_labels,
    tells_marker,
    watched_server,
)
from tests.support.processes import Server
from tests.support.receivers import SECRET_PATH, Receiver, receiving
from tests.support.routes import api_routes
from tests.support.scenes import Scene
from tests.support.walker import STAGES, require_all_answered, walk


@dataclass
class Walked:
    server: Server
    receiver: Receiver
    visits: list = field(default_factory=list)
    set_up_replies: list = field(default_factory=list)
    log_faults: list = field(default_factory=list)

    def add(self, scene, routes, **options):
        with watching(self.server.database) as watch:
            for visit in walk(scene, routes, send=watch, **options):
                self.visits.append(visit)
                if fault := fault_in(visit, watch.entries, scene.users[visit.role]):
                    self.log_faults.append(f"{visit}: {fault}")
        self.set_up_replies += scene.replies


@pytest.fixture(
    scope="module",
    params=[
        *((kind, "quick") for kind in KINDS),
        *(pytest.param((kind, "thorough"), marks=pytest.mark.heavy) for kind in KINDS),
    ],
    ids="-".join,
)
def walked(request, tmp_path_factory):
    """The quick walk repeats its reads only on SQLite, for the shared set, from the reveal on."""
    kind, thorough = request.param[0], request.param[1] == "thorough"
    with (
        receiving() as receiver,
        watched_server(kind, tmp_path_factory.mktemp("walked")) as server,
        server.admin() as admin,
    ):
        routes, walked = api_routes(server.url), Walked(server, receiver)
        roles = ["submitter", "reviewer", "custodian"] if thorough else ["custodian"]
        heard = listening(Scene, receiver, roles)
        with heard(admin, marked_labels(5500), id_width=190) as scene:
            assert len(scene.file("labels")) > 2**20
            clients = scene.clients if thorough else scene.quick_clients(server.database)
            again = STAGES if thorough else ("revealed", "retired") if kind == "sqlite" else ()
            walked.add(scene, routes, clients=clients, again=again, every_combination=thorough)
        answered = {visit.route for visit in walked.visits if visit.response.is_success}
        with heard(admin, marked_labels(200), competition=True, private=0.5) as contest:
            rest = [route for route in routes if thorough or route not in answered]
            walked.add(contest, rest, again=STAGES if thorough else ())
        require_all_answered(walked.visits, routes)
        yield walked


def test_each_access_to_each_route_is_logged_when_its_reply_arrives(walked):
    assert walked.log_faults == []


def test_no_route_tells_a_label_to_any_role(walked):
    assert [str(visit) for visit in walked.visits if visit.response.is_server_error] == []
    assert not any(map(tells_marker, walked.set_up_replies))
    telling = {
        (visit.route.word, visit.role, visit.stage)
        for visit in walked.visits
        if tells_marker(visit.response)
    }
    assert ("labels", "custodian", "retired") in telling, "the search cannot find the marker"
    assert telling <= {(word, "custodian", "retired") for word in ("labels", "export")}
    assert_nothing_left_behind(walked.server)


def test_no_notice_tells_a_label_and_no_route_an_address(walked):
    kinds = ("look.spent", "looks.low", "leak.found", "gate.verdict", "job.scored", "set.closed")
    assert_no_notice_tells(walked.server, walked.receiver, *kinds, "set.revealed")
    replies = [*walked.set_up_replies, *(visit.response for visit in walked.visits)]
    assert not any(SECRET_PATH.encode() in reply.content for reply in replies)
