"""Users and teams, for an admin."""

import csv
import io
from typing import Any

from fastapi import Response

from holdout.protocol.actions import Action
from holdout.protocol.spreadsheets import text_cell
from holdout_service.accounts import identities, teams, users
from holdout_service.accounts.listing import ListQuery
from holdout_service.vault.custody import enrol, grants, leavers, people
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import WHOLE, Visit

router = page_router("/admin")


@router.get("/users", name=Action.LIST_USERS)
def list_users(visit: CurrentVisit) -> Response:
    return _users(visit)


@router.post("/users", name=Action.ADD_USER)
def add_user(visit: CurrentVisit) -> Response:
    new = users.add_user(visit.caller, visit.form.read(users.UserRequest))
    visit.then(Action.LIST_USERS)
    return _users(visit, new_user=new)


@router.post("/user-imports", name=Action.IMPORT_USERS)
def import_users(visit: CurrentVisit) -> Response:
    file, options = visit.form.file("users"), visit.form.read(enrol.ImportOptions)
    imported = enrol.import_users(visit.caller, file, options)
    sheet = io.StringIO()
    rows = (
        [text_cell(cell or "") for cell in (user.name, user.team, user.token)]
        for user in imported.items
    )
    csv.writer(sheet, lineterminator="\n").writerows([("user", "team", "token"), *rows])
    visit.then(Action.LIST_USERS)
    return _users(visit, imported=imported, sheet=sheet.getvalue())


@router.post("/users/{user}", name=Action.CHANGE_USER)
def change_user(visit: CurrentVisit, user: str) -> Response:
    change = visit.form.read(leavers.UserChange)
    changed = leavers.change_user(visit.caller, user, change)
    if not (changed.orphaned or change.transfer_to or visit.form.text("about_sets")):
        return _back(visit, "users")
    visit.then(Action.LIST_USERS)
    return _users(visit, leaver=changed, heir=change.transfer_to)


@router.post("/users/{user}/unbind", name=Action.UNBIND_USER)
def unbind_user(visit: CurrentVisit, user: str) -> Response:
    identities.unbind(visit.caller, user)
    return _back(visit, "users")


@router.get("/teams", name=Action.LIST_TEAMS)
def list_teams(visit: CurrentVisit) -> Response:
    shown = teams.list_teams(visit.caller, visit.listing)
    every = teams.list_teams(visit.then(Action.LIST_TEAMS), ListQuery(sort="name", limit=WHOLE))
    return visit.page("teams", teams=shown, every_team=every.items, view=_view(visit))


@router.post("/teams", name=Action.ADD_TEAM)
def add_team(visit: CurrentVisit) -> Response:
    request = visit.form.read(people.TeamRequest, members=visit.form.listed("members"))
    people.add_team(visit.caller, request)
    return _back(visit, "teams")


@router.post("/members", name=Action.JOIN_TEAM)
def join_team(visit: CurrentVisit) -> Response:
    team, user = visit.form.name("team"), visit.form.name("user")
    people.change_team(visit.caller, team, user, joins=True)
    return _back(visit, "teams")


@router.post("/teams/{team}/members/{user}/remove", name=Action.LEAVE_TEAM)
def leave_team(visit: CurrentVisit, team: str, user: str) -> Response:
    people.change_team(visit.caller, team, user, joins=False)
    return _back(visit, "teams")


@router.post("/transfers", name=Action.TRANSFER)
def transfer(visit: CurrentVisit) -> Response:
    grants.transfer(visit.caller, visit.form.name("test_set"), visit.form.read(grants.Transfer))
    return _back(visit, "users")


def _users(visit: Visit, **more: Any) -> Response:
    shown = users.list_users(visit.caller, visit.listing)
    return visit.page("users", users=shown, view=_view(visit), **more)


def _view(visit: Visit) -> dict[str, str | None]:
    """Return the reader's place in a list, which a row's buttons send along to come back to."""
    return {name: visit.query.text(name) for name in ("search", "sort", "cursor")}


def _back(visit: Visit, page: str) -> Response:
    return visit.go(link("admin", page, **_view(visit), done="saved"))
