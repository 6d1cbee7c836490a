"""Changing a user, and handing over the sets that disabling them would leave with no custodian."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator
from sqlalchemy import func, select

from holdout.protocol.actions import CUSTODIANS, Role
from holdout.protocol.codes import Code
from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service.accounts.callers import Caller, Transaction
from holdout_service.accounts.names import get_account
from holdout_service.accounts.signins import end_sign_ins
from holdout_service.accounts.tokens import has_working_admin
from holdout_service.accounts.users import UserInfo, user_info
from holdout_service.messages import Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.store.schema import Account, Grant, Member, TestSet
from holdout_service.vault.core.roles import has_role
from holdout_service.vault.custody.grants import get_heir, hand_over

_MOST_NAMED = 20  # in a message; its `test_sets` has all


class UserChange(Request):
    admin: bool | None = None
    disabled: bool | None = None
    transfer_to: ShortText | None = Field(
        default=None, description="Gets the sets that would have no custodian who can log in."
    )
    transfer_reason: Text | None = Field(default=None, description="For each set's log.")

    @model_validator(mode="after")
    def _hands_over_only_a_leavers_sets(self) -> Self:
        if self.transfer_to and not self.disabled:
            raise ValueError("sets are handed over only when their user is disabled")
        if self.transfer_reason and not self.transfer_to:
            raise ValueError("a reason goes with the user to whom the sets are handed over")
        return self


class ChangedUser(UserInfo):
    transferred: list[str] = Field(description="The sets that were handed over.")
    orphaned: list[str] = Field(description="The disabled user's sets that have no custodian.")


def change_user(caller: Caller, name: str, change: UserChange) -> ChangedUser:
    caller.require_admin()
    # Whatever changes a role or a team takes this lock, so the orphans stay as they are found.
    with caller.locked() as tx:
        user = get_account(tx.session, name, "user")
        user_name, was_disabled = user.name, user.is_disabled
        if change.admin is not None:
            user.is_admin = change.admin
        if change.disabled is not None:
            user.is_disabled = change.disabled
        if change.disabled:
            end_sign_ins(tx, user.name)
        if not has_working_admin(tx):
            raise Refusal(
                Code.CONFLICT,
                "That would leave no admin with a working token. Make another admin first, "
                "or issue one of them a token.",
                cause="last_admin",
            )
        # Orphans never stand in the way: shutting somebody out may be urgent.
        orphans = _orphans_of(tx, user) if change.disabled else []
        names = [test_set.name for test_set in orphans]
        if change.transfer_to:
            try:
                heir = get_heir(tx.session, change.transfer_to)
                _transfer(tx, orphans, heir, change.transfer_reason)
            except Refusal as refusal:
                if not was_disabled:
                    refusal.message += f" Nothing was changed: {user_name} can still log in."
                raise
        logged = change.model_dump(include={"admin", "disabled"}, exclude_none=True)
        tx.log({"user": user.name, **logged})
        return ChangedUser(
            **dict(user_info(user)),
            transferred=names if change.transfer_to else [],
            orphaned=[] if change.transfer_to else names,
        )


def _orphans_of(tx: Transaction, leaver: Account) -> Sequence[TestSet]:
    """Return the leaver's sets that no enabled user keeps, in person or through a team."""
    kept = (
        select(Grant.test_set_id)
        .outerjoin(Member, Member.team == Grant.who)
        .join(Account, Account.name == func.coalesce(Member.user, Grant.who))
        .where(Grant.role == Role.CUSTODIAN, Account.name != leaver.name)
        .where(~Account.is_team, ~Account.is_disabled)
    )
    orphans = select(TestSet).where(has_role(leaver.name, CUSTODIANS), TestSet.id.not_in(kept))
    return tx.session.scalars(orphans.order_by(TestSet.name)).all()


def _transfer(
    tx: Transaction, orphans: Sequence[TestSet], heir: Account, reason: str | None
) -> None:
    if orphans and heir.name == tx.caller.name and not reason:
        names = [test_set.name for test_set in orphans]
        raise Refusal(
            Code.CONFLICT,
            f"You would make yourself the custodian of {listing(names, _MOST_NAMED)}, and a "
            "custodian can retire a set and download its labels.",
            options=[
                Option("transfer_to", None, "to name somebody else"),
                Option("transfer_reason", None, "to tell each set's reviewers why you take over"),
            ],
            cause="own_custody",
            test_sets=names,
        )
    for test_set in orphans:
        hand_over(tx, test_set, heir, reason or "Its last custodian was disabled.")
