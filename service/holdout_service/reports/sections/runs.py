"""Where the predictions came from, and who got hidden inputs."""

from collections import Counter
from collections.abc import Iterator

from holdout._views.blocks import Cell, Column, Table
from holdout._views.origins import DECLARED, FITTED, RUN, origin
from holdout._views.words import format_time, number, was
from holdout.protocol.actions import Action
from holdout.protocol.jobs import FREE_FAILURES
from holdout.protocol.specs import short
from holdout.protocol.wording import counted, listing
from holdout_service.reports.document import Block, Exhibit, declared, detected, prevented
from holdout_service.reports.record import Record
from holdout_service.vault.core.jobs import Ran
from holdout_service.vault.results.logbook import MOST_ROWS

_SENT = "That each file of predictions came from its spec's pipeline is the submitter's word."


def _origin(ran: Ran | None) -> str:
    return origin(dict(ran) if ran else None)


def _origins(record: Record) -> Counter[str]:
    return Counter(_origin(spec.ran) for spec in record.scored)


def predictions(record: Record) -> Iterator[Block]:
    origins, queued = _origins(record), record.log.done[Action.QUEUE_JOB]
    has_runs = origins[RUN] or origins[FITTED]
    if record.info.hidden_inputs:
        yield prevented("No prediction file is taken. Each score is that of a job.")
    elif origins[DECLARED] or not has_runs:
        yield declared(_SENT)
    if not (has_runs or queued):
        return
    counts = (f"{word}, {origins[word]:,}" for word in (FITTED, RUN, DECLARED) if origins[word])
    whose = "" if record.sees_all_specs else " of your entrant"
    yield detected(f"The scores{whose} by origin: {'; '.join(counts) or 'none yet'}.")
    yield prevented(
        "A job's predictions are taken only from the runner that holds it, for the bundle and the "
        "commands that were frozen in its spec."
    )
    if origins[FITTED]:
        yield prevented(
            "A job that fits is given no test row until its runner has reported the end of fitting."
        )
    if failed := record.log.failures_on_test_rows():
        yield detected(
            f"{was(failed, 'job')} given the test rows, and got no score. After {FREE_FAILURES}, "
            "each of an entrant's costs a look."
        )
    yield declared(
        "That each runner ran the bundle in a sandbox, in the environment that it named, and kept "
        "the inputs to itself is its operator's word."
    )
    yield declared(
        "Nothing shows what a bundle had memorised. Its weights, code or settings may have been "
        "made with test rows that its author had from elsewhere."
    )
    jobs = Counter(
        (spec.ran.runner, spec.ran.environment) for spec in record.scored if spec.ran
    ).most_common()
    rows = (
        [record.names.who(runner), Cell(short(digest.removeprefix("sha256:"))), number(count)]
        for (runner, digest), count in jobs[:MOST_ROWS]
    )
    columns = "runner", Column("environment", declared=True), Column("scores", "number")
    yield Exhibit("Who ran the jobs", Table(columns, rows), len(jobs), "the busiest")


def hidden_inputs(record: Record) -> Iterator[Block]:
    yield prevented(
        "The inputs are hidden. Until the set is retired only runners get them, each for the job "
        "that it holds. Submitters and reviewers get no id or cell of a test row, and no log, "
        "output or reason from a job that has seen one."
    )
    yield detected(
        "The sealer had the inputs. Custodians can read what a job printed, which may hold them."
    )
    yield declared(
        "That the rows are not known from elsewhere is the sealer's word. A bundle can also pass "
        "a little of them on through its scores, and through when and whether it fails."
    )
    if takers := record.log.input_fetchers():
        who = record.names.who
        told = (f"{who(by)} (first on {format_time(first)})" for (by,), _, first, _ in takers)
        yield detected(f"After retirement, the inputs were downloaded by {listing(told)}.")


def for_methods(record: Record) -> Iterator[str]:
    origins = _origins(record)
    if record.info.hidden_inputs:
        yield "The test inputs were hidden from submitters."
    if not (run := origins[RUN] + origins[FITTED]):
        if not record.info.hidden_inputs:
            yield (
                "That the predictions came from the frozen pipelines is a declaration, which the "
                "vault cannot check."
            )
        return
    fitted = f", having first fitted {origins[FITTED]:,} without the test rows"
    yield (
        f"A runner made the predictions of {counted(run, 'frozen pipeline')}"
        f"{fitted if origins[FITTED] else ''}; this rests on the runner's operator, and does not "
        "show what a pipeline had memorised."
    )
    if origins[DECLARED]:
        yield f"For the other {origins[DECLARED]:,}, their origin is a declaration."
    if record.leader and record.best and len(origins) > 1:
        yield f"The leading score was {_origin(record.leader.ran)}."
