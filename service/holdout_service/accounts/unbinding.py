"""Forgetting who a user is at the single sign-on provider."""

from pydantic import BaseModel, Field
from sqlalchemy import delete, select

from holdout.protocol.actions import Outcome
from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import get_account
from holdout_service.accounts.revocation import revoke
from holdout_service.accounts.tokens import TokenInfo
from holdout_service.store.schema import ProviderIdentity, Token


class Unbound(BaseModel):
    name: str
    issuers: list[str] = Field(description="The providers at which they were bound.")
    revoked: list[TokenInfo] = Field(description="Their sign-ins' token, and those made with it.")


def unbind(caller: Caller, name: str) -> Unbound:
    """Let the user's next sign-in bind them anew, and shut out whoever signed in as them so far."""
    caller.require_admin()
    with caller.locked() as tx:
        user = get_account(tx.session, name, "user").name
        bound = tx.session.scalars(select(ProviderIdentity).filter_by(user=user))
        subjects = {identity.issuer: identity.subject for identity in bound}
        tx.session.execute(delete(ProviderIdentity).filter_by(user=user))
        outcome = Outcome.OK if subjects else Outcome.REPLAYED
        tx.log({"user": user, "subjects": subjects}, outcome=outcome)
        revoked = []
        of_sign_ins = select(Token).where(Token.user == user, Token.issuer.in_(subjects))
        for token in tx.session.scalars(of_sign_ins).all():
            revoked += [] if token.revoked_at else [token]
            revoked += revoke(tx, token)
        told = [TokenInfo.model_validate(token) for token in revoked]
        return Unbound(name=user, issuers=sorted(subjects), revoked=told)
