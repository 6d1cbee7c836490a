"""Metrics that hold each answer against the reference that suits it best."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import LCSseq, Levenshtein

from holdout_service.metrics.arrays import Floats, Ints, Takes, Truth
from holdout_service.metrics.definition import LOSS, SHARE, Better, Traits, mean_of_rows, metric
from holdout_service.metrics.sample import Measured, Sample
from holdout_service.tasks.text.batches import (
    SPACE,
    WHITESPACE,
    Batch,
    Texts,
    Tokens,
    by_batch,
    characters,
    words,
)
from holdout_service.tasks.text.normalisation import Normalisation, normalised, with_numbers_guarded
from holdout_service.tasks.text.tokenizers import BY_CHARACTER, UNSPACED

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


@metric("token_f1", takes=Takes.TEXT, better=Better.HIGHER, version=3, bounds=SHARE)
def token_f1(sample: Sample) -> Measured:
    """F1 of the words that answer and reference share, in any order."""
    return _token_f1(sample, _as_standard(sample) if _is_standard(sample.truth) else None)


@metric("token_f1", takes=Takes.TEXT, better=Better.HIGHER, version=2, bounds=SHARE)
def _token_f1_as_in_squad(sample: Sample) -> Measured:
    return _token_f1(sample, sample.shared(_as_in_squad) if _is_standard(sample.truth) else None)


def _is_standard(truth: Truth) -> bool:
    return truth.options.get("normalisation") == Normalisation.STANDARD


def _strips_numbers(truth: Truth) -> bool:
    return _is_standard(truth) and pl.Series(truth.values).explode().str.contains(r"\d").any()


@metric("squad_f1", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE)
def squad_f1(sample: Sample) -> Measured:
    """token_f1 after SQuAD's normalisation, whichever the test set has."""
    return _token_f1(sample, sample.shared(_as_in_squad))


def _token_f1(sample: Sample, stripped: Texts | None) -> Measured:
    texts = stripped or (sample.labels, sample.predictions)
    is_stripped = stripped or sample.truth.options.get("normalisation") == Normalisation.SQUAD
    if is_stripped and _counts_characters(sample.truth):
        # SQuAD strips only ASCII punctuation, and these scripts have their own.
        texts = _edited(texts, lambda text: text.str.replace_all(r"\p{P}", ""))
    return sample.mean(by_batch(_spaced(texts, sample.truth), _shared_words))


def _shared_words(batch: Batch) -> Floats:
    tokens = words(batch.texts)
    references, _, counts = next(batch.shared_ngrams(tokens, 1))
    return _best_f1(batch, tokens, np.bincount(references, counts, len(batch.owners)), if_empty=1)


@metric("rouge_l", takes=Takes.TEXT, better=Better.HIGHER, version=2, bounds=SHARE)
def rouge_l(sample: Sample) -> Measured:
    """ROUGE-L: F1 of the longest common subsequence of words."""
    references, answer = texts = sample.labels, sample.predictions
    best = by_batch(texts, _ascii_subsequence)
    # rouge-score reads only a to z and digits, and would see nothing in these rows.
    is_other = _is_not_latin(references.list.join(" ")) | _is_not_latin(answer)
    if _counts_characters(sample.truth):
        is_other |= (references.list.join("") + answer).str.contains(f"[{UNSPACED}]")
    others = _edited(
        (references.filter(is_other), answer.filter(is_other)),
        lambda text: text.str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{N}]", " "),
    )
    best[is_other.to_numpy()] = by_batch(_spaced(others, sample.truth), _subsequence)
    return sample.mean(best)


@metric("rouge_l", takes=Takes.TEXT, better=Better.HIGHER, bounds=SHARE)
def _ascii_rouge_l(sample: Sample) -> Measured:
    return sample.mean(by_batch((sample.labels, sample.predictions), _ascii_subsequence))


def _ascii_subsequence(batch: Batch) -> Floats:
    return _subsequence(batch, words(batch.texts.str.to_lowercase(), "[a-z0-9]+"))


def _subsequence(batch: Batch, tokens: Tokens | None = None) -> Floats:
    tokens = tokens or words(batch.texts)
    return _best_f1(batch, tokens, batch.compare(tokens, LCSseq.similarity), if_empty=0)


def _is_not_latin(texts: pl.Series) -> pl.Series:
    is_mixed = texts.str.contains(r"[\p{L}--A-Za-z]")  # Counting letters is slow.
    mixed = texts.filter(is_mixed)
    is_other = 2 * mixed.str.count_matches("[A-Za-z]") < mixed.str.count_matches(r"\p{L}")
    return is_mixed.scatter(is_mixed.arg_true(), is_other)


def _has_other_alphabets(truth: Truth) -> bool:
    return _is_not_latin(pl.Series(truth.values).list.join(" ")).any()


@metric("wer", takes=Takes.TEXT, better=Better.LOWER, version=2, bounds=LOSS, check=_needs_words)
def wer(sample: Sample) -> Measured:
    """Word error rate: all word edits over all reference words."""
    # As in jiwer, a lone tab or line break does not end a word.
    word = rf"[^{SPACE}]+(?:[{SPACE}--\x20][^{SPACE}]+)*"
    texts = _spaced((sample.labels, sample.predictions), sample.truth)
    return _error_rate(sample, texts, lambda texts: words(texts, word))


@metric("cer", takes=Takes.TEXT, better=Better.LOWER, bounds=LOSS, check=_needs_words)
def cer(sample: Sample) -> Measured:
    """Character error rate: all character edits over all reference characters."""
    texts = sample.labels, sample.predictions
    return _error_rate(sample, texts, lambda texts: characters(texts.str.strip_chars(WHITESPACE)))


def _as_in_squad(sample: Sample) -> Texts:
    squad = Normalisation.SQUAD
    return normalised(sample.labels, squad), normalised(sample.predictions, squad)


def _as_standard(sample: Sample) -> Texts:
    references, answer = _edited((sample.labels, sample.predictions), with_numbers_guarded)
    return normalised(references, Normalisation.SQUAD), normalised(answer, Normalisation.SQUAD)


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


def _best_f1(batch: Batch, tokens: Tokens, shared: Ints | Floats, *, if_empty: float) -> Floats:
    both = tokens.lengths[batch.rows :] + tokens.lengths[batch.owners]
    f1 = np.where(both > 0, 2 * shared / np.maximum(both, 1), if_empty)
    return f1[batch.best(-f1)]


def _error_rate(sample: Sample, texts: Texts, split: Callable[[pl.Series], Tokens]) -> Measured:
    def count(batch: Batch) -> Ints:
        tokens = split(batch.texts)
        edits, lengths = batch.compare(tokens, Levenshtein.distance), tokens.lengths[batch.rows :]
        # Of references that need equally few edits, the longest counts, whatever their order.
        return np.column_stack((edits, lengths))[batch.best(edits, -lengths)]

    return sample.ratio(*by_batch(texts, count).T)


METRICS = (
    *(exact_match, token_f1, squad_exact_match, squad_f1, rouge_l, wer, cer),
    # Sets that pin version 1 have neither a tokenizer nor the standard normalisation.
    *(replace(token_f1, version=1), replace(wer, version=1)),
    replace(_ascii_rouge_l, misreads=_has_other_alphabets),
    replace(_token_f1_as_in_squad, misreads=_strips_numbers),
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
REWRITES = ((r"^(maj|cons|majority_vote)@", "majority@"),)
