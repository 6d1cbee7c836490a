"""A set's gate: its rules, what was in production, and its verdicts. Only the log stores them."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout.protocol.wording import listing
from holdout_service.messages import Note, Refusal
from holdout_service.metrics.gaps import Verdict
from holdout_service.store.schema import Entry, Look, Spec, Submission, TestSet
from holdout_service.vault.core.access import Access, Locked
from holdout_service.vault.core.state import is_closed_for_good, require_not_amended


class GateRule(BaseModel):
    """What a candidate must be shown to meet."""

    metric: str = Field(description="Of the margins.")
    margin: float | None
    each_slice: bool
    slice_margin: float
    at_least: dict[str, float]
    at_most: dict[str, float]
    submitters_promote: bool

    @property
    def needs_baseline(self) -> bool:
        return self.margin is not None or self.each_slice


class SliceName(BaseModel):
    column: str
    value: str


class Finding(BaseModel):
    """One part of a verdict as it is logged. Everyone with a role reads it: it holds no score."""

    check: Literal["margin", "at_least", "at_most", "slices", "unchanged"]
    metric: str
    verdict: Verdict
    slice: SliceName | None = Field(
        default=None, description="The one that fails most clearly, unless slices await the reveal."
    )


@dataclass(frozen=True)
class Logged:
    entry: int
    by: str
    at: datetime
    spec: str | None
    body: dict[str, Any]


def logged(session: Session, test_set: TestSet, action: Action) -> list[Logged]:
    """Return the set's entries of this action that took effect, oldest first."""
    columns = select(Entry.index, Entry.actor, Entry.time, Entry.spec, Entry.body)
    query = columns.filter_by(log_id=test_set.id, action=action, outcome=Outcome.OK)
    rows = session.execute(query.order_by(Entry.index))
    return [
        Logged(index, str(by), at, spec, json.loads(body)) for index, by, at, spec, body in rows
    ]


def standing(entries: Sequence[Logged], before: int | None = None) -> Logged | None:
    """Return the last of these entries, or the last before that index."""
    count = len(entries) if before is None else bisect_left(entries, before, key=lambda e: e.entry)
    return entries[count - 1] if count else None


def present(access: Access, action: Action) -> Logged | None:
    return standing(logged(access.session, access.test_set, action))


def production(access: Access) -> Spec | None:
    promotion = present(access, Action.PROMOTE)
    return spec_in(access, promotion) if promotion else None


def spec_in(access: Access, entry: Logged) -> Spec:
    """Return the spec that an entry of the gate names. A set with a gate has one entrant."""
    query = select(Spec).filter_by(test_set_id=access.test_set.id, hash=entry.spec)
    return access.session.scalars(query).one()


def verdict_on(access: Access, spec: Spec) -> Logged | None:
    verdicts = logged(access.session, access.test_set, Action.GATE)
    return next((verdict for verdict in verdicts if verdict.spec == spec.hash), None)


@dataclass(frozen=True)
class Beginning:
    """Where a look began in the log. What stood then judges each spec with its predictions."""

    queued: int | None  # if a job spent it
    scored: int

    @property
    def entry(self) -> int:
        return self.queued or self.scored


def looks_of(session: Session, test_set: TestSet) -> tuple[dict[str, int], dict[int, Beginning]]:
    """Return each scored spec's look by its hash, and each look's beginning by its number."""
    queued = {job.spec: job.entry for job in logged(session, test_set, Action.QUEUE_JOB)}
    columns = select(Spec.hash, Look.number, Submission.entry, Submission.ran)
    query = columns.select_from(Submission).join(Spec).join(Look, Look.id == Submission.look_id)
    looks: dict[str, int] = {}
    beginnings: dict[int, Beginning] = {}
    for spec, look, entry, ran in session.execute(
        query.where(Spec.test_set_id == test_set.id).order_by(Submission.entry)
    ):
        looks[spec] = look
        beginnings.setdefault(look, Beginning(queued.get(spec) if ran else None, entry))
    return looks, beginnings


def require_shared(access: Access) -> None:
    if access.test_set.is_competition:
        raise Refusal(
            Code.CONFLICT,
            f"{access.test_set.name} is a competition, where a verdict would tell one entrant of "
            "another's predictions. Gate releases on a set that is no competition.",
            cause="competition",
        )


def require_later_scores(access: Access) -> None:
    require_not_amended(test_set := access.test_set)
    if is_closed_for_good(test_set):
        message = f"{test_set.name} is closed for good, and a rule holds only for later scores."
        raise Refusal(Code.CLOSED, message)


def require_promoter(access: Access) -> None:
    require_not_amended(access.test_set)
    if Role.CUSTODIAN in access.roles:
        return
    rule = present(access, Action.SET_GATE)
    if not (rule and rule.body["submitters_promote"]):
        message = f"On {access.test_set.name} only custodians promote. Ask one."
        raise Refusal(Code.NOT_ALLOWED, message, cause="custodians_promote")


def log_promotion(access: Locked, spec: Spec, reason: str | None) -> None:
    access.log({"reason": reason}, action=Action.PROMOTE, entrant=spec.entrant, spec=spec.hash)


def why_rule_stays(rule: Logged | None, new: TestSet) -> Note | None:
    """Return why a set cannot take over the rule of the one before it, if there is a rule."""
    if rule is None:
        return None
    if new.is_competition:
        return Note("not_carried", "The gate was not taken over: a competition has none.")
    old = GateRule(**rule.body)
    named = {*([old.metric] if old.needs_baseline else []), *old.at_least, *old.at_most}
    lacks = sorted(named - {metric["name"] for metric in new.metrics})
    lacks += ["slices"] if old.each_slice and not new.layout.get("slices") else []
    message = f"The new set gets no gate, since it lacks what the rule tests: {listing(lacks)}."
    return Note("not_carried", message, (run("set_gate", new.name),)) if lacks else None


def carry_rule(old: Access, new: Locked) -> bool:
    """Give a new set the old one's rule, and return whether there is one that suits it."""
    entry = present(old, Action.SET_GATE)
    if entry is None or why_rule_stays(entry, new.test_set):
        return False
    rule, names = GateRule(**entry.body), [metric["name"] for metric in new.test_set.metrics]
    if rule.metric not in names:  # It has no margin then, but verdicts name this metric.
        rule.metric = names[0]
    new.log(rule.model_dump(), action=Action.SET_GATE, entrant=None, spec=None)
    return True
