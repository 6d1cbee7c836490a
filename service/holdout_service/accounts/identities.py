"""Single sign-on: binding a provider's identities to users, and unbinding them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout_service.accounts.authentication import admit, create_secret
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import AccountName, add_account, find_account, get_account
from holdout_service.accounts.signins import create_sign_in
from holdout_service.accounts.tokens import TokenInfo, revoke
from holdout_service.audit.appending import VAULT_LOG, lock_log
from holdout_service.messages import Refusal
from holdout_service.runtime import Runtime
from holdout_service.settings import ANY_DOMAIN, GOOGLE
from holdout_service.store.schema import Account, Entry, ProviderIdentity, Token

_NAME: TypeAdapter[str] = TypeAdapter(AccountName)


@dataclass(frozen=True)
class Provider:
    user_claim: str
    adds_users: bool
    domains: frozenset[str] | None

    @property
    def takes_any_domain(self) -> bool:
        return not self.domains or ANY_DOMAIN in self.domains

    @property
    def needed_claims(self) -> set[str]:
        needs_email = self.user_claim == "email" or not self.takes_any_domain
        return {self.user_claim, *(("email", "email_verified") if needs_email else ())}


def sign_in_by_provider(
    runtime: Runtime, provider: Provider, claims: Mapping[str, Any], lasts: timedelta
) -> str:
    """Return the browser's secret. `claims` must come from a validated ID token or its UserInfo."""
    # Only these two together identify a person for good (OpenID Connect Core, section 5.7).
    issuer, subject = claims["iss"], str(claims["sub"])
    with runtime.database.write() as session:
        head, now = lock_log(session, VAULT_LOG), runtime.clock()
        try:
            # At every sign-in, so that taking a domain off the list shuts out its bound users too.
            _require_allowed_domain(provider, claims)
            user, is_new_user = _known_user(session, issuer, subject), False
            if user is None:
                user, is_new_user = _claimed_user(session, provider, claims, now)
                session.add(ProviderIdentity(issuer=issuer, user=user.name, subject=subject))
            _require_readmitted(session, user)
        except Refusal:
            runtime.tally.count(Action.FAILED_LOGINS)
            raise
        token, is_new_token = _token_of(session, issuer, user, now)
        tx = Transaction(admit(runtime, token, Action.SIGN_IN), session, head, now)
        if is_new_user:
            tx.log({"user": user.name, "admin": False}, action=Action.ADD_USER)
        if is_new_token:
            body = {"id": token.id, "user": user.name, "issuer": issuer, "subject": subject}
            tx.log(body, action=Action.CREATE_TOKEN)
        return create_sign_in(tx, lasts, by_provider=True)


def _require_allowed_domain(provider: Provider, claims: Mapping[str, Any]) -> None:
    if claims["iss"].removeprefix("https://") == GOOGLE:
        domain = _google_domain(claims)
    elif provider.takes_any_domain:
        return
    else:
        domain = _verified_email(claims).rpartition("@")[2]
    if not provider.takes_any_domain and domain.lower() not in (provider.domains or ()):
        raise _refused(
            f"Accounts of {domain} cannot sign in to this vault. Choose another account, "
            "or ask the vault's operator about HOLDOUT_OIDC_DOMAINS."
        )


def _google_domain(claims: Mapping[str, Any]) -> str:
    """Return the domain that Google vouches for: the managing one (`hd`), or else gmail.com.

    A personal account stays verified at an address that its holder has long lost.
    """
    if domain := claims.get("hd"):
        return str(domain)
    if not _verified_email(claims).lower().endswith("@gmail.com"):
        raise _refused(
            "This is a personal Google account, which its address's domain does not manage. "
            "Choose your organisation's account, or use a token."
        )
    return "gmail.com"


def _verified_email(claims: Mapping[str, Any]) -> str:
    if claims.get("email_verified") is None:
        raise _refused(
            "The provider does not say whether your email address is verified. Ask the vault's "
            "operator to have it send `email_verified`, or to set HOLDOUT_OIDC_USER_CLAIM and "
            "HOLDOUT_OIDC_DOMAINS."
        )
    email = str(claims.get("email"))
    if claims["email_verified"] not in (True, "true") or "@" not in email:
        raise _refused("The provider has not verified your email address. Verify it there first.")
    return email


def _require_readmitted(session: Session, user: Account) -> None:
    """After a restore, refuse until an admin has issued the user a token.

    A restore forgets who was shut out after the backup.
    """
    restores = select(func.max(Entry.time)).filter_by(log_id=VAULT_LOG, action=Action.RESTORE)
    restored_at = session.scalar(restores)
    if restored_at is None or user.created_at >= restored_at:
        return
    issued_since = select(Token.id).where(Token.user == user.name, Token.created_at >= restored_at)
    if session.scalar(issued_since.limit(1)) is None:
        raise _refused(
            "The vault was restored from a backup. Ask its admin to issue you a token, "
            "which lets you sign in this way again too."
        )


def _known_user(session: Session, issuer: str, subject: str) -> Account | None:
    query = select(Account).join(ProviderIdentity).filter_by(issuer=issuer)
    return session.scalar(query.where(ProviderIdentity.subject == subject))


def _claimed_user(
    session: Session, provider: Provider, claims: Mapping[str, Any], now: datetime
) -> tuple[Account, bool]:
    """Return the user whom a first sign-in names, and whether they are new."""
    name = _claimed_name(provider, claims)
    found = find_account(session, name)
    if found is None and not provider.adds_users:
        raise _refused(f"This vault has no user called {name}. Ask its admin to add you.")
    user = found or add_account(session, name, now)
    if session.get(ProviderIdentity, (claims["iss"], user.name)):
        raise _refused(
            f"The user {user.name} is bound to another account at the provider. "
            "If yours has replaced that one, ask the vault's admin to unbind the user."
        )
    # Names are found loosely, but straße.example and strasse.example have different owners.
    if user.is_team or user.name.lower() != name.lower():
        raise _refused(f"The name {user.name} is someone else's. Ask the vault's admin.")
    # Some providers let people choose their other claims, and someone could choose `admin`.
    if user.is_admin and provider.user_claim != "email":
        raise _refused(
            f"{user.name} is an admin. Sign in this way once before you are made one, "
            "or use your token."
        )
    return user, found is None


def _claimed_name(provider: Provider, claims: Mapping[str, Any]) -> str:
    try:
        name = _NAME.validate_python(claims.get(provider.user_claim))
    except ValidationError:
        raise _refused(
            f"The provider sent no usable `{provider.user_claim}` for you. "
            "Ask the vault's operator to check HOLDOUT_OIDC_USER_CLAIM."
        ) from None
    if provider.user_claim == "email":
        _verified_email(claims)
    return name


def _token_of(session: Session, issuer: str, user: Account, now: datetime) -> tuple[Token, bool]:
    """Return the token that a user's single sign-ons share, and whether it is new.

    Log entries name a token, so they need one. Nobody ever sees its secret.
    """
    query = select(Token).filter_by(user=user.name, issuer=issuer, revoked_at=None)
    if token := session.scalar(query):
        return token, False
    token = Token(account=user, label="single sign-on", issuer=issuer, created_at=now)
    create_secret(session, token)
    session.flush()
    return token, True


def _refused(message: str) -> Refusal:
    return Refusal(Code.UNAUTHENTICATED, message)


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
            if not token.revoked_at:
                revoked.append(token)
            revoked += revoke(tx, token)
        infos = [TokenInfo.model_validate(token) for token in revoked]
        return Unbound(name=user, issuers=sorted(subjects), revoked=infos)
