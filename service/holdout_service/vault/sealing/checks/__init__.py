"""The questions that rows raise before they are sealed. Clean data raises none."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service import splits
from holdout_service.datasets import Labels
from holdout_service.metrics import Bools
from holdout_service.vault.core.contents import input_column
from holdout_service.vault.sealing.checks.groups import check_groups
from holdout_service.vault.sealing.checks.overlap import check_given_test
from holdout_service.vault.sealing.checks.target_leaks import (
    check_target_leaks,
    find_target_leaks,
    targets_of,
    view_of,
)
from holdout_service.vault.sealing.choices import Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.settings import SealSettings


def check_test_rows(
    settings: SealSettings,
    rows: LabelledRows,
    all_columns: pl.DataFrame,
    choices: Choices,
    questions: Questions,
) -> None:
    """Check a set that has no training rows. `all_columns` has those that are not served too."""
    labels = rows.labels
    _check_private_column(settings, labels, choices, questions)
    time = input_column(rows.inputs, settings.time)
    view = view_of(rows, time, settings.time_format, all_columns)
    check_groups(
        settings,
        labels.layout,
        all_columns,
        choices,
        questions,
        is_split=False,
        targets=view.targets,
    )
    check_target_leaks(find_target_leaks(view), view, choices, questions)


def check_table(
    settings: SealSettings,
    source: LabelledRows,
    given: LabelledRows | None,
    columns: splits.Columns,
    units: splits.Units,
    choices: Choices,
    questions: Questions,
) -> Bools | None:
    """Check a table before it is split. `given` is the test part, if that came cut.

    Returns the rows to leave out, among those of `source` and then `given`.
    """
    layout, parts = source.labels.layout, [part for part in (source, given) if part]
    inputs = pl.concat([part.inputs for part in parts], how="vertical_relaxed")
    ids = pl.concat([part.labels.ids.frame() for part in parts])
    pieces = zip(*(targets_of(part.labels) for part in parts), strict=True)
    targets = [pl.concat(of_target) for of_target in pieces]
    _check_private_column(settings, (given or source).labels, choices, questions)
    check_groups(settings, layout, inputs, choices, questions, is_split=True, targets=targets)

    # A shifted target shows only on all rows, in the file's order.
    is_test = np.arange(len(units.of_row)) >= len(source)
    view = view_of(replace(source, inputs=inputs), columns.time, columns.time_format)
    relations = replace(view.relations, units=is_test.astype(np.int64) if given else units.of_row)
    view = replace(view, ids=ids, targets=targets, relations=relations)
    leaks = find_target_leaks(view, has_training_rows=True)
    if given:
        leaks += find_target_leaks(view_of(given, columns.time, columns.time_format))
        leaks = list({leak.column: leak for leak in leaks}.values())
    check_target_leaks(leaks, view, choices, questions)
    if not given:
        return None
    return check_given_test(ids, units, relations.times, is_test, choices, questions)


def _check_private_column(
    settings: SealSettings, labels: Labels, choices: Choices, questions: Questions
) -> None:
    """Ask about a competition's column that marks private rows and was not named.

    Left alone, those rows would be scored in public, or others be drawn in their place.
    """
    for note in labels.notes:
        if note.code == "private_unused" and settings.competition:
            (use,) = note.options
            if use.value not in choices.drop:
                ignore = Option("drop", use.value, "to ignore it")
                questions.ask(note.code, note.message, use, ignore)
