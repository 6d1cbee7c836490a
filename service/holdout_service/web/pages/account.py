"""A user's tokens and signed-in browsers: one's own or, for an admin, anyone's."""

from typing import Any

from fastapi import Response

from holdout.protocol.actions import Action
from holdout_service.accounts import signins, tokens, users
from holdout_service.vault.custody import people
from holdout_service.web import cookies
from holdout_service.web.guard import CurrentVisit, page_router
from holdout_service.web.rendering import link
from holdout_service.web.visits import WHOLE, Visit

router = page_router()


@router.get("/account", name=Action.WHOAMI)
def account(visit: CurrentVisit, user: str | None = None) -> Response:
    return _account(visit, users.whoami(visit.caller), user)


@router.post("/tokens", name=Action.CREATE_TOKEN)
def create_token(visit: CurrentVisit) -> Response:
    new = people.create_token(visit.caller, visit.form.read(tokens.TokenRequest))
    return _account(visit, users.whoami(visit.then(Action.WHOAMI)), new.user, new_token=new)


@router.post("/tokens/{token_id}/revoke", name=Action.REVOKE_TOKEN)
def revoke_token(visit: CurrentVisit, token_id: str) -> Response:
    revoked = tokens.revoke_token(visit.caller, token_id)
    if revoked.id == visit.caller.token.id or not (revoked.also_revoked or revoked.notes):
        return _back(visit, revoked.user, "revoked")
    return _account(visit, users.whoami(visit.then(Action.WHOAMI)), revoked.user, revoked=revoked)


@router.post("/sign-ins/{sign_in}/end", name=Action.SIGN_OUT)
def end_sign_in(visit: CurrentVisit, sign_in: str) -> Response:
    return _back(visit, signins.sign_out(visit.caller, sign_in), "ended")


@router.post("/sign-out", name=Action.SIGN_OUT)
def sign_out(visit: CurrentVisit) -> Response:
    signins.sign_out(visit.caller, visit.request.state.sign_in)
    response = visit.go(link("sign-in", done="signed-out"))
    cookies.write(visit.request, response, "sign-in", "", 0)
    return response


def _account(visit: Visit, identity: users.Identity, user: str | None, **more: Any) -> Response:
    user, owned = user or identity.name, None
    if identity.token.test_set is None:
        query = visit.query.read(tokens.TokensQuery, user=user, limit=WHOLE)
        owned = tokens.list_tokens(visit.then(Action.LIST_TOKENS), query).items
    return visit.page(
        "account",
        identity=identity,
        user=user,
        tokens=owned,
        sign_ins=signins.list_sign_ins(visit.then(Action.LIST_TOKENS), user),
        this_sign_in=visit.request.state.sign_in,
        **more,
    )


def _back(visit: Visit, user: str, done: str) -> Response:
    return visit.go(link("account", user=None if user == visit.caller.name else user, done=done))
