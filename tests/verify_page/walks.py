"""Random signed histories. Each is a lawful one and one more entry, which may break a rule."""

import json
import random
from copy import copy

from tests.proofs.forger import VAULT, Log, spec
from tests.proofs.forgeries import Case

USERS = ("cora", "sam", "sam", "tia")
DAYS = ("2030-01-01T12:00", "2030-01-02T12:00", "2030-01-03T12:00")
DATES = (None, None, None, "2030-01-02T12:00:00Z")
ROLES = ("submitter", "submitter", "custodian", "reviewer")


def _sealed(rng):
    rules = {
        "competition": rng.random() < 0.6,
        "looks": rng.choice((1, 2, 3)),
        "looks_per_day": rng.choice((None, 1)),
        "finals": rng.choice((None, 1)),
        "opens_at": rng.choice(DATES),
        "amends": rng.choice((None, None, {"id": "old", "size": 1, "root": ""})),
    }
    log = Log(**rules).grant("owls", "submitter", ["tia"])
    return log, rules["competition"]


def _step(log, rng, is_competition):
    pick = rng.choice
    by, host, seed = pick(USERS), pick(("cora",) * 5 + ("sam", "tia")), pick((1, 1, 2, 3))
    fitting = {"cora": "baselines", "tia": "owls"}.get(by, by) if is_competition else "everyone"
    entrant = pick((fitting,) * 8 + ("sam", "tia", "everyone", None))
    own = {"by": by, "entrant": entrant}
    outcome = {"outcome": pick(("ok",) * 6 + ("known", "replayed", "refused"))}
    hidden = {"sealed": rng.random() < 0.15}
    look, specs = pick((1, 1, 2, 3, None)), [spec(it) for it in rng.sample((1, 2, 3), pick((1, 2)))]
    team = {"team": "owls", "user": pick(USERS)}
    dates = {"opens_at": pick(DATES), "closes_at": pick(DATES)}
    about = {"spec": spec(seed), "look": look}
    steps = [
        (6, lambda: log.freeze(seed, **own, **hidden)),
        (9, lambda: log.submit(seed, look, pick((0.5, 0.5, 0.6)), **own, **outcome, **hidden)),
        (1, lambda: log.add("freeze", by, entrant=entrant, spec=spec(seed), outcome="replayed")),
        (1, lambda: log.freeze(seed, "inherit", by=host, entrant=entrant)),
        (1, lambda: log.submit(seed, look, action="rescore", by=host, entrant=entrant, **outcome)),
        (1, lambda: log.act("score_private", {"private_scores": {}}, **own, **about)),
        (2, lambda: log.act("plan", {"plan": pick("pq"), "specs": specs}, **own)),
        (1, lambda: log.act("abandon_plan", {"plan": pick("pq")}, **own)),
        (1, lambda: log.act("pick", {"specs": specs}, **own)),
        (1, lambda: log.grant(pick(USERS), pick(ROLES), by=host)),
        (1, lambda: log.grant("owls", pick(ROLES), [pick(USERS)], by=host)),
        (1, lambda: log.add("revoke", host, {"who": pick(("sam", "tia", "owls"))})),
        (0.3, lambda: log.add("transfer", "admin", {"from": ["cora"], "to": pick(USERS)})),
        (1, lambda: log.add(pick(("join_team", "leave_team")), "admin", team)),
        (1, lambda: log.add("top_up", host, {"looks": 1}, entrant=pick((None, entrant)))),
        (1, lambda: log.add("reschedule", host, dates)),
        (1, lambda: log.add("disqualify", host, {"undo": pick((True, False))}, entrant=entrant)),
        (1, lambda: log.add(pick(("close", "reveal", "retire", "amend")), host, **outcome)),
        (1, lambda: log.add(pick(("show", "fetch_labels", "seal")), pick((by, "eve")), **outcome)),
        (0.3, lambda: log.restore(pick((1, 2, 3)))),
    ]
    weights, moves = zip(*steps, strict=True)
    log.at(pick(DAYS))
    rng.choices(moves, weights)[0]()


def _fork(log):
    fork = copy(log)
    fork.entries = [*log.entries]
    return fork


def walk(seed, steps, is_lawful):
    """`is_lawful(case)` decides whether the next step builds on this one."""
    rng = random.Random(seed)
    log, is_competition = _sealed(rng)
    for number in range(steps):
        longer = _fork(log)
        _step(longer, rng, is_competition)
        name = f"walk {seed}, step {number}: {longer.entries[-1]['leaf']}"
        yield (case := Case(name, [json.dumps(_fork(longer).export())], VAULT.key, None))
        if is_lawful(case):
            log = longer
