"""Who holds which role on a test set, and who ever has, as its log tells it."""

from collections import defaultdict

from holdout.protocol.actions import Role


class People:
    def __init__(self) -> None:
        self._grants: defaultdict[str, set[Role]] = defaultdict(set)  # of users and of teams
        self._members: defaultdict[str, set[str]] = defaultdict(set)
        self.teams_ever: defaultdict[str, set[str]] = defaultdict(set)
        self.roles_ever: dict[str | None, set[Role]] = {}

    def roles(self, user: str | None) -> set[Role]:
        """Their own roles now, and their teams'."""
        if user is None:
            return set()
        teams = [team for team in self.teams_ever[user] if user in self._members[team]]
        return self._grants[user].union(*[self._grants[team] for team in teams])

    def grant(self, who: str, role: Role, members: list[str] | None = None) -> None:
        self._grants[who].add(role)
        self.roles_ever.setdefault(who, set()).add(role)
        # A list replaces the members: while a team has no role, the log does not follow them.
        earlier = self._members.pop(who, ())
        for user in earlier if members is None else members:
            self.join(who, user)

    def revoke(self, who: str) -> None:
        self._grants[who].clear()

    def transfer(self, heir: str) -> None:
        for roles in self._grants.values():
            roles.discard(Role.CUSTODIAN)
        self.grant(heir, Role.CUSTODIAN)

    def join(self, team: str, user: str) -> None:
        self._members[team].add(user)
        self.teams_ever[user].add(team)
        if roles := self._grants[team]:
            self.roles_ever.setdefault(user, set()).update(roles)

    def leave(self, team: str, user: str) -> None:
        self._members[team].discard(user)
