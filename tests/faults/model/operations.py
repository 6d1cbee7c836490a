"""The rules as the manual states them, with no code of the vault's.

Each operation changes a `Set` or raises `Refused` with every code that would be true of it.
"""

import copy
import math
from datetime import timedelta

from tests.faults.model.state import CUSTODIAN, ROLES, SUBMITTER, Look, Plan, SetState, refuse_if


class Set(SetState):
    def admit(self, user, *roles):
        refuse_if(not_found=not self.roles(user))
        refuse_if(not_allowed=not self.roles(user) & set(roles or ROLES))

    def own(self, user):
        self.admit(user, CUSTODIAN, SUBMITTER)
        return self.entrants[self.entrant(user)]

    def _is_shut_to(self, user):
        is_early = self.state() == "upcoming" and self.roles(user) == {SUBMITTER}
        return is_early or self.state() in ("closed", "retired")

    def _bind(self, user):
        self.bound[user] = self.entrant(user)
        self.named.add(self.entrant(user))

    def _competitor(self, name):
        refuse_if(conflict=not self.competition)
        is_let_in = (name, SUBMITTER) in self.grants and self.entrant(name) == name
        refuse_if(not_found=name not in self.named and not is_let_in)
        self.named.add(name)
        return self.entrants[name]

    # Submitters

    def freeze(self, user, spec):
        own = self.own(user)
        if spec not in own.specs:
            refuse_if(closed=self._is_shut_to(user), not_allowed=own.disqualified)
            own.specs[spec] = None
        self._bind(user)

    def submit(self, user, spec, file):
        """`file` is None for a bad one."""
        own = self.own(user)
        refuse_if(not_found=spec not in own.specs)
        if first := own.specs[spec]:
            refuse_if(invalid_file=not file, already_scored=file and file != first.file)
            return "replayed"
        known = next((it for it in own.looks if it.file == file), None)
        plan, now = own.planned().get(spec), self.world.now
        today = self._spent_today(own)
        is_spent = self.left(own) + bool(plan) < 1 or today >= (self.looks_per_day or math.inf)
        refuse_if(
            invalid_file=not file,
            closed=self._is_shut_to(user),
            not_allowed=own.disqualified,
            budget_spent=file and is_spent and not known,
        )
        self._bind(user)
        if not known:
            own.looks.append(Look(len(own.looks) + 1, file, now, self._shows(own, file), plan))
        del own.specs[spec]  # scored specs stand in the order of scoring
        own.specs[spec] = known or own.looks[-1]
        if plan and all(own.specs[it] for it in plan.specs):
            plan.state = "complete"
        return "known" if known else "scored"

    def _shows(self, own, file):
        if self.release != "ladder":
            return self.release == "now"
        score, rows = self.accuracy(file), len(self.labels) - len(self.private_ids)
        steps = [it for it in own.looks if it.shown and not it.inherited]
        best = max((self.accuracy(it.file) for it in steps), default=-math.inf)
        return score > best + math.sqrt(score * (1 - score) / rows)

    def plan(self, user, name, specs):
        own = self.own(user)
        if any(it.specs == specs and it.state != "abandoned" for it in own.plans.values()):
            return "replayed"
        is_taken = any(own.specs.get(it) or it in own.planned() for it in specs)
        refuse_if(
            conflict=is_taken or self.release == "ladder",
            closed=self._is_shut_to(user),
            not_allowed=own.disqualified,
            budget_spent=len(specs) > min(self.left(own), self._before_deadline(own)),
        )
        own.plans[name] = Plan(specs)
        own.specs |= dict.fromkeys(specs)
        self._bind(user)
        return None

    def _spent_today(self, own):
        return sum(it.spent_at.date() >= self.world.now.date() for it in own.looks)

    def _before_deadline(self, own):
        if not (self.looks_per_day and self.closes_at):
            return math.inf
        last_day = (self.closes_at - timedelta(microseconds=1)).date()
        days = (last_day - self.world.now.date()).days + 1
        return days * self.looks_per_day - self._spent_today(own)

    def abandon(self, user, name):
        plan = self.own(user).plans.get(name)
        refuse_if(not_found=not plan, conflict=plan and plan.state == "complete")
        plan.state = "abandoned"

    def pick(self, user, specs):
        self.admit(user, SUBMITTER)
        own = self.own(user)
        is_unscored = not all(own.specs.get(it, True) for it in specs)
        refuse_if(
            conflict=not self.competition or len(specs) > self.finals or is_unscored,
            closed=self._is_shut_to(user),
            not_allowed=own.disqualified,
            not_found=not set(specs) <= set(own.specs),
        )
        own.finals = list(specs)

    # Custodians

    def fetch_labels(self, user):
        self.admit(user, CUSTODIAN)
        refuse_if(not_allowed=not all(it.retired for it in self.family))

    def grant(self, user, who, role):
        self.admit(user, CUSTODIAN)
        for version in self.family if role == CUSTODIAN else [self]:
            version.grants.add((who, role))
            for member in self.world.teams.get(who, [who]):
                version.seat(member)

    def revoke(self, user, who):
        self.admit(user, CUSTODIAN)
        holding = [version for version in self.family if who in dict(version.grants)]
        refuse_if(not_found=not holding)
        for version in holding:
            version.grants = {grant for grant in version.grants if grant[0] != who}
            keepers = [keeper for keeper, role in version.grants if role == CUSTODIAN]
            refuse_if(conflict=not any(self.world.teams.get(name, [name]) for name in keepers))

    def transfer(self, to):
        for version in self.family:
            others = {grant for grant in version.grants if grant[1] != CUSTODIAN}
            version.grants = others | {(to, CUSTODIAN)}
            version.seat(to)

    def top_up(self, user, looks, entrant):
        self.admit(user, CUSTODIAN)
        refuse_if(closed=self.closed or self.successor)
        if entrant:
            self._competitor(entrant).extra += looks
        else:
            self.looks += looks

    def reschedule(self, user, dates):
        self.admit(user, CUSTODIAN)
        opens_at = dates.get("opens_at", self.opens_at)
        closes_at, now = dates.get("closes_at", self.closes_at), self.world.now
        refuse_if(
            closed=self.closed or self.successor,
            conflict=opens_at != self.opens_at and self.state() != "upcoming",
            invalid_request=closes_at and closes_at <= max(now, opens_at or now),
        )
        self.opens_at, self.closes_at = opens_at, closes_at

    def disqualify(self, user, entrant, undo):
        self.admit(user, CUSTODIAN)
        self._competitor(entrant).disqualified = not undo

    def close(self, user):
        self.admit(user, CUSTODIAN)
        refuse_if(conflict=self.successor and not self.successor.closed)
        self.closed = True

    def reveal(self, user):
        self._close_if_over(user)
        refuse_if(conflict=self.successor and not self.successor.revealed)
        self.revealed = True
        for own in self.entrants.values() if self.competition else ():
            released = {
                look: spec for spec, look in reversed(own.specs.items()) if look and not look.held
            }
            best = sorted(released, key=lambda it: (-self.accuracy(it.file), it.number))
            picked = [it for it in own.finals if not own.specs[it].held]
            own.finals = picked or [released[it] for it in best[: self.finals]]

    def retire(self, user):
        self._close_if_over(user)
        withholds = self.competition or self.private_ids or self.release != "now"
        refuse_if(conflict=withholds and not self.revealed)
        self.retired = True

    def _close_if_over(self, user):
        self.admit(user, CUSTODIAN)
        refuse_if(conflict=self.state() in ("upcoming", "open"))
        self.close(user)

    def amend(self, user, name, fixes):
        self.admit(user, CUSTODIAN)
        refuse_if(conflict=self.successor)
        shared = {id(it): it for it in (self.world, self.family)}
        new = self.successor = self.world.sets[name] = copy.deepcopy(self, shared)
        new.name, new.labels, new.retired = name, self.labels | fixes, False
        self.family.append(new)
        new.grants.add((user, CUSTODIAN))
        for entrant in new.entrants.values():
            entrant.plans = {}
            for look in entrant.looks:
                look.inherited = True
