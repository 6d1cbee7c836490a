"""Splitting: one table goes in, train and dev come out, and the test labels stay."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import FileRefused, Note, Problem, refused
from holdout_service.metrics import Bools, Task
from holdout_service.vault.core import rules
from holdout_service.vault.core.overview import Sealed
from holdout_service.vault.sealing import replacing
from holdout_service.vault.sealing.hiding import OVERLAP, Choices, neutral_ids
from holdout_service.vault.sealing.preparation import Prepared, prepare_labels
from holdout_service.vault.sealing.questions import Questions, asking_once
from holdout_service.vault.sealing.seal import seal_once
from holdout_service.vault.sealing.splitting import earlier_tests, summary
from holdout_service.vault.sealing.splitting.checks import check_table
from holdout_service.vault.sealing.splitting.labelled_rows import LabelledRows, read_rows
from holdout_service.vault.sealing.splitting.secret import KEYED, order_seed, secret_of
from holdout_service.vault.sealing.splitting.settings import SplitSettings

_SOURCE_HOLDS_LABELS = Note(
    "source_holds_labels",
    "The data that you split still holds the test labels. Move it away from your code, and work "
    "from the train and dev parts alone.",
)


def split(
    caller: Caller, settings: SplitSettings, data: Sequence[bytes], test: bytes | None = None
) -> Sealed:
    """Cut `data` into parts and seal the test part. With `test`, that one is already cut."""
    return seal_once(caller, settings, [*data, test], lambda: cut(caller, settings, data, test))


def cut(
    caller: Caller, settings: SplitSettings, data: Sequence[bytes], test: bytes | None
) -> Prepared:
    """All of a split that needs no lock."""
    return asking_once(settings, partial(_cut, caller, data, test))


def _cut(
    caller: Caller,
    data: Sequence[bytes],
    test: bytes | None,
    settings: SplitSettings,
    questions: Questions,
) -> Prepared:
    # 1. Read. `source` is the rows to cut, and `given` is the test part if it came cut.
    features = tuple(name for name in (settings.text, settings.time) if name)
    options = replace(settings.label_options(), features=features, has_inputs=True)
    source, given = read_rows(data, test, options, caller.runtime.limits)
    layout, drawn_from = source.labels.layout, (given or source).labels
    choices = Choices.of(settings, layout, source.table)
    questions.notes += [*source.notes(), *choices.notes(layout, source.inputs)]

    # 2. Leave out worn rows, if that was asked.
    replaced, all_rows = None, len(source) + len(given or ())
    if settings.replaces:
        new = given or source
        replaced = replacing.compare(caller, settings.replaces, new.labels, new.inputs)
        fresh = replacing.fresh_rows(replaced, choices)
        source, given = (source, new.take(fresh)) if given else (new.take(fresh), None)
    earlier = {} if replaced or given else earlier_tests.earlier_test_rows(caller, source)
    if earlier and OVERLAP in choices.drop:
        source, earlier = earlier_tests.without_them(earlier, source, questions), {}

    # 3. Check the whole table.
    columns, rule = _columns(settings, source, choices), settings.rule(layout.task)
    pieces = [_columns_to_cut_by(rows, columns, choices) for rows in (source, given) if rows]
    table = pl.concat(pieces, how="vertical_relaxed")
    units = splits.find_units(table, columns)
    excluded = check_table(settings, source, given, columns, units, choices, questions)

    # 4. Cut. Only a stratified draw of the test rows depends on their labels.
    secret, seed = None, settings.seed
    if settings.competition or (rule.stratify and not given):
        secret = secret_of(caller, settings, source, rule.test)
        seed = int.from_bytes(secret.value)
        questions.notes += [KEYED] if secret.is_keyed and not settings.competition else []
    parts = _partition(table, columns, replace(rule, seed=seed), source, given, units, excluded)
    questions.notes += [*parts.notes, _SOURCE_HOLDS_LABELS]
    earlier_tests.check_served(earlier, np.append(parts.train, parts.dev), choices, questions)
    if replaced:
        replacing.check_fresh(replaced, fresh if given else fresh[parts.test], choices, questions)

    # 5. Hide what would give the labels away: dropped columns, and the file's order.
    test_rows, neutral = parts.test, None
    if choices.replaces_ids(layout) or not (given or columns.ids):
        share = len(test_rows) / len(source)
        secret = secret or secret_of(caller, settings, given or source, 1 if given else share)
        order = order_seed(secret, given or source.take(test_rows))
        if choices.replaces_ids(layout):
            neutral = neutral_ids(table.height, order.to_bytes(32))
        else:
            test_rows = splits.serving_order(table, columns, test_rows, order)
    held_out = given or source.take(test_rows)
    train, dev, sealed = (
        rows.as_served(choices, None if neutral is None else neutral[at])
        for rows, at in (
            (source.take(parts.train), parts.train),
            (source.take(parts.dev), parts.dev),
            (held_out, test_rows),
        )
    )

    # 6. Settle what is stored.
    roles = {"text": columns.text, "time": columns.time}
    named = settings.model_copy(
        update={role: name for role, name in roles.items() if name}
        | {role: None for role, name in roles.items() if name in choices.drop}
    )
    inputs = sealed.inputs if sealed.inputs.width else None
    with _blaming_the_size(len(sealed), was_drawn=given is None):
        prepared = prepare_labels(caller, named, sealed.labels, inputs, questions.notes)
    tables = {"train": train.labelled()} | ({"dev": dev.labelled()} if len(dev) else {})
    if parts.folds is not None:
        tables["folds"] = pl.DataFrame(train.labels.ids.frame().to_dict() | {"fold": parts.folds})
    left_out = all_rows - len(train) - len(dev) - len(sealed)
    info = rules.SplitInfo(
        rule=summary.rule_of(rule, columns, test_came_cut=given is not None),
        rows=rules.PartSizes(train=len(train), dev=len(dev), test=len(sealed), left_out=left_out),
        balance=summary.balance(train.labels, dev.labels),
        expected_interval=summary.expected_interval(sealed.labels),
    )
    return replace(
        prepared,
        decisions=choices.decisions(settings),
        former_ids=None if neutral is None else held_out.labels.ids,
        drawn_from=drawn_from,
        replaces_id=replaced.id if replaced else None,
        split=info,
        parts=tables,
        dev=dev.labels if len(dev) else None,
    )


@contextmanager
def _blaming_the_size(rows: int, *, was_drawn: bool) -> Iterator[None]:
    """The user has not seen the test part, and needs to hear that the fault is of its size."""
    try:
        yield
    except FileRefused as refusal:
        if not was_drawn or all(it.code != "unsupported_metric" for it in refusal.problems):
            raise
        message = f"The test part would have {counted(rows, 'row')}."
        larger = Option("test", None, "to make it larger")
        too_small = Problem("impossible_split", message, options=(larger,))
        raise FileRefused([*refusal.problems, too_small]) from None


def _columns(settings: SplitSettings, source: LabelledRows, choices: Choices) -> splits.Columns:
    layout = source.labels.layout
    text, time = (
        source.table.column(name) if name else None for name in (settings.text, settings.time)
    )
    if not {text, time} <= {None, *source.inputs.columns}:
        message = "The text and the time are inputs, not a target or a weight. Name other columns."
        raise refused("column_reused", message)
    if settings.text is None:
        features = set(choices.features(layout, source.inputs)) - {layout.group}
        text = splits.prose_column(pl.DataFrame([c for c in source.inputs if c.name in features]))
    return splits.Columns(
        ids=layout.id_columns,
        targets=layout.targets,
        group=layout.group,
        text=text,
        time=time,
        time_format=settings.time_format,
    )


def _columns_to_cut_by(
    rows: LabelledRows, columns: splits.Columns, choices: Choices
) -> pl.DataFrame:
    """Rows that differ only in a dropped column are served as copies, and so count as copies."""
    hidden = set(choices.drop) - {columns.text, columns.time, *columns.ids}
    table = {column.name: column for column in rows.inputs if column.name not in hidden}
    table |= rows.targets().to_dict()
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
            continuous=source.labels.layout.task is Task.REGRESSION,
            test_rows=np.arange(table.height) >= len(source) if given else None,
            excluded=excluded,
            units=units,
        )
    except FileRefused as refusal:
        # It counts rows, and the user needs the file's lines.
        rows = np.concatenate([it.labels.source_rows for it in (source, given) if it])
        lines = source.table.lines.numbers[rows]
        raise FileRefused(
            [
                replace(it, lines=tuple(int(lines[row - 1]) for row in it.lines))
                for it in refusal.problems
            ]
        ) from None
