"""Each inherited submission's score before and after an amendment."""

from pydantic import BaseModel, Field
from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.models import Page, Paging, is_none, page_of
from holdout_service.store.schema import Look, Spec, Submission, TestSet
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.leaks import Leak, leak_of
from holdout_service.vault.core.release import Released, Rows, Scores, release, shows_rescored
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.core.specs import visible_specs


class Rescored(BaseModel):
    spec: str
    name: str | None
    entrant: str
    look: int
    on: Rows = Field(
        description="The rows of both scores: the private ones once both sets are revealed."
    )
    old_scores: Scores | None = Field(description="Null while withheld.")
    new_scores: Scores | None
    leak: Leak | None = Field(default=None, exclude_if=is_none)


def show_amendment(caller: Caller, name: str, paging: Paging) -> Page[Rescored]:
    with read(caller, name, Action.SHOW_AMENDMENT) as access:
        session, test_set = access.session, access.test_set
        if test_set.amends_id is None:
            message = f"{name} amends no other set. Name the successor that an amendment made."
            raise Refusal(Code.NOT_FOUND, message)
        if not shows_rescored(access):
            raise Refusal(
                Code.NOT_ALLOWED,
                f"Until {name} closes, only its custodians see old and new scores side by side: "
                "together they tell more about the labels than one look does.",
            )
        earlier = session.get_one(TestSet, test_set.amends_id)
        user = roles_of(session, earlier, caller.name)
        before = Access(caller, session, earlier, user.roles, user.entrant, access.now)
        old_looks = {
            (look.entrant, look.number): look
            for look in session.scalars(select(Look).where(Look.test_set_id == earlier.id))
        }
        on_private = bool(test_set.private_rows and test_set.revealed_at and earlier.revealed_at)

        def side_by_side(submission: Submission) -> Rescored:
            spec, look = submission.spec, submission.look
            old, new = release(before, old_looks[look.entrant, look.number]), release(access, look)
            return Rescored(
                spec=spec.hash,
                name=spec.name,
                entrant=spec.entrant,
                look=look.number,
                on="private" if on_private else "public" if test_set.private_rows else "all",
                old_scores=_scores(old, on_private),
                new_scores=_scores(new, on_private),
                leak=leak_of(access, submission),
            )

        query = select(Submission).join(Spec).join(Look).where(visible_specs(access))
        inherited = session.scalars(query.where(Look.is_inherited).order_by(Submission.entry))
        return page_of(inherited.all(), paging, side_by_side)


def _scores(released: Released, on_private: bool) -> Scores | None:
    return released.private_scores if on_private else released.scores
