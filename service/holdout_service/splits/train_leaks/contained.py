"""Test texts inside training data: in a prompt, in a chat's messages, or across a corpus's lines.

Texts are compared as runs of words, whatever their case, spacing and punctuation. Each run of
eight words has a hash, so the work grows with the words on both sides and not with their product.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from holdout_service import work
from holdout_service.splits.arrays import Bools, Ints, without
from holdout_service.splits.similarity import Hashes, batches
from holdout_service.splits.stacks import totals

WINDOW = 8  # words
# In letters. Nobody writes a long text twice by chance, and a tiny one is everywhere.
LONG = 40
TINY = 10
# Short texts count once this many of them stand between the same two words.
FEWEST_IN_A_TEMPLATE = 5
# A run in more test texts, or in more training cells, than this is part of a template.
MOST_TEXTS = 2
MOST_CELLS = 10
# Of the runs that are a test text's own, this share in one training cell is a copy.
LEAST_SHARE = 0.7
FEWEST_OWN_RUNS = 3
# It bounds the work at one training word, where very many test texts consist of the same runs.
MOST_TEXTS_AT_AN_ANCHOR = 32
BATCH_BYTES = 2_000_000
_MEMORY_PER_BYTE = 40  # of the texts that are looked for

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_HAS_WORDS = rf"\S\s+\S+\s+\S|[{_UNSPACED}\p{{Thai}}]{{4}}"
# Operators are words, since "2 + 3" is not "2 - 3".
_WORD = rf"[{_UNSPACED}]|[\p{{L}}\p{{M}}\p{{N}}--[{_UNSPACED}]]+|[\p{{Sm}}*/^%-]"
_ESCAPED = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Contained:
    """The rows of both sides that share a text, and how many short texts may be there by chance."""

    train: Bools
    test: Bools
    doubtful: int


def words_of(texts: pl.Series) -> pl.Series:
    r"""Each text as a list of words. Escapes are undone, since JSON may sit in a cell of a CSV.

    >>> words_of(pl.Series([r"Q:\nIt\u2019s 2+3, 你好!"])).to_list()
    [['q', 'it', 's', '2', '+', '3', '你', '好']]
    """
    texts = texts.fill_null("")
    if len(escaped := texts.str.contains(r"\u", literal=True).arg_true()):
        plain = [_ESCAPED.sub(_unescaped, text) for text in texts.gather(escaped)]
        texts = texts.clone().scatter(escaped, plain)
    folded = texts.str.replace_all(r"\\[nrt]", " ").str.normalize("NFKC").str.to_lowercase()
    return folded.str.extract_all(_WORD)


def _unescaped(escapes: re.Match[str]) -> str:
    return str(json.loads(f'"{escapes[0]}"')).encode(errors="replace").decode()


def letters_in(words: pl.Series) -> Ints:
    """The length of each list of words. A Chinese or Japanese character counts as three letters."""
    joined = words.list.join("")
    letters = joined.str.len_chars() + 2 * joined.str.count_matches(f"[{_UNSPACED}]")
    return letters.to_numpy().astype(np.int64)


def text_cells(table: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each column's name with its `row` and `text`, once for each field of text at any depth."""
    rows = pl.Series("row", np.arange(table.height))
    for column in table:
        if column.dtype.is_numeric():
            continue
        for cells in _leaves(pl.DataFrame([rows, column.alias("text")])):
            yield column.name, cells.drop_nulls()


def _leaves(cells: pl.DataFrame) -> Iterator[pl.DataFrame]:
    values, dtype = cells["text"], cells["text"].dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        yield cells.cast({"text": pl.String})
    elif isinstance(dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _leaves(cells.with_columns(text=field))
    elif isinstance(dtype, pl.List | pl.Array) and "String" in repr(dtype):  # at any depth
        lists = values.cast(pl.List(dtype.inner))
        if dtype.inner == pl.String:  # tokens, or turns
            yield cells.with_columns(text=lists.list.join(" "))
        else:
            items = cells.with_columns(text=lists).explode("text", empty_as_null=True)
            yield from _leaves(items)


def searched_texts(test: pl.DataFrame, named: str | None) -> pl.DataFrame:
    """The `row` and `text` of what tells test rows apart: free text, and the column `named`."""
    found = [pl.DataFrame(schema={"row": pl.Int64, "text": pl.String})]
    # Counted for all columns at once: without spaces, a column of text has no sentences.
    plain = [column for column in test if column.dtype == pl.String and column.name != named]
    counts = totals(plain, lambda cells: cells.str.contains(_HAS_WORDS))
    wordless = {column.name for column, count in zip(plain, counts, strict=True) if not count}
    for name, cells in text_cells(without(test, wordless)):
        # A system prompt recurs, and earlier turns may be examples from the training rows.
        is_own = pl.len().over("text") <= max(MOST_TEXTS, test.height // 10)
        texts = cells.filter(is_own).unique("row", keep="last", maintain_order=True)
        some = texts["text"].head(1000)
        is_free = some.n_unique() > min(test.height, 1000) / 3
        if name == named or (is_free and _are_sentences(some)):
            found.append(texts)
    return pl.concat(found)


def _are_sentences(texts: pl.Series) -> bool:
    """Unlike dates, paths and names, which have fewer than two spaces or no word in most cells."""
    starts = texts.str.slice(0, 500)
    has_words = starts.str.contains(_HAS_WORDS)
    is_dated = starts.str.contains(r"\b(19|20)\d\d\b") & (starts.str.len_chars() < LONG)
    return bool((has_words & ~is_dated).sum() > len(texts) / 2)


def find_contained(
    train: pl.DataFrame, texts: pl.DataFrame, test_rows: int, compared: Collection[str] = ()
) -> Contained:
    """Look for `searched_texts` in all of `train`'s text.

    A cell of the `compared` columns that simply equals a test text is left to the other checks.
    """
    work.reserve("searched texts", _MEMORY_PER_BYTE * int(texts.estimated_size()))
    words = words_of(texts["text"])
    letters = letters_in(words)
    is_searched = (letters >= LONG) | ((letters >= TINY) & (words.list.len().to_numpy() >= 3))
    keyed = texts.select("row", text=words.list.join(" ").hash()).filter(is_searched)
    is_first = keyed["text"].is_first_distinct()
    names = keyed["text"].filter(is_first)
    is_long = letters[is_searched][is_first.to_numpy()] >= LONG
    wanted = _Wanted(_Words.of(words.filter(is_searched).filter(is_first)))

    copies = [pl.DataFrame(schema=_COPY)]
    runs = [pl.DataFrame(schema=_RUN)]
    cell_count = 0
    for name, cells in text_cells(train) if len(names) else ():
        for batch in batches(cells["text"].str.len_bytes().to_numpy() + 1, BATCH_BYTES):
            some = _Words.of(words_of(cells["text"][batch]))
            rows = cells["row"][batch].to_numpy()
            copies += wanted.copies_in(some, rows, is_long, skip_whole=name in compared)
            runs.append(wanted.runs_in(some, rows, cell_count))
            cell_count += len(rows)

    found = pl.concat(copies)
    short = found.filter(~is_long[found["text"].to_numpy()])
    counted = [
        found.filter(is_long[found["text"].to_numpy()]),
        _in_templates(short, int((~is_long).sum())),
        wanted.mostly_in(pl.concat(runs)),
    ]
    pairs = pl.concat([part.select("row", "text") for part in counted])
    in_train, in_test = np.zeros(train.height, np.bool_), np.zeros(test_rows, np.bool_)
    in_train[pairs["row"].to_numpy()] = True
    leaked = names.gather(pairs["text"].unique())
    in_test[keyed.filter(pl.col("text").is_in(leaked.implode()))["row"].to_numpy()] = True
    return Contained(in_train, in_test, short.join(pairs, on="text", how="anti")["text"].n_unique())


def _in_templates(short: pl.DataFrame, searched: int) -> pl.DataFrame:
    """Short texts turn up in any large corpus, but not most of them, nor between the same words."""
    alike = pl.col("text").n_unique().over("context")
    most = max(FEWEST_IN_A_TEMPLATE, 0.9 * searched)
    unusual = short.filter(pl.col("context").n_unique().over("text") <= 2)
    if (found := unusual["text"].n_unique()) >= most:
        return short
    enough = max(FEWEST_IN_A_TEMPLATE, found / 2)
    return pl.concat([unusual.filter(alike >= enough), short.filter(alike >= most)])


_COPY = {"row": pl.Int64, "text": pl.Int64, "context": pl.UInt64}
_RUN = {"row": pl.Int64, "cell": pl.Int64, "run": pl.UInt64}


@dataclass(frozen=True)
class _Words:
    """The words of several texts, one text after another."""

    hashes: Hashes
    counts: Ints  # of each text
    owners: Ints  # each word's text

    @classmethod
    def of(cls, words: pl.Series) -> "_Words":
        counts = words.list.len().to_numpy().astype(np.int64)
        hashes = words.filter(counts > 0).explode(empty_as_null=False).hash().to_numpy()
        return cls(hashes, counts, np.repeat(np.arange(len(counts)), counts))

    @property
    def starts(self) -> Ints:
        return np.cumsum(self.counts) - self.counts

    def runs(self, size: int) -> Hashes:
        """The hash of the `size` words from each word on, also past the end of its text."""
        runs = np.zeros(max(0, len(self.hashes) - size + 1), np.uint64)
        for start in range(size):
            runs += self.hashes[start : start + len(runs)]
            runs *= _ODD
            runs ^= runs >> np.uint64(29)  # Or sums of runs would not depend on the words' order.
        return runs

    def texts_between(self, first: Ints, last: Ints) -> Bools:
        """Which texts have a word in any of these stretches."""
        begun, ended = (
            np.bincount(texts, minlength=len(self.counts) + 1)
            for texts in (self.owners[first], self.owners[last] + 1)
        )
        return np.asarray(np.cumsum(begun - ended)[:-1] > 0)

    def around(self, first: Ints, last: Ints) -> Hashes:
        """A hash of the words before `first` and after `last`. It is 0 for a whole text."""
        hashes, owners = np.append(self.hashes, np.uint64(0)), np.append(self.owners, -1)
        before = hashes[first - 1] * (owners[first - 1] == owners[first])
        return np.asarray(before * _ODD + hashes[last + 1] * (owners[last + 1] == owners[last]))


class _Wanted:
    """Distinct test texts, ready to be looked for."""

    def __init__(self, words: _Words) -> None:
        self._words = words
        sizes = np.minimum(words.counts, WINDOW)
        self._runs = self._runs_of(sizes, WINDOW)
        self._anchors = {
            size: self._anchors_of(self._runs if size == WINDOW else self._runs_of(sizes, size))
            for size in np.unique(sizes).tolist()
        }
        rare = self._runs.filter(pl.col("texts") <= MOST_TEXTS)
        self._rare = _Index(np.unique(rare["run"].to_numpy()))

    def _runs_of(self, sizes: Ints, size: int) -> pl.DataFrame:
        """Each run in the texts that have this size of run, and how many `texts` have it."""
        runs = self._words.runs(size)
        owners = self._words.owners[: len(runs)]
        places = np.flatnonzero(
            (sizes[owners] == size) & (owners == self._words.owners[size - 1 :])
        )
        frame = pl.DataFrame({"place": places, "text": owners[places], "run": runs[places]})
        counts = frame.select("text", "run").unique().group_by("run").len("texts")
        return frame.join(counts, on="run", maintain_order="left")

    def _anchors_of(self, runs: pl.DataFrame) -> tuple["_Index", Ints, Ints, Hashes]:
        """Each text's rarest run, with the text, the run's place in it, and the sum of its runs."""
        texts, hashes = runs["text"].to_numpy(), runs["run"].to_numpy()
        firsts = np.flatnonzero(np.diff(texts, prepend=-1))
        rarest = np.lexsort((hashes, runs["texts"].to_numpy(), texts))[firsts]
        order = np.argsort(hashes[rarest], kind="stable")
        sums = np.add.reduceat(hashes, firsts)
        anchors = _Index(hashes[rarest][order])
        return anchors, texts[firsts][order], (rarest - firsts)[order], sums[order]

    def copies_in(
        self, words: _Words, rows: Ints, is_long: Bools, *, skip_whole: bool
    ) -> Iterator[pl.DataFrame]:
        """Where a text stands word for word. A long one may run on from one cell to the next."""
        for size, (anchors, texts, offsets, sums) in self._anchors.items():
            runs = words.runs(size)
            running = np.append(np.uint64(0), np.cumsum(runs))
            for places, anchor in anchors.matches(runs):
                text = texts[anchor]
                first = places - offsets[anchor]
                end = first + self._words.counts[text] - size + 1
                total = running.take(end, mode="clip") - running.take(first, mode="clip")
                is_copy = (first >= 0) & (end <= len(runs)) & (total == sums[anchor])
                text, first, last = text[is_copy], first[is_copy], end[is_copy] + size - 2
                context = words.around(first, last)
                is_within = words.owners[first] == words.owners[last]
                kept = (is_within | is_long[text]) & ~(skip_whole & is_within & (context == 0))
                columns = [rows[words.owners[first]], text, context]
                yield pl.DataFrame(columns, schema=_COPY, orient="col").filter(kept).unique()
                if (runs_on := kept & ~is_within).any():
                    # Long texts always count, so any of them can stand for the further rows.
                    further = rows[words.texts_between(first[runs_on], last[runs_on])]
                    others = {"text": text[runs_on][0], "context": 0}
                    yield pl.DataFrame({"row": further} | others, schema=_COPY)

    def runs_in(self, words: _Words, rows: Ints, first_cell: int) -> pl.DataFrame:
        """The cells that hold a run which few test texts have."""
        runs = words.runs(WINDOW)
        places, _ = next(self._rare.matches(runs))
        cells = words.owners[places]
        columns = [rows[cells], cells + first_cell, runs[places]]
        return pl.DataFrame(columns, schema=_RUN, orient="col").unique()

    def mostly_in(self, found: pl.DataFrame) -> pl.DataFrame:
        """The rows that hold most of a text's own runs: it was edited, or has its own template."""
        usual = found.group_by("run").len().filter(pl.col("len") > MOST_CELLS)["run"]
        is_template = (pl.col("texts") > MOST_TEXTS) | pl.col("run").is_in(usual.implode())
        # A run that overlaps a template's is part template too.
        templates = np.append(
            self._runs.filter(is_template)["place"], len(self._words.hashes) + WINDOW
        )
        places = self._runs["place"].to_numpy()
        following = templates[np.searchsorted(templates, places - WINDOW + 1)]
        own = self._runs.filter(following >= places + WINDOW).select("text", "run").unique()
        own = own.with_columns(runs=pl.len().over("text")).filter(pl.col("runs") >= FEWEST_OWN_RUNS)
        shared = found.join(own, on="run").group_by("row", "cell", "text", "runs").len()
        return shared.filter(pl.col("len") >= LEAST_SHARE * pl.col("runs"))


class _Index:
    """Sorted hashes, behind a table of their first bits that turns most others away at once."""

    def __init__(self, hashes: Hashes) -> None:
        self._hashes = hashes
        bits = len(hashes).bit_length() + 4
        self._shift = np.uint64(64 - bits)
        self._is_taken = np.zeros(2**bits, np.bool_)
        self._is_taken[hashes >> self._shift] = True

    def matches(self, hashes: Hashes) -> Iterator[tuple[Ints, Ints]]:
        """Places in `hashes` and here that agree: the first such for each, then the second, …"""
        places = np.flatnonzero(self._is_taken[hashes >> self._shift])
        here = np.searchsorted(self._hashes, hashes[places])
        for _ in range(MOST_TEXTS_AT_AN_ANCHOR):
            agree = here < len(self._hashes)
            agree[agree] = self._hashes[here[agree]] == hashes[places[agree]]
            places, here = places[agree], here[agree]
            yield places, here
            if not len(places):
                return
            here = here + 1
