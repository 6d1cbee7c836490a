"""A set with four lands as slices, and models whose right rows are known."""

import numpy as np
import polars as pl

LANDS, EACH = ("DE", "ES", "FR", "IT"), 300
ROWS = len(LANDS) * EACH
LAND = np.repeat(LANDS, EACH)
LABELS = np.arange(ROWS) % 2
IDS = [f"r{row:04}" for row in np.random.default_rng(0).permutation(ROWS)]


def model(wrong=60, **wrong_in):
    """Wrong on the first rows of each land: 60 of 300 gives an accuracy of 0.8."""
    counts = np.repeat([wrong_in.get(land, wrong) for land in LANDS], EACH)
    return LABELS ^ (np.arange(ROWS) % EACH < counts)


BETTER, WORSE, NEAR = model(30), model(120), model(62)
COLLAPSED = model(0, FR=130)  # 0.89 overall, and 0.57 in FR


class Release:
    """`cora` keeps the set, and `ci` submits. With `rule`, `old` is in production."""

    def __init__(self, admin, name, new_user, rule, settings):
        self.ci_client = new_user(admin, "ci")
        labels = pl.DataFrame({"id": IDS, "y": LABELS, "land": LAND})
        settings = {"metrics": ["accuracy"], "slices": ["land"], "looks": 20} | settings
        self.cora = admin.seal(name, labels, target="y", **settings)
        self.cora.grant(self.ci_client.name, "submitter")
        self.ci = self.ci_client.test_set(name)
        if rule:
            self.score("old", model())
            self.cora.set_gate(**rule)
            self.cora.promote("old")

    def score(self, name, predictions):
        return self.ci.submit(self.ci.freeze({"model": name}, name=name), predictions, ids=IDS)

    def judge(self, name, predictions):
        self.score(name, predictions)
        return self.ci.gate(name)
