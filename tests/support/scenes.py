"""A test set in use, with someone in each role: all that a request to any route needs."""

import itertools
import json
import random
import secrets
from contextlib import ExitStack

import httpx

ROLES = ("anonymous", "outsider", "admin", "reviewer", "rival", "submitter", "custodian")

_EXTRAS = ("bystander",)  # whom requests change, so that the roles keep their standing


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, it)) for it in rows), ""]).encode()


def numbers(rows, seed):
    draw = random.Random(seed).uniform
    return [round(draw(0, 100), 3) for _ in range(rows)]


class Scene(ExitStack):
    """A regression set on which the submitter has scored `first` and `second`, and frozen `third`.

    The rival, another submitter, has scored `rival-first`. The admin and the outsider have no
    role. `clients` has an HTTP client for each role, and `replies` all that the set-up was told.
    `settings` are those of sealing, such as `competition=True, private=0.5`.
    """

    def __init__(self, admin, labels=None, id_width=3, **settings):
        super().__init__()
        self.url, self.replies = admin.url, []
        self.labels = labels or numbers(60, "labels")
        self.ids = [f"r{row:0{id_width}}" for row in range(len(self.labels))]
        self._suffix, self._count = secrets.token_hex(4), itertools.count()
        self.name, self.team = self.new_name(), self.new_name()
        self.users, self.tokens = {"anonymous": None}, {"anonymous": None}
        for role in (*ROLES[1:], *_EXTRAS):
            user = admin.users.add(f"{role}-{self._suffix}", admin=role == "admin")
            self.users[role], self.tokens[role] = user["name"], user["token"]
        self.clients = {role: self._client(self.tokens[role]) for role in ROLES}
        self._labels_file = table(id=self.ids, y=self.labels)
        self._inputs_file = table(id=self.ids, x=numbers(len(self.ids), "inputs"))
        self._other_predictions = self.predictions("other")
        self._set_up(settings)

    def _client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # It is all plain HTTP, and loading the usual certificates is slow.
        options = {"timeout": 120, "trust_env": False, "verify": False}
        return self.enter_context(httpx.Client(base_url=self.url, headers=headers, **options))

    def _set_up(self, settings):
        settings = {"name": self.name, "metrics": ["mae", "rmse"], "looks": 50, **settings}
        files = {part: self.file(part) for part in ("labels", "inputs")}
        files["settings"] = json.dumps(settings).encode()
        self.ask("custodian", "POST", "/test-sets", files=files)
        self.ask("admin", "POST", "/teams", json={"name": self.team})
        for who, role in (("submitter",) * 2, ("rival", "submitter"), ("reviewer",) * 2):
            self.act("custodian", "POST", "grants", json={"who": [self.users[who]], "role": role})
        for role, spec in (
            ("submitter", "first"),
            ("submitter", "second"),
            ("rival", "rival-first"),
        ):
            self.act(role, "POST", "specs", json={"pipeline": {"model": spec}, "name": spec})
            self.act(role, "PUT", f"submissions/{spec}", content=self.predictions(spec))
        self.act("submitter", "POST", "specs", json={"pipeline": {"model": 3}, "name": "third"})
        spare = self.ask("admin", "POST", "/tokens", json={"user": self.users["bystander"]})
        self._spare_token = spare["id"]

    def ask(self, role, method, path, **request):
        reply = self.clients[role].request(method, f"/api/v1{path}", **request)
        assert reply.is_success, f"{method} {path} as {role}: {reply.text}"
        self.replies.append(reply)
        return reply.json()

    def act(self, role, method, part, **request):
        return self.ask(role, method, f"/test-sets/{self.name}/{part}", **request)

    def new_name(self):
        return f"new-{self._suffix}-{next(self._count)}"

    def predictions(self, seed):
        return table(id=self.ids, prediction=numbers(len(self.ids), seed))

    def known(self, route):
        """Values for parameters and required fields, by name. A function makes a new one."""
        bystander = self.users["bystander"]
        return {
            "name": self.name,
            "spec": "third" if route.method == "PUT" else "first",
            "specs": ["first"],
            "a": "first",
            "b": "second",
            "pipeline": lambda: {"model": self.new_name()},
            "entrant": self.users["rival"],
            "user": bystander,
            "who": bystander,
            "role": "reviewer",
            "to": self.users["custodian"],
            "team": self.team,
            "token_id": self._spare_token,
            "reason": "for a test",
            "description": "A set for a test.",
        }

    def extras(self, route):
        """Fields that a route needs although its schema does not require them."""
        return {
            "PATCH users": {"disabled": False},
            "PATCH schedule": {"closes_at": "2099-01-01"},
        }.get(f"{route.method} {route.word}", {})

    def file(self, name):
        """By the name of its part or, for a lone file, the last fixed word of the route's path."""
        return {
            "labels": self._labels_file,
            "inputs": self._inputs_file,
            "submissions": self._other_predictions,
            "checks": self._other_predictions,
            "user-imports": table(user=[self.new_name()], team=[self.team]),
        }[name]
