"""One page that tells a reviewer all that happened on a test set, as far as they may know it."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256

from pydantic import Field

from holdout._views.sets import kind_of
from holdout._views.words import figures, format_time, on_rows
from holdout.protocol.actions import Action
from holdout.protocol.wording import counted
from holdout_service.accounts.callers import Caller
from holdout_service.models import Request
from holdout_service.reports.document import Document, Fact, Figure, Format, Prose, Section, render
from holdout_service.reports.record import Record
from holdout_service.reports.sections import (
    closing,
    events,
    gates,
    making,
    runs,
    scores,
    specs,
    training,
)
from holdout_service.vault.core.access import peek
from holdout_service.vault.results.history import snapshot
from holdout_service.vault.sealing.amending.examination import examine

_SECTIONS = (
    ("scores", "Scores, looks and optimism", scores.scores),
    ("predictions", "Where the predictions came from", runs.predictions),
    ("gate", "The gate and production", gates.gates),
    ("making", "How the set was made", making.making),
    ("people", "Who held labels and inputs", events.people),
    ("dev", "Dev against test scores", training.dev),
    ("leaks", "Leak findings", training.leaks),
    ("refusals", "Refusals", events.refusals),
    ("plans", "Plans", specs.plans),
    ("superseded", "Superseded specs", specs.superseded),
    ("changes", "Top-ups, dates and restores", events.changes),
    ("links", "Linked sets", making.links),
    ("specs", "Every spec", specs.every_spec),
    ("verify", "How to verify it", closing.verifying),
    ("methods", "For a paper's methods section", closing.methods),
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
    with snapshot(admitted) as access:
        document = _document(Record(access, blind=options.blind))
    content = render(document, options.format).encode()
    caller.log({**dict(options), "sha256": sha256(content).hexdigest()})
    return Report(content, options.format, "report" if options.blind else f"{name}-report")


def _document(record: Record) -> Document:
    info = record.info
    sections = [Section(key, title, list(blocks(record))) for key, title, blocks in _SECTIONS]
    sections = [section for section in sections if section.blocks]
    facts = (block for section in sections for block in section.blocks if isinstance(block, Fact))
    weighty = [fact for fact in facts if fact.weighs]
    nothing = Prose("Nothing in what follows is flagged. Declarations remain unchecked.")
    kind = kind_of(dict(info)).capitalize()
    return Document(
        title=record.title,
        subtitle=f"{kind} · {info.task} · {info.state} · as of {format_time(record.now)}",
        notices=list(_notices(record)),
        figures=list(_figures(record)),
        sections=[Section("weigh", "To weigh", weighty or [nothing]), *sections],
        # Random, so that the logged digest lets nobody guess at what they may not read.
        copy=secrets.token_hex(16),
    )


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
    elif not record.oversees:
        yield "This is a submitter's view, without the warnings at sealing or twin sets."


def _figures(record: Record) -> Iterator[Figure]:
    info = record.info
    private = f"{info.private_rows:,} private" if info.private_rows else "labels sealed"
    yield Figure("Test rows", f"{info.rows:,}", "retired" if info.retired_at else private)
    yield Figure("Specs frozen", f"{len(record.attempts):,}", f"{len(record.scored):,} scored")
    each = f"budget: {counted(record.budget, 'look')} each"
    budget = each if info.competition else f"of {record.budget:,}"
    yield Figure("Looks spent", f"{record.looks_used:,}", budget)
    if record.best:
        value, interval = figures(record.best)
        title = f"Leading {record.metric}{on_rows(record.board.on)}"
        yield Figure(title, value, f"95% interval {interval}")
