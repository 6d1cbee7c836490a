"""BLEU and chrF, from 0 to 100. Each row's n-grams are counted as sacrebleu counts them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from holdout_service.metrics.arrays import Floats, Ints, Takes
from holdout_service.metrics.definition import Better, metric
from holdout_service.metrics.sample import Measured, Sample, divide
from holdout_service.tasks.text.batches import SPACE, WHITESPACE, Batch, by_batch, characters, words
from holdout_service.tasks.text.tokenizers import Tokenizer

CHRF_BETA = 2
_BLEU_ORDERS, _CHRF_ORDERS = 4, 6

# The steps of WMT's tokenizer, 13a, in their order.
_REPLACED = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
_SET_APART = {mark: f" {mark} " for mark in '!"#$%&()*+/:;<=>?@[\\]^_`{|}~'}
_BESIDE_DIGITS = {r"([^0-9])([.,])": "$1 $2 ", r"([.,])([^0-9])": " $1 $2", r"([0-9])-": "$1 - "}


@metric("bleu", version=2, takes=Takes.TEXT, better=Better.HIGHER, bounds=(0, 100))
def bleu(sample: Sample) -> Measured:
    """Corpus BLEU as sacrebleu computes it with the test set's tokenizer, from 0 to 100."""
    tokenizer = sample.truth.options.get("tokenizer") or Tokenizer.USUAL
    counts = by_batch((sample.labels, sample.predictions), partial(_bleu_counts, tokenizer))
    totals = sample.totals(counts)
    length, reference_length, matches, ngrams = totals[0], totals[1], totals[2:6], totals[6:]
    if not (matches.any() and ngrams.all()):
        return sample.zero()
    # The first order without a match counts half a match, the next a quarter, and so on.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0))
    shortfall = max(reference_length / length - 1, 0)
    value = 100 * math.exp(np.log(smoothed / ngrams).mean() - shortfall)

    by_lengths = [reference_length / length**2, -1 / length] if shortfall else [0, 0]
    by_totals = np.concatenate((by_lengths, (matches > 0) / smoothed / 4, -1 / ngrams / 4))
    return _chain(sample, value, counts, value * by_totals)


@metric("chrf", takes=Takes.TEXT, better=Better.HIGHER, bounds=(0, 100))
def chrf(sample: Sample) -> Measured:
    """Corpus chrF with sacrebleu's defaults, from 0 to 100."""
    counts = by_batch((sample.labels, sample.predictions), _chrf_counts)
    totals = sample.totals(counts).reshape(-1, 3)
    used = totals[:, :2].all(axis=1)  # the n-gram orders that both sides have
    answered, expected, matches = totals[used].T
    if not matches.any():
        return sample.zero()
    precision, recall = (matches / answered).mean(), (matches / expected).mean()
    scale = 100 * (1 + CHRF_BETA**2)
    blend = CHRF_BETA**2 * precision + recall

    by_precision = scale * (recall / blend) ** 2 / len(matches)
    by_recall = scale * (CHRF_BETA * precision / blend) ** 2 / len(matches)
    by_totals = np.zeros(totals.shape)
    by_totals[used, 0] = -by_precision * matches / answered**2
    by_totals[used, 1] = -by_recall * matches / expected**2
    by_totals[used, 2] = by_precision / answered + by_recall / expected
    return _chain(sample, float(scale * precision * recall / blend), counts, by_totals.ravel())


def _bleu_counts(tokenizer: str, batch: Batch) -> Ints:
    """Return each row's length, its nearest reference's, its matches by order, and its n-grams."""
    tokens = words(_tokenized(batch.texts.str.strip_chars_end(WHITESPACE), tokenizer))
    answered, expected = np.split(tokens.lengths, [batch.rows])
    nearest = expected[batch.best(np.abs(expected - answered[batch.owners]), expected)]
    matches = []
    for references, grams, counts in batch.shared_ngrams(tokens, _BLEU_ORDERS):
        # An n-gram counts as often as any one reference has it.
        firsts = np.flatnonzero(np.diff(grams, prepend=-1))
        most = np.maximum.reduceat(counts, firsts)
        matches.append(np.bincount(batch.owners[references[firsts]], most, batch.rows))
    return np.column_stack((answered, nearest, *matches, _ngram_counts(answered, _BLEU_ORDERS)))


def _tokenized(texts: pl.Series, tokenizer: str) -> pl.Series:
    if tokenizer == Tokenizer.USUAL:
        text = pl.first()
        for old, new in _REPLACED.items():
            text = text.str.replace_all(old, new, literal=True)
        text = (" " + text + " ").str.replace_many(_SET_APART)
        for pattern, spaced in _BESIDE_DIGITS.items():
            text = text.str.replace_all(pattern, spaced)
        return texts.to_frame().select(text).to_series()

    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    tokenize = BLEU(tokenize=tokenizer).tokenizer
    try:
        return pl.Series(list(map(tokenize, texts)), dtype=pl.String)
    finally:
        # These caches would keep references, which are labels, long after the request.
        for kind in (type(tokenize), TokenizerRegexp):
            for name in vars(kind):
                if clear := getattr(getattr(kind, name), "cache_clear", None):
                    clear()


def _chrf_counts(batch: Batch) -> Ints:
    """Return, order by order, the n-grams of each answer, of its best reference, and of both."""
    tokens = characters(batch.texts.str.replace_all(f"[{SPACE}]", ""))
    ngrams = _ngram_counts(tokens.lengths, _CHRF_ORDERS)
    expected = ngrams[batch.rows :]
    answered = ngrams[batch.owners] * (expected > 0)
    shared = batch.shared_ngrams(tokens, _CHRF_ORDERS)
    matches = np.column_stack([np.bincount(at, counts, len(expected)) for at, _, counts in shared])

    orders = np.count_nonzero(answered, axis=1)
    # Added up in sacrebleu's order, so that the same reference wins a near tie.
    precision, recall = (divide(sum(divide(matches, of).T), orders) for of in (answered, expected))
    top, bottom = (1 + CHRF_BETA**2) * precision * recall, CHRF_BETA**2 * precision + recall
    best = batch.best(-100 * divide(top, bottom))
    return np.stack((answered, expected, matches), axis=2)[best].reshape(batch.rows, -1)


def _ngram_counts(lengths: Ints, orders: int) -> Ints:
    return np.asarray(np.maximum(lengths[:, None] - np.arange(orders), 0))


def _chain(sample: Sample, value: float, counts: Floats, by_totals: Floats) -> Measured:
    return Measured(
        value, sample.mean(np.einsum("ij,j->i", counts, by_totals)).influences * len(sample)
    )


# Sets that pin version 1 have no tokenizer.
METRICS = (bleu, replace(bleu, version=1), chrf)
