"""A receipt: the seal, a spec's freeze and its score, each with its proof."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select

from holdout.protocol.actions import FREEZES, Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.evidence.reading import Format
from holdout.protocol.specs import short
from holdout_service.accounts.callers import Caller
from holdout_service.audit.proving import broken_log
from holdout_service.messages import Refusal
from holdout_service.store.schema import Entry, Look, Spec, Submission
from holdout_service.vault.core.access import Access, peek, read
from holdout_service.vault.core.results import Result
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.core.visibility import body_opener
from holdout_service.vault.evidence.records import ENTRY_ROWS, Record, proved_records

ReceiptFormat = Literal[Format.RECEIPT, Format.MARKED_RECEIPT, Format.VERDICT]


class Receipt(BaseModel):
    format: ReceiptFormat = Format.RECEIPT
    checkpoint: str
    entries: list[Record]


def receipt_for(caller: Caller, result: Result) -> Receipt | None:
    """Just after a submission, whose entry logs both: a receipt shows no more than the result."""
    # The look is spent, so the result must go out. Asking for the receipt tells why it failed.
    with suppress(Refusal), peek(caller, result.test_set, Action.SUBMIT) as access:
        return _receipt(access, find_spec(access, result.spec, result.entrant))
    return None


def show_receipt(caller: Caller, name: str, reference: str, entrant: str | None) -> Receipt:
    with read(caller, name, Action.RECEIPT) as access:
        spec = find_spec(access, reference, entrant)
        caller.spec, access.logged["entrant"] = spec.hash, spec.entrant
        return _receipt(access, spec)


def _receipt(access: Access, spec: Spec) -> Receipt:
    """Its checkpoint ends with its last entry, so that asking again gives the same proofs."""
    submission = access.session.get(Submission, spec.id)
    if submission is None:
        raise Refusal(
            Code.NOT_FOUND,
            f"Spec {spec.name or short(spec.hash)} has not been scored, so it has no receipt.",
            cause="no_score",
        )
    scores = range(submission.entry, submission.entry + (2 if access.test_set.private_rows else 1))
    indexes = [0, _freeze_entry(access, spec, submission.entry), *scores]
    if submission.leak and submission.leak["found_later"]:
        indexes += _leak_entry(access, spec)
    form: ReceiptFormat = Format.RECEIPT if indexes[-1] == scores[-1] else Format.MARKED_RECEIPT
    return receipt_of_entries(access, form, [index or 0 for index in indexes], submission.look_id)


def receipt_of_entries(
    access: Access, form: ReceiptFormat, indexes: list[int], look_id: int
) -> Receipt:
    """Prove these entries, whose only scores are that look's."""
    session, log_id, size = access.session, access.test_set.id, max(indexes) + 1
    rows = list(session.execute(ENTRY_ROWS.where(Entry.log_id == log_id, Entry.index.in_(indexes))))
    if len(rows) < len(indexes):
        raise broken_log()
    return Receipt(
        format=form,
        checkpoint=access.caller.runtime.signer.checkpoint(session, log_id, size),
        entries=proved_records(session, rows, size, body_opener(access, Look.id == look_id)),
    )


def _leak_entry(access: Access, spec: Spec) -> list[int]:
    """The latest, if any: in an amended set's successor the score's own entry has the leak."""
    marks = select(Entry.index).filter_by(
        log_id=spec.test_set_id, action=Action.MARK_LEAK, entrant=spec.entrant, spec=spec.hash
    )
    return list(access.session.scalars(marks.order_by(Entry.index.desc()).limit(1)))


def _freeze_entry(access: Access, spec: Spec, before: int) -> int | None:
    of_spec = (
        select(Entry.index)
        .where(Entry.index < before)
        .filter_by(
            log_id=spec.test_set_id, outcome=Outcome.OK, entrant=spec.entrant, spec=spec.hash
        )
    )
    for action in sorted(FREEZES):
        # Backwards, since a spec is mostly scored soon after it is frozen.
        latest = of_spec.filter_by(action=action).order_by(Entry.index.desc()).limit(1)
        if index := access.session.scalar(latest):
            return index
    return None
