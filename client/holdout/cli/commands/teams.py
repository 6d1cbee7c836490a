"""Teams."""

from typing import Annotated

from holdout._client.replies import Json
from holdout._views.blocks import Table
from holdout._views.words import listed
from holdout.cli.commands.users import User
from holdout.cli.connection import connect
from holdout.cli.options import Order, Search, account_list, argument
from holdout.cli.replies import Reply, list_reply
from holdout.protocol.wording import counted

Team = Annotated[str, argument("TEAM", "The team's name.")]


def add_team(
    name: Team, members: Annotated[list[str] | None, argument("[USER]...", "Its members.")] = None
) -> Reply:
    """Add a team.

    holdout team add owls ada grace
    """
    return _team(connect().teams.add(name, account_list(members)))


def list_teams(search: Search = None, sort: Order = None) -> Reply:
    """List your teams or, for an admin, all. A search also finds a member's teams.

    holdout team list --search ada
    """
    teams = connect().teams.list(search=search, sort=sort)
    rows = ([it["name"], ", ".join(it["members"])] for it in teams)
    nothing = "None matches." if search else "There are no teams."
    return list_reply(teams, [Table(["team", "members"], rows) if teams else nothing])


def join_team(team: Team, user: User) -> Reply:
    """Put a user in a team, and so give them its roles.

    holdout team join owls ada
    """
    return _team(connect().teams.join(team, user))


def leave_team(team: Team, user: User) -> Reply:
    """Take a user out of a team.

    holdout team leave owls ada
    """
    return _team(connect().teams.leave(team, user))


def _team(team: Json) -> Reply:
    members = team["members"]
    has = f"{counted(len(members), 'member')}{': ' * bool(members)}{listed(members)}"
    return Reply(team, [f"{team['name']} has {has}."])
