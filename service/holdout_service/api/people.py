from holdout.protocol.actions import Action
from holdout_service.accounts import identities, teams, tokens, users
from holdout_service.accounts.listing import Listed, ListQuery
from holdout_service.accounts.teams import TeamInfo
from holdout_service.accounts.tokens import TokenInfo, TokensQuery
from holdout_service.api.bodies import Upload
from holdout_service.api.guard import CurrentUser, InQuery, guarded_router
from holdout_service.api.replies import FILE_BODY
from holdout_service.models import Page, Paging
from holdout_service.vault.custody import enrol, grants, leavers, people
from holdout_service.vault.custody.grants import GrantInfo

router = guarded_router("people")


@router.get("/me", name=Action.WHOAMI)
def whoami(caller: CurrentUser) -> users.Identity:
    """Whose token this is."""
    return users.whoami(caller)


@router.post("/users", name=Action.ADD_USER, status_code=201)
def add_user(caller: CurrentUser, request: users.UserRequest) -> users.NewUser:
    """Add a user, with their first token."""
    return users.add_user(caller, request)


@router.post("/user-imports", name=Action.IMPORT_USERS, openapi_extra=FILE_BODY)
def import_users(
    caller: CurrentUser, options: InQuery[enrol.ImportOptions], upload: Upload
) -> enrol.Imported:
    """Add the users and teams of a table with the columns `user` and, optionally, `team`."""
    return enrol.import_users(caller, upload.only(), options)


@router.get("/users", name=Action.LIST_USERS)
def list_users(caller: CurrentUser, query: InQuery[ListQuery]) -> Listed[users.ListedUser]:
    """All users, for an admin."""
    return users.list_users(caller, query)


@router.patch("/users/{user}", name=Action.CHANGE_USER)
def change_user(user: str, caller: CurrentUser, change: leavers.UserChange) -> leavers.ChangedUser:
    """Disable or enable a user, hand over a leaver's sets, or change whether they are an admin."""
    return leavers.change_user(caller, user, change)


@router.delete("/users/{user}/binding", name=Action.UNBIND_USER)
def unbind_user(user: str, caller: CurrentUser) -> identities.Unbound:
    """Forget who a user is at the single sign-on provider. Their next sign-in binds them anew."""
    return identities.unbind(caller, user)


@router.post("/tokens", name=Action.CREATE_TOKEN, status_code=201)
def create_token(caller: CurrentUser, request: tokens.TokenRequest) -> tokens.NewToken:
    """Issue a token. Its secret is shown this once."""
    return people.create_token(caller, request)


@router.get("/tokens", name=Action.LIST_TOKENS)
def list_tokens(caller: CurrentUser, query: InQuery[TokensQuery]) -> Page[TokenInfo]:
    """A user's tokens, without their secrets."""
    return tokens.list_tokens(caller, query)


@router.delete("/tokens/{token_id}", name=Action.REVOKE_TOKEN)
def revoke_token(token_id: str, caller: CurrentUser) -> tokens.RevokedToken:
    """End a token at once, and those that its user made with it, except the caller's."""
    return tokens.revoke_token(caller, token_id)


@router.post("/teams", name=Action.ADD_TEAM, status_code=201)
def add_team(caller: CurrentUser, request: people.TeamRequest) -> TeamInfo:
    """Add a team."""
    return people.add_team(caller, request)


@router.get("/teams", name=Action.LIST_TEAMS)
def list_teams(caller: CurrentUser, query: InQuery[ListQuery]) -> Listed[TeamInfo]:
    """All teams for an admin; one's own for anyone else. A search also finds a member's teams."""
    return teams.list_teams(caller, query)


@router.put("/teams/{team}/members/{user}", name=Action.JOIN_TEAM)
def join_team(team: str, user: str, caller: CurrentUser) -> TeamInfo:
    """Put a user in a team, and so give them its roles."""
    return people.change_team(caller, team, user, joins=True)


@router.delete("/teams/{team}/members/{user}", name=Action.LEAVE_TEAM)
def leave_team(team: str, user: str, caller: CurrentUser) -> TeamInfo:
    """Take a user out of a team."""
    return people.change_team(caller, team, user, joins=False)


@router.post("/test-sets/{name}/grants", name=Action.GRANT)
def grant(name: str, caller: CurrentUser, request: grants.GrantRequest) -> Page[GrantInfo]:
    """Give users or teams a role on the set."""
    return grants.grant(caller, name, request)


@router.get("/test-sets/{name}/grants", name=Action.LIST_GRANTS)
def list_grants(
    name: str, caller: CurrentUser, paging: InQuery[Paging]
) -> Page[grants.ListedGrant]:
    """Who holds which role."""
    return grants.list_grants(caller, name, paging)


@router.delete("/test-sets/{name}/grants/{who}", name=Action.REVOKE)
def revoke(name: str, who: str, caller: CurrentUser) -> grants.Revoked:
    """Take away a user's or a team's own roles on the set, and on its other versions."""
    return grants.revoke(caller, name, who)


@router.post("/test-sets/{name}/transfer", name=Action.TRANSFER)
def transfer(name: str, caller: CurrentUser, request: grants.Transfer) -> Page[GrantInfo]:
    """As an admin, replace the set's custodians."""
    return grants.transfer(caller, name, request)
