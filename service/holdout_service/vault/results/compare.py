"""Paired comparisons of two released scores."""

from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service import metrics
from holdout_service.accounts.callers import Caller
from holdout_service.audit.appending import VAULT_LOG
from holdout_service.messages import Refusal
from holdout_service.metrics import gaps
from holdout_service.models import Request, ShortText, is_none
from holdout_service.store.schema import ComparedPair, Submission
from holdout_service.vault.core.access import Access, peek, write
from holdout_service.vault.core.budget import budget_of
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.jobs import Ran, ran_of
from holdout_service.vault.core.leaks import Leak, leak_of
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.pairs import PublicPair, SliceDifference
from holdout_service.vault.core.release import Rows, Scores, Slices, release
from holdout_service.vault.core.scoring import pinned_metrics, rows_of
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.core.state import is_closed_for_good

Side = Literal["a", "b"]


class Pair(Request):
    a: ShortText
    b: ShortText
    entrant: ShortText | None = Field(default=None, description="Whose specs both are.")
    a_entrant: ShortText | None = None
    b_entrant: ShortText | None = None


class Comparison(BaseModel):
    test_set: str
    a: str
    b: str
    a_name: str | None
    b_name: str | None
    a_entrant: str
    b_entrant: str
    a_look: int
    b_look: int
    on: Rows = Field(description="The rows that were compared.")
    a_scores: Scores
    b_scores: Scores
    a_leak: Leak | None = Field(default=None, exclude_if=is_none)
    b_leak: Leak | None = Field(default=None, exclude_if=is_none)
    a_ran: Ran | None = Field(default=None, exclude_if=is_none)
    b_ran: Ran | None = Field(default=None, exclude_if=is_none)
    differences: Scores = Field(description="a minus b, each with its paired 95% interval.")
    better: dict[str, Side | None] = Field(description="By metric. Null if it could be noise.")
    collapsed: list[str] = Field(
        description="The metrics in which the better one is shown to be worse on some slice."
    )
    slices: list[SliceDifference] | None = Field(
        description="Never of private rows. Null for a caller who may not see slices."
    )
    pairs_left: int | None = Field(description="Null once the set is closed.")


def compare(caller: Caller, name: str, pair: Pair) -> Comparison:
    with peek(caller, name, Action.COMPARE) as access:
        test_set = access.test_set
        a, a_scores, a_slices = _released(access, pair.a, pair.a_entrant or pair.entrant)
        b, b_scores, b_slices = _released(access, pair.b, pair.b_entrant or pair.entrant)
        _admit_pair(access, a, b)
        # The versions of an amended set share one allowance, so they need a lock in common.
        shared_lock = VAULT_LOG if len(lineage(access.session, test_set)) > 1 else None
        contents = Contents.of(access)
        answers = contents.answers()
        predicted_a, predicted_b = contents.predictions(a.look), contents.predictions(b.look)

    public = PublicPair.of(test_set, answers, predicted_a, predicted_b) if answers.slices else None
    truth, on_private = answers.truth, test_set.revealed_at is not None
    if (rows := rows_of(answers, private=on_private)) is not None:
        truth, predicted_a, predicted_b = (
            truth.take(rows),
            predicted_a.take(rows),
            predicted_b.take(rows),
        )
    differences = {
        metric.name: metrics.rounded_difference(
            gap,
            a_scores[metric.name],
            b_scores[metric.name],
            metric,
            test_set.digits,
        )
        for metric in pinned_metrics(test_set)
        if metric.name in a_scores and metric.name in b_scores
        if (gap := metrics.compare(metric, truth, predicted_a, predicted_b))
    }
    compared = [metric for metric in pinned_metrics(test_set) if metric.name in differences]
    better = {metric.name: _better(differences[metric.name], metric.better) for metric in compared}
    collapsed, slices = [], []
    for metric in compared:
        side = better[metric.name]
        found = public.slice_gaps(metric) if public and (side or a_slices) else {}
        of_better = found if side == "a" else {key: gap.reversed() for key, gap in found.items()}
        if side and gaps.clearest_failure(of_better, 0, metric):
            collapsed.append(metric.name)
        if public and a_slices and b_slices:
            slices += public.released_slices(metric, found, a_slices, b_slices)

    with write(caller, name, Action.COMPARE, after=shared_lock) as locked:
        new_pair, pairs_left = _admit_pair(locked, a, b)
        if new_pair:
            locked.session.add(new_pair)
        sides = [{"entrant": side.spec.entrant, "spec": side.spec.hash} for side in (a, b)]
        locked.log({"a": sides[0], "b": sides[1]})
    return Comparison(
        test_set=name,
        a=a.spec.hash,
        b=b.spec.hash,
        a_name=a.spec.name,
        b_name=b.spec.name,
        a_entrant=a.spec.entrant,
        b_entrant=b.spec.entrant,
        a_look=a.look.number,
        b_look=b.look.number,
        on="all" if rows is None else "private" if on_private else "public",
        a_scores=a_scores,
        b_scores=b_scores,
        a_leak=leak_of(access, a),
        b_leak=leak_of(access, b),
        a_ran=ran_of(a),
        b_ran=ran_of(b),
        differences=differences,
        better=better,
        collapsed=collapsed,
        slices=slices or None,
        pairs_left=pairs_left,
    )


def _better(difference: metrics.Score, direction: metrics.Better) -> Side | None:
    if difference.low <= 0 <= difference.high:
        return None
    return "a" if (difference.low > 0) == (direction is metrics.Better.HIGHER) else "b"


def _released(
    access: Access, reference: str, entrant: str | None
) -> tuple[Submission, Scores, Slices | None]:
    """Return a spec's submission and its deciding scores, or refuse if they are not released."""
    spec = find_spec(access, reference, entrant)
    submission = access.session.get(Submission, spec.id)
    released = submission and release(access, submission.look)
    if not (submission and released) or released.deciding is None:
        raise Refusal(
            Code.CONFLICT,
            f"Spec {spec.display_name} has no released score. "
            "Compare it once it is scored and its score is shown.",
            cause="no_score",
        )
    if released.has_failed:
        raise Refusal(
            Code.CONFLICT,
            f"The metric could not be computed for spec {spec.display_name}, "
            "so there is nothing to compare. Tell the vault's operator.",
            cause="metric_failed",
        )
    return submission, released.deciding, released.slices


def _admit_pair(
    access: Access, a: Submission, b: Submission
) -> tuple[ComparedPair | None, int | None]:
    """Return the pair if it is new, and how many are left after it.

    Pairs are limited until closing, since each tells a little about the labels.
    """
    test_set, session = access.test_set, access.session
    if is_closed_for_good(test_set):
        return None, None
    asker = access.entrant or access.caller.name
    budget = budget_of(access)
    allowed = budget.total if budget else test_set.looks + test_set.extra_looks
    versions = [version.id for version in lineage(session, test_set)]
    asked = select(func.count()).where(
        ComparedPair.test_set_id.in_(versions), ComparedPair.asker == asker
    )
    left = max(0, allowed - session.scalars(asked).one())
    earlier, later = sorted((a.look_id, b.look_id))
    known = session.get(ComparedPair, (test_set.id, asker, earlier, later))
    if known or earlier == later:
        return None, left
    if left <= 0:
        raise Refusal(
            Code.BUDGET_SPENT,
            f"Until {test_set.name} is closed you can compare {allowed} different pairs, as many "
            "as there are looks, and you have. Those pairs can be asked for again.",
        )
    pair = ComparedPair(
        test_set_id=test_set.id, asker=asker, earlier_look_id=earlier, later_look_id=later
    )
    return pair, left - 1
