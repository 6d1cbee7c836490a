"""Tables with a row for each token, as a row for each sentence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from holdout_service.messages import Note
from holdout_service.splits.stacks import matching
from holdout_service.tables import names
from holdout_service.tables.arrays import Bools
from holdout_service.tables.cells.values import as_text
from holdout_service.tables.table import Table

TAGS_COLUMN = "tags"

MARK = "[BIESLUMWbieslumw]"
# `O`, or a mark of place that stands alone, before a kind or after one.
TAG = rf"[Oo]|{MARK}(?:[-_]\S+)?|[\w-]+[-_]{MARK}"
_KIND = r"\p{L}[\w.:/-]*"

_SENTENCE = names.folded("sentence sent sentence_id sent_id sentence_idx sentence_no") | {
    "sentence #"
}
_NOTE = Note("tokens_gathered", "Each row was read as a token, and the tokens joined by sentence.")


def _all_match(cells: pl.Series, pattern: str) -> bool:
    if cells.dtype != pl.String or cells.null_count() == len(cells):
        return False
    return all(part.str.contains(f"^(?:{pattern})$").all() for part in (cells.head(10), cells))


def are_marked(cells: pl.Series) -> bool:
    """Whether each cell is spelled like a tag. Classes such as `S`, `M` and `L` are too."""
    return _all_match(cells, TAG)


def are_kinds(cells: pl.Series) -> bool:
    """Whether each cell is one word, as a bare kind such as `PER` is."""
    return _all_match(cells, _KIND)


def are_tags(cells: pl.Series) -> bool:
    """Whether the cells are tags, and could hardly be classes."""
    if not are_marked(cells):
        return False
    if _all_match(cells, r"O|[BIESLU](?:-\S+)?") and cells.str.contains("-", literal=True).any():
        return True
    tags = cells.drop_nulls().unique().str.to_uppercase()
    marks = set(tags.str.replace(r"^(.)[-_].+$|^.+[-_](.)$", "${1}${2}"))
    has_kinds = (tags.str.len_chars() > 1).any()
    return marks >= set("BO" if has_kinds else "BIO") or marks >= set("BME")


def has_tags(frame: pl.DataFrame, *, is_stated: bool) -> bool:
    """Whether any column holds tags."""
    if is_stated:
        return any(map(may_be_tags, matching(frame, f"^(?:{TAG}|{_KIND})$")))
    return any(map(are_tags, matching(frame, f"^(?:{TAG})$")))


def may_be_tags(cells: pl.Series) -> bool:
    """Whether each cell is one tag, where the task is known to be spans."""
    return are_marked(cells) or (are_kinds(cells) and (cells == "O").any())


def with_chosen_tags(table: Table, targets: Sequence[str]) -> Table:
    """Of a CoNLL file's several columns of tags, keep the target. No other may become an input."""
    rivals = [name for name, spelled in table.spellings.items() if list(spelled) == [TAGS_COLUMN]]
    chosen = [name for target in targets for name in table.find(target) if name in rivals]
    if len(chosen) != 1 or TAGS_COLUMN in rivals:
        return table
    frame = table.frame.drop(set(rivals) - set(chosen)).rename({chosen[0]: TAGS_COLUMN})
    places = {**table.places, TAGS_COLUMN: table.place(chosen[0])}
    return replace(table, frame=frame, places=places, spellings={})


def by_sentence(table: Table, ids: Sequence[str]) -> Table:
    """Join the rows of each sentence, if ids or empty lines show any. `ids` may be left out.

    A column of tags becomes lists, and so does any other that varies within a sentence.
    """
    frame = table.frame
    keys = [name for given in ids for name in table.find(given)] or _sentence_columns(table)
    if keys:
        is_start = np.logical_or.reduce([_changes(frame[name]) for name in keys])
    else:
        is_start = np.diff(table.lines.numbers.astype(np.int64), prepend=-1) != 1
    if is_start.all() or not (keys or is_start[1:].any()):
        return table

    sentence = pl.Series("sentence", np.cumsum(is_start))
    order = [*keys, *(name for name in frame.columns if name not in keys)]
    return replace(
        table.take(is_start),
        frame=pl.DataFrame([_joined(frame[name], sentence) for name in order]),
        notes=(*table.notes, _NOTE),
        is_keyed=len(keys) == 1,
        index=None,
        places={name: table.place(name) for name in order},
        unstripped={},
    )


def _sentence_columns(table: Table) -> list[str]:
    """Return the columns that are called like a sentence's id, and mostly repeat."""
    columns = table.frame.columns if table.has_header else table.frame.columns[:1]
    return [
        name
        for name in columns
        if not table.has_header or names.suggests_id(name) or names.fold(name) in _SENTENCE
        if _changes(table.frame[name]).mean() <= 2 / 3 and not may_be_tags(table.frame[name])
    ]


def _changes(cells: pl.Series) -> Bools:
    """Where a new value begins. Some files give it on a sentence's first row only."""
    text = as_text(cells).replace("", None).forward_fill()
    return np.append(True, text[1:].ne_missing(text[:-1]).to_numpy())


def _joined(cells: pl.Series, sentence: pl.Series) -> pl.Series:
    rows = pl.DataFrame([sentence, cells.alias("cells")])
    lists = rows.group_by("sentence", maintain_order=True).agg("cells")["cells"].alias(cells.name)
    filled = lists.list.drop_nulls()
    if may_be_tags(cells) or (filled.list.n_unique() > 1).any():
        return lists
    return filled.list.first()
