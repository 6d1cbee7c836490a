"""What a task must provide, and what it may change. Only the first part has no defaults."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from holdout.protocol.options import Option
from holdout_service.ids.row_ids import RowIds
from holdout_service.messages import Note, Problem, refused
from holdout_service.metrics import Bools, Metric, Predicted, Truth, Values
from holdout_service.metrics.task import ScoredTask
from holdout_service.tables import names
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.reading import BinaryReader, TextReader, ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, any_blank
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels

Columns = tuple[str, ...]


class NoOptions(BaseModel):
    pass


def comma_separated(value: Any) -> Any:
    """Return an option that is given as a list in the form that a command line gives it."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


class Task(ScoredTask, ABC):
    """`ScoredTask` adds the `name`, the `metrics` and the `default_metrics`.

    Values are a numpy array or a polars Series, with an item for each row. A message about labels
    must never quote a cell.
    """

    value_type: ValueType  # tells the file readers, say, whether a comma may be part of a value

    @abstractmethod
    def read_labels(self, cells: LabelCells) -> LabelValues:
        """Return a value for each row of the file, and record faults in `cells.findings`."""

    @abstractmethod
    def read_predictions(self, file: PredictionFile) -> Predicted:
        """Return a prediction for each row of the file, and record faults in `file.findings`."""

    @abstractmethod
    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        """Return labels as the columns that `read_labels` reads back."""

    # Options

    # Each field is an option of sealing, splitting and amending, in every interface. Its value is
    # public, and found in `cells.options.task_options`, `layout.own` and `truth.options`.
    Options: type[BaseModel] = NoOptions
    implied_options: Mapping[str, Any] = {}  # what it comes to if one has no value

    def options_in_effect(self, given: Mapping[str, Any]) -> list[str]:
        """Return those of its options that are given, and so ask for this task."""
        return [name for name in self.Options.model_fields if name in given]

    def options_of(self, layout: Layout) -> dict[str, Any]:
        """Return the options that a set was sealed with."""
        values = ((name, layout.own.get(name)) for name in self.Options.model_fields)
        return {name: value for name, value in values if value is not None}

    def scoring_options(self, layout: Layout) -> Mapping[str, Any]:
        """Return `Truth.options`. An export holds only a layout's options, classes and metrics."""
        return self.options_of(layout)

    def require_installed(self, layout: Layout) -> None:
        """Refuse, before a look is spent, if the server lacks a library that the set needs."""

    # Files

    prediction_rows = "One row for each of the {} test rows"  # what a form asks for
    readers: tuple[TextReader, ...] = ()  # its own text formats
    telltale_readers: tuple[TextReader, ...] = ()  # those tried even if the task is not known
    document_readers: tuple[TextReader, ...] = ()  # its JSON formats, which are telltale too
    binary_readers: tuple[BinaryReader, ...] = ()  # its other formats, and its folders
    has_inputs_among_labels = False  # Images in a folder that it reads are the set's files.
    file_targets: frozenset[str] = frozenset()  # the usual columns, if a label is itself a file
    has_classes = False
    # An id spans many rows, or none. `read_labels` and `read_predictions` then give one value for
    # each id, by `cells.positions` and `file.matched.positions`.
    gathers_rows = False
    may_have_no_rows = False  # of predictions, since a model may find nothing
    expects_repeated_ids = False  # so a guessed id that recurs raises no question
    input_names = names.QUESTION | names.STATEMENT  # a labels file's columns that are served
    columns_beside_labels: tuple[str, ...] = ()  # those that `read_labels` looks at if they exist

    # The answers to its questions about a file, as found in `options.read_as` and `file.read_as`.
    read_as_words: tuple[str, ...] = ()
    # Those that go without saying in a rehearsal on example inputs, which may be made up.
    words_for_examples: tuple[str, ...] = ()

    def require_words(self, read_as: Sequence[str]) -> None:
        if unknown := [word for word in read_as if word not in self.read_as_words]:
            known = f"It knows {quoted(self.read_as_words, 20)}." if self.read_as_words else ""
            message = f"A {self.name} task cannot read a file as {quoted(unknown)}. {known}"
            raise refused("read_as", message.strip())

    def tidy_labels(self, table: Table, options: LabelOptions, *, is_stated: bool) -> Table:
        """Return a labels file as a row for each test row. The task may yet be another."""
        return table

    def tidy_predictions(self, table: Table, layout: Layout) -> Table:
        """Return a prediction file as a row for each test row."""
        return table

    def align_predictions(self, table: Table, layout: Layout, ids: RowIds) -> Table:
        """Return the same, where that takes the set's ids. They are opened only by now."""
        return table

    def join_rows(self, table: Table, ids: Sequence[str]) -> Table:
        """Return inputs that take several rows for one test row, such as tokens, as one."""
        return table

    def without_labels(self, lines: Table) -> Table:
        """Return the inputs in training data that was read as plain lines of its own format."""
        return lines

    def label_columns_in(self, inputs: Table, layout: Layout) -> list[str]:
        """Return the columns that hold labels under other names than the targets'."""
        return []

    def suits(self, predicted: Predicted, takes: str) -> bool:
        """Whether predictions hold what a metric takes. Those for an amended set may not."""
        return predicted.suits(takes)

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        """Return predictions as the columns that `read_predictions` reads back."""
        assert predicted.values is not None
        return self.label_columns(layout, predicted.values)

    def template_columns(self, layout: Layout) -> dict[str, pl.DataType]:
        return {layout.targets[0]: pl.String()}

    def as_file(self, layout: Layout, frame: pl.DataFrame) -> pl.DataFrame:
        """Return a table that holds `label_columns`, in the rows that a labels file has."""
        return frame

    def canonical_labels(self, layout: Layout, values: Values) -> Values:
        """Return the labels as they are hashed. Stored fingerprints rest on this."""
        return values

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        """Yield what is valid in these predictions, but surely not meant."""
        yield from ()

    # Sealing

    def recognises_columns(self, table: Table, options: LabelOptions) -> bool:
        """Whether a file's header alone shows that it is of this task."""
        return False

    def recognises_folder(self, paths: Sequence[str], read: Callable[[str], bytes]) -> bool:
        """Whether a folder's files, apart from its images, show that it is of this task."""
        return False

    def recognise(self, labels: UnreadLabels) -> Fit:
        """Say how well labels fit. By default, the task must be named, or one of its metrics."""
        return Fit.NO

    def named_targets(self, table: Table, options: LabelOptions, given: Columns) -> Columns:
        """Return the target columns, where its own options or usual names tell them."""
        return given

    def find_columns(
        self, table: Table, options: LabelOptions, ids: Columns, targets: Columns, free: list[str]
    ) -> tuple[Columns, Columns] | None:
        """Return the id and target columns, given those that are named. None guesses as usual."""
        return None

    def holds_labels(self, cells: pl.Series, *, is_stated: bool) -> bool:
        """Whether a column's content shows that it is the target."""
        return False

    def guess_targets(self, table: Table, free: list[str], named: list[str]) -> list[str]:
        """Return the `free` columns that together are the target. `named` ones are called so."""
        return []

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        """Return which rows lack a label."""
        return any_blank(targets)

    def metric_names(
        self, asked: Columns, labels: LabelValues, options: LabelOptions, findings: Findings
    ) -> Columns:
        """Return the metrics to seal with, asking about any name that has two meanings."""
        return asked

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        """Return what the layout keeps beside the given options, as JSON. It is public."""
        return {}

    # Splitting

    is_continuous = False  # so strata are ranges of numbers

    def strata(self, layout: Layout, truth: Truth) -> pl.DataFrame | None:
        """Return the columns whose values each part should hold in proportion, if any."""
        return None

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        """Return the labels as plain columns, which no id or input may give away."""
        columns = self.label_columns(layout, truth.values)
        return [cells for cells in columns if not cells.dtype.is_nested()]

    def inputs_with_answers(self, layout: Layout, truth: Truth, inputs: pl.DataFrame) -> list[str]:
        """Return the inputs that would score well as predictions, though they are no copies."""
        return []

    def training_labels(self, layout: Layout, values: Values, given: pl.DataFrame) -> pl.DataFrame:
        """Return the labels as a training table has them. `given` is how the file had them."""
        return self.label_columns(layout, values)

    def training_files(self, layout: Layout, table: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
        """Yield the paths and contents of a training table's labels as trainers read them."""
        yield from ()

    def are_withheld(self, test: Truth, others: Truth) -> bool:
        """Whether a test part's labels are a placeholder, such as −1."""
        return False

    # Amending

    def may_become(self, other: "Task") -> bool:
        return other is self

    def correct(self, layout: Layout, old: Values, new: Values) -> tuple[Values, dict[str, Any]]:
        """Return the labels of some rows once `new` corrects `old`, and any change to `own`."""
        return new, {}

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        """Return the options with which a set's labels are read again.

        `guesses` are the codes of its notes, if it was sealed by a version that asked nothing.
        """
        return replace(
            changes,
            targets=old.targets,
            metrics=changes.metrics or old.metrics,
            task=changes.task or old.task,
            classes=changes.classes or old.classes,
            task_options={**self.options_of(old), **changes.task_options},
        )

    def amended_question(self, problem: Problem, old: Layout, changes: LabelOptions) -> Problem:
        """Return a question of sealing's with the answers that suit a set that exists."""
        return problem

    def unasked_changes(self, old: Layout, new: Layout, changes: LabelOptions) -> Iterator[Problem]:
        """Yield an `outdated` question for each setting that reading anew would change."""
        yield from ()

    def with_each_class(self, layout: Layout, values: Values) -> Values:
        """Return the labels, followed by a label of each class."""
        return values

    def class_flags(self, layout: Layout, values: Values) -> Bools:
        """Return, for each label and class, whether the label has that class."""
        return np.zeros((len(values), len(layout.classes or ())), np.bool_)

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        """Return stored predictions in a successor's terms, without what it would misread.

        `class_map` says, for each old class, which new ones it stands for.
        """
        return predicted

    def turns_scores(self, old: Layout, new: Layout, class_map: Bools | None) -> bool:
        """Whether a lone score now points to the other of the same two classes."""
        return False

    def prediction_faults(self, layout: Layout, stored: Iterable[Predicted]) -> Iterator[Note]:
        """Yield what an earlier version got wrong, where only the stored predictions show it."""
        yield from ()


def outdated(why: str, today: Option, before: str) -> Problem:
    """Return the question whether a successor takes today's value of a setting."""
    change = replace(today, effect="to score it so")
    keep = replace(today, value=before, effect="to keep the old")
    return Problem(f"outdated_{today.name}", why, options=(change, keep))
