"""A shared set on which nearly everything happened. `typed` gives each text that a user types."""

import secrets
from contextlib import ExitStack, suppress

import holdout
from tests.splitting.tables import people


class Story(ExitStack):
    def __init__(self, admin, typed=str, names=("cora", "sam", "rui", "owls", "churn")):
        super().__init__()
        self.admin, self.typed = admin, typed
        suffix = secrets.token_hex(2)
        self.cora, self.sam, self.rui, self.team, self.name = (f"{it}-{suffix}" for it in names)
        self.host = self._split(self._client(self.cora))
        sam, rui = self._client(self.sam), self._client(self.rui)
        admin.teams.add(self.team, members=[self.sam])
        self.host.grant(self.team, "submitter")
        self.host.grant(self.rui, "reviewer")
        self.own, self.reviewed = sam.test_set(self.name), rui.test_set(self.name)
        self._try_pipelines()
        self._plan()
        self._strain_the_rules()

    def predictions(self, wrong, ids=None):
        """Of the 80 test rows, unless `ids` names others."""
        flipped = {"yes": "no", "no": "yes"}
        truth = {it: self._truth[it] for it in ids or self._test_ids}
        return {
            key: flipped[label] if row < wrong else label
            for row, (key, label) in enumerate(truth.items())
        }

    def _client(self, name):
        token = self.admin.users.add(name)["token"]
        return self.enter_context(holdout.Vault(self.admin.url, token))

    def _split(self, client):
        typed, table = self.typed, people(seed=4242)
        self._truth = dict(zip(table["id"], table["churned"], strict=True))
        table[typed("outcome")] = table["churned"]
        self._table = table.rename(columns={"street": typed("street")})
        return client.split(
            self.name,
            self._table,
            id="id",
            target="churned",
            group=typed("street"),
            keep=typed("outcome"),
            test=0.2,
            dev=0.2,
            seed=7,
            metrics=["accuracy", "f1_macro"],
            looks=7,
            description=typed("Subscribers of the second quarter."),
            quiet=True,
        )

    def _try_pipelines(self):
        own, typed = self.own, self.typed
        pipeline = {
            "model": typed("forest"),
            "params": {"max_depth": 3, typed("Weights"): True},
            "files": {typed("train.py"): "sha256:" + "0" * 64},
        }
        self.first = own.freeze(
            pipeline,
            name=typed("shallow"),
            note=typed("A first try."),
            dev_scores={"accuracy": 0.8},
        )
        self._test_ids = list(own.inputs(self.first).to_pandas()["id"])
        self._dev_ids = list(own.dev().to_pandas()["id"])
        own.check(self.predictions(12, self._dev_ids), on="dev", spec=self.first)
        own.check(self.predictions(4, self._dev_ids), on="dev")
        own.submit(self.first, self.predictions(20))

        pipeline["params"]["max_depth"] = 9
        request = {
            "pipeline": pipeline,
            "name": typed("deep"),
            "dev_scores": {"accuracy": 0.99, typed("Lift"): 2.5},
            "trials": 60,
            "cv_score": 0.97,
            "cv_scoring": typed("Scorer"),
            "git": {"commit": typed("0a1b2c3d4e5f"), "dirty": True},
            "mlflow_run": typed("run"),
            "environment": {"packages": {typed("package"): "1"}},
            "wide_fits": [{"step": typed("scaler"), "rows": 400, "training_rows": 240}],
        }
        self.deep = own.spec(own._send("POST", "specs", body=request)["hash"])
        own.leaks(self._table, spec=self.deep)
        own.leaks(self._table)
        own.submit(self.deep, self.predictions(16), accept_leak=typed("To see the ceiling."))
        reason = typed("The threshold was inverted.")
        self.fixed = own.freeze(pipeline, name=typed("fixed"), supersedes=self.deep, reason=reason)
        own.submit(self.fixed, self.predictions(8))
        own.submit(own.freeze({"model": typed("a copy")}), self.predictions(8))
        own.freeze({"model": typed("never scored")}, name=typed("shelved"))
        self.host.submit(self.host.freeze({"model": "constant"}), self.predictions(40))

    def _plan(self):
        own, typed = self.own, self.typed
        arms = {typed("small"): {"width": 1}, typed("large"): {"width": 2}}
        for wrong, run in zip(
            (30, 24), own.make_plan(arms, name=typed("widths")).runs, strict=True
        ):
            own.submit(run.spec, self.predictions(wrong))
        self.host.top_up(2, reason=typed("For an ablation."))
        arms = {"a": {"width": 3}, "b": {"width": 4}}
        dropped = own.make_plan(arms, name=typed("ablation"))
        own.submit(dropped.runs[0].spec, self.predictions(3))
        own.abandon_plan(dropped, reason=typed("The cluster went down."))

    def _strain_the_rules(self):
        with suppress(holdout.AlreadyScored):
            self.own.submit(self.first, self.predictions(1))
        with suppress(holdout.NotAllowed):
            self.host.labels().to_pandas()
        self.host.reschedule(closes_at="2099-01-01T12:00", reason=self.typed("The paper is due."))

    def amend(self):
        fixes = [{"id": key, "churned": it} for key, it in list(self.predictions(1).items())[:1]]
        return self.host.amend(fixes, name=f"{self.name}-v2", reason=self.typed("One was wrong."))
