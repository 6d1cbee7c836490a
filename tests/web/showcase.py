"""A made-up competition of 40 teams. Run as a module, it draws the README's screenshot."""

import random
import sys
from contextlib import ExitStack
from datetime import timedelta
from statistics import NormalDist

import holdout
from holdout_service.testing import temporary_vault
from tests.conftest import Clock
from tests.web.browsers import DESK, chromium, sign_in

_FIRST_WORDS = [
    "Bayesian",
    "Gradient",
    "Sparse",
    "Frozen",
    "Random",
    "Latent",
    "Greedy",
    "Convex",
    "Robust",
    "Lazy",
]
_SECOND_WORDS = ["Otters", "Herons", "Foxes", "Badgers"]
TEAMS = [f"{first} {second}" for second in _SECOND_WORDS for first in _FIRST_WORDS]

DESCRIPTION = """\
Predict which subscribers **cancel within 90 days**, from their first month of use.

- Send one probability for each subscriber.
- Outside data is allowed if your pipeline names it.
"""


class Showcase(ExitStack):
    """`host` keeps the set, and `ada` is in one of the teams."""

    def __init__(self, admin, clock, rows=3000):
        super().__init__()
        self._admin, self._clock, self._random = admin, clock, random.Random(7)
        self.host, self.ada = map(self._user, ("host", "ada"))
        draw = self._random.random
        self.labels = {f"s{row:05}": int(draw() < 0.35) for row in range(rows)}
        self._plans = [self._random.choice(["basic", "plus", "family"]) for _ in self.labels]

    def competition(self, name="churn-challenge", teams=TEAMS, days=9):
        """Played for `days` of its two weeks."""
        test_set = self._seal(
            name,
            description=DESCRIPTION,
            competition=True,
            private="usage",
            looks_per_day=3,
            closes_at=self._clock().replace(hour=18, minute=0, second=0) + timedelta(days=14),
        )
        self._score(test_set, "logistic regression", 0.74)
        members = [self._user(team.lower().replace(" ", ".")) for team in teams]
        members[len(teams) // 3] = self.ada
        for team, member in zip(teams, members, strict=True):
            self._admin.teams.add(team, members=[member.name])
        test_set.grant(teams, "submitter")
        entrants = [(it.test_set(name), self._random.gauss(0.83, 0.035)) for it in members]
        for day in range(days):
            for number, (entrant, skill) in enumerate(entrants):
                is_ada = number == len(teams) // 3
                if number % days == day or self._random.random() < (0.5 if is_ada else day / 60):
                    self._score(entrant, f"boosted trees {day + 1}", skill + day / 600, day)
            self._clock.advance(days=1)
        return test_set

    def predictions(self, auc):
        gap = NormalDist().inv_cdf(auc) * 2**0.5
        noisy = {it: self._random.gauss(gap * (y - 0.5), 1) for it, y in self.labels.items()}
        return {it: round(NormalDist().cdf(value), 4) for it, value in noisy.items()}

    def _seal(self, name, **rules):
        rows = list(zip(self.labels.items(), self._plans, strict=True))
        labels = ["subscriber,cancelled,plan,usage"] + [
            f"{key},{label},{plan},{('Public', 'Private')[row % 2]}"
            for row, ((key, label), plan) in enumerate(rows)
        ]
        inputs = ["subscriber,plan"] + [f"{key},{plan}" for (key, _), plan in rows]
        return self.host.seal(
            name,
            "\n".join(labels).encode(),
            inputs="\n".join(inputs).encode(),
            id="subscriber",
            target="cancelled",
            slices=["plan"],
            metrics=["roc_auc", "log_loss"],
            **rules,
        )

    def _score(self, test_set, name, auc, step=0):
        pipeline = {
            "model": name.rstrip(" 0123456789"),
            "params": {"max_depth": 3 + step, "learning_rate": 0.1 / 2 ** (step // 3)},
            "preprocessing": ["median imputation", "standard scaling"],
            "seed": 0,
        }
        dev = {"roc_auc": round(auc + self._random.gauss(0.008, 0.008), 3)}
        spec = test_set.freeze(pipeline, name=name, dev_scores=dev)
        test_set.submit(spec, self.predictions(auc))

    def _user(self, name):
        token = self._admin.users.add(name)["token"]
        client = self.enter_context(holdout.Vault(self._admin.url, token))
        client.name = name
        return client


def draw(path):
    clock = Clock()
    clock.set("2026-03-02T09:30Z")
    with temporary_vault(clock=clock) as admin, Showcase(admin, clock) as showcase:
        name = showcase.competition().name
        with chromium() as browser:
            page = browser.new_page(base_url=admin.url, viewport=DESK, device_scale_factor=1.5)
            sign_in(page, showcase.ada.token)
            page.goto(f"/sets/{name}")
            page.screenshot(path=path)


if __name__ == "__main__":
    draw(sys.argv[1])
