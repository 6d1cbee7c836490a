"""The route walker, for pages. It finds them in the routers, so a new one is walked unasked."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from pydantic import TypeAdapter

from holdout_service import web
from tests.support.receivers import sink
from tests.support.routes import Route
from tests.support.scenes import Scene
from tests.support.uploads import announcing
from tests.web.visitors import Visitor

# As the pages' script sends it. A form that worked then gets a 204 in place of a redirect.
SCRIPT = {"Holdout-Script": "1"}


def _choices(parameter):
    schema = TypeAdapter(parameter.field_info.annotation).json_schema()
    return {"enum": [False, True]} if schema.get("type") == "boolean" else schema


def page_routes():
    return [
        Route(
            method,
            route.path,
            {
                "parameters": [
                    {"name": it.name, "in": "query", "schema": _choices(it)}
                    for it in route.dependant.query_params
                ]
            },
        )
        for router in web.ROUTERS
        for route in router.routes
        for method in route.methods
    ]


@dataclass
class PageRequest:
    """Stands in for the walker's draft."""

    route: Route
    path: dict
    query: dict
    fields: dict
    files: dict

    @property
    def url(self):
        return re.sub(r"{(\w+)}", lambda it: quote(self.path[it[1]], safe=""), self.route.path)

    def send(self, visitor):
        if self.route.method == "GET":
            return visitor.get(self.url, params=self.query)
        return visitor.send_form(self.url, self.files, **self.fields)


class PageScene(Scene):
    """`visitors` has a signed-in one for each role."""

    def __init__(self, admin, *arguments, **settings):
        super().__init__(admin, *arguments, **settings)
        self._admin = admin
        self.visitors = {role: self._visitor(role) for role in self.clients}

    def _visitor(self, role):
        visitor = self.enter_context(Visitor(self.url, headers=SCRIPT))
        return visitor.sign_in(self.tokens[role]) if self.tokens[role] else visitor

    def known(self, route):
        return super().known(route) | {"sign_in": self._spare_sign_in}

    def _spare_sign_in(self):
        self._visitor("bystander")
        query = {"action": "sign_in", "actor": self.users["bystander"]}
        return self.ask("admin", "GET", "/log", params=query)["items"][-1]["body"]["id"]

    def request_for(self, draft):
        """A form reads only its own fields, so each is sent those of all the forms."""
        route, known = draft.route, super().known(draft.route)
        if route.method == "GET":
            return PageRequest(route, draft.path, draft.query, {}, {})
        word = route.path.removesuffix("/review").rpartition("/")[2]
        fields = {name: it for name, it in known.items() if not callable(it)} | {
            "name": self.new_name(),
            "target": "y",
            "looks": 1,
            "closes_at": "2099-01-01T00:00",
            "confirm": draft.path.get("name", "seal"),
        }
        fields |= {
            "specs": {"model": self.new_name(), "reason": ""},
            "submissions": {"spec": "third", "confirm": "look"},
            "comparisons": {"against": "second", "entrant": ""},
            "plan": {
                "arms": f"only: {{m: {self.new_name()}}}",
                "seeds": "",
                "file": "",
                "confirm": "plan",
            },
            "gate": {"margin": 1},
            "abandon": {"confirm": "abandon"},
            "subscriptions": {"url": sink(), "events": "looks-left", "looks-left": 0},
            "tokens": {"user": ""},
            "top-ups": {"entrant": ""},
            "transfers": {"test_set": self.name},
            "uploads": announcing(b"from a page"),
        }.get(word, {})
        if word == "jobs":
            fields |= {"spec": "", "reason": "", "confirm": "look", **self._bundle}
        parts = {
            "seal": ["labels", "inputs"],
            "split": ["data", "test_part"],
            "checks": ["predictions"],
            "submissions": ["predictions"],
            "leak-checks": ["training"],
            "amend": ["fixes"],
            "user-imports": ["users"],
            "content": ["content"],
        }.get(word, [])
        files = {it: self.file(_FILES.get(it, it)) for it in parts}
        return PageRequest(route, draft.path, draft.query, fields, files)

    def sender(self, send=lambda request, _role, visitor: request.send(visitor)):
        """For the walker's `send`. Whoever has signed out signs in again."""
        paths = {route.path for route in page_routes()}

        def send_page(draft, role, visitor):
            request = self.request_for(draft)
            if f"{draft.route.path}/review" in paths:
                request.fields |= visitor.review(request.url, request.files, **request.fields)
            response = send(request, role, visitor)
            if draft.route.word == "sign-out" and response.is_success:
                visitor.sign_in(self.tokens[role])
            return response

        return send_page


_FILES = {
    "test_part": "test",
    "predictions": "submissions",
    "training": "leak-checks",
    "users": "user-imports",
}
