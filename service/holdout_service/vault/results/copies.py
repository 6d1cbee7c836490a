"""Files that several entrants sent. Only custodians are told: to an entrant it is a hint."""

from collections import defaultdict

from pydantic import BaseModel
from sqlalchemy import func, select

from holdout.protocol.actions import Role
from holdout_service.store.schema import Spec, Submission
from holdout_service.vault.core.access import Access


class Sender(BaseModel):
    entrant: str
    spec: str


class IdenticalFiles(BaseModel):
    sent_by: list[Sender]  # in the order of sending


def identical_files(access: Access) -> list[IdenticalFiles] | None:
    if not (access.test_set.is_competition and Role.CUSTODIAN in access.roles):
        return None
    sent = (
        select(Submission.fingerprint)
        .join(Submission.spec)
        .where(Spec.test_set_id == access.test_set.id)
    )
    shared = sent.group_by(Submission.fingerprint).having(
        func.min(Spec.entrant) != func.max(Spec.entrant)
    )
    rows = access.session.execute(
        sent.add_columns(Spec.entrant, Spec.hash)
        .where(Submission.fingerprint.in_(shared.correlate(None)))
        .order_by(Submission.entry)
    )
    senders = defaultdict(list)
    for fingerprint, entrant, spec in rows:
        senders[fingerprint].append(Sender(entrant=entrant, spec=spec))
    return [IdenticalFiles(sent_by=sent_by) for sent_by in senders.values()]
