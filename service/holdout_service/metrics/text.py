"""Metrics that hold each answer against the reference that suits it best."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import polars as pl
from rapidfuzz.distance import LCSseq, Levenshtein

from holdout_service.metrics.arrays import Takes, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Traits, mean_of_rows, metric
from holdout_service.metrics.sample import Measured, Sample, normalised

T = TypeVar("T")

# Edit distances cost the product of two lengths. Capping both keeps a file's time linear.
MAX_ANSWER_CHARACTERS = 50_000


def answers(references: pl.Series, predictions: pl.Series) -> Iterator[tuple[list[str], str]]:
    """Each row's references and answer as Python strings, made a few rows at a time."""
    return pl.DataFrame({"references": references, "answer": predictions}).iter_rows()


def _needs_words(truth: Truth) -> str | None:
    written = pl.element().str.strip_chars() != ""
    if normalised(truth.values, truth).list.eval(written).list.all().any():
        return None
    return "needs references that are not empty"


def _needs_latin_letters(truth: Truth) -> str | None:
    references = pl.Series(truth.values).explode().str
    if 2 * references.count_matches("[A-Za-z]").sum() >= references.count_matches(r"\p{L}").sum():
        return None
    return "reads only the letters a to z, and would miss most of this text: use chrf"


_ERROR_RATE = Traits(takes=Takes.TEXT, better=Better.LOWER, bounds=LOSS, check=_needs_words)


@mean_of_rows("exact_match", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE, counts_hits=True)
def exact_match(labels: pl.Series, predictions: pl.Series) -> list[bool]:
    """The share of answers that equal a reference."""
    return [answer in references for references, answer in answers(labels, predictions)]


@mean_of_rows("token_f1", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE)
def token_f1(labels: pl.Series, predictions: pl.Series) -> list[float]:
    """F1 of the words that answer and reference share, in any order, as in SQuAD."""

    def overlap(reference: Counter[str], answer: Counter[str]) -> float:
        words = reference.total() + answer.total()
        return 2 * (reference & answer).total() / words if words else 1.0

    return _best(labels, predictions, lambda text: Counter(text.split()), overlap)


@mean_of_rows(
    "rouge_l", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE, check=_needs_latin_letters
)
def rouge_l(labels: pl.Series, predictions: pl.Series) -> list[float]:
    """ROUGE-L: F1 of the longest common subsequence of words."""

    def overlap(reference: list[str], answer: list[str]) -> float:
        return 2 * LCSseq.similarity(reference, answer) / (len(reference) + len(answer) or 1)

    return _best(labels, predictions, lambda text: re.findall("[a-z0-9]+", text.lower()), overlap)


@metric("wer", **_ERROR_RATE)
def wer(sample: Sample) -> Measured:
    """Word error rate: all word edits over all reference words."""

    def words(text: str) -> list[str]:
        # As in jiwer, a lone tab or line break does not end a word.
        return [word for word in re.split(r"\s\s+| ", text.strip()) if word]

    return _error_rate(sample, words)


@metric("cer", **_ERROR_RATE)
def cer(sample: Sample) -> Measured:
    """Character error rate: all character edits over all reference characters."""
    return _error_rate(sample, str.strip)


def _best(
    labels: pl.Series,
    predictions: pl.Series,
    split: Callable[[str], T],
    overlap: Callable[[T, T], float],
) -> list[float]:
    best = []
    for references, answer in answers(labels, predictions):
        parts = split(answer)
        best.append(max(overlap(split(reference), parts) for reference in references))
    return best


def _error_rate(sample: Sample, split: Callable[[str], Sequence[str]]) -> Measured:
    counts = np.empty((len(sample), 2))
    for row, (references, answer) in enumerate(answers(sample.labels, sample.predictions)):
        parts = split(answer)
        # Of references that need equally few edits, the longest counts, whatever their order.
        counts[row] = min(
            (Levenshtein.distance(reference, parts), -len(reference))
            for reference in map(split, references)
        )
    return sample.ratio(counts[:, 0], -counts[:, 1])


METRICS = (exact_match, token_f1, rouge_l, wer, cer)
