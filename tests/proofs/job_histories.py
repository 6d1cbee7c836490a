"""Correctly signed histories with jobs, in the forms of histories.py."""

from hashlib import sha256

from tests.proofs.forger import Log, compact

BUNDLE, OTHER = "a" * 64, "b" * 64
DEADLINE, NEXT_DAY = "2030-01-02T00:00:00Z", "2030-01-02T00:00"
SUCCESSOR = {"amends": {"id": "old", "size": 1, "root": ""}}


class Jobs(Log):
    """box is its runner. The job of `seed` runs the spec that was `bundled` with it."""

    def __init__(self, **rules):
        super().__init__(**rules)
        self._specs = {}
        self.runner("box")

    def runner(self, who):
        body = {"who": who, "role": "runner", "members": None, "runs_jobs": True}
        return self.add("grant", "cora", body, version=2)

    def bundled(self, seed, action="freeze", bundle=None, **named):
        text = compact({"bundle": bundle or {"command": "go", "digest": BUNDLE}, "seed": seed})
        self._specs[seed] = "sha256:" + sha256(text.encode()).hexdigest()
        return self.act(action, {"name": None}, spec=self._specs[seed], pipeline=text, **named)

    def about(self, seed, action, body, by="box", version=2, **named):
        entrant = "sam" if self._is_competition else "everyone"
        spec = self._specs[seed]
        return self.add(action, by, body, entrant=entrant, spec=spec, version=version, **named)

    def queue(self, seed, by="sam", **body):
        if seed not in self._specs:
            self.bundled(seed)
        body = {"job": f"{seed}", "bundle": BUNDLE, "fitted": False} | body
        return self.about(seed, "queue_job", body, by)

    def lease(self, seed, by="box", **body):
        return self.about(seed, "lease_job", {"job": f"{seed}", "environment": "env"} | body, by)

    def answer(self, seed, look, by="box", action="score_job", ran=None, **named):
        ran = {"runner": by, "bundle": BUNDLE, "environment": "env", "fitted": False} | (ran or {})
        body = {"scores": {}, "predictions_fingerprint": f"{look}", "ran": ran}
        return self.about(seed, action, body, by, look=look, **named)

    def run(self, seed, look, **named):
        return self.queue(seed).lease(seed).answer(seed, look, **named)

    def end(self, seed, action="fail_job", by="box", on_test_rows=True):
        return self.about(seed, action, {"job": f"{seed}", "on_test_rows": on_test_rows}, by)

    def fail(self, seed, times, **how):
        for _ in range(times):
            self.queue(seed).lease(seed).end(seed, **how)
        return self

    def planned(self, *seeds):
        for seed in seeds:
            self.bundled(seed)
        return self.act("plan", {"plan": "p", "specs": [self._specs[seed] for seed in seeds]})

    def sent(self, seed, look):
        """A file, whose entry claims to have been run."""
        return self.answer(seed, look, "sam", "submit", version=1)

    def rescored(self, **ran):
        return self.bundled(1, "inherit", by="cora").answer(1, 1, "cora", "rescore", ran)


def fitted():
    log = Jobs().bundled(1, bundle={"command": "go", "digest": BUNDLE, "fit": "learn"})
    return log.queue(1, fitted=True).lease(1).answer(1, 1, ran={"fitted": True})


def hidden(**rules):
    return Jobs(hidden_inputs=True, **rules)


def retired():
    return hidden().add("close", "cora").add("retire", "cora")


def lawful():
    return {
        "a job on hidden inputs": hidden().run(1, 1).add("fetch_job_inputs", "box"),
        "an inherited job on hidden inputs": hidden(**SUCCESSOR).rescored(),
        "hidden inputs after retirement": retired().add("fetch_inputs", "cora"),
        "a job of a custodian who runs": hidden().runner("cora").queue(1, "cora"),
        "a fitted job": fitted(),
        "a job that ends after the deadline and the close": (
            Jobs(closes_at=DEADLINE)
            .queue(1)
            .at(NEXT_DAY)
            .add("close", "cora")
            .lease(1)
            .answer(1, 1)
        ),
        "a job that counts on the day before": (
            Jobs(looks_per_day=1).queue(1).at(NEXT_DAY).lease(1).answer(1, 1).run(2, 2)
        ),
        "a job that a second runner took": (
            Jobs().runner("rex").queue(1).lease(1).lease(1, "rex").answer(1, 1, "rex")
        ),
        "the vault's own runner": (
            Jobs().queue(1).add("add_runner", "own", {"who": "own"}, version=2).lease(1, "own")
        ),
        "three free failures": Jobs(looks=1, looks_per_day=1).fail(1, 3).run(1, 1),
        "failed rehearsals": Jobs(looks=1).fail(1, 4, on_test_rows=False).run(1, 1),
        "a job's known predictions": (
            Jobs(looks_per_day=2).run(1, 1).run(2, 1, outcome="known").run(3, 2)
        ),
        "a plan's job that outlasts an overdraft": (
            Jobs().planned(1, 2).queue(2).fail(1, 4).lease(2).answer(2, 1)
        ),
        "a rival's job": Jobs(competition=True).bundled(1, sealed=True).run(1, 1, sealed=True),
        "a run that was scored again": Jobs(**SUCCESSOR).rescored(),
    }


def unlawful():
    def leased():
        return Jobs().queue(1).lease(1)

    without_command = Jobs().bundled(1, bundle={"digest": BUNDLE})
    return {
        "form": {"a run that may be fitted": leased().answer(1, 1, ran={"fitted": "perhaps"})},
        "look": {"a free job on hidden inputs": hidden().run(1, 1).run(2, 1, outcome="known")},
        "role": {
            "a submitter's fetch of a job's inputs": hidden().add("fetch_job_inputs", "sam"),
            "a submitter's fetch of retired inputs": retired().add("fetch_inputs", "sam"),
            "a job of one who had the hidden inputs": hidden().runner("sam").queue(1),
            "a submitter as the runner": Jobs().queue(1).lease(1, "sam"),
            "a runner as the submitter": Jobs().queue(1, "box"),
            "an answer without a lease": Jobs().queue(1).answer(1, 1),
            "a late answer": leased().runner("rex").lease(1, "rex").answer(1, 1),
            "a revoked runner's answer": leased()
            .add("revoke", "cora", {"who": "box"})
            .answer(1, 1),
        },
        "frozen": {
            "a job for another bundle": Jobs().queue(1, bundle=OTHER),
            "a job that claims a fit": Jobs().queue(1, fitted=True),
            "a job for half a bundle": without_command.queue(1),
            "an answer from another bundle": leased().answer(1, 1, ran={"bundle": OTHER}),
            "an answer that claims a fit": leased().answer(1, 1, ran={"fitted": True}),
            "an answer from another environment": leased().answer(1, 1, ran={"environment": "x"}),
            "a rescore that claims a fit": Jobs(**SUCCESSOR).rescored(fitted=True),
        },
        "once": {
            "two jobs of one spec": Jobs().queue(1).queue(1),
            "a job of a scored spec": Jobs().run(1, 1).queue(1),
            "a file beside a job": Jobs().queue(1).sent(1, 1),
        },
        "budget": {
            "more jobs than looks": Jobs(looks=1).queue(1).queue(2),
            "a file with a job's look": Jobs(looks=1).queue(1).score(2, 1),
            "a job after a fourth failure": Jobs(looks=1).fail(1, 4).queue(1),
            "a job after a fourth cancel": (
                Jobs(looks=1).fail(1, 4, action="cancel_job", by="sam").queue(1)
            ),
            "a failure's look again that day": Jobs(looks_per_day=1).fail(1, 4).queue(1),
            "a job with a failed plan's look": Jobs(looks=1).planned(1).fail(1, 1).queue(2),
            "two jobs in a day": Jobs(looks_per_day=1).queue(1).queue(2),
        },
        "state": {
            "a file on hidden inputs": hidden().score(1, 1),
            "an inherited file on hidden inputs": (
                hidden(**SUCCESSOR)
                .freeze(1, "inherit", by="cora")
                .submit(1, 1, action="rescore", by="cora")
            ),
            "a custodian's fetch of hidden inputs": hidden().add("fetch_inputs", "cora"),
            "a job after the deadline": Jobs(closes_at=DEADLINE).bundled(1).at(NEXT_DAY).queue(1),
            "an answer without a job": Jobs().bundled(1).answer(1, 1),
            "an answer after a cancel": leased().end(1, "cancel_job", "sam").answer(1, 1),
            "a lease of another job": Jobs().queue(1).lease(1, job="other"),
            "a reveal before a job's end": leased().add("close", "cora").add("reveal", "cora"),
        },
    }


def files():
    def receipt(log, **named):
        return log.answer(1, 1, **named).receipt()

    return {
        "a job's receipt": (None, fitted().receipt(3, 6)),
        "a job's sealed receipt": (None, receipt(Jobs().bundled(1), sealed=True)),
        "a receipt that claims a fit": ("frozen", receipt(Jobs().bundled(1), ran={"fitted": True})),
        "a receipt of another runner": ("frozen", receipt(Jobs().bundled(1), ran={"runner": "x"})),
        "a receipt without a bundle": ("frozen", receipt(Jobs().bundled(1, bundle="a word"))),
    }
