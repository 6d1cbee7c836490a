"""A prediction file, and which of its columns hold the predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.ids.matching import Matched
from holdout_service.tables import names
from holdout_service.tables.cells.lists import paired, spread
from holdout_service.tables.cells.numbers import as_numbers
from holdout_service.tables.cells.values import is_list
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.table import Table
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.registry import TASKS

AS_SENT = "as-sent"  # the answer that a file is meant as it stands
CONFIDENCE = frozenset({"confidence", "conf"})


@dataclass(frozen=True, eq=False, repr=False)
class PredictionFile:
    """A prediction file, with what the test set and the spec ask of it."""

    table: Table
    layout: Layout
    matched: Matched
    findings: Findings
    column: str | None
    threshold: float | None
    read_as: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        """The columns that may hold predictions."""
        if self.column is not None:
            if len(found := self.table.find(self.column)) == 1:
                return found
            raise self.findings.refusal(
                "missing_column",
                f"{quoted([self.column])} does not name one column of the file. "
                f"It has {self.table.describe(self.table.frame.columns)}.",
                Option("column", None, "to name one of those"),
            )
        frame = self.table.frame
        if {"doc_id", "target", "filtered_resps"} <= set(frame.columns):
            raise self.findings.refusal(
                "evaluation_log",
                "The file is a log of lm-evaluation-harness, whose `target` holds its labels. Only "
                "a text set reads such a log, by its `resps`. Send the model's answers alone.",
            )
        others = [name for name in frame.columns if name not in self.matched.id_columns]
        if not others:
            raise self.findings.refusal(
                "missing_column", "The file has only ids. Add the predictions, as in the template."
            )
        filled = [name for name in others if frame[name].null_count() < frame.height]
        return filled if self.table.has_nulls and filled else others

    def flag_mistake(self, code: str, message: str) -> None:
        """Record that the file could be scored, but hardly as its sender means."""
        record = self.findings.problem if self.layout.refuses_mistakes else self.findings.note
        record(code, message)

    def use(self, columns: Sequence[str]) -> pl.DataFrame:
        """Take these columns as the predictions, and note the rest."""
        used = set(columns)
        if ignored := [name for name in self.columns if name not in used]:
            by_position = "" if self.layout.id_columns else " Rows were matched by position."
            self.findings.note(
                "columns_ignored",
                f"Ignored {counted(len(ignored), 'column')}: {quoted(ignored)}.{by_position}",
            )
        return pl.DataFrame([self.table.frame[name] for name in columns])

    def lone(self) -> pl.Series:
        """The one column of predictions."""
        frame = self.table.frame
        filled = [name for name in self.columns if frame[name].null_count() < frame.height]
        unlike_ids = [
            name
            for name in filled
            if not names.suggests_id(name) and names.fold(name) not in names.ASIDE
        ]
        targets = set(map(names.fold, self.layout.targets))
        # Beside a predicted class or number, the target's name is on a copy of something else.
        is_told = self.table.named(names.PREDICTION - targets) and not self.layout.takes_scores()
        values = names.PREDICTION | (set() if is_told else targets)
        if self.layout.takes_scores():
            values |= names.SCORE | (set() if self.table.named(names.SCORE) else CONFIDENCE)
        named, scores = (
            [name for name in self.columns if names.fold(name) in wanted]
            for wanted in (values, names.SCORE | names.TARGET)
        )
        if TASKS[self.layout.task].is_continuous and len(scores) == 1 and not named:
            # Beside another number, a `score` may be the model's confidence.
            numbers = (n for n in unlike_ids[:20] if as_numbers(frame[n].head(100)).count())
            scores = scores if set(numbers) <= set(scores) else []
        # Of a class beside its score, the metrics say which is wanted.
        kind = names.SCORE | CONFIDENCE if self.layout.takes_scores() else names.TARGET
        of_kind = [name for name in (named or scores) if names.fold(name) in kind]
        choices = (self.columns, filled, named, named or unlike_ids, named or scores)
        replies = [name for name in self.table.named(names.REPLY - targets) if name in filled]
        if replies and set(map(names.fold, named)) <= targets:
            # The target's name may be on a copy of the labels, or on what was picked from a reply.
            choices, of_kind = (self.columns, filled, named + replies, [], []), []
        for candidates in (*choices, of_kind if self.table.named(names.SCORE | CONFIDENCE) else []):
            if len(candidates) == 1:
                return self.use(candidates).to_series()
        raise self.findings.refusal(
            "several_columns",
            f"Several columns could hold the predictions: {self.table.describe(self.columns)}. "
            "The template shows how they should be named.",
            Option("column", None, "to pick one"),
        )

    def packed(self) -> pl.Series:
        """The column in which each row's scores for all classes may stand together."""
        frame = self.table.frame
        columns = [frame[name] for name in self.columns[:1000]]
        if len(columns) == 1:
            return columns[0]
        if not self.table.has_header and all(c.dtype == pl.Struct for c in columns):
            return frame.select(pl.concat_list(self.columns)).to_series()
        scores = [c for c in columns if names.fold(c.name) in names.SCORE]
        if len(scores) != 1 or not self.layout.takes_scores():
            return pl.Series(dtype=pl.Null)
        # A zero-shot pipeline sorts each row's classes by their scores, and lists them beside.
        classes = [c for c in columns if is_list(c) and names.fold(c.name) in names.TARGET]
        return paired(classes[0], scores[0]) if classes and is_list(scores[0]) else scores[0]

    def spread(self) -> pl.DataFrame | None:
        """A column of records or lists of numbers, as a column for each part."""
        return spread(self.packed())
