"""The notices that a log entry gives one subscriber, from what they may read now."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import false, func, select

from holdout._views.gates import headline
from holdout._views.words import format_score, format_time, on_rows
from holdout.protocol.actions import EVERYONE, SCORINGS, Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.jobs import JobState
from holdout.protocol.specs import short
from holdout.protocol.wording import counted
from holdout_service.store.schema import Entry, Job, Spec, Submission
from holdout_service.store.schema.base import Json
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.budget import entrant_budget
from holdout_service.vault.core.results import result_of
from holdout_service.vault.core.visibility import body_opener

_SCORES = (Action.SUBMIT, Action.SCORE_JOB)
_UNSCORED = (Action.FAIL_JOB, Action.CANCEL_JOB)
_OF_PLANS = (Action.PLAN, Action.ABANDON_PLAN)
_OF_A_LOOK = {"look", "on", "scores", "withheld", "scored_by", "ran"}


@dataclass(frozen=True)
class Notice:
    type: str
    summary: str  # It holds users' text.
    data: Json


@dataclass(frozen=True)
class Happening:
    """A log entry that the subscriber may see."""

    access: Access
    entry: Entry

    @property
    def is_done(self) -> bool:
        return self.entry.outcome is not Outcome.REFUSED

    @property
    def body(self) -> Json:
        """Never read a score from it: those come through `result_of`."""
        body: Json = json.loads(self.entry.body)
        return body

    def spec(self) -> Spec | None:
        """A refused pipeline is not frozen, and a dev job's need not be."""
        own = select(Spec).filter_by(test_set_id=self.entry.log_id, hash=self.entry.spec)
        return self.access.session.scalar(own.filter_by(entrant=self.entry.entrant or EVERYONE))

    def submission(self) -> Submission:
        spec = self.spec()
        assert spec
        return self.access.session.get_one(Submission, spec.id)

    def job(self) -> Job | None:
        entry, jobs = self.entry, select(Job).filter_by(test_set_id=self.entry.log_id)
        if entry.action == Action.SCORE_JOB:
            scored = jobs.filter_by(state=JobState.SCORED, on_dev=False)
            return self.access.session.scalar(
                scored.filter_by(entrant=entry.entrant, spec=entry.spec)
            )
        name = None if entry.action in _SCORES else self.body.get("job")
        return self.access.session.scalar(jobs.filter_by(name=name)) if name else None

    def time(self) -> datetime:
        """A bundle chooses when it ends, so only custodians are told. A job counts when queued."""
        job = None if Role.CUSTODIAN in self.access.roles else self.job()
        return job.queued_at if job and not job.on_dev else self.entry.time

    def subject(self, name: str | None = None) -> tuple[str, Json]:
        """Return the entry's spec in words, and as data."""
        entry, spec = self.entry, self.spec()
        name = spec.name if spec else name
        words = name or (short(entry.spec) if entry.spec else "a model")
        whose = "" if entry.entrant in (None, EVERYONE) else f" of {entry.entrant}"
        return words + whose, {"spec": entry.spec, "name": name, "entrant": entry.entrant}


def _look(event: Happening, _: None) -> Notice | None:
    if event.entry.outcome is not Outcome.OK:
        return None
    result, (words, data) = result_of(event.access, event.submission()), event.subject()
    data |= result.model_dump(mode="json", include=_OF_A_LOOK)
    told = "The score is withheld."
    if data["scores"] is not None:
        scores = (f"{metric} {format_score(score)}" for metric, score in data["scores"].items())
        told = f"{', '.join(scores)}{on_rows(result.on)}."
    if result.leak:
        told += " It is marked with a leak."
    summary = f"Look {result.look} went to {words}, sent by {result.scored_by}. {told}"
    return Notice("look.spent", summary, data | {"leaked": result.leak is not None})


def _leak(event: Happening, _: None) -> Notice | None:
    action, (words, data) = event.entry.action, event.subject()
    if not event.is_done:
        if event.body.get("code") != Code.LEAK_FOUND:
            return None
        return Notice("leak.refused", f"A leak kept {words} from being scored.", data)
    if action == Action.CHECK_LEAKS:
        found = event.body
        if not (found.get("leaked") and found.get("on") == "test"):
            return None
        counts = {"rows": found["leaked"], "of": found["of"]}
        told = f"{counts['rows']:,} of {counts['of']:,} test rows are in the training data"
        return Notice("leak.found", f"{told} of {words}.", data | counts)
    if action not in (*_SCORES, Action.MARK_LEAK):
        return None
    leak = event.body["leak"] if action == Action.MARK_LEAK else event.submission().leak
    if not leak or (leak["found_later"] and action != Action.MARK_LEAK):
        return None
    told = f"The score of {words} is marked with a leak of {leak['rows']:,} of {leak['of']:,} rows"
    counts = {key: leak[key] for key in ("rows", "of", "ranked")}
    return Notice(
        "leak.marked", told + ("." if leak["ranked"] else ", and has no rank."), data | counts
    )


def _job(event: Happening, _: None) -> Notice | None:
    """Why a job failed may quote the test rows, so not even a custodian's channel is told."""
    if not event.is_done or (job := event.job()) is None:
        return None
    words, data = event.subject(job.spec_name)
    rows = "dev" if job.on_dev else "test"
    ended = "failed" if job.state is JobState.FAILED else f"was {job.state}"
    summary = f"Job {job.name}, which ran {words} for the {rows} rows, {ended}."
    data |= {"job": job.name, "on": rows, "queued_by": job.queued_by}
    return Notice(f"job.{job.state}", summary, data)


def _looks_left(event: Happening, few: int) -> Notice | None:
    """Count as of the entry, so that a backlog tells the same as notices that came on time."""
    entry, session = event.entry, event.access.session
    if entry.outcome is not Outcome.OK or entry.entrant is None:
        return None
    if entry.action in _UNSCORED and not ((job := event.job()) and job.holds_look):
        return None
    done = (Entry.log_id == entry.log_id, Entry.outcome == Outcome.OK)
    is_own = Entry.entrant == entry.entrant
    looks = select(func.max(Entry.look)).where(*done, is_own, Entry.index <= entry.index)
    forfeits = select(func.count(Job.id)).filter_by(test_set_id=entry.log_id, entrant=entry.entrant)
    used = entry.look or session.scalar(looks.where(Entry.action.in_(SCORINGS))) or 0
    used += session.scalars(forfeits.where(Job.holds_look, Job.ended_at <= entry.time)).one()
    later = select(Entry.body).where(
        *done, Entry.action == Action.TOP_UP, Entry.index > entry.index
    )
    top_ups = session.scalars(later.where(is_own | Entry.entrant.is_(None)))
    total = entrant_budget(event.access, entry.entrant).total
    total -= sum(json.loads(body)["looks"] for body in top_ups)
    reserved = _reserved(event)
    if (left := max(0, total - used - reserved)) > few:
        return None
    whose = "" if entry.entrant == EVERYONE else f" for {entry.entrant}"
    summary = f"{left:,} of {counted(total, 'look')} {'is' if left == 1 else 'are'} left{whose}."
    if reserved:
        summary += f" Plans and jobs have reserved {reserved:,} more."
    counts = {"looks_left": left, "looks_reserved": reserved, "looks": total}
    return Notice("looks.low", summary, {"entrant": entry.entrant, **counts})


def _reserved(event: Happening) -> int:
    """Count the specs for which a plan or a job held a look just after the entry."""
    entry, session = event.entry, event.access.session
    own = select(Entry.action, Entry.spec).filter_by(log_id=entry.log_id, entrant=entry.entrant)
    own = own.where(Entry.index <= entry.index, Entry.outcome.in_([Outcome.OK, Outcome.KNOWN]))
    plans: dict[str, list[str]] = {}
    of_plans = own.add_columns(Entry.body).where(Entry.action.in_(_OF_PLANS))
    for action, _, text in session.execute(of_plans.order_by(Entry.index)):
        body = json.loads(text)
        plans[body["plan"]] = body["specs"] if action == Action.PLAN else []
    of_specs = own.where(Entry.action.in_([Action.QUEUE_JOB, *_UNSCORED, *SCORINGS]))
    latest = {spec: action for action, spec in session.execute(of_specs.order_by(Entry.index))}
    queued = {spec for spec, action in latest.items() if action == Action.QUEUE_JOB}
    return sum(latest.get(spec) not in SCORINGS for spec in queued.union(*plans.values()))


def _gate(event: Happening, _: None) -> Notice | None:
    if not event.is_done:
        return None
    (words, data), actor = event.subject(), event.entry.actor
    if event.entry.action == Action.PROMOTE:
        return Notice("gate.promoted", f"{actor} put {words} in production.", data | {"by": actor})
    judged = event.body
    data |= {key: judged[key] for key in ("verdict", "baseline", "candidates", "checks")}
    return Notice("gate.verdict", f"{headline(judged, words)}.", data)


def _closing(event: Happening, _: int) -> Notice | None:
    if not event.is_done:
        return None
    if event.entry.action == Action.CLOSE:
        return Notice("set.closed", "The set is closed for good.", {})
    if event.entry.action == Action.AMEND:
        return Notice("set.amended", "The set was amended. Its successor takes submissions.", {})
    closes_at = event.body["closes_at"]
    told = f"closes at {format_time(closes_at)}" if closes_at else "has no deadline"
    return Notice("deadline.moved", f"The dates were moved. It {told}.", {"closes_at": closes_at})


def _reveal(event: Happening, _: None) -> Notice | None:
    return Notice("set.revealed", "The scores are revealed.", {}) if event.is_done else None


def deadline_notice(deadline: datetime, *, has_passed: bool) -> Notice:
    data, when = {"closes_at": deadline}, format_time(deadline)
    if has_passed:
        return Notice("deadline.passed", f"The deadline passed at {when}.", data)
    return Notice("deadline.near", f"The deadline is near: {when}.", data)


# Each event, the actions that can give it, and its notice. A subscription's `next_part` counts
# along this list, so add to its end.
PARTS: list[tuple[str, tuple[Action, ...], Callable[..., Notice | None]]] = [
    ("look", _SCORES, _look),
    ("leak", (*_SCORES, Action.QUEUE_JOB, Action.CHECK_LEAKS, Action.MARK_LEAK), _leak),
    ("job", (Action.SCORE_JOB, *_UNSCORED, Action.CHECK_DEV, Action.END_DEV_JOB), _job),
    ("looks-left", (*_SCORES, *_UNSCORED), _looks_left),
    ("gate", (Action.GATE, Action.PROMOTE), _gate),
    ("closing", (Action.RESCHEDULE, Action.CLOSE, Action.AMEND), _closing),
    ("reveal", (Action.REVEAL,), _reveal),
]
WATCHED = sorted({action for _, actions, _ in PARTS for action in actions})


def may_see(access: Access, entry: Entry) -> bool:
    """Return whether the entry concerns everybody, or an entrant whose specs the caller reads."""
    if not (entry.opens.holds_score or body_opener(access, false())(entry)):
        return False
    if not access.test_set.is_competition:
        return True
    return access.sees(entry.entrant) or (entry.entrant is None and entry.spec is None)
