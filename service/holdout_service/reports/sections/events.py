"""What the vault refused, and how the rules changed on the way."""

from collections import Counter
from collections.abc import Iterator

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.wording import counted
from holdout_service.reports import plain_words
from holdout_service.reports.document import (
    Block,
    Column,
    Mark,
    Section,
    Table,
    detected,
)
from holdout_service.reports.logbook import (
    IN_THE_LOG,
    REFUSAL_CODE,
    REFUSED,
    Logged,
    done,
    has_code,
)
from holdout_service.reports.record import Record
from holdout_service.reports.wording import times, was, when
from holdout_service.store.schema import Entry

_SECOND_TRIES = REFUSED & (Entry.action == Action.SUBMIT) & has_code(Code.ALREADY_SCORED)

_CHANGES = (
    *(Action.TOP_UP, Action.RESCHEDULE, Action.DISQUALIFY, Action.RESTORE, Action.AMEND),
    *(Action.CLOSE, Action.REVEAL, Action.RETIRE),
)


def refusals(record: Record) -> Section:
    return Section("refusals", "Refusals", list(_refusals(record)))


def _refusals(record: Record) -> Iterator[Block]:
    kinds = record.log.tally(REFUSED, Entry.action, REFUSAL_CODE)
    counts = Counter({it.key: it.entries for it in kinds})
    # Each of these entries stands for a number of requests.
    for entry in record.log.latest(REFUSED & has_code(Code.UNAUTHENTICATED), counts.total()):
        counts[entry.action, Code.UNAUTHENTICATED] += entry.body["count"] - 1
    yield detected(f"{was(counts.total(), 'request')} refused.")
    if tries := counts[Action.SUBMIT, Code.ALREADY_SCORED]:
        yield detected(
            f"Other predictions were sent {times(tries)} for a spec that had its score. "
            "They were refused, and no score of theirs was shown.",
            weighs=True,
        )
    if asked := sum(
        count for (action, _), count in counts.items() if action == Action.FETCH_LABELS
    ):
        yield detected(f"The labels were asked for {times(asked)}, and refused.", weighs=True)
    yield Table(
        Mark.PREVENTED,
        "By request and cause",
        [
            *(Column("Request"), Column("Why"), Column("Times", "number")),
            *(Column("First", "time"), Column("Last", "time")),
        ],
        [
            [
                plain_words.request(action),
                plain_words.why_refused(code),
                f"{counts[action, code]:,}",
                when(first),
                when(last),
            ]
            for (action, code), _, first, last in kinds
        ],
    )
    yield Table(
        Mark.PREVENTED,
        "Second tries",
        [Column("When", "time"), Column("By"), Column("Spec")],
        [
            [when(it.time), record.names.who(it.actor), record.spec_cell(it.entrant, it.spec)]
            for it in record.log.latest(_SECOND_TRIES)
        ],
        tries,
        IN_THE_LOG,
    )


def changes(record: Record) -> Section:
    return Section("changes", "Top-ups, dates and restores", list(_changes(record)))


def _changes(record: Record) -> Iterator[Block]:
    log, names, seal = record.log, record.names, record.seal
    if count := log.done[Action.TOP_UP]:
        budget = counted(seal.body["looks"], "look")
        yield detected(f"The budget of {budget} was topped up {times(count)}.", weighs=True)
    if count := log.done[Action.TRY_CORRECTIONS]:
        yield detected(
            f"A custodian compared {counted(count, 'file')} of corrections with the labels, and "
            "was told how many labels each would change."
        )
    if count := log.done[Action.RESCHEDULE]:
        yield detected(f"The dates were moved {times(count)}.", weighs=True)
    if count := log.done[Action.RESTORE]:
        yield detected(
            f"The vault was restored from a backup {times(count)}. Whatever happened between a "
            "backup and its restore is missing here, and its looks were given back. Receipts "
            "kept from that time show what was lost.",
            weighs=True,
        )
    kinds = {
        Action.TOP_UP: "top-up",
        Action.RESCHEDULE: "change of dates",
        Action.RESTORE: "restore from a backup",
    }
    if absent := [name for action, name in kinds.items() if not log.done[action]]:
        yield detected(f"The log shows no {', and no '.join(absent)}.")
    if seal.body["opens_at"] or seal.body["closes_at"]:
        yield detected(f"The dates at sealing: {plain_words.dates(seal.body)}.")
    yield Table(
        Mark.DETECTED,
        "Changes since sealing",
        [Column("When", "time"), Column("By"), Column("What"), Column("Why", mark=Mark.DECLARED)],
        [
            [when(it.time), names.who(it.actor), _change(record, it), _reason(record, it)]
            for it in log.latest(done(*_CHANGES))
        ],
        sum(log.done[it] for it in _CHANGES),
        IN_THE_LOG,
    )


def _reason(record: Record, entry: Logged) -> str:
    return (record.names.text(entry.body["reason"]) or "left out") if "reason" in entry.body else ""


def _change(record: Record, entry: Logged) -> str:
    entrant = entry.entrant and record.names.who(entry.entrant)
    return plain_words.what_happened(entry.action, Outcome.OK, entrant, entry.body)
