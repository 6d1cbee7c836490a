"""Correctly signed histories with a gate, in the forms of histories.py."""

from tests.proofs.forger import spec
from tests.proofs.job_histories import SUCCESSOR, Jobs


class Gated(Jobs):
    """Spec 0 is scored at look 1. `rules` and `promotions` have the indexes of those entries."""

    def __init__(self, **rules):
        super().__init__(looks=9, **rules)
        self.rules, self.promotions = [], []
        self.score(0, 1)

    def named(self, seed):
        return self._specs.get(seed) or spec(seed)

    def rule(self, by="cora", submitters_promote=False):
        self.rules.append(len(self.entries))
        return self.add("set_gate", by, {"submitters_promote": submitters_promote}, version=2)

    def promote(self, seed=0, by="cora"):
        self.promotions.append((len(self.entries), self.named(seed)))
        return self.act("promote", {"reason": None}, by, spec=self.named(seed), version=2)

    def judge(self, seed=1, rule=-1, promotion=-1, outcome="ok", **stated):
        index, baseline = self.promotions[promotion] if self.promotions else (None, None)
        body = {"verdict": "pass", "rule": self.rules[rule], "promotion": index}
        body |= {"baseline": baseline, "candidates": 1} | stated
        return self.act("gate", body, spec=self.named(seed), version=2, outcome=outcome)

    def again(self, seed, look):
        return self.freeze(seed).submit(seed, look, outcome="known")

    def proof(self, *skipped):
        """A verdict's receipt with the gate's entries and those of all looks but the first."""
        kept = ("set_gate", "promote", "queue_job", "score_job", "submit", "gate")
        indexes = [
            index
            for index, entry in enumerate(self.entries)
            if index > 4 and any(f'"action":"{action}"' in entry["leaf"] for action in kept)
        ]
        shown = [index for place, index in enumerate(indexes) if place not in skipped]
        return self._proved("holdout-verdict/1", [0, *shown])


def ready(**rule):
    return Gated().rule(**rule).promote()


def tried(**rule):
    return ready(**rule).score(1, 2)


def lawful():
    return {
        "a verdict, twice": tried().judge().judge(outcome="replayed"),
        "a verdict by the rule before the score": tried().rule().judge(rule=0),
        "a verdict by the rule before the queue": (
            ready().queue(1).rule().lease(1).answer(1, 2).judge(rule=0)
        ),
        "known predictions by their look's rule": tried().rule().again(2, 2).judge(2, rule=0),
        "a verdict without a baseline": Gated().rule().score(1, 2).judge(candidates=2),
        "candidates across two promotions of one look": (
            tried().again(2, 1).promote(2).score(3, 3).judge(3, candidates=2)
        ),
        "a successor's earlier candidates": (
            Gated(**SUCCESSOR).rule().promote().score(1, 2).judge(candidates=5)
        ),
        "a submitter's promotion": tried(submitters_promote=True).judge().promote(1, "sam"),
        "a submitter's promotion of production's predictions": (
            ready(submitters_promote=True).again(2, 1).judge(2, candidates=0).promote(2, "sam")
        ),
        "a pass that outlasts a promotion of the same look": (
            tried(submitters_promote=True).judge().again(2, 1).promote(2).promote(1, "sam")
        ),
    }


def unlawful():
    def open_to_submitters():
        return tried(submitters_promote=True)

    return {
        "role": {
            "a submitter's rule": Gated().rule("sam"),
            "a submitter's promotion without leave": tried().judge().promote(1, "sam"),
            "a submitter's promotion without a verdict": open_to_submitters().promote(1, "sam"),
            "a submitter's promotion of a failure": (
                open_to_submitters().judge(verdict="fail").promote(1, "sam")
            ),
            "a submitter's promotion under a later rule": (
                open_to_submitters().judge().rule(submitters_promote=True).promote(1, "sam")
            ),
            "a submitter's promotion on an old pass": (
                open_to_submitters().judge().score(2, 3).promote(2).promote(1, "sam")
            ),
        },
        "once": {
            "a second verdict": tried().judge(verdict="fail").judge(),
            "a repeat of no verdict": tried().judge(outcome="replayed"),
        },
        "look": {
            "too few candidates": tried().score(2, 3).judge(),
            "too many candidates": tried().judge(candidates=2),
        },
        "state": {
            "a rule after the score": tried().rule().judge(),
            "a rule that had been replaced": ready().rule().score(1, 2).judge(rule=0),
            "a baseline after the score": tried().score(2, 3).promote(2).judge(),
            "another baseline than the promoted": tried().judge(baseline=spec(1)),
            "a rule after the queue": ready().queue(1).rule().lease(1).answer(1, 2).judge(),
            "known predictions under a later rule": tried().rule().again(2, 2).judge(2),
            "production's predictions under older terms": (
                tried().promote(1).again(2, 2).judge(2, promotion=0)
            ),
            "a verdict without a score": ready().freeze(1).judge(),
            "a promotion without a score": Gated().freeze(1).promote(1),
            "a competition's gate": Gated(competition=True).rule(),
        },
    }


def files():
    late_for_job = Gated().promote().queue(1).rule().lease(1).answer(1, 2).judge()

    def reused(look):
        """The first rule and promotion, and spec 1's look, are the receipt's first three."""
        return tried().score(2, 3).promote(1).again(3, look).judge(3)

    return {
        "a receipt of production's predictions": (None, reused(2).proof(1, 3)),
        "a receipt of other predictions as production's": ("look", reused(3).proof(1, 3)),
        "a receipt that hides production's look": ("complete", reused(2).proof(1, 2, 3)),
        "a verdict's receipt": (None, tried().judge().proof()),
        "a verdict's receipt without a baseline": (
            None,
            Gated().rule().score(1, 2).judge().proof(),
        ),
        "a verdict's longest receipt": (None, ready().run(1, 2).again(2, 2).judge(2).proof()),
        "a receipt of a late rule": ("state", Gated().promote().score(1, 2).rule().judge().proof()),
        "a receipt of a rule after the queue": ("state", late_for_job.proof()),
        "a receipt that hides the queue": ("complete", late_for_job.proof(1)),
        "a receipt that hides the look": ("complete", tried().again(2, 2).judge(2).proof(2)),
        "a receipt of another baseline": ("state", tried().judge(baseline=spec(1)).proof()),
        "a receipt of another spec's look": ("look", tried().judge(0).proof()),
        "a receipt without its verdict": ("complete", tried().proof()),
    }
