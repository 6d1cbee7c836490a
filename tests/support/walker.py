"""Call every route as every role, at each stage of a test set's life.

with Scene(admin, competition=True, private=0.5) as scene:
    visits = list(walk(scene, api_routes(scene.url)))
require_all_answered(visits)
"""

from dataclasses import dataclass

import httpx

from tests.support.routes import Route, drafts

# Each stage, and the last word of the route that ends it.
STAGES = {"open": "close", "closed": "reveal", "revealed": "retire", "retired": None}


@dataclass(frozen=True)
class Visit:
    route: Route
    role: str
    stage: str
    response: httpx.Response

    def __str__(self):
        return f"{self.route} as {self.role} while {self.stage}: {self.response.status_code}"


def walk(
    scene,
    routes,
    *,
    clients=None,
    stages=tuple(STAGES),
    send=None,
    again=tuple(STAGES),
    every_combination=False,
):
    """Yield each `Visit` as it happens. The scene's set is moved through the first few `stages`.

    Later stages try the routes that have not succeeded yet; those in `again` repeat the reads.
    For pages, pass signed-in `clients` by role. `send(draft, role, client)` can watch or alter
    each request.
    """
    send = send or (lambda draft, _role, client: draft.send(client))
    clients, answered = clients or scene.clients, set()

    def visit(route, stage):
        for role, client in clients.items():
            for draft in drafts(route, scene, every_combination=every_combination):
                response = send(draft, role, client)
                if response.is_success:
                    answered.add(route)
                yield Visit(route, role, stage, response)

    endings = {it.word: it for it in routes if it.word in STAGES.values() and it.method == "POST"}
    for stage in stages:
        for route in sorted(routes, key=lambda it: it.method == "DELETE"):
            repeats = stage in again and route.method == "GET" and route.placeholders
            if (repeats or route not in answered) and route not in endings.values():
                yield from visit(route, stage)
        if stage != stages[-1]:
            if STAGES[stage] in endings:
                yield from visit(endings[STAGES[stage]], stage)
            else:
                scene.act("custodian", "POST", STAGES[stage])


def require_all_answered(visits, routes=None):
    """A route that only ever refused has not been tested."""
    answered = {visit.route for visit in visits if visit.response.is_success}
    faults = []
    for route in dict.fromkeys(routes or [visit.route for visit in visits]):
        if route not in answered:
            told = {it.response.text[:300] for it in visits if it.route == route}
            faults.append("\n    ".join([f"{route} never gave a 2xx to any role:", *sorted(told)]))
    assert not faults, "\n".join(faults)
