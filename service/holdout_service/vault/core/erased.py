"""What is known of a set that was erased. Its log's `erase` entry is the record."""

import json
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.options import run
from holdout.protocol.wording import counted
from holdout_service.messages import Note, Refusal
from holdout_service.models import format_time
from holdout_service.store.schema import Entry, TestSet

WORN = "rows_erased_before"


class Erasure(BaseModel):
    at: datetime
    by: str
    reason: str
    looks: int = Field(description="That had been spent.")


def erasure_of(session: Session, test_set: TestSet) -> Erasure:
    query = select(Entry).filter_by(log_id=test_set.id, action=Action.ERASE, outcome=Outcome.OK)
    entry = session.scalars(query).one()
    return Erasure(at=entry.time, by=entry.actor, **json.loads(entry.body))


def worn_note(looks: int) -> Note:
    message = (
        f"These rows are not fresh: all or most of them had {counted(looks, 'look')} in a set "
        "that was erased."
    )
    return Note(WORN, message)


def result_notes(test_set: TestSet) -> list[Note]:
    """Return the notes that go with every score."""
    worn = [worn_note(test_set.erased_looks)] if test_set.erased_looks else []
    return [*map(Note.parse, test_set.result_notes), *worn]


def erased_refusal(session: Session, test_set: TestSet) -> Refusal:
    erasure, name = erasure_of(session, test_set), test_set.name
    return Refusal(
        Code.ERASED,
        f"{name} was erased at {format_time(erasure.at)} by {erasure.by}, after "
        f"{counted(erasure.looks, 'look')}: “{erasure.reason}”. Only its log is left.",
        options=[run("log", name, "to read it"), run("export", name, "to prove it")],
        erased_at=erasure.at,
    )
