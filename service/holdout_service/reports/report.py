"""One page that tells a reviewer all that happened on a test set, as far as they may know it."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from pydantic import Field
from sqlalchemy.orm import Session

from holdout.protocol.actions import Action
from holdout.protocol.wording import counted, on_rows
from holdout_service.accounts.callers import Caller
from holdout_service.models import Request
from holdout_service.reports.document import Document, Fact, Figure, Prose, Section
from holdout_service.reports.record import Record
from holdout_service.reports.rendering import Format, render
from holdout_service.reports.sections import (
    events,
    making,
    methods,
    people,
    plans,
    scores,
    specs,
    training,
    verifying,
)
from holdout_service.reports.wording import figures, when
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import peek
from holdout_service.vault.sealing.amending.examination import examine

_SECTIONS = (
    scores.scores,
    making.making,
    people.people,
    training.dev,
    training.leaks,
    events.refusals,
    plans.plans,
    plans.superseded,
    events.changes,
    making.links,
    specs.every_spec,
)


class ReportOptions(Request):
    format: Format = "html"
    blind: bool = Field(default=False, description="Pseudonyms for names, and no free text.")


@dataclass(frozen=True)
class Report:
    content: bytes
    format: Format
    stem: str  # of its file's name


def make_report(caller: Caller, name: str, options: ReportOptions) -> Report:
    with peek(caller, name, Action.REPORT) as admitted:
        pass
    examine(caller, name)
    # One moment for the facts and for the checkpoint that they are said to rest on.
    with caller.runtime.database.snapshot() as connection, Session(connection) as session:
        test_set = session.get_one(TestSet, caller.log_id)
        record = Record(replace(admitted, session=session, test_set=test_set), blind=options.blind)
        document = _document(record, caller.runtime.signer.checkpoint(session, caller.log_id))
    content = render(document, options.format).encode()
    caller.log({**dict(options), "sha256": sha256(content).hexdigest()})
    return Report(content, options.format, "report" if options.blind else f"{name}-report")


def _document(record: Record, checkpoint: str) -> Document:
    info = record.info
    _, size, root, *_ = checkpoint.split("\n")
    sections = [section(record) for section in _SECTIONS]
    kind = "Competition" if info.competition else "Shared test set"
    return Document(
        title=record.title,
        subtitle=f"{kind} · {info.task} · {info.state} · as of {when(record.access.now)}",
        notices=list(_notices(record)),
        figures=list(_figures(record)),
        sections=[
            _to_weigh(sections),
            *sections,
            verifying.verifying(record, checkpoint, int(size)),
            methods.methods(record, root, int(size)),
        ],
        # Random, so that the logged digest lets nobody guess at what they may not read.
        copy=secrets.token_hex(16),
    )


def _to_weigh(sections: list[Section]) -> Section:
    facts = [it for part in sections for it in part.blocks if isinstance(it, Fact) and it.weighs]
    nothing = Prose("Nothing in what follows is flagged. Declarations remain unchecked.")
    return Section("weigh", "To weigh", facts or [nothing])


def _notices(record: Record) -> Iterator[str]:
    if record.names.is_blind:
        yield (
            "For blind review, names are replaced by pseudonyms, and free text and commits are "
            "left out. Numbers, times, hashes and plain keys of pipelines are as they were."
        )
    if not record.sees_rivals:
        yield "This is one entrant's part of the record. Nothing in it counts or names a rival."
    elif not record.sees_all_specs:
        yield "This is an entrant's view. It has the board, and of all specs only that entrant's."
    elif not record.access.oversees:
        yield "This is a submitter's view, without the warnings at sealing or twin sets."


def _figures(record: Record) -> Iterator[Figure]:
    info, leader = record.info, record.leader
    private = f"{info.private_rows:,} private" if info.private_rows else "labels sealed"
    yield Figure("Test rows", f"{info.rows:,}", "retired" if info.retired_at else private)
    yield Figure("Specs frozen", f"{len(record.attempts):,}", f"{len(record.scored):,} scored")
    each = f"budget: {counted(record.budget, 'look')} each"
    budget = each if info.competition else f"of {record.budget:,}"
    yield Figure("Looks spent", f"{record.looks_used:,}", budget)
    if leader and (best := record.deciding(leader)):
        value, low, high = figures(best)
        yield Figure(
            f"Leading {record.metric}{on_rows(record.board.on)}",
            value,
            f"95% interval {low} to {high}",
        )
