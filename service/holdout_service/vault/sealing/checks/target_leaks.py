"""Ids, inputs or a row order that give away the target, or which rows are private."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import listing
from holdout_service import splits
from holdout_service.datasets import Labels
from holdout_service.ids.respelling import are_dates, written_dates
from holdout_service.messages import FileRefused, Note
from holdout_service.splits import Relations, TargetLeak
from holdout_service.splits.arrays import Floats, Ints, count_distinct, hashes
from holdout_service.tables import names
from holdout_service.tasks import TASKS
from holdout_service.vault.sealing.checks.groups import possible_groups
from holdout_service.vault.sealing.choices import ROW_ORDER, Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows

_CODES = {"order": "sorted_by_label", "id": "id_reveals_target", "input": "input_reveals_target"}
_MOST_TARGETS_IN_RUNS = 3

_IN_RUNS = "puts rows with like labels next to each other"
# Neighbours' kappa. Beside training rows, 0.25 lifts a guess of two classes from 50% to 62%. Test
# rows alone tell no label, and only help each other's predictions.
_RUNS_BESIDE_TRAINING, _RUNS_ALONE = 0.25, 0.4
_FOLLOWS_TIME, _MOSTLY_FOLLOWS_TIME = 0.999, 0.8


@dataclass(frozen=True, repr=False)
class View:
    """What the checks read, row by row in the file's order. `inputs` may hold the ids too."""

    targets: list[pl.Series]
    ids: pl.DataFrame
    inputs: pl.DataFrame
    continuous: bool
    group: str | None = None
    time: str | None = None
    relations: Relations = field(default_factory=Relations)
    with_answers: Sequence[str] = ()  # inputs from which the task itself can read the target


def targets_of(labels: Labels) -> list[pl.Series]:
    """Return the labels as columns that an input could copy."""
    return TASKS[labels.layout.task].copyable_labels(labels.layout, labels.answers.truth)


def _owners(labels: Labels, inputs: pl.DataFrame) -> Ints | None:
    """Number the person or document that the inputs name for each row, if no group is named."""
    if labels.layout.group or not (recurring := possible_groups(inputs, labels.layout)):
        return None
    return splits.codes(splits.group_keys(inputs[recurring[0]]))


def _times(column: pl.Series, time_format: str | None) -> Floats:
    """Return the times as numbers, or zeros if they cannot be read: a later step says why."""
    try:
        return splits.read_times(column, time_format).to_physical().cast(pl.Float64).to_numpy()
    except FileRefused:
        return np.zeros(len(column))


def find_target_leaks(view: View, *, has_training_rows: bool = False) -> list[TargetLeak]:
    """Return each id, input and row order from which the target can be read, once.

    With `has_training_rows`, some of the rows are served with their labels, and the file's order
    is not served at all.
    """
    if not view.targets:
        return []
    shown = splits.without(view.inputs, [view.group])
    found = [
        leak
        for leak in splits.find_dependent_columns(
            view.targets, view.ids, shown, continuous=view.continuous
        )
        if not (leak.how.startswith(splits.SORTS) and _follows_time(view, leak.column))
    ]
    found += [*_of_groups(view), *_runs(view, has_training_rows=has_training_rows)]
    found += [
        TargetLeak("input", name, "holds the answer") for name in view.with_answers if name in shown
    ]
    first: dict[str | None, TargetLeak] = {}
    for leak in found:
        is_served = leak.kind != "order" or not has_training_rows
        if is_served and not (view.time and leak.column == view.time):
            first.setdefault(leak.column, leak)
    return list(first.values())


def _of_groups(view: View) -> Iterator[TargetLeak]:
    """A group may well have one label, so its column is judged as the id of one row a group."""
    if view.group not in view.inputs.columns or view.group in view.ids.columns:
        return
    column = view.inputs[view.group]
    firsts = splits.group_keys(column).is_first_distinct()
    targets = [target.filter(firsts) for target in view.targets]
    each = View(targets, column.filter(firsts).to_frame(), pl.DataFrame(), view.continuous)
    for leak in find_target_leaks(each):
        if not (leak.how == _IN_RUNS and view.time):
            yield replace(leak, kind="input")


def _runs(view: View, *, has_training_rows: bool) -> Iterator[TargetLeak]:
    keys = [column for column in view.ids if count_distinct(hashes(column)) > 0.9 * len(column)]
    if has_training_rows:
        inputs = splits.without(view.inputs, set(view.ids.columns))
        dates = {column.name for column in written_dates(inputs) if column.count()}
        keys += [column for column in inputs if column.name in dates or _places_rows(column)]
    elif not view.ids.width:
        keys = [pl.Series(ROW_ORDER, np.arange(len(view.targets[0])))]
    bar = _RUNS_BESIDE_TRAINING if has_training_rows else _RUNS_ALONE
    targets = view.targets[:_MOST_TARGETS_IN_RUNS]
    classes = [splits.classes_of(target, continuous=view.continuous) for target in targets]
    for key in keys:
        # A series runs smoothly by nature. That is a leak only among training rows.
        if not has_training_rows and (is_time(key) or (view.continuous and not _has_gaps(key))):
            continue
        orders = splits.orders_of(_as_instants(key) if _are_written_dates(key) else key)
        if (times := view.relations.times) is not None and any(
            splits.share_in_order(times[order]) >= _MOSTLY_FOLLOWS_TIME for order in orders
        ):
            continue
        tests = len(keys) * len(orders) * len(classes)
        if any(
            splits.run_strength(of_target, order, view.relations, tests) >= bar
            for of_target in classes
            for order in orders
        ):
            if key.name in view.ids.columns:
                yield TargetLeak("id", key.name, _IN_RUNS)
            elif has_training_rows:
                yield TargetLeak("input", key.name, _IN_RUNS)
            else:
                yield TargetLeak("order", None, _IN_RUNS)


def _as_instants(dates: pl.Series) -> pl.Series:
    """Read dates. Ambiguous ones stay text, which still keeps equal dates together."""
    try:
        return splits.read_times(dates, None)
    except FileRefused:
        return dates


def _places_rows(column: pl.Series) -> bool:
    """Whether an input only says where a row stands: a date, a counter or a second id."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if not (column.dtype.is_integer() or names.suggests_id(column.name)) or column.has_nulls():
        return False
    if column.dtype.is_nested() or any(c.n_unique() < len(c) for c in (column.head(100), column)):
        return False
    return names.suggests_id(column.name) or not _has_gaps(column)


def _are_written_dates(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.null_count() < len(column) and is_time(column)


def _has_gaps(key: pl.Series) -> bool:
    """Whether it holds numbers, between which other rows may have stood."""
    numbers = key.cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and bool(np.ptp(numbers.to_numpy()) > 1.1 * len(key))


def is_time(column: pl.Series) -> bool:
    return are_dates(column) if column.dtype == pl.String else column.dtype.is_temporal()


def _follows_time(view: View, name: str | None) -> bool:
    """Whether a column, or the file's order, grows with time, as a target may honestly do."""
    if (times := view.relations.times) is None:
        return False
    if name is None:
        orders = [np.arange(len(times))]
    else:
        orders = splits.orders_of((view.ids if name in view.ids.columns else view.inputs)[name])
    return any(splits.share_in_order(times[order]) >= _FOLLOWS_TIME for order in orders)


def check_target_leaks(
    found: list[TargetLeak], view: View, choices: Choices, questions: Questions
) -> None:
    """Ask about each leak that is neither dropped nor kept."""
    has_features = any(name not in view.ids.columns for name in view.inputs.columns)
    for leak in found:
        code, name = _CODES[leak.kind], leak.column or ROW_ORDER
        fact = f"The {leak.kind} column {name!r} {leak.how}."
        if leak.kind == "order":
            fact = f"Rows match by position, and the file's order {leak.how}."
        if name in choices.keep:
            questions.note(code, f"{fact} The sealer chose to keep it.")
        elif name in choices.drop:
            continue
        elif leak.kind != "input" and not has_features:
            cure = "Shuffle the rows" if leak.kind == "order" else "Give the rows random ids"
            questions.ask(
                code,
                f"{fact} Submitters could read labels from it. {cure} yourself, or send the "
                "inputs too, which the vault can serve under neutral ids.",
                Option("keep", name, "to seal it as it is"),
            )
        else:
            message = f"{fact} Submitters could read labels from it."
            questions.ask(code, message, *_options_for(leak, name, view))


def _options_for(leak: TargetLeak, name: str, view: View) -> Iterator[Option]:
    if leak.how == _IN_RUNS and name in view.inputs.columns and is_time(view.inputs[name]):
        yield Option("time", name, "to cut by time")
    if leak.kind == "input":
        yield Option("drop", name, "to leave it out of the inputs")
        yield Option("keep", name, "if it is known when a prediction is made")
    else:
        yield Option("drop", name, "to serve the rows under shuffled, neutral ids")
        yield Option("keep", name, "to serve it as it is")


def view_of(
    rows: LabelledRows,
    time: str | None,
    time_format: str | None,
    all_columns: pl.DataFrame | None = None,
) -> View:
    """`all_columns` has the inputs, and columns that are not served."""
    labels, inputs = rows.labels, rows.inputs
    layout, groups = labels.layout, labels.answers.truth.groups
    relations = Relations(
        units=None if groups is None else groups.astype(np.int64),
        owners=_owners(labels, inputs if all_columns is None else all_columns),
        times=_times(inputs[time], time_format) if time else None,
    )
    task, ids = TASKS[layout.task], labels.ids.frame()
    with_answers = task.inputs_with_answers(
        layout, labels.answers.truth, splits.without(inputs, ids.columns)
    )
    return View(
        targets_of(labels),
        ids,
        inputs,
        task.is_continuous,
        layout.group,
        time,
        relations,
        with_answers,
    )


def note_marked_private_rows(labels: Labels, inputs: pl.DataFrame) -> list[Note]:
    """This is no question: to know which rows are private tells none of their labels."""
    if (private := labels.answers.private) is None:
        return []
    usage = pl.Series(["public", "private"]).gather(private.astype(int))
    leaks = splits.find_dependent_columns([usage], labels.ids.frame(), inputs, continuous=False)
    if not leaks:
        return []
    places = ["their order" if leak.kind == "order" else repr(leak.column) for leak in leaks]
    message = f"Entrants can tell the private rows from the public ones by {listing(places)}."
    return [Note("private_rows_marked", message)]
