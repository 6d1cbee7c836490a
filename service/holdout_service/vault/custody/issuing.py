"""Making a token on request. It may name a test set, and so depends on roles."""

from sqlalchemy import select

from holdout_service.accounts.callers import Caller
from holdout_service.accounts.names import get_account
from holdout_service.accounts.tokens import NewToken, TokenRequest, issue, require_own_or_admin
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import no_such_set
from holdout_service.vault.core.roles import has_role


def create_token(caller: Caller, request: TokenRequest) -> NewToken:
    caller.require_whole_vault()
    require_own_or_admin(caller, request.user or caller.name)
    with caller.locked() as tx:
        user = get_account(tx.session, request.user or caller.name, "user").name
        if request.test_set:
            # A slip would give a token that opens nothing. Others' sets get the answer of a slip.
            known = select(TestSet.id).where(has_role(user) | has_role(caller.name))
            if tx.session.scalar(known.where(TestSet.name == request.test_set)) is None:
                raise no_such_set(request.test_set)
        return issue(tx, user, request)
