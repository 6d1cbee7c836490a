"""BLEU and chrF, from 0 to 100. sacrebleu counts each row's n-grams; the sums are weighted here."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from holdout_service.metrics.arrays import Floats, Takes
from holdout_service.metrics.definition import Better, metric
from holdout_service.metrics.sample import Measured, Sample
from holdout_service.tasks.text.metrics import answers
from holdout_service.tasks.text.tokenizers import Tokenizer

CHRF_BETA = 2


@metric("bleu", version=2, takes=Takes.TEXT, better=Better.HIGHER, bounds=(0, 100))
def bleu(sample: Sample) -> Measured:
    """Corpus BLEU as sacrebleu computes it with the test set's tokenizer, from 0 to 100."""
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

    counter = BLEU(tokenize=sample.truth.options.get("tokenizer") or Tokenizer.USUAL)
    try:
        counts = _row_counts(sample, counter)
    finally:
        # These caches would keep references, which are labels, long after the request.
        for tokenizer in (type(counter.tokenizer), TokenizerRegexp):
            for name in vars(tokenizer):
                if clear := getattr(getattr(tokenizer, name), "cache_clear", None):
                    clear()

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
    from sacrebleu.metrics.chrf import CHRF

    counts = _row_counts(sample, CHRF(beta=CHRF_BETA))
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


def _row_counts(sample: Sample, counter: Any) -> Floats:
    # sacrebleu's public calls give only scores. Its own significance tests use this method.
    rows = [
        counter._extract_corpus_statistics([answer], [[each] for each in references])[0]
        for references, answer in answers(sample.labels, sample.predictions)
    ]
    return np.array(rows, dtype=np.float64)


def _chain(sample: Sample, value: float, counts: Floats, by_totals: Floats) -> Measured:
    return Measured(
        value, sample.mean(np.einsum("ij,j->i", counts, by_totals)).influences * len(sample)
    )


# Sets that pin version 1 have no tokenizer.
METRICS = (bleu, replace(bleu, version=1), chrf)
