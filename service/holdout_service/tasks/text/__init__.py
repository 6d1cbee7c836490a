"""Text: one answer for each row, against one or several references."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, BeforeValidator, Field

from holdout.protocol.options import Option
from holdout_service.ids.columns import find_ids
from holdout_service.ids.repeats import first_rows
from holdout_service.ids.row_ids import RowIds
from holdout_service.messages import Note, Problem
from holdout_service.metrics import Bools, Metric, Predicted, Takes, Truth, Values
from holdout_service.tables import names
from holdout_service.tables.cells.lists import are_bracketed, are_records, as_lists, items_of
from holdout_service.tables.cells.values import as_text, is_list
from holdout_service.tables.faults import Findings
from holdout_service.tables.formats.text import require_known_encoding
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, all_null, or_empty
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import AS_SENT, PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels
from holdout_service.tasks.base.task import Columns, Task, outdated
from holdout_service.tasks.text import answers, logs, transcripts, translation
from holdout_service.tasks.text.extraction import Rule, newest_rule
from holdout_service.tasks.text.metrics import ALIASES, MAX_ANSWER_CHARACTERS, METRICS, REWRITES
from holdout_service.tasks.text.normalisation import Normalisation, normalised
from holdout_service.tasks.text.scripts import find_tokenizer
from holdout_service.tasks.text.tokenizers import Tokenizer, require_tokenizer

_RECORDS = "The answers are records. Give each as text."
_LIST_OF_TEXTS = r"""(?s)^\[\s*(["'].*["'])?\s*\]$"""
_COUNTERS = names.folded("sample sample_id sample_index epoch repeat run seed trial attempt")


class TextOptions(BaseModel):
    normalisation: Normalisation | None = Field(default=None, title="Normalise answers")
    tokenizer: Tokenizer | None = Field(default=None, description="By default, the script's.")
    extract: Annotated[Rule | None, BeforeValidator(newest_rule)] = Field(
        default=None, title="Pick answers by", description="By default, as the metrics need."
    )


class Text(Task):
    name = "text"
    value_type = ValueType.TEXT
    metrics = (*METRICS, *translation.METRICS, *answers.METRICS)
    metric_aliases, metric_rewrites = ALIASES, REWRITES
    default_metrics = ("exact_match", "token_f1")
    plug_in_takes = (Takes.TEXT,)
    Options = TextOptions
    implied_options = MappingProxyType({"tokenizer": Tokenizer.USUAL.value})
    readers = (transcripts.read,)
    binary_readers = (logs.read_inspect,)
    read_as_words = words_for_examples = (AS_SENT,)
    expects_repeated_ids = True
    input_names = names.QUESTION

    def recognise(self, labels: UnreadLabels) -> Fit:
        if labels.targets.width > 1:
            return Fit.NO if labels.are_flags or labels.are_columns_of_numbers else Fit.LIKELY
        are_sentences = labels.free_text is not None and _are_sentences(labels.free_text)
        return Fit.LIKELY if are_sentences or "text" in (labels.fields or ()) else Fit.NO

    def options_in_effect(self, given: Mapping[str, Any]) -> list[str]:
        changing = {name for name in given if (name, given[name]) != ("normalisation", "none")}
        return [name for name in self.Options.model_fields if name in changing]

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return all_null(targets, table, options)

    def metric_names(
        self, asked: Columns, labels: LabelValues, options: LabelOptions, findings: Findings
    ) -> Columns:
        if options.metrics:
            return asked
        rule = options.task_options.get("extract")
        if rule is None and answers.are_worked_sums(pl.Series(labels.values)):
            rule = Rule.NUMBER
        return tuple(name for name, its in answers.RULES.items() if its == rule) or asked

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        named, given = [metric.name for metric in metrics], options.task_options
        usual = Normalisation.STANDARD if "token_f1" in named else Normalisation.NONE
        tokenizer = given.get("tokenizer")
        if not options.is_settled:
            tokenizer = find_tokenizer(pl.Series(labels.values), named, tokenizer, findings)
        rule = answers.find_rule(pl.Series(labels.values), named, options, findings)
        if not answers.use_rule_alone(named):
            lengths = pl.Series(labels.values).list.eval(pl.element().str.len_chars())
            _flag_long(lengths.list.max(), findings)
        return {
            "extract": rule and str(rule),
            "normalisation": str(given.get("normalisation", usual)),
            "tokenizer": tokenizer and str(tokenizer),
            "plain_line_ends": True,  # Earlier sets were sealed with theirs as given.
        }

    def require_installed(self, layout: Layout) -> None:
        if "bleu" in layout.metrics:
            require_tokenizer(layout.own.get("tokenizer"))

    def normalised(self, values: Any, truth: Truth) -> Any:
        return normalised(values, truth.options.get("normalisation"))

    def normalised_predictions(self, values: Any, truth: Truth) -> Any:
        return self.normalised(values.list.first() if is_list(values) else values, truth)

    def tidy_predictions(self, table: Table, layout: Layout) -> Table:
        return logs.read_harness(table, layout)

    def align_predictions(self, table: Table, layout: Layout, ids: RowIds) -> Table:
        has_rows_of_samples = layout.id_columns and answers.samples_needed(layout.metrics)
        return _with_samples_gathered(table, ids) if has_rows_of_samples else table

    def read_labels(self, cells: LabelCells) -> LabelValues:
        columns = [_references(column, cells.findings) for column in cells.targets]
        if len(columns) == 1:
            references = or_empty(columns[0], [], cells.table, cells.findings)
        else:  # Rows may differ in how many references they have.
            joined = pl.DataFrame(columns).select(pl.concat_list(pl.all().fill_null([])))
            references = joined.to_series().list.filter(pl.element() != "")
        references = references.list.drop_nulls().list.eval(pl.element().str.normalize("NFC"))
        # No reference at all means that the right answer is the empty one.
        filled = pl.when(pl.first().list.len() > 0).then(pl.first()).otherwise([""])
        gathered = _gathered(references.to_frame().select(filled).to_series(), cells)
        return LabelValues(_with_plain_line_ends(gathered))

    def read_predictions(self, file: PredictionFile) -> Predicted:
        cells = file.lone()
        if is_list(cells) and are_records(cells):  # as a generation pipeline returns them
            fields = items_of(cells.head(0))[0].struct.fields
            if len(fields) > 1:
                raise file.findings.refusal("not_text", _RECORDS)
            cells = cells.list.eval(pl.element().struct[fields[0]])
        if cells.dtype.is_nested() and not is_list(cells):
            raise file.findings.refusal("not_text", _RECORDS)
        layout, are_lists = file.layout, is_list(cells) or _are_lists(cells)
        if needed := answers.samples_needed(layout.metrics):
            lists = as_lists(cells) if are_lists else answers.as_samples(as_text(cells))
            given = _samples(lists, needed, file.findings)
            texts = given.list.first()
        else:
            given = texts = _one_answer(as_lists(cells) if are_lists else cells, file)
        require_known_encoding(texts, file.findings)
        if not answers.use_rule_alone(layout.metrics):
            _flag_long(texts.str.len_chars(), file.findings)
        if layout.own.get("extract"):
            given = answers.require_answers(given, file)
        is_plain = layout.own.get("plain_line_ends")
        return Predicted(_with_plain_line_ends(given) if is_plain else given)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        references = pl.Series(layout.targets[0], values)
        has_more = (references.list.len() > len(layout.targets)).any()
        if has_more or _are_lists(references.list.first()):
            others = {name: pl.lit(None, pl.String) for name in layout.targets[1:]}
            return references.to_frame().with_columns(**others)
        targets = enumerate(layout.targets)
        return pl.DataFrame({name: references.list.get(n, null_on_oob=True) for n, name in targets})

    def prediction_columns(self, layout: Layout, predicted: Predicted) -> pl.DataFrame:
        texts = pl.Series(layout.targets[0], predicted.values)
        is_wrapped = is_list(texts) or _are_lists(texts)  # or they would lose their own brackets
        return (answers.as_samples(texts) if is_wrapped else texts).to_frame()

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        texts = pl.Series(predicted.values)
        if rule := layout.own.get("extract"):
            yield from answers.unparsed(texts, rule, layout.own.get("normalisation"))
        elif (texts == "").sum() > layout.rows / 2:
            yield Note("mostly_empty", "Most of the answers are empty.")

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        return [pl.Series(truth.values).list.first()]

    def inputs_with_answers(self, layout: Layout, truth: Truth, inputs: pl.DataFrame) -> list[str]:
        rule = layout.own.get("extract")
        return answers.columns_with(pl.Series(truth.values), rule, inputs) if rule else []

    def training_labels(self, layout: Layout, values: Values, given: pl.DataFrame) -> pl.DataFrame:
        return given

    def amended_options(
        self, old: Layout, changes: LabelOptions, guesses: Collection[str] | None
    ) -> LabelOptions:
        kept = self.options_of(old)
        was_chosen = guesses is None and "token_f1" in old.metrics
        if kept.get("normalisation") == Normalisation.NONE and not was_chosen:
            del kept["normalisation"]
        if answers.RULES.keys() & set(map(self.respelled, changes.metrics)):
            kept.pop("extract", None)
        options = super().amended_options(old, changes, guesses)
        return replace(options, task_options={**kept, **changes.task_options})

    def unasked_changes(self, old: Layout, new: Layout, changes: LabelOptions) -> Iterator[Problem]:
        before, now = ({**self.implied_options, **self.options_of(each)} for each in (old, new))
        changed = {name for name in now if now[name] != before.get(name)}
        changed -= changes.task_options.keys()
        if "tokenizer" in changed:
            today = Option("tokenizer", now["tokenizer"])
            why = f"Its words are cut at spaces, but its script needs the tokenizer {today.value}."
            yield outdated(why, today, before["tokenizer"])
        if "normalisation" in changed:
            today = Option("normalisation", now["normalisation"])
            why = "token_f1 counts case, punctuation and articles here, which SQuAD's does not."
            yield outdated(why, today, before["normalisation"])

    def carry(
        self, predicted: Predicted, old: Layout, new: Layout, class_map: Bools | None
    ) -> Predicted:
        if predicted.values is None:
            return predicted
        texts = pl.Series(predicted.values)
        if needed := answers.samples_needed(new.metrics):
            texts = answers.as_samples(texts)
            if (texts.list.len() < needed).any():
                return Predicted()
        elif is_list(texts):
            texts = texts.list.first()
        return Predicted(_with_plain_line_ends(texts) if new.own.get("plain_line_ends") else texts)


def _one_answer(cells: pl.Series, file: PredictionFile) -> pl.Series:
    if is_list(cells):
        cure = "Give one. Only a set with pass@k or majority@k takes more."
        file.findings.flag(
            cells.list.len() > 1, "several_answers", "There are several answers", cure
        )
        cells = cells.list.join("")
    texts = as_text(cells)
    if file.layout.own.get("extract"):  # No answer is one more that cannot be parsed.
        texts = texts.fill_null("")
    return or_empty(texts, "", file.table, file.findings).str.normalize("NFC")


def _samples(lists: pl.Series, needed: int, findings: Findings) -> pl.Series:
    lists = lists.fill_null([]).list.eval(pl.element().fill_null("").str.normalize("NFC"))
    findings.flag(
        lists.list.len() < needed,
        "too_few_samples",
        f"A question has fewer than {needed:,} samples",
        "Give each a list of answers, or a row for each answer under its id.",
    )
    return lists


def _with_samples_gathered(table: Table, ids: RowIds) -> Table:
    """Return a row for each id, with a list of the samples that had a row each."""
    findings = table.findings()
    id_columns, keys = find_ids(table, ids, findings)
    firsts = first_rows(keys, findings)
    if len(kept := np.unique(firsts)) == len(firsts):
        return table
    counters = [name for name in table.named(_COUNTERS) if name not in id_columns]
    others = [cells for cells in table.frame if cells.name not in (*id_columns, *counters)]
    gathered = table.take(kept)

    def listed(cells: pl.Series) -> pl.Series:
        lists = as_lists(cells) if is_list(cells) else answers.as_samples(as_text(cells))
        items = pl.DataFrame({"row": firsts, "text": lists}).explode("text")
        return items.group_by("row").agg("text").sort("row")["text"].alias(cells.name)

    frame = gathered.frame.drop(counters).with_columns(map(listed, others))
    note = Note("samples_gathered", "Some ids have several rows. Each was read as one more sample.")
    return replace(gathered, frame=frame, notes=(*table.notes, note))


def _are_sentences(labels: pl.Series) -> bool:
    """Whether most cells have a full stop, which ranked lists of documents lack."""
    has_stop = as_text(labels.head(1000)).str.contains(r"\w \w+ \w+[.?!](\s|$)|\w{4}[。？！]")
    return 2 * int(has_stop.sum()) > len(has_stop)


def _with_plain_line_ends(texts: pl.Series) -> pl.Series:
    """Texts, or lists of them, with each kind of line end as a line feed."""
    if is_list(texts):
        return texts.list.eval(pl.element().str.replace_all(r"\r\n?", "\n"))
    return texts.str.replace_all(r"\r\n?", "\n")


def _gathered(references: pl.Series, cells: LabelCells) -> pl.Series:
    """Join the references of rows that share an id, as COCO's captions do."""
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


TASK = Text()
