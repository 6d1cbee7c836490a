"""The questions that a table raises before it is cut."""

from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service import splits
from holdout_service.metrics import Bools
from holdout_service.vault.sealing import target_leaks as giveaways
from holdout_service.vault.sealing.hiding import Choices
from holdout_service.vault.sealing.private_column import check_private_column
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.recurring import check_recurring
from holdout_service.vault.sealing.splitting.given_test import check_overlap
from holdout_service.vault.sealing.splitting.labelled_rows import LabelledRows
from holdout_service.vault.sealing.splitting.settings import SplitSettings


def check_table(
    settings: SplitSettings,
    source: LabelledRows,
    given: LabelledRows | None,
    columns: splits.Columns,
    units: splits.Units,
    choices: Choices,
    questions: Questions,
) -> Bools | None:
    """Return the rows to leave out, among those of `source` and then `given`."""
    parts = [part for part in (source, given) if part]
    inputs = pl.concat([part.inputs for part in parts], how="vertical_relaxed")
    ids = pl.concat([part.labels.ids.frame() for part in parts])
    targets = zip(*(giveaways.targets_of(part.labels) for part in parts), strict=True)
    rows = giveaways.rows_of(
        source.labels,
        inputs,
        columns.time,
        columns.time_format,
    )
    rows = replace(rows, ids=ids, targets=[pl.concat(pieces) for pieces in targets])
    check_private_column(settings, (given or source).labels, choices, questions)
    layout = source.labels.layout
    check_recurring(
        settings, layout, inputs, choices, questions, is_split=True, targets=rows.targets
    )

    # A shifted target shows only on all rows, in the file's order.
    is_test = np.arange(len(units.of_row)) >= len(source)
    sides = is_test.astype(np.int64) if given else units.of_row
    rows = replace(rows, relations=replace(rows.relations, units=sides))
    found = giveaways.target_giveaways(rows, has_training_rows=True)
    if given:
        alone = giveaways.rows_of(given.labels, given.inputs, columns.time, columns.time_format)
        by_column = {giveaway.column: giveaway for giveaway in found}
        by_column |= {giveaway.column: giveaway for giveaway in giveaways.target_giveaways(alone)}
        found = list(by_column.values())
    giveaways.check_giveaways(found, rows, choices, questions)
    if not given:
        return None
    return check_overlap(ids, units, rows.relations.times, is_test, choices, questions)
