"""A test set in use, with someone in each role: all that a request to any route needs."""

import itertools
import json
import random
import secrets
from contextlib import ExitStack
from functools import cached_property

import httpx

from tests.support.receivers import sink
from tests.support.uploads import announcing

ROLES = ("anonymous", "outsider", "admin", "runner", "reviewer", "rival", "submitter", "custodian")

_GRANTS = {"rival": "submitter", **{role: role for role in ("submitter", "reviewer", "runner")}}
_FEW_ROWS = 60
_UPLOAD = b"a file of the submitter's own"


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, it)) for it in rows), ""]).encode()


def numbers(rows, seed):
    draw = random.Random(seed).uniform
    return [round(draw(0, 100), 3) for _ in range(rows)]


class Scene(ExitStack):
    """A regression set on which the submitter has scored `first` and `second`, and frozen `third`.

    The rival, another submitter, has scored `rival-first`. The admin and the outsider have no
    role, and requests that change a user change a bystander. `clients` has an HTTP client for each
    role, and `replies` all that the set-up was told. `settings` are those of sealing, such as
    `competition=True, private=0.5`.
    """

    def __init__(self, admin, labels=None, id_width=3, **settings):
        super().__init__()
        self.url, self.replies, self._jobs, self._leases = admin.url, [], {}, {}
        self.labels = labels or numbers(_FEW_ROWS, "labels")
        self.ids = [f"r{row:0{id_width}}" for row in range(len(self.labels))]
        self._suffix, self._count = secrets.token_hex(4), itertools.count()
        self.name, self.team = self.new_name(), self.new_name()
        self.users, self.tokens = {"anonymous": None}, {"anonymous": None}
        for role in (*ROLES[1:], "bystander"):
            user = admin.users.add(f"{role}-{self._suffix}", admin=role == "admin")
            self.users[role], self.tokens[role] = user["name"], user["token"]
        self.clients = {role: self._client(self.tokens[role]) for role in ROLES}
        self._files = self._make_files()
        self._set_up(settings)

    def _client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # It is all plain HTTP, and loading the usual certificates is slow.
        options = {"timeout": 120, "trust_env": False, "verify": False}
        return self.enter_context(httpx.Client(base_url=self.url, headers=headers, **options))

    def _make_files(self):
        ids, labels, x = self.ids, self.labels, numbers(len(self.ids), "inputs")
        train = {"id": [f"t{row}" for row in range(_FEW_ROWS)], "x": numbers(_FEW_ROWS, "x")}
        return {
            "labels": table(id=ids, y=labels),
            "inputs": table(id=ids, x=x),
            "data": table(**train, y=numbers(_FEW_ROWS, "y")),
            "test": table(id=ids[:_FEW_ROWS], x=x[:_FEW_ROWS], y=labels[:_FEW_ROWS]),
            "example_inputs": table(id=["e1", "e2"], x=[100.5, 101.5]),
            "content": _UPLOAD,
            "output": self.predictions("job", _FEW_ROWS),
            "fixes": table(id=ids[10:12], y=labels[:2]),
            "leak-checks": table(id=ids[:_FEW_ROWS], x=x[:_FEW_ROWS]),
            **dict.fromkeys(("submissions", "checks", "predictions"), self.predictions("other")),
        }

    def _set_up(self, settings):
        self._settings = {"metrics": ["mae", "rmse"], "looks": 50, **settings}
        self._create("/test-sets", ["labels", "inputs"], **self._settings, name=self.name)
        self._let_in(self.name)
        for role, spec in (
            ("submitter", "first"),
            ("submitter", "second"),
            ("rival", "rival-first"),
        ):
            self.act(role, "POST", "specs", json={"pipeline": {"model": spec}, "name": spec})
            self.act(role, "PUT", f"submissions/{spec}", content=self.predictions(spec))
        self.act("submitter", "POST", "specs", json={"pipeline": {"model": 3}, "name": "third"})
        self.ask("admin", "POST", "/teams", json={"name": self.team})
        spare = self.ask("admin", "POST", "/tokens", json={"user": self.users["bystander"]})
        self._spare_token = spare["id"]

    def _create(self, path, parts, **settings):
        settings = {"name": self.new_name(), **settings}
        files = {"settings": json.dumps(settings).encode()} | {it: self.file(it) for it in parts}
        return self.ask("custodian", "POST", path, files=files)["name"]

    def _let_in(self, name):
        for who, role in _GRANTS.items():
            grant = {"who": [self.users[who]], "role": role}
            self.ask("custodian", "POST", f"/test-sets/{name}/grants", json=grant)

    def _split(self):
        name = self._create("/splits", ["data", "test"], **self._settings, target="y", folds=2)
        self._let_in(name)
        return name

    # Made when a route first needs them. The other sets hold the first few of the same labels.

    @cached_property
    def split(self):
        return self._split()

    @cached_property
    def doomed(self):
        """It is scored, and so keeps its name once it is erased."""
        return self._scored_split()

    def _scored_split(self):
        name = self._split()
        path = f"/test-sets/{name}"
        self.ask("submitter", "POST", f"{path}/specs", json={"pipeline": {"a": 1}, "name": "a"})
        self.ask(
            "submitter", "PUT", f"{path}/submissions/a", content=self.predictions(0, _FEW_ROWS)
        )
        return name

    @cached_property
    def successor(self):
        path = f"/test-sets/{self._scored_split()}"
        fixes = {"fixes": table(id=self.ids[12:14], y=self.labels[:2])}
        settings = json.dumps({"name": self.new_name(), "reason": "for a test"}).encode()
        return self.ask(
            "custodian", "POST", f"{path}/amend", files={"settings": settings, **fixes}
        )["name"]

    @cached_property
    def complete_plan(self):
        for run in self._plan("complete")["runs"]:
            content = self.predictions(run["arm"])
            self.act("submitter", "PUT", f"submissions/{run['spec']}", content=content)
        return "complete"

    @cached_property
    def open_plan(self):
        return self._plan("open")["name"]

    @cached_property
    def upload(self):
        file = self.ask("submitter", "POST", "/uploads", json=announcing(_UPLOAD))["hash"]
        return self.ask("submitter", "PUT", f"/uploads/{file}/content", content=_UPLOAD)["hash"]

    @cached_property
    def with_jobs(self):
        """A set of its own, since a job that is under way holds up the reveal."""
        return self._split()

    @cached_property
    def gated(self):
        """No competition, which has no gate. `first` is a candidate against `second`."""
        settings = self._settings | {"competition": False}
        name = self._create("/splits", ["data", "test"], **settings, target="y")
        self._let_in(name)
        path = f"/test-sets/{name}"
        self.ask("custodian", "PUT", f"{path}/gate", json={"margin": 1, "at_most": {"mae": 50}})
        for spec in ("second", "first"):
            self.ask(
                "submitter", "POST", f"{path}/specs", json={"pipeline": {spec: 1}, "name": spec}
            )
            content = self.predictions(spec, _FEW_ROWS)
            self.ask("submitter", "PUT", f"{path}/submissions/{spec}", content=content)
            self.ask("custodian", "POST", f"{path}/promotions", json={"spec": "second"})
        return name

    @cached_property
    def _bundle(self):
        content = b"a bundle, which the vault never opens"
        file = self.ask("submitter", "POST", "/uploads", json=announcing(content))["hash"]
        self.ask("submitter", "PUT", f"/uploads/{file}/content", content=content)
        return {"digest": file, "command": "true"}

    def job(self, environment):
        """The id of the submitter's job for that environment, which is queued once."""
        if environment not in self._jobs:
            request = {
                "bundle": self._bundle,
                "pipeline": {"a": environment},
                "runs_in": environment,
            }
            path = f"/test-sets/{self.with_jobs}/jobs"
            self._jobs[environment] = self.ask("submitter", "POST", path, json=request)["id"]
        return self._jobs[environment]

    def _offer(self, environment):
        self.job(environment)
        return {environment: "digest"}

    def lease(self, environment):
        """The id of the runner's lease on that job, at its test step."""
        if environment not in self._leases:
            offer = {"environments": self._offer(environment)}
            lease = self._leases[environment] = self.ask("runner", "POST", "/leases", json=offer)
            for step in lease["steps"][:-1]:
                path = f"/test-sets/{self.with_jobs}/leases/{lease['id']}/steps/{step['step']}"
                files = {"settings": b"{}"}
                if step["inputs"]:
                    rows = self.clients["runner"].get(f"/api/v1{path}/inputs/inputs.csv").text
                    ids = [line.partition(",")[0] for line in rows.splitlines()[1:]]
                    files["output"] = table(id=ids, prediction=numbers(len(ids), "rehearsal"))
                self.ask("runner", "PUT", path, files=files)
        return self._leases[environment]["id"]

    def _subscription(self, purpose):
        """The id of one that is never sent a notice, or of none if the vault may call no host."""
        request = {"url": f"{sink()}/{purpose}", "on": "looks-left:0"}
        path = f"/api/v1/test-sets/{self.name}/subscriptions"
        return self.clients["submitter"].post(path, json=request).json().get("id", "none")

    def _plan(self, name):
        arms = {arm: {"plan": name, "arm": arm} for arm in ("small", "large")}
        return self.act("submitter", "POST", "plans", json={"arms": arms, "name": name})

    def ask(self, role, method, path, **request):
        reply = self.clients[role].request(method, f"/api/v1{path}", **request)
        assert reply.is_success, f"{method} {path} as {role}: {reply.text}"
        self.replies.append(reply)
        return reply.json()

    def act(self, role, method, part, **request):
        return self.ask(role, method, f"/test-sets/{self.name}/{part}", **request)

    def quick_clients(self, database):
        """Roles are checked by the same code on both databases, so PostgreSQL gets only a few."""
        roles = ROLES if database.startswith("sqlite") else ("admin", "submitter", "custodian")
        return {role: self.clients[role] for role in roles}

    def new_name(self):
        return f"new-{self._suffix}-{next(self._count)}"

    def predictions(self, seed, rows=None):
        ids = self.ids[:rows]
        return table(id=ids, prediction=numbers(len(ids), seed))

    def known(self, route):
        """Values for parameters and required fields, by name. A function is called for one."""
        return {
            "name": lambda: self._set_for(route),
            "spec": "third" if route.method == "PUT" else "first",
            "specs": ["first"],
            "a": "first",
            "b": "second",
            "pipeline": lambda: {"model": self.new_name()},
            "plan": lambda: self.complete_plan if route.method == "GET" else self.open_plan,
            "entrant": self.users["rival"],
            "user": self.users["bystander"],
            "who": self.users["bystander"],
            "role": "reviewer",
            "to": self.users["custodian"],
            "team": self.team,
            "file_hash": lambda: self.upload,
            "job": lambda: self.job("cancelled" if route.method == "POST" else "shown"),
            "environments": lambda: self._offer("offered"),
            "lease": lambda: self.lease("returned" if route.method == "DELETE" else "held"),
            "file": lambda: "inputs.csv",  # a function, so that no form is sent it
            "url": sink,
            "subscription": lambda: self._subscription(route.word),
            "token_id": self._spare_token,
            "reason": "for a test",
            "confirm": lambda: self.doomed,
            "description": "A set for a test.",
        }

    def _set_for(self, route):
        if route.word == "erase" and route.method == "POST":
            return self.doomed
        if "/jobs" in route.path or "/leases" in route.path:
            return self.with_jobs
        if route.word in ("gate", "promotions", "verdicts"):
            return self.gated
        if route.word in ("train", "dev", "folds", "examples"):
            return self.split
        return self.successor if route.word in ("amend", "rescored") else self.name

    def extras(self, route):
        """Fields that a route needs although its schema does not require them."""
        if route.word == "jobs":
            return {"bundle": self._bundle}
        return {
            "PATCH users": {"disabled": False},
            "PATCH schedule": {"closes_at": "2099-01-01"},
            "POST subscriptions": {"on": ["looks-left:0"]},
            "POST uploads": announcing(b"another file"),
            "PUT gate": {"margin": 1},
            "PUT steps": {"log": "printed"},
            "POST splits": {"target": "y", "dev": 0},
        }.get(f"{route.method} {route.word}", {})

    def file(self, name):
        """By the name of its part or, for a lone file, the last fixed word of the route's path."""
        return table(user=[self.new_name()]) if name == "user-imports" else self._files[name]
