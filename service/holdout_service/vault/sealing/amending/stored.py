"""A sealed set's contents, in the forms that sealing and splitting work on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from holdout_service import datasets, splits
from holdout_service.datasets import Answers, Labels, Layout, RowIds, Table
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.sealing.reading import options_of
from holdout_service.vault.sealing.rows import LabelledRows
from holdout_service.vault.sealing.serving import Tables


@dataclass(frozen=True, repr=False)
class Stored(Tables):
    test_set: TestSet

    @classmethod
    def of(cls, access: Access) -> Self:
        contents, tables = Contents.of(access), access.test_set.tables
        parts = [part for part in ("train", "dev", "folds", "examples") if part in tables]
        return cls(
            labels=_labels(contents.layout, contents.ids(), contents.answers()),
            inputs=contents.table("inputs") if "inputs" in tables else None,
            former_ids=contents.former_ids(),
            parts={part: contents.table(part) for part in parts},
            dev=_labels(contents.layout, *contents.dev()) if "dev" in tables else None,
            test_set=access.test_set,
            hidden_inputs=access.test_set.hidden_inputs,
            files=contents.files(with_thumbnails=True) if contents.has_files else None,
        )

    @property
    def predates_questions(self) -> bool:
        """Whether it was sealed before the vault asked any, and today's checks can run on it."""
        codes = [fault["code"] for fault in self.test_set.faults or ()]
        return self.test_set.decisions is None and "not_examined" not in codes

    @property
    def guesses(self) -> set[str] | None:
        """The codes of its notes, if it was sealed by a version that guessed where today's asks."""
        codes = {warning["code"] for warning in self.test_set.warnings}
        return codes if self.predates_questions else None

    def part(self, name: str, layout: Layout) -> LabelledRows:
        """Return the train or dev rows, with their labels read as `layout` has them."""
        old, frame = self.labels.layout, self.parts[name]
        plain = layout.model_copy(update={"group": None, "slices": (), "private": None})
        options = replace(options_of(plain, datasets.LabelOptions()), has_inputs=True)
        # Rows of a class that is no longer listed go, as they do among the test rows.
        options = replace(options, drop_unlabelled=layout.classes != old.classes)
        table = replace(Table.of_rows(frame), has_nulls=False)
        labels = datasets.labels_from_table(table, options)
        inputs = splits.without(frame, [*old.targets, old.weight])
        rows = labels.source_rows
        return LabelledRows(labels, pl.DataFrame([column[rows] for column in inputs]), table)


def _labels(layout: Layout, ids: RowIds, answers: Answers) -> Labels:
    layout = layout.model_copy(update={"rows": len(ids)})
    return Labels(layout, ids, answers, [], np.arange(len(ids)), len(ids))
