"""Who held labels, who fetched inputs, and who had which role."""

from collections.abc import Iterator

from holdout.protocol.actions import ROLE_CHANGES, Action
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import (
    Block,
    Cell,
    Column,
    Mark,
    Section,
    Table,
    declared,
    detected,
    prevented,
)
from holdout_service.reports.logbook import IN_THE_LOG, MOST_ROWS, Logged, body_has, done
from holdout_service.reports.names import Names
from holdout_service.reports.record import Record
from holdout_service.reports.wording import was, when
from holdout_service.store.schema import Entry

_TOOK_LABELS = done(Action.FETCH_LABELS) | (done(Action.EXPORT) & ~body_has("parts", 0))


def people(record: Record) -> Section:
    blocks = [*_labels(record), *_inputs(record), *_roles(record)]
    return Section("people", "Who held labels and inputs", blocks)


def _labels(record: Record) -> Iterator[Block]:
    info, who = record.info, record.names.who
    what = "any corrected labels" if record.access.test_set.amends_id else "the labels"
    yield detected(
        f"{who(info.sealed_by)} uploaded {what} on {when(info.sealed_at)}, and so held them. "
        "Who else had a copy, the vault cannot know."
    )
    retired = f" That was on {when(info.retired_at)}." if info.retired_at else ""
    yield prevented(
        f"The vault gives the labels to nobody, custodians included, until the set is retired."
        f"{retired} Whoever holds both its key file and its database could read them unlogged."
    )
    takers = record.log.tally(_TOOK_LABELS, Entry.actor)
    if takers:
        told = listing(f"{who(it.key[0])} (first on {when(it.first)})" for it in takers)
        yield detected(f"After retirement, the labels were downloaded by {told}.")
    elif info.retired_at and record.sees_rivals:
        yield detected("Nobody has downloaded the labels since.")
    if held := record.noted("by_custodian"):
        yield detected(
            f"{was(len(held), 'submission')} made by a custodian or the sealer, who may have seen "
            f"the labels{', as baselines without a rank' * info.competition}.",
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
    if not info.competition:
        yield prevented(
            "Until the set is closed, someone who can submit gets the inputs only for a spec that "
            "is frozen already. Reviewers need none, and the sealer had them."
        )
    fetchers = record.log.tally(done(Action.FETCH_INPUTS), Entry.actor)
    if not fetchers:
        yield detected(
            f"{'Nobody has' if record.sees_rivals else 'You have not'} fetched the inputs."
        )
        return
    if record.sees_rivals:  # or the fetches of teammates are missing
        later = record.log.count_after(done(Action.FREEZE), done(Action.FETCH_INPUTS))
        yield detected(
            f"{was(later, 'spec')} frozen by someone who had fetched the inputs before"
            f"{', so the inputs could have shaped the pipeline' * bool(later)}."
        )
    yield Table(
        Mark.DETECTED,
        "Who fetched the inputs",
        [Column("Who"), Column("First", "time"), Column("Last", "time"), Column("Times", "number")],
        [
            [record.names.who(it.key[0]), when(it.first), when(it.last), f"{it.entries:,}"]
            for it in fetchers[:MOST_ROWS]
        ],
        len(fetchers),
        "the earliest; the log has all",
    )


def _roles(record: Record) -> Iterator[Block]:
    if not record.sees_rivals:
        return
    if record.info.competition:
        yield prevented("In a competition, nobody holds two roles or plays for two entrants.")
    names = record.names
    yield Table(
        Mark.DETECTED,
        "Roles given and taken since sealing",
        [Column("When", "time"), Column("By"), Column("What")],
        [
            [when(it.time), names.who(it.actor), _role_change(names, it)]
            for it in record.log.latest(done(*ROLE_CHANGES))
        ],
        sum(record.log.done[it] for it in ROLE_CHANGES),
        IN_THE_LOG,
    )


def _role_change(names: Names, entry: Logged) -> Cell:
    body, who = entry.body, names.who
    match entry.action:
        case Action.GRANT:
            granted, members = who(body["who"]), body["members"] or []
            team = f" ({listing(map(who, members)) or counted(0, 'member')})"
            return Cell(f"{granted}{team * (body['members'] is not None)} became a {body['role']}")
        case Action.REVOKE:
            return Cell(f"{who(body['who'])} lost their roles")
        case Action.TRANSFER:
            reason = names.text(body["reason"])
            told = [f"Declared reason: {reason}"] * bool(reason)
            return Cell(f"{who(body['to'])} became the only custodian", told)
        case _:
            moved = "joined" if entry.action == Action.JOIN_TEAM else "left"
            return Cell(f"{who(body['user'])} {moved} {who(body['team'])}")
