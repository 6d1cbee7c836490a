"""Answers and references as numbers, which numpy and rapidfuzz compare without the GIL."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.process import cpdist

from holdout_service.metrics.arrays import Floats, Ints

Texts = tuple[pl.Series, pl.Series]  # each row's references, and its answer

# Python's whitespace, which the reference tools split at. polars' lacks four control characters.
WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
SPACE = r"\s\x1c-\x1f"  # the same, within a regex's brackets
_BATCH_BYTES = 2**18


@dataclass(frozen=True, repr=False)
class Tokens:
    """The words or characters of a batch's texts, end to end. Equal ones share a code."""

    codes: Ints
    lengths: Ints  # of each text


@dataclass(frozen=True, repr=False)
class Batch:
    """Some rows' texts: first their answers, and then their references, row by row."""

    texts: pl.Series
    rows: int
    owners: Ints  # each reference's row

    def best(self, *keys: Ints | Floats) -> Ints:
        """Return each row's reference with the lowest keys, and of equal ones the first."""
        order = np.lexsort((*keys[::-1], self.owners))
        return order[np.searchsorted(self.owners, np.arange(self.rows))]

    def compare(self, tokens: Tokens, scorer: Any) -> Ints:
        """Return a rapidfuzz scorer's count for each reference and its row's answer."""
        codes: Any = tokens.codes
        # A string is the sequence that rapidfuzz reads fastest, if the codes fit in characters.
        if codes.max(initial=0) < 0x110000:
            codes = codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        else:
            codes = codes.tolist()
        texts = [codes[a:b] for a, b in pairwise([0, *tokens.lengths.cumsum().tolist()])]
        answers = [texts[row] for row in self.owners.tolist()]
        return np.asarray(cpdist(texts[self.rows :], answers, scorer=scorer, dtype=np.int64))

    def shared_ngrams(self, tokens: Tokens, longest: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """For each length from 1, yield the n-grams that a reference shares with its row's answer.

        Each comes as the reference, a number that the row's other references have for the same
        n-gram, and the lower of its two counts. The numbers do not fall.
        """
        codes = tokens.codes.astype(np.int64)
        text_at = np.repeat(np.arange(len(self.texts)), tokens.lengths)
        ends = tokens.lengths.cumsum()[text_at]
        starts, kinds = np.arange(len(codes)), codes.max(initial=0) + 1
        grams = np.append(np.arange(self.rows), self.owners)[text_at]  # Rows share none.
        for length in range(1, longest + 1):
            keys = grams * kinds + codes[starts + length - 1]
            order = np.argsort(keys, kind="stable")  # An n-gram's run starts with the answer's.
            starts, is_new = starts[order], _differs_from_last(keys[order])
            grams, texts = is_new.cumsum() - 1, text_at[starts]

            runs = np.flatnonzero(is_new | _differs_from_last(texts))
            counts, is_answer = np.diff(runs, append=len(texts)), texts[runs] < self.rows
            in_answer = (counts * is_answer)[is_new[runs]][grams[runs]]
            shared = np.flatnonzero(~is_answer & (in_answer > 0))
            found = grams[runs[shared]]
            yield texts[runs[shared]] - self.rows, found, np.minimum(counts, in_answer)[shared]

            # Only a shared n-gram can begin a longer one that is shared.
            is_shared = np.zeros(len(runs), np.bool_)
            is_shared[found] = True
            kept = np.flatnonzero(is_shared[grams] & (starts + length < ends[starts]))
            starts, grams = starts[kept], grams[kept]


def _differs_from_last(numbers: Ints) -> Any:
    return np.diff(numbers, prepend=-1) != 0


def by_batch(texts: Texts, count: Callable[[Batch], Any]) -> Floats:
    """Return what `count` gives for each row. A batch is small, whatever the set's size."""
    references, answers = texts
    sizes = references.list.eval(pl.element().str.len_bytes() + 1).list.sum().cast(pl.Int64)
    sizes += answers.str.len_bytes()
    starts = np.flatnonzero(_differs_from_last(sizes.to_numpy().cumsum() // _BATCH_BYTES))
    counts = []
    for start, end in pairwise([*starts.tolist(), len(answers)]):
        lists = references[start:end]
        owners = np.repeat(np.arange(end - start), lists.list.len().to_numpy())
        counts.append(count(Batch(answers[start:end].append(lists.explode()), end - start, owners)))
    return np.concatenate(counts, dtype=np.float64) if counts else np.zeros(0)


def words(texts: pl.Series, word: str = f"[^{SPACE}]+") -> Tokens:
    """Return the matches of the regex `word`."""
    # Not polars' categories, which are shared by the whole process and would keep the words.
    lists = texts.str.extract_all(word).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    codes = lists.flatten().dictionary_encode().indices.to_numpy()
    return Tokens(codes, lists.value_lengths().to_numpy())


def characters(texts: pl.Series) -> Tokens:
    codes = np.frombuffer(texts.str.join("")[0].encode("utf-32-le"), "<u4")
    return Tokens(codes, texts.str.len_chars().to_numpy().astype(np.int64))
