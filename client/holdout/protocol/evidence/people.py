"""Who held which role, and counted for which entrant, as a log tells it."""

from collections import defaultdict

from holdout.protocol.actions import BASELINES, EVERYONE, Action, Role, roles_for
from holdout.protocol.evidence.entries import Body
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf

ROLE_CHANGES = (Action.GRANT, Action.REVOKE, Action.TRANSFER, Action.JOIN_TEAM, Action.LEAVE_TEAM)


class People:
    def __init__(self, sealer: str, *, is_competition: bool, is_successor: bool) -> None:
        self._is_competition, self._is_successor = is_competition, is_successor
        self._grants: defaultdict[str, set[Role]] = defaultdict(set)
        self._members: defaultdict[str, set[str]] = defaultdict(set)
        self._teams_ever: defaultdict[str, set[str]] = defaultdict(set)
        self._entrants: dict[str, str | None] = {}
        self.roles_ever: dict[str | None, set[Role]] = {}
        self._grant(sealer, Role.CUSTODIAN, None)

    def roles(self, user: str | None) -> set[Role]:
        if user is None:
            return set()
        teams = (team for team in self._teams_ever[user] if user in self._members[team])
        return self._grants[user].union(*(self._grants[team] for team in teams))

    def change(self, leaf: Leaf, body: Body) -> None:
        match leaf.action:
            case Action.GRANT:
                self._grant(body["who"], Role(body["role"]), body["members"])
            case Action.REVOKE:
                self._grants[body["who"]].clear()
            case Action.TRANSFER:
                for roles in self._grants.values():
                    roles.discard(Role.CUSTODIAN)
                self._grant(body["to"], Role.CUSTODIAN, None)
            case Action.JOIN_TEAM:
                self._join(body["team"], body["user"])
            case Action.LEAVE_TEAM:
                self._members[body["team"]].discard(body["user"])

    def _grant(self, who: str, role: Role, members: list[str] | None) -> None:
        self._grants[who].add(role)
        if members is None:
            self.roles_ever.setdefault(who, set()).add(role)
            return
        # While a team has no role, the set's log does not follow its members.
        self._members[who] = set()
        for user in members:
            self._join(who, user)

    def _join(self, team: str, user: str) -> None:
        self._members[team].add(user)
        self._teams_ever[user].add(team)
        if roles := self._grants[team]:
            self.roles_ever.setdefault(user, set()).update(roles)

    def require_role(self, leaf: Leaf) -> None:
        needed = roles_for(Action(leaf.action))
        if needed.isdisjoint(self.roles(leaf.actor)):
            raise Fault(Check.ROLE, f"{leaf.actor} was no {' or '.join(sorted(needed))}.")

    def require_entrant(self, leaf: Leaf, *, binds: bool) -> None:
        """A budget is an entrant's, so acting for another would be a way round it."""
        user, entrant = str(leaf.actor), leaf.entrant
        if not self._is_competition:
            fits = entrant == EVERYONE
        elif self.roles_ever[user] != {Role.SUBMITTER}:
            fits = entrant == BASELINES
        else:
            # A successor takes over, without an entry, whom each user counted for.
            fits = self._is_successor or entrant == user or entrant in self._teams_ever[user]
        if not fits or self._entrants.get(user, entrant) != entrant:
            raise Fault(Check.ROLE, f"{user} did not count for the entrant {entrant}.")
        if binds:
            self._entrants[user] = entrant
