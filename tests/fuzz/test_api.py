"""Requests that schemathesis makes from the OpenAPI document, valid and not, by every role."""

from collections import Counter
from contextlib import ExitStack
from urllib.parse import quote

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.faults.sizes import sizes
from tests.support.clients import http
from tests.support.databases import dump
from tests.support.markers import holds_marker, marked_labels
from tests.support.processes import forked_server
from tests.support.routes import api_routes, drafts
from tests.support.scenes import ROLES, Scene

CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ENDINGS = ("transfer", "close", "reveal", "retire")
HANG_SECONDS = 60


def grounded(made_up, valid, draw):
    """Made-up names meet nothing but a 404, so most fields take a value that exists."""
    if not (isinstance(made_up, dict) and isinstance(valid, dict)):
        return made_up
    kept = draw.choice([0.1, 0.5, 1])
    return {key: it for key, it in made_up.items() if draw.random() < kept} | {
        key: it for key, it in valid.items() if key not in made_up or draw.random() < 0.7
    }


def ground(case, valid, draw):
    for name, value in valid.path.items():
        if draw.random() < 0.9:
            case.path_parameters[name] = quote(value, safe="")
    case.query = grounded(case.query, valid.query, draw)
    if draw.random() < 0.2:
        return
    if "" in valid.files:
        case.body, case.media_type = valid.files[""], "application/octet-stream"
    elif valid.files and isinstance(case.body, dict):
        settings = grounded(case.body.get("settings"), valid.json, draw)
        case.body = case.body | valid.files | {"settings": settings}
    else:
        case.body = grounded(case.body, valid.json, draw)


def fuzz(operation, route, scene, session, examples, statuses):
    @settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.one_of([operation.as_strategy(mode) for mode in GenerationMode]),
        st.randoms(use_true_random=True),
    )
    def send(case, draw):
        ground(case, next(drafts(route, scene)), draw)
        usual = "custodian" if "/test-sets" in route.path and route.word != "transfer" else "admin"
        role = draw.choice([usual] * 8 + ["submitter"] * 3 + list(ROLES))
        case.headers = {"Authorization": f"Bearer {scene.tokens[role]}"}
        note(f"{route} as {role}: {case.path_parameters} {case.query} {case.body!r:.2000}")

        reply = case.call(scene.url, session, timeout=HANG_SECONDS, allow_redirects=False)

        statuses[reply.status_code] += 1
        assert not any(map(holds_marker, (reply.content, repr(reply.headers).encode())))
        case.validate_response(reply, checks=CHECKS)

    send()


@sizes("effort", postgres=(12, 3), heavy=(1, 20))
def test_no_request_gives_a_500_a_hang_or_a_label(database, tmp_path, effort):
    every, examples = effort  # which routes, and how many requests to each
    statuses, failures = Counter(), []
    with ExitStack() as stack:
        server = stack.enter_context(forked_server(tmp_path, database))
        admin, session = (
            stack.enter_context(server.admin()),
            stack.enter_context(requests.Session()),
        )
        session.trust_env = False
        rules = {"labels": marked_labels(200), "competition": True, "private": 0.5}
        scene = stack.enter_context(Scene(admin, **rules))
        schema = schemathesis.openapi.from_dict(session.get(f"{server.url}/openapi.json").json())

        # Last come the routes that would leave the others nothing but refusals.
        routes = api_routes(server.url)[::every]
        for route in sorted(routes, key=lambda it: (it.word in ENDINGS, it.method == "DELETE")):
            try:
                fuzz(schema[route.path][route.method], route, scene, session, examples, statuses)
            except (Exception, BaseExceptionGroup) as failure:
                failures.append(failure)

        if failures:
            raise BaseExceptionGroup(server.output.read_text(), failures)
        print(len(routes), "routes", statuses.total(), "requests", statuses)
        assert statuses[200] + statuses[201] > statuses.total() / 5, "it got little but refusals"
        assert not holds_marker(server.output.read_bytes() + dump(database))


def test_a_malformed_form_leaves_nothing_in_the_servers_log(tmp_path):
    """The form's parser would log the byte that it stopped at."""
    form = {
        "content": b"--x\r\n\xe9",
        "headers": {"Content-Type": "multipart/form-data; boundary=x"},
    }
    with forked_server(tmp_path) as server, server.admin() as admin, http(admin) as client:
        assert client.post("/test-sets", **form).status_code == 422
        assert "WARNING" not in server.output.read_text()
