"""A submission, from its file to its one score."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial

from pydantic import Field
from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome, Role
from holdout.protocol.codes import Code
from holdout.protocol.options import Option
from holdout.protocol.specs import short
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal
from holdout_service.models import ShortText, Text, format_time
from holdout_service.store.schema import Job, Look, Release, Spec, Submission
from holdout_service.vault.core.access import Access, Locked, peek, write
from holdout_service.vault.core.budget import entrant_budget, require_look, reserve
from holdout_service.vault.core.contents import Contents, DraftedPart, predictions_part, stored_ids
from holdout_service.vault.core.fields import Column, DialectSettings, HeaderRows, RowOrderWord
from holdout_service.vault.core.hidden import refuse_sent_file
from holdout_service.vault.core.jobs import Ran, require_no_job
from holdout_service.vault.core.leaks import loses_rank
from holdout_service.vault.core.lineage import sealers_of
from holdout_service.vault.core.plans import complete_if_all_scored
from holdout_service.vault.core.preconditions import require_preconditions
from holdout_service.vault.core.release import policy_shows
from holdout_service.vault.core.results import Result, result_of
from holdout_service.vault.core.roles import bind_to_entrant
from holdout_service.vault.core.scoring import (
    Scored,
    file_fingerprint,
    log_score,
    look_fingerprint,
    score,
)
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.submissions import freeze
from holdout_service.vault.submissions.freeze import FreezeRequest
from holdout_service.vault.submissions.leaked_scores import admit_leak, mark_if_scored


class FileOptions(DialectSettings):
    column: Column | None = Field(default=None, description="The one that holds the predictions.")
    encoding: ShortText | None = None
    header_rows: HeaderRows | None = None
    row_order: RowOrderWord | None = Field(
        default=None, description="Of numbered rows, where the set has no ids."
    )
    accept_leak: Text | None = Field(
        default=None, description="Why it is scored though its training data holds too many rows."
    )


@dataclass(frozen=True, repr=False)
class Candidate:
    """A scored file that may yet be refused."""

    scored: Scored
    draft: DraftedPart
    fingerprint: bytes
    notes: list[Note]
    accept_leak: str | None


@dataclass(frozen=True)
class Origin:
    """Who sent the predictions or queued their job, and when."""

    user: str
    at: datetime
    by_custodian: bool
    ran: Ran | None = None


def submit(
    caller: Caller,
    name: str,
    spec_or_pipeline: str | FreezeRequest,
    files: Iterable[bytes],
    options: FileOptions,
) -> Result:
    """Score the predictions once, or return the result of an identical earlier submission.

    A pipeline in place of a spec's name is frozen only if it gets its score.
    """
    # 1. May this caller submit this spec? What is checked here is checked again under the lock.
    with peek(caller, name, Action.SUBMIT) as access:
        refuse_sent_file(access)  # Even for a scored spec: reading a file tells of the ids.
        spec, is_scored, notes = admit_spec(access, spec_or_pipeline, options)
        contents = Contents.of(access)
        answers = None if is_scored else contents.answers()

    # 2. Read the file, with no connection held. This sees the ids, and never the labels.
    predictions = datasets.read_predictions(
        files,
        contents.layout,
        partial(stored_ids, caller, access.test_set),
        caller.runtime.limits,
        threshold=spec.threshold,
        column=options.column,
        dialect=options.dialect(),
    )
    if answers is None:
        fingerprint = file_fingerprint(access, predictions.digest)
        with write(caller, name, Action.SUBMIT) as locked:
            first = locked.session.get_one(Submission, own_spec(locked, spec).id)
            return _with_notes(_replay_or_refuse(locked, first, fingerprint), notes)

    # 3. Score it. Nobody waits for that, and nothing is spent.
    with (
        scoring(access, contents, answers, predictions, options) as candidate,
        # 4. Decide, under the set's lock.
        write(caller, name, Action.SUBMIT) as locked,
    ):
        return _with_notes(_decide(locked, own_spec(locked, spec), candidate), notes)


@contextmanager
def scoring(
    access: Access,
    contents: Contents,
    answers: datasets.Answers,
    predictions: datasets.Predictions,
    options: FileOptions,
) -> Iterator[Candidate]:
    """Score predictions while another thread stores them, as a draft that lasts for the block."""
    with contents.drafts() as drafts:
        with ThreadPoolExecutor(1) as pool:
            storing = pool.submit(drafts.predictions, predictions.predicted)
            hashing = pool.submit(lambda: predictions.digest)
            scored = score(access.test_set, answers, predictions.predicted)
        draft, fingerprint = storing.result(), file_fingerprint(access, hashing.result())
        yield Candidate(scored, draft, fingerprint, predictions.notes, options.accept_leak)


def admit_spec(
    access: Access, spec_or_pipeline: str | FreezeRequest, options: FileOptions
) -> tuple[Spec, bool, list[Note]]:
    """Return the spec, whether it is scored, and notes on it. A draft has no id."""
    notes: list[Note] = []
    if isinstance(spec_or_pipeline, str):
        spec = find_spec(access, spec_or_pipeline, access.own_entrant)
    else:
        spec, notes = freeze.draft_or_existing(access, spec_or_pipeline)
    access.caller.spec = spec.hash
    is_scored = spec.id is not None and access.session.get(Submission, spec.id) is not None
    if not is_scored:
        require_preconditions(access, Action.SUBMIT)
        admit_leak(access, spec, None, options.accept_leak)
    return spec, is_scored, notes


def _with_notes(result: Result, notes: list[Note]) -> Result:
    return result.model_copy(update={"notes": [*notes, *result.notes]})


def _decide(access: Locked, spec: Spec, candidate: Candidate) -> Result:
    # Replay comes first: the loser of a race has to get it after the last look or a close.
    if first := access.session.get(Submission, spec.id):
        return _replay_or_refuse(access, first, candidate.fingerprint)

    require_preconditions(access, Action.SUBMIT)
    require_no_job(access, Job.entrant == spec.entrant, Job.spec == spec.hash)
    bind_to_entrant(access.session, access.test_set, access.caller.name, spec.entrant)
    if spec.plan_id:
        reserve(access, -1)
    origin = Origin(access.caller.name, access.now, may_hold_labels(access))
    return result_of(access, record(access, spec, candidate, origin))


def record(access: Locked, spec: Spec, candidate: Candidate, origin: Origin) -> Submission:
    """Store a score, its look and its log entry together, or none of them."""
    # With hidden inputs nothing is known: a bundle could answer any question about them for free,
    # by writing one of two files that were scored before.
    salt = spec.hash.encode() if access.test_set.hidden_inputs else b""
    look_key = look_fingerprint(access, candidate.fingerprint + salt, spec)
    known = _known_look(access, look_key)
    leak = admit_leak(access, spec, known, candidate.accept_leak)
    look = known or _spend_look(access, spec, candidate.scored, look_key, origin)
    if not known and loses_rank(leak) and access.test_set.release is Release.LADDER:
        # Shown, it would have to be the score to beat, or each look could be seen this way.
        look.is_shown = False
    stored = (
        None if known else Contents.of(access).commit({predictions_part(look): candidate.draft})
    )

    notes = [*candidate.notes, *([_known_note(known)] if known else [])]
    submission = Submission(
        spec=spec,
        look=look,
        fingerprint=candidate.fingerprint,
        scored_by=origin.user,
        scored_at=origin.at,
        by_custodian=origin.by_custodian,
        ran=origin.ran.model_dump() if origin.ran else None,
        notes=[asdict(note) for note in notes],
        leak=leak,
    )
    submission.entry = log_score(access, submission, Outcome.KNOWN if known else Outcome.OK, stored)
    access.session.add(submission)
    access.session.flush()
    if known and leak:
        mark_if_scored(access, spec)
    if spec.plan_id:
        complete_if_all_scored(access, spec.plan_id)
    return submission


def own_spec(access: Locked, spec: Spec) -> Spec:
    """Return the spec as it is stored. A draft is frozen, which a later refusal rolls back."""
    if spec.id is None:
        return freeze.store_spec(access, spec)[0]
    # Until their first freeze, a user counts for whichever team they are in at the moment.
    if access.entrant != spec.entrant:
        raise Refusal(Code.BUSY, "Your team changed during the upload. Send the file again.")
    return access.session.get_one(Spec, spec.id)


def _replay_or_refuse(access: Locked, first: Submission, fingerprint: bytes) -> Result:
    result = result_of(access, first)
    if first.fingerprint != fingerprint:
        raise Refusal(
            Code.ALREADY_SCORED,
            f"Spec {first.spec.display_name} was scored at "
            f"{format_time(first.scored_at)} by {first.scored_by} (look {result.look}), with other "
            "predictions. That result stands; this file was not scored and cost nothing. "
            "If the pipeline changed, freeze it as a new spec. If the predictions vary between "
            "runs, fix the seed.",
            result=result,
            options=[
                Option(
                    "supersedes",
                    short(first.spec.hash),
                    "and a reason when you freeze again, if the first file had a bug",
                )
            ],
        )
    access.log({"entry": first.entry}, outcome=Outcome.REPLAYED, look=result.look)
    return result.model_copy(update={"replayed": True})


def _known_look(access: Access, look_key: bytes) -> Look | None:
    return access.session.scalar(
        select(Look).where(
            Look.test_set_id == access.test_set.id,
            Look.entrant == access.entrant,
            Look.fingerprint == look_key,
        )
    )


def _spend_look(
    access: Locked, spec: Spec, scored: Scored, look_key: bytes, origin: Origin
) -> Look:
    look = scored.look
    # A job met the budget when it was queued.
    budget = entrant_budget(access, spec.entrant) if origin.ran else require_look(access)
    look.number = budget.next_number
    look.entrant, look.fingerprint, look.spent_at = access.own_entrant, look_key, origin.at
    look.is_shown = policy_shows(access, look.entrant, scored.signed_score, scored.standard_error)
    look.is_held = spec.plan_id is not None
    access.session.add(look)
    return look


def may_hold_labels(access: Access) -> bool:
    sealers = sealers_of(access.session, access.test_set)
    return Role.CUSTODIAN in access.roles or access.caller.name in sealers


def _known_note(known: Look) -> Note:
    return Note(
        "known_predictions",
        f"These predictions were scored at look {known.number} under another spec. "
        "This is that score, and it cost no look.",
    )
