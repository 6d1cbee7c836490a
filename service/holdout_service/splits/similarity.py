"""Near-duplicate texts.

A text's shingles are its runs of five characters once case, punctuation and white space are gone.
Two texts are near-duplicates if the Jaccard similarity of their shingles is 0.8 or more. MinHash
only proposes pairs, and each is then measured exactly.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray
from rensa import RMinHash

from holdout_service.splits.arrays import Ints, Mask, first_equal_row, merge, renumber
from holdout_service.splits.cells import as_text

Hashes = NDArray[np.uint64]

SHINGLE = 5
THRESHOLD = 0.8
# A pair at the threshold agrees in some band with probability 1 − (1 − 0.8⁴)¹⁶, over 0.999.
BANDS = 16
SLOTS = 4 * BANDS
# Pairs that agree in fewer slots are over three standard deviations under the threshold.
LEAST_AGREEING = 41
BITMAP = 1024
BATCH_CHARACTERS = 100_000

_ODD = np.uint64(0x9E3779B97F4A7C15)
_TIEBREAK_BITS = np.uint64(28)


def clusters(texts: pl.Series) -> Ints:
    """For each text, the index of the first one that a chain of near-duplicates links it to.

    >>> clusters(pl.Series(["Great phone, works!", "It broke", "great phone works"])).tolist()
    [0, 1, 0]
    """
    first_rows, corpus = _distinct(_squeeze(texts))
    linked = np.arange(len(corpus.texts))
    for keys in corpus.band_keys():
        # Only neighbours in a bucket are compared, so a bucket of a million costs a million.
        order = np.argsort(keys, kind="stable")
        buckets = keys[order] >> _TIEBREAK_BITS
        same = buckets[1:] == buckets[:-1]
        left, right = order[:-1][same], order[1:][same]
        apart = linked[left] != linked[right]
        left, right = left[apart], right[apart]
        near = corpus.are_near(left, right)
        linked = merge(linked, left[near], right[near])
    return np.flatnonzero(np.bincount(first_rows))[linked][renumber(first_rows)]


def near_any(texts: pl.Series, others: pl.Series) -> Mask:
    """Which of `texts` are near-duplicates of one of `others`, directly and not through a chain."""
    first_rows, corpus = _distinct(_squeeze(pl.concat([as_text(others), as_text(texts)])))
    places = renumber(first_rows)
    other_count = int(places[: len(others)].max(initial=-1)) + 1
    found = np.arange(len(corpus.texts)) < other_count
    for keys in corpus.band_keys() if other_count else ():
        order = np.argsort(keys[:other_count], kind="stable")
        position = np.searchsorted(keys[order], keys)
        for neighbour in order.take([position - 1, position], mode="clip"):
            left = np.flatnonzero(~found & ((keys ^ keys[neighbour]) >> _TIEBREAK_BITS == 0))
            found[left] = corpus.are_near(left, neighbour[left])
    return found[places[len(others) :]]


def _squeeze(texts: pl.Series) -> pl.Series:
    folded = as_text(texts).fill_null("").str.normalize("NFKC").str.to_lowercase()
    return folded.str.replace_all(r"[\p{P}[:punct:]\s]+", "")


def _distinct(texts: pl.Series) -> tuple[Ints, "_Corpus"]:
    """Each row's first equal text, and a corpus of those. An empty text equals no other."""
    rows = np.arange(len(texts))
    first_rows = np.where((texts == "").to_numpy(), rows, first_equal_row(texts.to_frame()))
    return first_rows, _Corpus(texts.filter(first_rows == rows))


class _Corpus:
    """Distinct texts with their MinHash signatures, of 16 bits a slot, and shingle bitmaps."""

    def __init__(self, texts: pl.Series) -> None:
        # A text shorter than a shingle is one shingle.
        self.texts = texts.str.pad_end(SHINGLE, " ")
        self._empty = (texts == "").to_numpy()
        self._lengths = self.texts.str.len_chars().to_numpy().astype(np.int64)
        self._signatures = np.empty((len(texts), SLOTS), np.uint16)
        self._bitmaps = np.empty((len(texts), BITMAP // 64), np.uint64)
        for batch in _batches(self._lengths + SLOTS):
            hashes, counts = _shingles(self.texts[batch], self._lengths[batch])
            offsets = np.append(0, np.cumsum(counts)).astype(np.uint64)
            digests = RMinHash.digest_matrix_from_flat_token_hashes(hashes, offsets, SLOTS, 0)
            slots = np.fromiter(chain.from_iterable(digests.to_rows()), np.uint32)
            self._signatures[batch] = slots.reshape(-1, SLOTS)
            bits = np.zeros((len(counts), BITMAP), np.bool_)
            bits[np.repeat(np.arange(len(counts)), counts), (hashes >> 40) % BITMAP] = True
            self._bitmaps[batch] = np.packbits(bits, axis=1).view(np.uint64)

    def band_keys(self) -> Iterator[Hashes]:
        """A key a text for each band: its bucket, then bits that sort alike texts side by side."""
        bands = self._signatures.view(np.uint64)
        for band in range(BANDS):
            buckets = bands[:, band] * _ODD >> _TIEBREAK_BITS
            # Six bits of each slot of the previous band, folded into the low 28.
            previous = bands[:, band - 1] & np.uint64(0x003F_003F_003F_003F)
            yield buckets << _TIEBREAK_BITS | (previous | previous >> 26) % (1 << _TIEBREAK_BITS)

    def are_near(self, left: Ints, right: Ints) -> Mask:
        """Whether each pair of texts reaches the threshold."""
        near = ~self._empty[left]
        for batch in _batches(np.full(len(left), SLOTS)):
            near[batch] &= self._may_be_near(left[batch], right[batch])
        likely = np.flatnonzero(near)
        for batch in _batches(self._lengths[left[likely]] + self._lengths[right[likely]]):
            pairs = likely[batch]
            near[pairs] = self._jaccard(left[pairs], right[pairs]) >= THRESHOLD
        return near

    def _may_be_near(self, left: Ints, right: Ints) -> Mask:
        agreeing = np.count_nonzero(self._signatures[left] == self._signatures[right], axis=1)
        # Each differing bit is a shingle that only one text has. This bound is what rules out
        # texts from one template cheaply: they agree in too many slots.
        unshared = np.bitwise_count(self._bitmaps[left] ^ self._bitmaps[right]).sum(axis=1)
        shingles = self._lengths[left] + self._lengths[right] - 2 * (SHINGLE - 1)
        allowed = np.ceil(shingles * (1 - THRESHOLD) / (1 + THRESHOLD))
        return np.asarray((agreeing >= LEAST_AGREEING) & (unshared <= allowed))

    def _jaccard(self, left: Ints, right: Ints) -> NDArray[np.float64]:
        rows = np.column_stack([left, right]).ravel()
        hashes, counts = _shingles(self.texts.gather(rows), self._lengths[rows])
        owner = np.repeat(np.arange(len(rows), dtype=np.uint64), counts)
        # Sorted by pair (20 bits), shingle (43) and side (1), a shared shingle is two neighbours.
        keys = np.sort(owner >> 1 << 44 | hashes >> 21 << 1 | owner & 1)
        step: Hashes = np.append(np.uint64(2), keys[1:] ^ keys[:-1])
        pair = (keys >> 44).astype(np.int64)
        shared = np.bincount(pair[step == 1], minlength=len(left))
        return shared / np.bincount(pair[step > 1], minlength=len(left))


def _shingles(texts: pl.Series, lengths: Ints) -> tuple[Hashes, Ints]:
    """The hashes of all the texts' shingles, one text after another, and how many each has."""
    characters = np.frombuffer(texts.str.join().item().encode("utf-32-le"), np.uint32)
    hashes = np.zeros(len(characters) - SHINGLE + 1, np.uint64)
    for start in range(SHINGLE):
        hashes += characters[start : start + len(hashes)]
        hashes *= _ODD
    within_a_text = np.ones(len(hashes), np.bool_)
    within_a_text[np.subtract.outer(np.cumsum(lengths)[:-1], np.arange(1, SHINGLE))] = False
    return hashes[within_a_text], lengths - SHINGLE + 1


def _batches(costs: Ints) -> Iterator[slice]:
    """Slices of about BATCH_CHARACTERS in cost, so that working arrays stay in the cache."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // BATCH_CHARACTERS, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(costs)])
