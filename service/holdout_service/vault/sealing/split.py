"""Splitting: one table goes in, train and dev come out, and the test labels stay."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from holdout.protocol.media import FILE_COLUMN
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem, refused
from holdout_service.metrics import Bools
from holdout_service.tasks import TASKS
from holdout_service.vault.core.overview import Sealed
from holdout_service.vault.core.rules import PartSizes, SplitInfo
from holdout_service.vault.sealing import checks, split_summary
from holdout_service.vault.sealing.checks import overlap
from holdout_service.vault.sealing.checks.hidden import settle_hiding
from holdout_service.vault.sealing.choices import OVERLAP, Choices
from holdout_service.vault.sealing.creation import create_once
from holdout_service.vault.sealing.histories import history_task, prepare_with_history
from holdout_service.vault.sealing.preparation import Prepared, prepare
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.reading import columns_of, read_for_split
from holdout_service.vault.sealing.row_files import attach_files
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.seeds import SEED_KEYED, order_seed, secret_of
from holdout_service.vault.sealing.sent_files import Sent
from holdout_service.vault.sealing.serving import neutral_ids, serve
from holdout_service.vault.sealing.settings import SplitSettings


def split(
    caller: Caller,
    settings: SplitSettings,
    data: Sequence[bytes],
    test: bytes | None = None,
    examples: bytes | None = None,
    files: bytes | None = None,
) -> Sealed:
    """Cut `data` into parts and seal the test part. With `test`, that one is already cut."""
    steps = partial(prepare_split, caller, Sent(caller, files), data, test, examples)
    beside = [None, examples, files] if examples or files else []
    return create_once(caller, settings, [*data, test, *beside], steps)


def prepare_split(
    caller: Caller,
    sent: Sent,
    data: Sequence[bytes],
    test: bytes | None,
    examples: bytes | None,
    settings: SplitSettings,
    questions: Questions,
) -> Prepared:
    """Do all of a split that needs no lock."""
    if task := history_task(settings):
        return prepare_with_history(caller, sent, task, settings, questions, data, test, examples)

    # 1. Read. `source` is the rows to cut, and `given` is the test part if it came cut.
    sources = sent.for_split(settings, data, test)
    limits = caller.runtime.limits
    source, given = read_for_split(
        sources.settings, sources.data, sources.other, limits, sources.images
    )
    choices, files = Choices.of(settings, source.labels.layout, source.table), None
    if sources.has_files:
        read = [rows for rows in (source, given) if rows]
        read, choices, files = attach_files(sent, read, choices, questions)
        source, given = read[0], read[1] if given else None
    layout, as_read = source.labels.layout, (given or source).labels
    questions.notes += sources.notes
    questions.notes += [*_left_out_columns(source), *choices.notes(layout, source.inputs)]

    # 2. Leave out the rows of earlier sets, if that was asked.
    replaced, all_rows = None, len(source) + len(given or ())
    if settings.replaces:
        replaced = overlap.compare_with_replaced(caller, settings.replaces, given or source)
        fresh = overlap.fresh_rows(replaced, choices)
        source, given = (source, given.take(fresh)) if given else (source.take(fresh), None)
    earlier = {} if replaced or given else overlap.earlier_test_rows(caller, source)
    if earlier and OVERLAP in choices.drop:
        source, earlier = overlap.without_earlier_tests(earlier, source, questions), {}

    # 3. Check the whole table.
    columns = _columns(settings, source, choices)
    rule = settings.rule(has_strata=source.strata() is not None)
    pieces = [_columns_to_cut_by(rows, columns, choices) for rows in (source, given) if rows]
    table = pl.concat(pieces, how="vertical_relaxed")
    if files:
        keys = pl.concat([rows.inputs[FILE_COLUMN] for rows in (source, given) if rows])
        table = table.with_columns(files.copies(keys, choices))
        columns = replace(columns, file=FILE_COLUMN)
    units = splits.find_units(table, columns)
    excluded = checks.check_table(settings, source, given, columns, units, choices, questions)

    # 4. Cut. Only a stratified draw of the test rows depends on their labels.
    secret, seed = None, settings.seed
    if settings.competition or (rule.stratify and not given):
        secret = secret_of(caller, settings, source, rule.test)
        seed = int.from_bytes(secret.value)
        if secret.is_keyed and not settings.competition:
            questions.notes.append(SEED_KEYED)
    cut = _partition(table, columns, replace(rule, seed=seed), source, given, units, excluded)
    questions.notes += [*cut.notes, split_summary.SOURCE_HOLDS_LABELS]
    overlap.check_earlier_tests(earlier, np.append(cut.train, cut.dev), choices, questions)
    if replaced:
        overlap.check_fresh(replaced, fresh if given else fresh[cut.test], choices, questions)

    # 5. Leave out what would give the labels away: dropped columns, and the file's order.
    picked, neutral = {"train": cut.train, "dev": cut.dev, "test": cut.test}, {}
    if choices.replaces_ids(layout) or not (given or columns.ids):
        share = 1 if given else len(cut.test) / len(source)
        secret = secret or secret_of(caller, settings, given or source, share)
        order = order_seed(secret, given or source.take(cut.test))
        if choices.replaces_ids(layout):
            ids = neutral_ids(table.height, order.to_bytes(32))
            neutral = {name: ids[rows] for name, rows in picked.items()}
        else:
            picked["test"] = splits.serving_order(table, columns, cut.test, order)
    parts = {name: source.take(picked[name]) for name in ("train", "dev")}
    parts["test"] = given or source.take(picked["test"])
    tables = replace(serve(parts, choices, neutral, folds=cut.folds), files=files)
    tables = settle_hiding(caller, settings, tables, examples, choices, questions)

    # 6. Add the private rows, the metrics and the warnings.
    roles = {
        "text": choices.unless_dropped(columns.text),
        "time": choices.unless_dropped(columns.time),
    }
    with _explaining_a_small_test_part(len(parts["test"]), was_drawn=given is None):
        prepared = prepare(
            caller,
            settings.model_copy(update=roles),
            tables,
            questions.notes,
            decisions=choices.decisions(settings),
            source=as_read,
            replaces_id=replaced.id if replaced else None,
        )
    sizes = {name: len(rows) for name, rows in parts.items()}
    info = SplitInfo(
        rule=split_summary.rule_of(rule, columns, test_came_cut=given is not None),
        rows=PartSizes(**sizes, left_out=all_rows - sum(sizes.values())),
        balance=split_summary.balance(parts["train"].labels, parts["dev"].labels),
        expected_interval=split_summary.expected_interval(tables.labels),
    )
    return replace(prepared, split=info)


def _left_out_columns(source: LabelledRows) -> list[Note]:
    """Note the columns that are in no part, as their names differ from a hidden one's by case."""
    used = {*source.inputs.columns, *columns_of(source.labels.layout)}
    if not (lost := [name for name in source.table.frame.columns if name not in used]):
        return []
    message = (
        f"Left out, as named like the target or another hidden column: "
        f"{source.table.describe(lost)}. Rename what is a feature."
    )
    return [Note("labels_removed", message)]


def _columns(settings: SplitSettings, source: LabelledRows, choices: Choices) -> splits.Columns:
    layout = source.labels.layout
    text, time = (
        source.table.column(name) if name else None for name in (settings.text, settings.time)
    )
    if not {text, time} <= {None, *source.inputs.columns}:
        message = "The text and the time are inputs, not a target or a weight. Name other columns."
        raise refused("column_reused", message)
    if settings.text is None:
        text = splits.prose_column(splits.without(source.features(), {*choices.drop, layout.group}))
    return splits.Columns(
        ids=layout.id_columns,
        targets=tuple(_strata_or_targets(source).columns),
        group=layout.group,
        text=text,
        time=time,
        time_format=settings.time_format,
    )


def _strata_or_targets(rows: LabelledRows) -> pl.DataFrame:
    return rows.targets() if (strata := rows.strata()) is None else strata


def _columns_to_cut_by(
    rows: LabelledRows, columns: splits.Columns, choices: Choices
) -> pl.DataFrame:
    """Rows that differ only in a dropped column are served as copies, and so count as copies."""
    dropped = set(choices.drop) - {columns.text, columns.time, *columns.ids}
    table = splits.without(rows.inputs, dropped).to_dict() | _strata_or_targets(rows).to_dict()
    if columns.group and (groups := rows.labels.answers.group_values) is not None:
        table[columns.group] = groups
    return pl.DataFrame(table)


def _partition(
    table: pl.DataFrame,
    columns: splits.Columns,
    rule: splits.Rule,
    source: LabelledRows,
    given: LabelledRows | None,
    units: splits.Units,
    excluded: Bools | None,
) -> splits.Partition:
    try:
        return splits.partition(
            table,
            columns,
            rule,
            continuous=TASKS[source.labels.layout.task].is_continuous,
            test_rows=np.arange(table.height) >= len(source) if given else None,
            excluded=excluded,
            units=units,
        )
    except FileRefused as refusal:
        # It counts rows, and the user needs the file's lines.
        rows = np.concatenate([part.labels.source_rows for part in (source, given) if part])
        lines = source.table.lines.numbers[rows]
        problems = [
            replace(problem, lines=tuple(int(lines[row - 1]) for row in problem.lines))
            for problem in refusal.problems
        ]
        raise FileRefused(problems) from None


@contextmanager
def _explaining_a_small_test_part(rows: int, *, was_drawn: bool) -> Iterator[None]:
    """The user has not seen the test part, and needs to hear that the fault is of its size."""
    try:
        yield
    except FileRefused as refusal:
        if not was_drawn or all(
            problem.code != "unsupported_metric" for problem in refusal.problems
        ):
            raise
        message = f"The test part would have {counted(rows, 'row')}."
        larger = Option("test", None, "to make it larger")
        too_small = Problem("impossible_split", message, options=(larger,))
        raise FileRefused([*refusal.problems, too_small]) from None
