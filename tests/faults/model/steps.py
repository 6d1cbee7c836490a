"""Random operations, each done to a real vault and to the model, which must agree."""

import copy
import csv
import json
import secrets
from datetime import timedelta

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import holdout
from tests.faults.model.operations import Set
from tests.faults.model.readings import compare_readings, compare_result, pipeline_of
from tests.faults.model.state import CUSTODIAN, REVIEWER, SUBMITTER, Refused, World
from tests.support.scenes import table

LABELS = {f"r{row:02}": row // 2 % 2 for row in range(40)}
# Wrong rows of 20 public and 20 private ones. No two differ by about a standard error.
FILES = [(3, 9), (4, 2), (9, 5), (10, 1), (15, 9), (16, 12)]
SPECS = range(12)

# Hypothesis picks and shrinks the steps. Weighted choices within one keep most of them valid.
step = rule(draw=st.randoms(use_true_random=True))


class Machine(RuleBasedStateMachine):
    def __init__(self, admin, client, clock, folder, seen):
        super().__init__()
        self.client, self.clock, self.folder, self.seen = client, clock, folder, seen
        self.suffix, self.key = secrets.token_hex(4), admin.key()
        self.steps, self.is_sound = 0, True
        self.users = [f"{it}-{self.suffix}" for it in ("ada", "bob", "cy", "dee", "eve")]
        self.tokens = {it: admin.users.add(it)["token"] for it in self.users} | {None: admin.token}
        teams = {f"owls-{self.suffix}": set(self.users[1:3]), f"foxes-{self.suffix}": set()}
        for team, members in teams.items():
            admin.teams.add(team, sorted(members))
        self.accounts, self.world = [*self.users, *teams], World(clock(), teams)

    def send(self, user, method, path, **request):
        headers = {"Authorization": f"Bearer {self.tokens[user]}"}
        return self.client.request(method, path, headers=headers, **request)

    def both(self, what, change, user, method, path, **request):
        """The reply if both took the request, and None if both refused it."""
        before, self.is_sound = copy.deepcopy(self.world), False
        reply = self.send(user, method, path, **request)
        outcome = "ok" if reply.is_success else reply.json()["code"]
        note(f"{user}: {method} {path} {request.get('json', '')} -> {outcome}")
        try:
            expected, detail = {"ok"}, change()
        except Refused as refusal:
            self.world, expected, detail = before, refusal.args[0], None
        assert outcome in expected, reply.text
        self.seen[what, detail or outcome] += 1
        self.steps, self.is_sound = self.steps + 1, True
        return reply if reply.is_success else None

    def on(self, it, user, operation, *arguments, via, **request):
        method, part = via.split()
        path, change = f"/test-sets/{it.name}/{part}", getattr(it, operation)
        return self.both(operation, lambda: change(user, *arguments), user, method, path, **request)

    def choose(self, draw, *roles):
        """Mostly the newest set, and mostly someone who has one of `roles` on it."""
        sets = list(self.world.sets.values())
        it = sets[-1] if draw.random() < 0.8 else draw.choice(sets)
        fit = [user for user in self.users if it.roles(user) & set(roles)]
        return it, draw.choice(fit if fit and draw.random() < 0.92 else self.users)

    def submitter(self, draw):
        it, user = self.choose(draw, SUBMITTER, *[CUSTODIAN] * (draw.random() < 0.3))
        return it, user, it.entrants[it.entrant(user)]

    def new_name(self):
        return f"set{len(self.world.sets)}-{self.suffix}"

    def in_hours(self, draw, *hours):
        return (it := draw.choice(hours)) and self.world.now + timedelta(hours=it)

    @initialize(draw=st.randoms(use_true_random=True))
    def first_set(self, draw):
        self.seal_or_split(draw)
        for _ in range(draw.randint(1, 4)):
            self.freeze_and_submit(draw)

    @precondition(lambda self: self.steps > 40 * len(self.world.sets))
    @step
    def seal_or_split(self, draw):
        user, kind = self.users[0], draw.choice(["seal", "seal", "split"])
        rules = {
            "name": self.new_name(),
            "competition": draw.random() < 0.6,
            "release": draw.choice(["now", "now", "ladder", "deferred"]),
            "looks": draw.choice([1, 2, 2, 3, 4, 6]),
            "looks_per_day": draw.choice([None, None, 2]),
            "opens_at": self.in_hours(draw, None, None, None, None, 1),
            "closes_at": self.in_hours(draw, None, 48, 72),
        }
        settings = rules | {"metrics": ["accuracy"], "digits": "full", "id": "id", "target": "y"}
        ids = list(LABELS)
        private = set(ids[20:]) if kind == "seal" and draw.random() < 0.6 else set()
        if kind == "split":
            path, settings["test"] = "/splits", 0.5
            settings["keep"] = ["overlapping-rows"]  # It may be this table's second split.
            files = {"data": table(id=ids, x=range(40), y=LABELS.values())}
        else:
            ids = ids if private else ids[:20]
            marks = {"part": ["Private" if it in private else "Public" for it in ids]}
            path, settings["private"] = "/test-sets", "part" if private else None
            files = {"labels": table(id=ids, y=[LABELS[it] for it in ids], **marks)}
        files["settings"] = json.dumps(settings, default=str).encode()
        note(settings)
        self.both(kind, lambda: None, user, "POST", path, files=files)

        template = self.send(user, "GET", f"/test-sets/{rules['name']}/template").text
        ids = sorted(row["id"] for row in csv.DictReader(template.splitlines()))
        it = Set(self.world, labels={id: LABELS[id] for id in ids}, private_ids=private, **rules)
        self.world.sets[it.name], it.family = it, [it]
        it.transfer(user)
        for who, role in ((5, SUBMITTER), (3, SUBMITTER), (4, draw.choice([SUBMITTER, REVIEWER]))):
            self._grant(self.world.sets[it.name], user, self.accounts[who], role)

    def _grant(self, it, user, who, role):
        self.on(it, user, "grant", who, role, via="POST grants", json={"who": who, "role": role})

    @step
    def change_roles(self, draw):
        (it, user), who = self.choose(draw, CUSTODIAN), draw.choice(self.accounts)
        if (chance := draw.random()) < 0.6:
            self._grant(it, user, who, draw.choice([SUBMITTER, SUBMITTER, REVIEWER, CUSTODIAN]))
        elif chance < 0.9:
            self.on(it, user, "revoke", who, via=f"DELETE grants/{who}")
        else:
            path, body = f"/test-sets/{it.name}/transfer", {"to": draw.choice(self.users)}
            body["reason"] = "they left"
            self.both("transfer", lambda: it.transfer(body["to"]), None, "POST", path, json=body)

    @step
    def change_team(self, draw):
        team, user = draw.choice(list(self.world.teams)), draw.choice(self.users)
        what, method = draw.choice([("join", "PUT"), ("join", "PUT"), ("leave", "DELETE")])
        path, world = f"/teams/{team}/members/{user}", self.world
        self.both(what, lambda: world.change_team(team, user, what == "join"), None, method, path)

    def _submit(self, it, user, spec, draw):
        it, (public, private) = self.world.sets[it.name], draw.choice(FILES)
        wrong = [*list(it.labels)[:public], *list(it.labels)[20 : 20 + private]]
        file = {id: LABELS[id] ^ (id in wrong) for id in it.labels}
        if (first := it.entrants[it.entrant(user)].specs.get(spec)) and draw.random() < 0.5:
            file = first.file
        ids = draw.sample(list(file), len(file) - (is_bad := draw.random() < 0.1))
        content, file = table(id=ids, y=[file[id] for id in ids]), None if is_bad else file
        via = f"PUT submissions/{holdout.spec_hash(pipeline_of(spec))}"
        if reply := self.on(it, user, "submit", spec, file, via=via, content=content):
            assert reply.status_code == (200 if first else 201)
            compare_result(reply.json(), it, user, it.entrant(user), spec)

    @step
    def freeze_and_submit(self, draw):
        for _ in range(draw.randint(1, 3)):
            (it, user, _), spec = self.submitter(draw), draw.choice(SPECS)
            body = {"pipeline": pipeline_of(spec)}
            self.on(it, user, "freeze", spec, via="POST specs", json=body)
            if draw.random() < 0.85:
                self._submit(it, user, spec, draw)

    @step
    def submit(self, draw):
        it, user, own = self.submitter(draw)
        self._submit(it, user, draw.choice(sorted(own.planned()) or [*own.specs, 0]), draw)

    @step
    def plan_or_abandon(self, draw):
        it, user, own = self.submitter(draw)
        specs, name = draw.sample(SPECS, draw.randint(1, 3)), f"plan-{self.steps}"
        if own.plans and draw.random() < 0.6:
            earlier = draw.choice(list(own.plans))
            specs = own.plans[earlier].specs
            if draw.random() < 0.7:
                self._abandon(it, user, earlier)
                return
        body = {"name": name, "arms": {f"arm{spec}": pipeline_of(spec) for spec in specs}}
        if self.on(it, user, "plan", name, specs, via="POST plans", json=body):
            for spec in specs[: draw.randint(0, 3)]:
                self._submit(it, user, spec, draw)
            if draw.random() < 0.3:
                self._abandon(self.world.sets[it.name], user, name)

    def _abandon(self, it, user, plan):
        self.on(
            it, user, "abandon", plan, via=f"POST plans/{plan}/abandon", json={"reason": "slow"}
        )

    @step
    def pick(self, draw):
        it, user, own = self.submitter(draw)
        specs = draw.sample(list(own.specs), min(len(own.specs), draw.choice([0, 1, 1, 2, 3])))
        body = {"specs": [holdout.spec_hash(pipeline_of(spec)) for spec in specs]}
        self.on(it, user, "pick", specs, via="PUT finals", json=body)

    @step
    def top_up_or_disqualify(self, draw):
        (it, user), who = self.choose(draw, CUSTODIAN), draw.choice(self.accounts[2:])
        if draw.random() < 0.5:
            body = {"looks": 1, "entrant": draw.choice([None, who]), "reason": "an outage"}
            self.on(it, user, "top_up", 1, body["entrant"], via="POST top-ups", json=body)
        else:
            body = {"entrant": who, "undo": draw.random() < 0.5, "reason": "two accounts"}
            via = "POST disqualifications"
            self.on(it, user, "disqualify", who, body["undo"], via=via, json=body)

    @step
    def reschedule(self, draw):
        it, user = self.choose(draw, CUSTODIAN)
        which = draw.choice(["opens_at", "closes_at", "closes_at"])
        dates = {which: self.in_hours(draw, None, -1, 1, 24, 48)}
        body = {which: dates[which] and dates[which].isoformat(), "reason": "an outage"}
        self.on(it, user, "reschedule", dates, via="PATCH schedule", json=body)

    @step
    def move_the_clock(self, draw):
        """It meets midnights and deadlines exactly, and goes back as a corrected clock does."""
        self.clock.advance(hours=draw.choice([1, 1, 12, 23, 24, 24, -1]))
        self.world.now = self.clock()
        note(self.world.now)

    @precondition(lambda self: self.steps > 30)
    @step
    def end(self, draw):
        it, user = self.choose(draw, CUSTODIAN)
        for operation in ("close", "reveal", "retire"):
            if draw.random() < 0.5:
                self.on(self.world.sets[it.name], user, operation, via=f"POST {operation}")

    @precondition(lambda self: self.steps > 20 * len(self.world.sets))
    @step
    def amend(self, draw):
        (it, user), name = self.choose(draw, CUSTODIAN), self.new_name()
        row = list(it.labels)[19]  # a public one, on which all files agree
        fixes, settings = {row: 1 - it.labels[row]}, {"name": name, "reason": "a wrong label"}
        files = {"fixes": table(id=fixes, y=fixes.values())}
        files["settings"] = json.dumps(settings).encode()
        self.on(it, user, "amend", name, fixes, via="POST amend", files=files)

    @step
    def read(self, draw):
        it, user = self.choose(draw, draw.choice([CUSTODIAN, SUBMITTER, REVIEWER]))
        self._read(it, user)

    def _read(self, it, user):
        def get(part):
            return self.send(user, "GET", f"/test-sets/{it.name}{part}")

        compare_readings(get, it, user)
        if reply := self.on(it, user, "fetch_labels", via="GET labels"):
            rows = csv.DictReader(reply.text.splitlines())
            assert {row["id"]: int(row["y"]) for row in rows} == it.labels

    def teardown(self):
        for name in list(self.world.sets) if self.is_sound else ():
            for user in self.users:
                self._read(self.world.sets[name], user)
                if self.world.sets[name].roles(user):
                    self._verify_export(self.world.sets[name], user)
        for name in reversed(list(self.world.sets)) if self.is_sound else ():
            self._see_to_the_end(name)

    def _see_to_the_end(self, name):
        """Few sequences get as far as the reveal by chance."""
        for user in [it for it in self.users if CUSTODIAN in self.world.sets[name].roles(it)][:1]:
            for operation in ("close", "reveal", "retire"):
                self.on(self.world.sets[name], user, operation, via=f"POST {operation}")
            self._read(self.world.sets[name], user)
            self._verify_export(self.world.sets[name], user)

    def _verify_export(self, it, user):
        file = self.folder / "export.json"
        file.write_bytes(self.send(user, "GET", f"/test-sets/{it.name}/export").content)
        (facts,) = holdout.verify(file, key=self.key).raw["files"]
        is_whole = not it.competition or it.revealed or it.roles(user) != {SUBMITTER}
        counted = it.entrants.values() if is_whole else [it.entrants[it.entrant(user)]]
        assert facts["kind"] == ("export" if is_whole else "extract")
        assert facts["looks"] == sum(len(own.looks) for own in counted)
        self.seen["verify", facts["kind"]] += 1
