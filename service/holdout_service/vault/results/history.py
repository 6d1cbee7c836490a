"""All that a caller may know of a set's history, read at one moment. A report is made of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from holdout_service.models import Paging
from holdout_service.store.schema import Account, Plan, Spec, TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.jobs import Ran
from holdout_service.vault.core.leaks import Leak
from holdout_service.vault.core.overview import describe
from holdout_service.vault.core.plans import PlanInfo, plan_info, submissions_of
from holdout_service.vault.core.release import Scores
from holdout_service.vault.core.results import SpecInfo, spec_infos
from holdout_service.vault.core.rules import rules_of
from holdout_service.vault.core.specs import visible_specs
from holdout_service.vault.core.visibility import sees_whole_log
from holdout_service.vault.results.board import board_of
from holdout_service.vault.results.logbook import MOST_ROWS, Logbook

_BATCH = 1000
_LONGEST_PIPELINE = 100_000


class Attempt(SpecInfo):
    """A spec with the parts of its result that a report shows. Scores are the released ones."""

    # All of a set's specs are held at once, so what is large and never shown is dropped.
    result: None = None
    id: int
    look: int | None = None
    scores: Scores | None = None
    private_scores: Scores | None = None
    withheld: str | None = None
    is_final: bool = False
    leak: Leak | None = None
    ran: Ran | None = None
    notes: frozenset[str] = frozenset()  # their codes


@contextmanager
def snapshot(access: Access) -> Iterator[Access]:
    """Yield the access with a session whose queries all see the same moment."""
    with access.caller.runtime.database.snapshot() as connection, Session(connection) as session:
        test_set = session.get_one(TestSet, access.test_set.id)
        yield replace(access, session=session, test_set=test_set)


class History:
    """`lines` is the top of the board, without the rivals that the caller may not know of."""

    def __init__(self, access: Access) -> None:
        self._access, test_set = access, access.test_set
        self.now, self.oversees = access.now, access.oversees
        self.checkpoint = access.caller.runtime.signer.checkpoint(access.session, test_set.id)
        self.info = describe(access)
        self.is_amendment = test_set.amends_id is not None
        self.budget = rules_of(test_set).looks  # The caller's own may hold a top-up.
        self.log = Logbook(access)
        self.sees_rivals = sees_whole_log(access)
        self.sees_all_specs = access.oversees or not test_set.is_competition
        self.board = board_of(access, Paging(limit=MOST_ROWS))
        self.lines = [
            line for line in self.board.items if self.sees_rivals or access.sees(line.entrant)
        ]
        self.attempts = list(_attempts(access))

    def plans(self) -> tuple[list[PlanInfo], int, int]:
        """Return the latest plans, how many there are in all, and how many were abandoned."""
        access = self._access
        query = select(Plan).where(Plan.test_set_id == access.test_set.id).order_by(Plan.id)
        plans = [plan for plan in access.session.scalars(query) if access.sees(plan.entrant)]
        scored = submissions_of(access, plans[-MOST_ROWS:])
        latest = [plan_info(access, plan, scored[plan.id]) for plan in plans[-MOST_ROWS:]]
        return latest, len(plans), sum(plan.abandoned_at is not None for plan in plans)

    def pipelines(self, first_id: int) -> Iterator[tuple[int, str, str | None]]:
        """Yield each spec's id, entrant and pipeline, which is None if it is very long.

        They come entrant by entrant, each from their last spec before `first_id`.
        """
        last_before = {spec.entrant: spec.id for spec in self.attempts if spec.id < first_id}
        wanted = (Spec.id >= first_id) | Spec.id.in_(last_before.values())
        text = case((func.length(Spec.pipeline) <= _LONGEST_PIPELINE, Spec.pipeline))
        query = select(Spec.id, Spec.entrant, text).where(visible_specs(self._access), wanted)
        query = query.order_by(Spec.entrant, Spec.id).execution_options(yield_per=100)
        yield from map(tuple, self._access.session.execute(query))

    def teams(self) -> set[str]:
        return set(self._access.session.scalars(select(Account.name).where(Account.is_team)))


def _attempts(access: Access) -> Iterator[Attempt]:
    query, last = select(Spec).where(visible_specs(access)).order_by(Spec.id).limit(_BATCH), -1
    while specs := access.session.scalars(query.where(Spec.id > last)).all():
        last = specs[-1].id
        for spec, info in zip(specs, spec_infos(access, specs), strict=True):
            yield _attempt(spec.id, info)


def _attempt(spec_id: int, info: SpecInfo) -> Attempt:
    declared = info.declared.model_copy(update={"environment": None})
    attempt = Attempt(id=spec_id, **dict(info) | {"declared": declared, "result": None})
    if result := info.result:
        attempt.look, attempt.is_final, attempt.leak = result.look, result.final, result.leak
        attempt.scores, attempt.private_scores = result.scores, result.private_scores
        attempt.withheld, attempt.ran = result.withheld, result.ran
        attempt.notes = frozenset(note.code for note in result.notes)
    return attempt
