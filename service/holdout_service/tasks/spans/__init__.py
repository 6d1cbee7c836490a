"""Spans: a sequence of tags, such as `B-PER I-PER O`, for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from holdout_service.ids.pairing import UNKNOWN
from holdout_service.messages import Note
from holdout_service.metrics import Metric, Predicted, Takes, Truth, Values
from holdout_service.splits import joined
from holdout_service.tables.cells.lists import TEXT_LIST, as_lists, items_of
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.reading import ValueType
from holdout_service.tables.table import Table
from holdout_service.tasks.base.label_cells import LabelCells, LabelValues, all_null, or_empty
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import PredictionFile
from holdout_service.tasks.base.recognition import Fit, UnreadLabels, are_mostly_unique
from holdout_service.tasks.base.task import Task
from holdout_service.tasks.spans import conll
from holdout_service.tasks.spans.metrics import METRICS
from holdout_service.tasks.spans.sentences import (
    MARK,
    TAG,
    are_marked,
    are_tags,
    by_sentence,
    has_tags,
    may_be_tags,
    with_chosen_tags,
)

_MOST_KINDS = 1000
_SENTENCES = (
    "A file with a row for each token needs an empty line after each sentence, or a sentence id."
)


class Spans(Task):
    name = "spans"
    value_type = ValueType.SEQUENCE
    metrics, metric_aliases = METRICS, {"entity_f1": "span_f1 seqeval"}
    default_metrics = ("entity_f1",)
    plug_in_takes = (Takes.TAGS,)
    readers, telltale_readers = (conll.read, conll.read_token_table), (conll.read,)

    def recognise(self, labels: UnreadLabels) -> Fit:
        tags = labels.first_items
        if labels.first_lists is None or len(tags) <= len(labels.first_lists):
            return Fit.NO
        are_bare = labels.lists_with_repeats > 0 and may_be_tags(tags)
        are_bare = are_bare and 3 * int((tags == "O").sum()) >= len(tags)
        return Fit.CERTAIN if are_tags(tags) or are_bare else Fit.NO

    def holds_labels(self, cells: pl.Series, *, is_stated: bool) -> bool:
        holds_tags = may_be_tags if is_stated else are_tags
        return cells.dtype == TEXT_LIST and holds_tags(items_of(cells)[0])

    def tidy_labels(self, table: Table, options: LabelOptions, *, is_stated: bool) -> Table:
        table = with_chosen_tags(table, options.targets)
        if not has_tags(table.frame, is_stated=is_stated):
            return table
        return by_sentence(table, [part for name in options.ids for part in name.split(",")])

    def tidy_predictions(self, table: Table, layout: Layout) -> Table:
        has_tokens = has_tags(table.frame, is_stated=True)
        return by_sentence(table, layout.id_columns) if has_tokens else table

    def join_rows(self, table: Table, ids: Sequence[str]) -> Table:
        return by_sentence(table, ids)

    def without_labels(self, lines: Table) -> Table:
        """Return the token that starts each line, if the lines end in tags as CoNLL's do."""
        first, last = (as_text(lines.frame.to_series(at)) for at in (0, -1))
        if not are_tags(last.str.extract(r"(\S+)$")):
            return lines
        return replace(lines, frame=first.str.extract(r"(\S+)").to_frame())

    def unlabelled(self, targets: pl.DataFrame, table: Table, options: LabelOptions) -> pl.Series:
        return all_null(targets, table, options)

    def settle(
        self, labels: LabelValues, metrics: list[Metric], options: LabelOptions, findings: Findings
    ) -> dict[str, Any]:
        return {"entity_kinds": entity_kinds(pl.Series(labels.values))}  # as public as classes

    def read_labels(self, cells: LabelCells) -> LabelValues:
        tags = _tags(cells.lone(), cells.table, cells.findings)
        if not (cells.options.is_settled or cells.findings.problems):
            _require_sentences(tags, cells.findings)
        return LabelValues(tags, lengths=tags.list.len().to_numpy())

    def read_predictions(self, file: PredictionFile) -> Predicted:
        tags = _tags(file.lone(), file.table, file.findings)
        positions, lengths = file.matched.positions, file.matched.ids.lengths
        assert lengths is not None
        if file.layout.id_columns or len(positions) == len(lengths):
            file.findings.flag(
                (positions != UNKNOWN) & (tags.list.len().to_numpy() != lengths[positions]),
                "tag_count",
                "There are more or fewer tags than tokens",
                "Give one tag for each token, without padding or word pieces.",
            )
        if (known := file.layout.own.get("entity_kinds")) and not file.findings.problems:
            _require_same_kinds(entity_kinds(tags), known, file.findings)
        return Predicted(tags)

    def label_columns(self, layout: Layout, values: Values) -> pl.DataFrame:
        return pl.DataFrame({layout.targets[0]: values})

    def warnings(self, layout: Layout, predicted: Predicted) -> Iterator[Note]:
        if (items_of(pl.Series(predicted.values))[0] == "O").all():
            yield Note("no_entities", "Every tag is O, so no entity is predicted.")

    def copyable_labels(self, layout: Layout, truth: Truth) -> list[pl.Series]:
        return [joined(pl.Series(truth.values))]

    def training_labels(self, layout: Layout, values: Values, given: pl.DataFrame) -> pl.DataFrame:
        return given

    def correct(self, layout: Layout, old: Values, new: Values) -> tuple[Values, dict[str, Any]]:
        if (known := layout.own.get("entity_kinds")) is None:
            return new, {}
        return new, {"entity_kinds": sorted({*known, *entity_kinds(pl.Series(new))})}


def entity_kinds(tags: pl.Series) -> list[str]:
    """Return the kinds of entity that occur. Marks that stand alone have the empty kind.

    >>> entity_kinds(pl.Series([["B-PER", "i_per", "O"], ["LOC-B", "ORG", "B"]]))
    ['', 'LOC', 'ORG', 'PER']
    """
    distinct = items_of(tags)[0].drop_nulls().unique().str.to_uppercase()
    kinds = distinct.filter(distinct != "O").str.replace(f"^{MARK}([-_]|$)|[-_]{MARK}$", "")
    return kinds.unique().sort().to_list()


def _require_same_kinds(predicted: Sequence[str], known: Sequence[str], findings: Findings) -> None:
    """Note kinds that no label has, or flag them if they look like known ones renamed."""
    unknown = [kind for kind in predicted if kind not in known]
    unused = [kind for kind in known if kind and kind not in predicted]
    if not unknown:
        return
    ours = f"The set's kinds are {quoted(known, 20)}." if any(known) else "The set has no kinds."
    message = f"No label has the kind {quoted(unknown)}. {ours}"
    is_renamed = any(
        new and (new.startswith(old) or old.startswith(new)) for new in unknown for old in unused
    )
    if is_renamed or len(unknown) == len(predicted):
        findings.problem("unknown_kind", f"{message} Rename yours, or tag their tokens O.")
    else:
        findings.note("unknown_kind", f"{message} Such entities count as wrong.")


def _tags(cells: pl.Series, table: Table, findings: Findings) -> pl.Series:
    tags = or_empty(as_lists(cells), [], table, findings)
    items, rows = items_of(tags)
    findings.flag(
        rows[np.asarray((~items.str.contains(r"^\p{L}")).fill_null(True))],
        "not_a_tag",
        "A tag is empty or a number",
        "Write tags by name, such as B-PER, I-PER and the letter O.",
    )
    findings.flag(
        rows[np.asarray(items.str.contains(r"^LABEL_\d+$").fill_null(False))],
        "not_a_tag",
        "A tag is a model's number for one",
        "Write tags by name, as the model's id2label gives them.",
    )
    kinds = items.drop_nulls().unique()
    is_marked = kinds.str.contains(f"^(?:{TAG})$")
    if kinds.filter(is_marked).str.contains("^[Bb][-_]|^[Ii][-_]|-[BI]$").any():
        bare = kinds.filter(~is_marked & kinds.str.contains(r"^\p{L}"))
        findings.flag(
            rows[np.asarray(items.is_in(bare.implode()).fill_null(False))],
            "mixed_tags",
            "A word without a mark stands among tags such as B-PER",
            f"Leave out tokens, word pieces and padding. {_SENTENCES}",
        )
    return tags


def _require_sentences(rows: pl.Series, findings: Findings) -> None:
    """Flag rows that are single tokens or hold words, which would count as entities."""
    rows = rows.filter(rows.list.len() > 0)
    tags, lengths = items_of(rows)[0], set(rows.list.len())
    if lengths == {1}:
        findings.problem("no_sentences", f"Every row has one tag. {_SENTENCES}")
    elif lengths and not are_marked(tags):
        firsts, later = set(rows.list.first()), {"O", *items_of(rows.list.slice(1))[0].unique()}
        are_tokens = len(lengths) == 1 and len(firsts - later) > max(2, len(firsts) / 2)
        if are_tokens or are_mostly_unique(tags, 10) or tags.n_unique() > _MOST_KINDS:
            findings.problem("mixed_tags", f"The rows seem to hold words beside tags. {_SENTENCES}")


TASK = Spans()
