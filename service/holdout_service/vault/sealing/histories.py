"""Sealing and splitting where the test rows continue a history, as a forecast's do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service import datasets, splits
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Labels, Table
from holdout_service.datasets.history import with_history
from holdout_service.datasets.sealing.inference import stated_task
from holdout_service.limits import Limits
from holdout_service.messages import about_file, refused
from holdout_service.metrics.support import unit_count, unit_name
from holdout_service.tables.faults import sanitise_errors
from holdout_service.tasks import TASKS
from holdout_service.tasks.base.history import HistoryTask, Sources
from holdout_service.vault.core.rules import PartSizes, SplitInfo
from holdout_service.vault.sealing import split_summary
from holdout_service.vault.sealing.checks import overlap
from holdout_service.vault.sealing.checks.hidden import settle_hiding
from holdout_service.vault.sealing.choices import OVERLAP, Choices
from holdout_service.vault.sealing.preparation import Prepared, prepare
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.reading import options_of
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.sent_files import Sent
from holdout_service.vault.sealing.serving import serve
from holdout_service.vault.sealing.settings import SealSettings, SplitSettings

_OTHER_CUTS = ("test", "folds", "test_from", "dev_from", "gap")


def history_task(settings: SealSettings, *, has_history: bool = False) -> HistoryTask | None:
    """Return the task that the settings or a file of history call for, if it continues one."""
    stated = stated_task(settings.label_options())
    if isinstance(stated, HistoryTask):
        return stated
    if not has_history:
        return None
    if settings.task:
        raise refused("task", f"A {settings.task} task has no history. Give none.")
    return next(task for task in TASKS.values() if isinstance(task, HistoryTask))


def prepare_with_history(
    caller: Caller,
    sent: Sent,
    task: HistoryTask,
    settings: SealSettings,
    questions: Questions,
    history: Sequence[bytes],
    test: bytes | None,
    examples: bytes | None,
    inputs: bytes | None = None,
) -> Prepared:
    """Do all that needs no lock. Without `test`, that part is cut from the end of the `history`."""
    # 1. Read.
    _require_cut_by_horizon(settings)
    history = list(map(sent.table, history))
    test, inputs = (None if part is None else sent.table(part) for part in (test, inputs))
    past, given, known = _read(
        task, settings, history, test, inputs, caller.runtime.limits, questions
    )
    sources = [rows for rows in (given, past) if rows]
    source, all_rows = sources[0].labels, sum(map(len, sources))
    searched = (table for rows in sources for table in (Table.of_rows(rows.inputs), rows.table))
    choices = Choices.of(settings, source.layout, *searched)
    questions.notes += choices.notes(source.layout, sources[0].inputs)

    # 2. Cut the last horizon, and the one before it.
    if given is None:
        assert past is not None
        past, given = _cut_test(caller, task, settings, past, choices, questions)
    elif past and task.reaches_into(source.layout, past.training_table(), given.training_table()):
        raise refused(
            "history_holds_test",
            "The history reaches into the test rows, and every submitter gets it. End each "
            "series' history before its first test row, or have the vault split the whole table.",
        )
    given = _after_all_history(given, past, choices, questions) if past else given
    parts = {"train": past} if past else {}
    if past and isinstance(settings, SplitSettings) and settings.dev:
        before, last, short = task.cut(source.layout, past.labels.ids)
        parts = {"train": past.take(np.append(before, short)), "dev": past.take(last)}
    replaced = None
    if settings.replaces:  # Its inputs recur by nature, so only ids are compared.
        by_id = replace(given, inputs=given.labels.ids.frame())
        replaced = overlap.compare_with_replaced(caller, settings.replaces, by_id)
        fresh = overlap.fresh_rows(replaced, choices)
        overlap.check_fresh(replaced, fresh, choices, questions)
        given = given.take(fresh)

    # 3. Serve nothing from after the cut but what is known in advance.
    parts["test"] = _with_known_inputs(task, given, known, choices, questions)
    tables = serve(parts, choices, {})
    served = list(tables.parts.values())
    tables = replace(
        tables,
        labels=with_history(tables.labels, served),
        dev=tables.dev and with_history(tables.dev, served[:1]),
    )
    _check_lone_series(settings, tables.labels, questions)
    questions.refuse_if_open()
    tables = settle_hiding(caller, settings, tables, examples, choices, questions)

    # 4. Add the private rows, the metrics and the warnings. One series may end before another
    # does, so no leak check may go by the time.
    prepared = prepare(
        caller,
        settings.model_copy(update={"time": None}),
        tables,
        questions.notes,
        decisions=choices.decisions(settings),
        source=source,
        replaces_id=replaced.id if replaced else None,
    )
    if not isinstance(settings, SplitSettings):
        return prepared
    sizes = {name: len(parts.get(name, ())) for name in ("train", "dev", "test")}
    columns = splits.Columns(time=source.layout.id_columns[-1])
    rule = split_summary.rule_of(splits.Rule(), columns, test_came_cut=test is not None)
    truth = tables.labels.answers.truth
    info = SplitInfo(
        rule=rule.model_copy(update={"test": None, "dev": None}),
        rows=PartSizes(**sizes, left_out=all_rows - sum(sizes.values())),
        balance=None,
        expected_interval=f"Each interval rests on {unit_count(truth):,} {unit_name(truth)}.",
    )
    return replace(prepared, split=info)


def _require_cut_by_horizon(settings: SealSettings) -> None:
    if not isinstance(settings, SplitSettings):
        return
    usual = SplitSettings(name=settings.name)
    given = [name for name in _OTHER_CUTS if getattr(settings, name) != getattr(usual, name)]
    if given or settings.dev not in (0, usual.dev):
        message = (
            "The test part is the last horizon of each series, and dev is the one before it, or "
            f"else 0. Leave out {listing(given or ['dev'])}."
        )
        raise refused("impossible_split", message)


def _read(
    task: HistoryTask,
    settings: SealSettings,
    history: Sequence[bytes],
    test: bytes | None,
    inputs: bytes | None,
    limits: Limits,
    questions: Questions,
) -> tuple[LabelledRows | None, LabelledRows | None, tuple[str, ...]]:
    """Return the history, the test rows if they came cut, and the inputs known in advance."""
    options = replace(settings.label_options(), task=task.name, has_inputs=True)
    shards = [datasets.read_labelled_table(file, options, limits) for file in history]
    limits.require("max_rows", sum(table.frame.height for table in shards), "rows in a file")
    sources = Sources(
        datasets.join_tables(shards) if shards else None,
        None if test is None else datasets.read_labelled_table(test, options, limits),
        options,
        settings.time,
        settings.time_format,
    )
    sources = sanitise_errors(task.tidy_sources)(sources, questions.problems)
    options, table = sources.options, sources.test or sources.history
    assert table is not None
    last = _rows(table, datasets.labels_from_table(table, options))
    if inputs is not None:
        more, notes = datasets.read_inputs(inputs, last.labels, options, limits)
        last = replace(last, inputs=last.inputs.with_columns(more.drop(options.ids)))
        questions.notes += notes
    if sources.test is None:
        return last, None, options.features
    past = _history_rows(sources.history, last.labels, options) if sources.history else None
    return past, last, options.features


def _rows(table: Table, labels: Labels) -> LabelledRows:
    """Return rows whose inputs have their time as a time, which forecasting libraries need."""
    times = table.frame[labels.layout.id_columns[-1]].gather(labels.source_rows)
    return LabelledRows(
        labels, datasets.inputs_from_table(table, labels).with_columns(times), table
    )


def _history_rows(table: Table, test: Labels, options: datasets.LabelOptions) -> LabelledRows:
    layout = test.layout
    group, weight = (
        name if name and table.find(name) else None for name in (layout.group, layout.weight)
    )
    options = replace(
        options_of(layout, options), group=group, weight=weight, slices=(), private=None
    )
    with about_file("History"):
        if (target := table.column(layout.targets[0])) != layout.targets[0]:
            table = replace(table, frame=table.frame.rename({target: layout.targets[0]}))
        return _rows(table, datasets.labels_from_table(table, options))


def _cut_test(
    caller: Caller,
    task: HistoryTask,
    settings: SealSettings,
    rows: LabelledRows,
    choices: Choices,
    questions: Questions,
) -> tuple[LabelledRows, LabelledRows]:
    earlier = {} if settings.replaces else overlap.earlier_test_rows(caller, rows)
    if earlier and OVERLAP in choices.drop:
        rows, earlier = overlap.without_earlier_tests(earlier, rows, questions), {}
    before, last, short = task.cut(rows.labels.layout, rows.labels.ids)
    if not len(last):
        raise refused(
            "impossible_split",
            "No series is longer than the horizon, so none would have a history.",
            options=[Option("horizon", None, "to make it shorter")],
        )
    if len(short):
        message = f"Left out {counted(len(short), 'row')} of series no longer than the horizon."
        questions.note("short_series", message)
    overlap.check_earlier_tests(earlier, before, choices, questions)
    questions.notes.append(split_summary.SOURCE_HOLDS_LABELS)
    return rows.take(before), rows.take(last)


def _after_all_history(
    test: LabelledRows, past: LabelledRows, choices: Choices, questions: Questions
) -> LabelledRows:
    """Ask about series that are tested on dates for which another's values are served."""
    *series, time = test.labels.layout.id_columns
    if not (series and test.inputs[time].dtype.is_temporal()):
        return test  # Mere steps are on no shared calendar.
    starts = pl.min(time).over(series)
    is_early = test.inputs.select(starts <= past.inputs[time].max()).to_series()
    if not (count := test.inputs.filter(is_early).n_unique(series)):
        return test
    fact = (
        f"The test rows of {count:,} series start before another's history ends, from which a "
        "model could learn what happened then."
    )
    if OVERLAP in choices.keep:
        questions.note("cuts_differ", f"{fact} The sealer chose to test them.")
    elif OVERLAP in choices.drop and not is_early.all():
        questions.note("overlap_dropped", f"Left out the test rows of {count:,} earlier series.")
        return test.take((~is_early).arg_true().to_numpy())
    else:
        drop = [] if is_early.all() else [Option("drop", OVERLAP, "to test only the other series")]
        keep = Option("keep", OVERLAP, "if the series are unrelated")
        questions.ask("cuts_differ", fact, *drop, keep)
    return test


def _with_known_inputs(
    task: HistoryTask,
    test: LabelledRows,
    known: Sequence[str],
    choices: Choices,
    questions: Questions,
) -> LabelledRows:
    layout = test.labels.layout
    served = [*layout.id_columns, *map(Table.of_rows(test.inputs).column, known)]
    inputs = splits.without(test.inputs[list(dict.fromkeys(served))], choices.drop)
    if others := splits.without(test.inputs, [*served, *choices.drop]).columns:
        way = Option("known", None, "to serve those that are known in advance")
        message = f"Not served with the test rows: {test.table.describe(others)}."
        questions.note("not_known_ahead", message, way)
    for name in task.revealing_inputs(layout, inputs.hstack(test.targets())):
        fact = f"The input {name!r} moves just as the target does, at that step or a nearby one."
        if name in choices.keep:
            questions.note("input_reveals_target", f"{fact} The sealer chose to serve it.")
        else:
            drop = Option("drop", name, "not to serve it")
            keep = Option("keep", name, "if it is truly known in advance")
            questions.ask(
                "input_reveals_target", f"{fact} Test labels could be read from it.", drop, keep
            )
    return replace(test, inputs=inputs)


def _check_lone_series(settings: SealSettings, test: Labels, questions: Questions) -> None:
    if test.answers.truth.groups is not None:
        return
    if settings.group is False:
        message = (
            "The intervals take each step's error to be independent, as the sealer chose. If an "
            "error carries on to later steps, they are too narrow."
        )
        questions.note("steps_independent", message)
        return
    questions.ask(
        "lone_series",
        "One series from one cut is a single draw: an error at one step mostly carries on to the "
        "next, so its steps cannot show a score's noise. Bring more series, or say what is "
        "independent.",
        Option("group", None, "with a column of periods whose errors are, such as the week"),
        Option("group", False, "if each step's error is"),
    )
