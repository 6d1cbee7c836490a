"""Both ends of a job in plain HTTP: no client library, no sandbox and no real bundle."""

import csv
import io
import json
import random
from contextlib import ExitStack

import httpx

import holdout
from tests.support.uploads import announcing

ROWS = 40


def _rows(prefix, count):
    draw = random.Random(prefix).uniform
    return [
        {"id": f"{prefix}{row}", "x": round(draw(0, 9), 3), "y": round(draw(0, 9), 3)}
        for row in range(count)
    ]


TEST_ROWS = _rows("test", ROWS)


def as_csv(rows):
    return "\n".join([",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)])


def predictions(rows, shift=0.0):
    """Each row's x, plus `shift`."""
    return as_csv([{"id": row["id"], "prediction": float(row["x"]) + shift} for row in rows])


def refusal(reply):
    problem = reply.json()
    return problem.get("code"), problem.get("cause")


class User:
    """`user.post(path, json=…)` returns the reply's JSON, and `user.refused(…)` its codes."""

    def __init__(self, http, name, test_set):
        self.http, self.name, self.test_set = http, name, test_set

    def send(self, method, path, **request):
        """A path without a leading slash is under the set's."""
        whole = path if path.startswith("/") else f"/test-sets/{self.test_set}/{path}".rstrip("/")
        return self.http.request(method, whole, **request)

    def ask(self, method, path, **request):
        reply = self.send(method, path, **request)
        assert reply.is_success, reply.text
        return reply.json()

    def get(self, path="", **query):
        return self.ask("GET", path, params=query)

    def post(self, path, **body):
        return self.ask("POST", path, json=body)

    def refused(self, method, path, **request):
        return refusal(self.send(method, path, **request))

    def upload(self, content=b"a bundle"):
        digest = self.ask("POST", "/uploads", json=announcing(content))["hash"]
        return self.ask("PUT", f"/uploads/{digest}/content", content=content)["hash"]

    def request_for(self, seed=0, fit=None, **settings):
        self.digest = getattr(self, "digest", None) or self.upload()
        bundle = {"digest": self.digest, "command": "predict", "fit": fit}
        return {"bundle": bundle, "pipeline": {"seed": seed}, **settings}

    def queue(self, *arguments, **settings):
        return self.post("jobs", **self.request_for(*arguments, **settings))

    def cannot_queue(self, *arguments, **settings):
        return self.refused("POST", "jobs", json=self.request_for(*arguments, **settings))

    def job(self, job):
        return self.get(f"jobs/{job['id']}")

    def looks(self):
        info = self.get()
        return info["looks_used"], info["looks_reserved"], info["looks_left"]

    def lease(self, environment="default"):
        reply = self.send("POST", "/leases", json={"environments": {environment: "sha256:env"}})
        assert reply.is_success, reply.text
        return Held(self, reply.json()) if reply.status_code == 200 else None


class Held:
    """A runner's lease."""

    def __init__(self, runner, lease):
        self.runner, self.lease = runner, lease
        self.path = f"/test-sets/{lease['test_set']}/leases/{lease['id']}"
        self.steps = [step["step"] for step in lease["steps"]]

    def fetch(self, step, file="inputs.csv"):
        return self.runner.send("GET", f"{self.path}/steps/{step}/inputs/{file}")

    def rows(self, step, file="inputs.csv"):
        return list(csv.DictReader(io.StringIO(self.fetch(step, file).raise_for_status().text)))

    def report(self, step, output=None, **settings):
        files = {"settings": json.dumps(settings).encode()}
        files |= {} if output is None else {"output": output.encode()}
        return self.runner.send("PUT", f"{self.path}/steps/{step}", files=files)

    def beat(self, **body):
        return self.runner.send("POST", f"{self.path}/heartbeat", json=body)

    def reach(self, last):
        """Pass the steps before that one."""
        for step in self.steps[: self.steps.index(last)]:
            output = predictions(self.rows(step)) if step == "rehearsal" else None
            assert self.report(step, output, log=f"log of {step}").json()["state"] == "running"
        return self

    def finish(self, shift=0.0):
        last = self.steps[-1]
        return self.reach(last).report(last, predictions(self.rows(last), shift)).json()

    def crash(self, step="test", **settings):
        failure = {"cause": "crashed", "message": "It crashed."}
        return self.reach(step).report(step, **{"failure": failure} | settings).json()


class Bench(ExitStack):
    """A split regression set with its custodian `cora`, submitters `sam` and `tia`, and `box`."""

    def __init__(self, admin, name, **settings):
        super().__init__()
        self.admin, self.name, self.users = admin, name, []
        self.cora = self.user("cora")
        settings = {"name": name, "target": "y", "metrics": ["mae"], "dev": 0.25} | settings
        files = {
            "settings": json.dumps(settings).encode(),
            "data": as_csv(_rows("train", 2 * ROWS)).encode(),
            "test": as_csv(TEST_ROWS).encode(),
        }
        self.cora.ask("POST", "/splits", files=files)
        self.sam, self.tia = self.user("sam", "submitter"), self.user("tia", "submitter")
        self.box = self.user("box", "runner")

    def user(self, prefix, role=None):
        added = self.admin.users.add(f"{prefix}-{self.name}")
        if role:
            self.cora.post("grants", who=added["name"], role=role)
        return self.with_token(added["token"], added["name"])

    def with_token(self, token, name=None):
        headers = {"Authorization": f"Bearer {token}"}
        # It is all plain HTTP, and loading the usual certificates is slow.
        options = {"timeout": 120, "trust_env": False, "verify": False}
        http = httpx.Client(base_url=f"{self.admin.url}/api/v1", headers=headers, **options)
        self.users.append(User(self.enter_context(http), name, self.name))
        return self.users[-1]

    def client_of(self, user):
        token = user.http.headers["authorization"].split()[1]
        return self.enter_context(holdout.Vault(self.admin.url, token))

    def move_to(self, successor):
        for user in self.users:
            user.test_set = successor

    def run(self, user, seed, shift=0.0, **settings):
        job = user.queue(seed, **settings)
        assert self.box.lease().finish(shift)["state"] == "scored"
        return user.job(job)

    def fail(self, user, seed):
        job = user.queue(seed)
        self.box.lease().crash()
        return user.job(job)

    def amend(self, successor):
        settings = json.dumps({"name": successor, "reason": "a wrong label"}).encode()
        files = {"settings": settings, "fixes": b"id,y\ntest0,4.5"}
        return self.cora.send("POST", "amend", files=files)

    def verified(self, folder, path="export", user=None):
        """What `verify` makes of an export or a receipt."""
        file = folder / "evidence.json"
        file.write_bytes((user or self.cora).send("GET", path).raise_for_status().content)
        return holdout.verify(file, key=self.cora.get("/key")["key"]).raw["files"][0]
