"""Text: one answer for each row, against one or several references."""

from collections.abc import Iterator

import polars as pl

from holdout_service.messages import Note
from holdout_service.metrics import MAX_ANSWER_CHARACTERS, Predicted, Values
from holdout_service.tables.cells.lists import are_bracketed, are_records, as_lists, items_of
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import Findings
from holdout_service.tables.formats.text import require_known_encoding
from holdout_service.tasks.base.layout import Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.task import (
    LabelCells,
    LabelValues,
    TaskFiles,
    or_empty,
)

_RECORDS = "The answers are records. Give each as text."
_LIST_OF_TEXTS = r"""(?s)^\[\s*(["'].*["'])?\s*\]$"""


class Text(TaskFiles):
    blank_is_value = True

    def read_labels(self, cells: LabelCells) -> LabelValues:
        columns = [_references(column, cells.findings) for column in cells.targets]
        if len(columns) == 1:
            references = or_empty(columns[0], [], cells.table, cells.findings)
        else:  # Rows may differ in how many references they have.
            joined = pl.DataFrame(columns).select(pl.concat_list(pl.all().fill_null([])))
            references = joined.to_series().list.filter(pl.element() != "")
        references = references.list.drop_nulls().list.eval(pl.element().str.normalize("NFC"))
        _flag_long(references.list.eval(pl.element().str.len_chars()).list.max(), cells.findings)
        # No reference at all means that the right answer is the empty one.
        filled = pl.when(pl.first().list.len() > 0).then(pl.first()).otherwise([""])
        return LabelValues(_gathered(references.to_frame().select(filled).to_series(), cells))

    def read_predictions(self, file: PredictionFile) -> Predicted:
        cells = file.lone()
        if is_list(cells) and are_records(cells):  # as a generation pipeline returns them
            fields = items_of(cells.head(0))[0].struct.fields
            if len(fields) > 1:
                raise file.findings.refusal("not_text", _RECORDS)
            cells = cells.list.eval(pl.element().struct[fields[0]])
        if is_list(cells) or _are_lists(cells):
            lists = as_lists(cells)
            file.findings.flag(
                lists.list.len() > 1, "several_answers", "There are several answers", "Give one."
            )
            cells = lists.list.join("")
        elif cells.dtype.is_nested():
            raise file.findings.refusal("not_text", _RECORDS)
        answers = or_empty(as_text(cells), "", file.table, file.findings).str.normalize("NFC")
        require_known_encoding(answers, file.findings)
        _flag_long(answers.str.len_chars(), file.findings)
        return Predicted(answers)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        references = pl.Series(layout.targets[0], values)
        has_more = (references.list.len() > len(layout.targets)).any()
        if has_more or _are_lists(references.list.first()):
            others = {name: pl.lit(None, pl.String) for name in layout.targets[1:]}
            return references.to_frame().with_columns(**others)
        targets = enumerate(layout.targets)
        return pl.DataFrame({name: references.list.get(n, null_on_oob=True) for n, name in targets})

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        answers = pl.DataFrame({layout.targets[0]: predicted.values})
        is_wrapped = _are_lists(answers.to_series())  # or they would lose their own brackets
        return answers.select(pl.concat_list(pl.first())) if is_wrapped else answers

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        if (pl.Series(predicted.values) == "").sum() > layout.rows / 2:
            yield Note("mostly_empty", "Most of the answers are empty.")


def _gathered(references: pl.Series, cells: LabelCells) -> pl.Series:
    """Rows that share an id, as COCO's captions do, are that id's several references."""
    if cells.options.has_inputs or cells.positions.max() + 1 == len(references):
        return references
    rows = pl.DataFrame({"row": cells.positions, "texts": references})
    by_id = rows.explode("texts").unique(maintain_order=True).group_by("row").agg("texts")
    gathered = by_id.sort("row")["texts"].gather(cells.positions).alias(references.name)
    if not gathered.equals(references):
        message = "Some ids have several rows. Each row was read as one more reference."
        cells.findings.note("references_gathered", message)
    return gathered


def _references(cells: pl.Series, findings: Findings) -> pl.Series:
    # SQuAD keeps references as {"text": [...], ...} or as [{"text": ...}, ...].
    inner = cells.dtype.inner if isinstance(cells.dtype, pl.List) else cells.dtype
    if isinstance(inner, pl.Struct):
        if "text" not in inner.to_schema():
            raise findings.refusal(
                "not_text", "The labels are records. Give each as a text or a list of texts."
            )
        text = pl.element().struct.field("text")
        cells = (
            cells.list.eval(text)
            if is_list(cells)
            else cells.struct.field("text").alias(cells.name)
        )
    if is_list(cells) or _are_lists(cells):
        return as_lists(cells)
    lists = pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first()))
    return as_text(cells).to_frame().select(lists).to_series()


def _are_lists(cells: pl.Series) -> bool:
    return are_bracketed(cells) and cells.drop_nulls().str.contains(_LIST_OF_TEXTS).all()


def _flag_long(lengths: pl.Series, findings: Findings) -> None:
    findings.flag(
        lengths > MAX_ANSWER_CHARACTERS,
        "too_long",
        f"A text is over {MAX_ANSWER_CHARACTERS:,} characters long",
        "Shorten it, or look for a quote that was never closed.",
    )
