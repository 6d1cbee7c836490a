"""Metrics that hold each answer against the reference that suits it best."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from rapidfuzz.distance import LCSseq, Levenshtein

from holdout_service.metrics.arrays import Floats, Takes, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Traits, mean_of_rows, metric
from holdout_service.metrics.sample import Measured, Sample
from holdout_service.tasks.text.normalisation import Normalisation, normalised
from holdout_service.tasks.text.tokenizers import BY_CHARACTER, UNSPACED

T = TypeVar("T")
Texts = tuple[pl.Series, pl.Series]  # each row's references, and its answer

# Edit distances cost the product of two lengths. Capping both keeps a file's time linear.
MAX_ANSWER_CHARACTERS = 50_000

# The metrics that count words, and so depend on the set's tokenizer.
BY_WORDS = frozenset({"token_f1", "squad_f1", "rouge_l", "wer"})


def answers(references: pl.Series, predictions: pl.Series) -> Iterator[tuple[list[str], str]]:
    """Each row's references and answer as Python strings, made a few rows at a time."""
    return pl.DataFrame({"references": references, "answer": predictions}).iter_rows()


def _needs_words(truth: Truth) -> str | None:
    written = pl.element().str.strip_chars() != ""
    if truth.task.normalised(truth.values, truth).list.eval(written).list.all().any():
        return None
    return "needs references that are not empty"


_HITS = Traits(takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE, counts_hits=True)


@mean_of_rows("exact_match", **_HITS)
def exact_match(labels: pl.Series, predictions: pl.Series) -> list[bool]:
    """The share of answers that equal a reference."""
    return [answer in references for references, answer in answers(labels, predictions)]


@metric("squad_exact_match", **_HITS)
def squad_exact_match(sample: Sample) -> Measured:
    """The share of answers that equal a reference after SQuAD's normalisation."""
    rows = answers(*sample.shared(_as_in_squad))
    return sample.mean(np.array([answer in references for references, answer in rows]))


@metric("token_f1", takes=Takes.TEXT, better=Better.HIGHER, version=2, bounds=SHARE)
def token_f1(sample: Sample) -> Measured:
    """F1 of the words that answer and reference share, in any order, as in SQuAD."""
    return _token_f1(
        sample, as_in_squad=sample.truth.options.get("normalisation") == Normalisation.STANDARD
    )


@metric("squad_f1", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE)
def squad_f1(sample: Sample) -> Measured:
    """token_f1 after SQuAD's normalisation, whichever the test set has."""
    return _token_f1(sample, as_in_squad=True)


def _token_f1(sample: Sample, *, as_in_squad: bool) -> Measured:
    def overlap(reference: Counter[str], answer: Counter[str]) -> float:
        words = reference.total() + answer.total()
        return 2 * (reference & answer).total() / words if words else 1.0

    texts = sample.shared(_as_in_squad) if as_in_squad else (sample.labels, sample.predictions)
    is_stripped = as_in_squad or sample.truth.options.get("normalisation") == Normalisation.SQUAD
    if is_stripped and _counts_characters(sample.truth):
        # SQuAD strips only ASCII punctuation, and these scripts have their own.
        texts = _edited(texts, lambda text: text.str.replace_all(r"\p{P}", ""))
    best = _best(*_spaced(texts, sample.truth), lambda text: Counter(text.split()), overlap)
    return sample.mean(best)


@metric("rouge_l", takes=Takes.TEXT, better=Better.HIGHER, version=2, bounds=SHARE)
def rouge_l(sample: Sample) -> Measured:
    """ROUGE-L: F1 of the longest common subsequence of words."""
    references, answer = texts = sample.labels, sample.predictions
    best = _best(*texts, _ascii_words, _common_subsequence)
    # rouge-score reads only a to z and digits, and would see nothing in these rows.
    is_other = _is_not_latin(references.list.join(" ")) | _is_not_latin(answer)
    if _counts_characters(sample.truth):
        is_other |= (references.list.join("") + answer).str.contains(f"[{UNSPACED}]")
    words = _edited(
        (references.filter(is_other), answer.filter(is_other)),
        lambda text: text.str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{N}]", " "),
    )
    best[is_other.to_numpy()] = _best(*_spaced(words, sample.truth), str.split, _common_subsequence)
    return sample.mean(best)


@metric("rouge_l", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE)
def _ascii_rouge_l(sample: Sample) -> Measured:
    return sample.mean(_best(sample.labels, sample.predictions, _ascii_words, _common_subsequence))


def _ascii_words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())


def _is_not_latin(texts: pl.Series) -> pl.Series:
    return 2 * texts.str.count_matches("[A-Za-z]") < texts.str.count_matches(r"\p{L}")


def _has_other_alphabets(truth: Truth) -> bool:
    return _is_not_latin(pl.Series(truth.values).list.join(" ")).any()


def _common_subsequence(reference: list[str], answer: list[str]) -> float:
    return 2 * LCSseq.similarity(reference, answer) / (len(reference) + len(answer) or 1)


@metric("wer", takes=Takes.TEXT, better=Better.LOWER, version=2, bounds=LOSS, check=_needs_words)
def wer(sample: Sample) -> Measured:
    """Word error rate: all word edits over all reference words."""

    def words(text: str) -> list[str]:
        # As in jiwer, a lone tab or line break does not end a word.
        return [word for word in re.split(r"\s\s+| ", text.strip()) if word]

    return _error_rate(sample, _spaced((sample.labels, sample.predictions), sample.truth), words)


@metric("cer", takes=Takes.TEXT, better=Better.LOWER, bounds=LOSS, check=_needs_words)
def cer(sample: Sample) -> Measured:
    """Character error rate: all character edits over all reference characters."""
    return _error_rate(sample, (sample.labels, sample.predictions), str.strip)


def _as_in_squad(sample: Sample) -> Texts:
    squad = Normalisation.SQUAD
    return normalised(sample.labels, squad), normalised(sample.predictions, squad)


def _counts_characters(truth: Truth) -> bool:
    return truth.options.get("tokenizer") in BY_CHARACTER


def _spaced(texts: Texts, truth: Truth) -> Texts:
    """Return the texts with spaces around each character that counts as a word."""
    if not _counts_characters(truth):
        return texts
    return _edited(texts, lambda text: text.str.replace_all(f"[{UNSPACED}]", " $0 "))


def _edited(texts: Texts, edit: Callable[[Any], Any]) -> Texts:
    references, answer = texts
    return references.list.eval(edit(pl.element())), edit(answer)


def _best(
    labels: pl.Series,
    predictions: pl.Series,
    split: Callable[[str], T],
    overlap: Callable[[T, T], float],
) -> Floats:
    best = []
    for references, answer in answers(labels, predictions):
        parts = split(answer)
        best.append(max(overlap(split(reference), parts) for reference in references))
    return np.array(best, dtype=np.float64)


def _error_rate(sample: Sample, texts: Texts, split: Callable[[str], Sequence[str]]) -> Measured:
    counts = np.empty((len(sample), 2))
    for row, (references, answer) in enumerate(answers(*texts)):
        parts = split(answer)
        # Of references that need equally few edits, the longest counts, whatever their order.
        counts[row] = min(
            (Levenshtein.distance(reference, parts), -len(reference))
            for reference in map(split, references)
        )
    return sample.ratio(counts[:, 0], -counts[:, 1])


METRICS = (
    *(exact_match, token_f1, squad_exact_match, squad_f1, rouge_l, wer, cer),
    # Sets that pin version 1 have neither a tokenizer nor the standard normalisation.
    *(replace(token_f1, version=1), replace(wer, version=1)),
    replace(_ascii_rouge_l, misreads=_has_other_alphabets),
)

ALIASES = {
    "bleu": "sacrebleu bleu4 bleu_4",
    "cer": "character_error_rate",
    "chrf": "chrf2",
    "exact_match": "em",
    "rouge_l": "rougel",
    "squad_exact_match": "squad_em",
    "wer": "word_error_rate",
}
