"""What the log tells: who held what, what was refused, and how the rules changed."""

from collections.abc import Iterator

from holdout._views.blocks import Cell, Column, Table
from holdout._views.log import dates, request, what_happened, why_refused
from holdout._views.words import format_time, number, times, was
from holdout.protocol.actions import CHANGES, FREEZES, ROLE_CHANGES, SCORINGS, Action, Outcome
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, Exhibit, declared, detected, prevented
from holdout_service.reports.record import Record
from holdout_service.reports.sections.runs import hidden_inputs
from holdout_service.vault.results.logbook import MOST_ROWS, Logged

# A change that no other part of the report tells of is listed here, a new kind too.
_TOLD_ELSEWHERE = {
    *(*ROLE_CHANGES, *FREEZES, *SCORINGS, Action.DESCRIBE, Action.EXPORT),
    *(Action.PLAN, Action.ABANDON_PLAN, Action.PICK, Action.SCORE_PRIVATE, Action.MARK_LEAK),
    *(Action.QUEUE_JOB, Action.LEASE_JOB, Action.FAIL_JOB, Action.CANCEL_JOB),
}
_CHANGES = [Action(name) for name in CHANGES if name not in _TOLD_ELSEWHERE]


def people(record: Record) -> list[Block]:
    return [*_labels(record), *_inputs(record), *_roles(record)]


def _labels(record: Record) -> Iterator[Block]:
    info, who = record.info, record.names.who
    what = "any corrected labels" if record.is_amendment else "the labels"
    yield detected(
        f"{who(info.sealed_by)} uploaded {what} on {format_time(info.sealed_at)}, and so held "
        "them. Who else had a copy, the vault cannot know."
    )
    retired = f" That was on {format_time(info.retired_at)}." if info.retired_at else ""
    yield prevented(
        f"The vault gives the labels to nobody, custodians included, until the set is retired."
        f"{retired} Whoever holds both its key file and its database could read them unlogged."
    )
    if takers := record.log.label_takers():
        told = listing(
            f"{who(by)} (first on {format_time(first)})" for (by,), _, first, _ in takers
        )
        yield detected(f"After retirement, the labels were downloaded by {told}.")
    elif info.retired_at and record.sees_rivals:
        yield detected("Nobody has downloaded the labels since.")
    if held := record.noted("by_custodian"):
        yield detected(
            f"{was(len(held), 'submission')} made by a custodian or the sealer, who may have seen "
            f"the labels{', as baselines without a rank' if info.competition else ''}.",
            weighs=not info.competition,
        )
    elif record.scored and record.sees_all_specs:
        yield detected("No submission was made by a custodian or by the sealer.")


def _inputs(record: Record) -> Iterator[Block]:
    info = record.info
    if "inputs" not in info.tables:
        yield declared(
            "The vault holds no inputs. Who saw the test rows, and whether before or after "
            "freezing a pipeline, is not on record."
        )
        return
    if info.hidden_inputs:
        yield from hidden_inputs(record)
        return
    if not info.competition:
        yield prevented(
            "Until the set is closed, someone who can submit gets the inputs only for a spec that "
            "is frozen already. Reviewers need none, and the sealer had them."
        )
    fetchers = record.log.input_fetchers()
    if not fetchers:
        yield detected(
            f"{'Nobody has' if record.sees_rivals else 'You have not'} fetched the inputs."
        )
        return
    if record.sees_rivals:  # or the fetches of teammates are missing
        later = record.log.freezes_after_inputs()
        yield detected(
            f"{was(later, 'spec')} frozen by someone who had fetched the inputs before"
            f"{', so the inputs could have shaped the pipeline' if later else ''}."
        )
    columns = Column("first", "time"), Column("last", "time"), Column("times", "number")
    rows = (
        [record.names.who(actor), format_time(first), format_time(last), number(count)]
        for (actor,), count, first, last in fetchers[:MOST_ROWS]
    )
    rest = "the earliest; the log has all"
    yield Exhibit("Who fetched the inputs", Table(["who", *columns], rows), len(fetchers), rest)


def _roles(record: Record) -> Iterator[Block]:
    if not record.sees_rivals:
        return
    if record.info.competition:
        yield prevented("In a competition, nobody holds two roles or plays for two entrants.")
    yield record.log_exhibit(
        "Roles given and taken since sealing",
        record.log.of(*ROLE_CHANGES),
        ["what"],
        lambda entry: [record.with_reason(_what(record, entry), entry.body.get("reason"))],
    )


def _what(record: Record, entry: Logged) -> Cell:
    who, members = record.names.who, entry.body.get("members")
    renamed = {
        key: who(entry.body[key]) for key in ("who", "to", "team", "user") if key in entry.body
    }
    entrant = entry.entrant and who(entry.entrant)
    text = what_happened(entry.action, Outcome.OK, entrant, entry.body | renamed)
    return Cell(
        text, [] if members is None else [f"Members: {listing(map(who, members)) or 'none'}"]
    )


def refusals(record: Record) -> Iterator[Block]:
    tallies, tries = record.log.refusals(), record.log.second_tries()
    yield detected(f"{was(sum(tally.entries for tally in tallies), 'request')} refused.")
    if tries.total:
        yield detected(
            f"Other predictions were sent {times(tries.total)} for a spec that had its score. "
            "They were refused, and no score of theirs was shown.",
            weighs=True,
        )
    if asked := sum(tally.entries for tally in tallies if tally.key[0] == Action.FETCH_LABELS):
        yield detected(f"The labels were asked for {times(asked)}, and refused.", weighs=True)
    columns = Column("times", "number"), Column("first", "time"), Column("last", "time")
    rows = (
        [request(action), why_refused(code), number(count), format_time(first), format_time(last)]
        for (action, code), count, first, last in tallies
    )
    yield Exhibit(
        "By request and cause", Table(["request", "why", *columns], rows), mark="prevented"
    )
    yield record.log_exhibit(
        "Second tries",
        tries,
        ["spec"],
        lambda entry: [record.spec_cell(entry.entrant, entry.spec)],
        "prevented",
    )


def changes(record: Record) -> Iterator[Block]:
    log, seal = record.log, record.log.seal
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
        yield detected(f"The dates at sealing: {dates(seal.body)}.")
    yield record.log_exhibit(
        "Changes since sealing",
        log.of(*_CHANGES),
        ["what", Column("why", declared=True)],
        lambda entry: [_what(record, entry), _reason(record, entry)],
    )


def _reason(record: Record, entry: Logged) -> str:
    return (record.names.text(entry.body["reason"]) or "left out") if "reason" in entry.body else ""
