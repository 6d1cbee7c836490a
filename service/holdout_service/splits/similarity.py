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

from holdout_service import work
from holdout_service.splits.arrays import Bools, Ints, first_equal_row, merge, renumber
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
# A shingle is common if one in 200 of a sample of the texts has it, and five do at least.
SAMPLE = 1000
FEWEST_RARE = 12
ENOUGH_RARE = 100

_BYTES_PER_CHARACTER = 60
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


def near_across(train: pl.Series, test: pl.Series) -> tuple[Bools, Bools]:
    """Which texts of each side are near-duplicates of one on the other, and not through a chain.

    A pair must also share what is particular to it, so a common template does not make one.
    """
    train, test = _squeeze(train), _squeeze(test)
    longest = int(test.str.len_chars().to_numpy().max(initial=0))
    train = train.clone().scatter((train.str.len_chars() > 2 * longest).arg_true(), "")
    first_rows, corpus = _distinct(pl.concat([train, test]))
    sides = np.split(renumber(first_rows), [len(train)])
    ours, theirs = map(np.unique, sides)
    common = corpus.common_shingles(ours, theirs)
    in_train, in_test = np.zeros((2, len(corpus.texts)), np.bool_)
    on_both = np.intersect1d(ours, theirs)
    in_train[on_both] = in_test[on_both] = corpus.share_rare(on_both, on_both, common)
    for keys in corpus.band_keys() if len(ours) and len(theirs) else ():
        for texts, found, others, others_found in (
            (theirs, in_test, ours, in_train),
            (ours, in_train, theirs, in_test),
        ):
            texts, order = texts[~found[texts]], others[np.argsort(keys[others], kind="stable")]
            position = np.searchsorted(keys[order], keys[texts])
            for neighbours in order.take([position - 1, position], mode="clip"):
                are_close = (keys[texts] ^ keys[neighbours]) >> _TIEBREAK_BITS == 0
                are_close &= ~found[texts] & corpus.are_as_long(texts, neighbours)
                left, right = texts[are_close], neighbours[are_close]
                near = corpus.are_near(left, right)
                near[near] = corpus.share_rare(left[near], right[near], common)
                found[left[near]] = others_found[right[near]] = True
    return in_train[sides[0]], in_test[sides[1]]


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
        for batch in batches(self._lengths + SLOTS):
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

    def are_near(self, left: Ints, right: Ints) -> Bools:
        """Whether each pair of texts reaches the threshold."""
        near = ~self._empty[left]
        for batch in batches(np.full(len(left), SLOTS)):
            near[batch] &= self._may_be_near(left[batch], right[batch])
        likely = np.flatnonzero(near)
        for batch in batches(self._lengths[left[likely]] + self._lengths[right[likely]]):
            pairs = likely[batch]
            shared, in_either = self._overlap(left[pairs], right[pairs])
            near[pairs] = shared / in_either >= THRESHOLD
        return near

    def are_as_long(self, left: Ints, right: Ints) -> Bools:
        """Within a factor of two, so that no short text costs the measuring of a very long one."""
        lengths = self._lengths[left], self._lengths[right]
        return np.asarray(np.maximum(*lengths) <= 2 * np.minimum(*lengths))

    def common_shingles(self, *sides: Ints) -> Hashes:
        sample = np.unique(np.concatenate([rows[:: len(rows) // SAMPLE + 1] for rows in sides]))
        if len(sample) < 5:
            return np.empty(0, np.uint64)
        starts = self.texts.gather(sample).str.slice(0, 5000)
        work.reserve("batch of texts", _BYTES_PER_CHARACTER * int(starts.estimated_size()))
        hashes, counts = _shingles(starts, np.minimum(self._lengths[sample], 5000))
        owned = pl.DataFrame({"shingle": hashes, "text": np.repeat(sample, counts)}).unique()
        common = owned.filter(pl.len().over("shingle") >= max(5, len(sample) / 200))
        return common["shingle"].unique().to_numpy()

    def share_rare(self, left: Ints, right: Ints, common: Hashes) -> Bools:
        """Whether each pair shares more shingles that are not common than it differs in."""
        near = np.zeros(len(left), np.bool_)
        for batch in batches(self._lengths[left] + self._lengths[right]):
            shared, in_either = self._overlap(left[batch], right[batch])
            rare, _ = self._overlap(left[batch], right[batch], common)
            near[batch] = rare >= np.clip(in_either - shared, FEWEST_RARE, ENOUGH_RARE)
        return near

    def _may_be_near(self, left: Ints, right: Ints) -> Bools:
        agreeing = np.count_nonzero(self._signatures[left] == self._signatures[right], axis=1)
        # Each differing bit is a shingle that only one text has. This bound is what rules out
        # texts from one template cheaply: they agree in too many slots.
        unshared = np.bitwise_count(self._bitmaps[left] ^ self._bitmaps[right]).sum(axis=1)
        shingles = self._lengths[left] + self._lengths[right] - 2 * (SHINGLE - 1)
        allowed = np.ceil(shingles * (1 - THRESHOLD) / (1 + THRESHOLD))
        return np.asarray((agreeing >= LEAST_AGREEING) & (unshared <= allowed))

    def _overlap(self, left: Ints, right: Ints, ignored: Hashes | None = None) -> tuple[Ints, Ints]:
        """How many shingles both texts of each pair have, and how many either has."""
        rows = np.column_stack([left, right]).ravel()
        hashes, counts = _shingles(self.texts.gather(rows), self._lengths[rows])
        owner = np.repeat(np.arange(len(rows), dtype=np.uint64), counts)
        if ignored is not None:
            kept: Bools = ~pl.Series(hashes).is_in(pl.Series(ignored).implode()).to_numpy()
            hashes, owner = hashes[kept], owner[kept]
        # Sorted by pair (20 bits), shingle (43) and side (1), a shared shingle is two neighbours.
        keys = np.sort(owner >> 1 << 44 | hashes >> 21 << 1 | owner & 1)
        step: Hashes = np.append(np.full(min(1, len(keys)), 2, np.uint64), keys[1:] ^ keys[:-1])
        pair = (keys >> 44).astype(np.int64)
        shared = np.bincount(pair[step == 1], minlength=len(left))
        return shared, np.bincount(pair[step > 1], minlength=len(left))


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


def batches(costs: Ints, size: int = BATCH_CHARACTERS) -> Iterator[slice]:
    """Slices of about `size` in cost, so that working arrays stay in the cache."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs, dtype=np.int64) // size, prepend=-1)).tolist()
    for batch in map(slice, starts, [*starts[1:], len(costs)]):
        work.reserve("batch of texts", _BYTES_PER_CHARACTER * int(costs[batch].sum()))
        yield batch
