"""Harrell's concordance index. Labels are (duration, event) and predictions risks, row by row."""

import numpy as np

from holdout_service.metrics import Better, Floats, Ints, Measured, Sample, Truth, metric
from holdout_service.metrics.definition import SHARE
from holdout_service.metrics.sample import dot

RISKS = "risks"
TIED = 1e-8  # Risks this close count as equal, as in scikit-survival.


def _lacks_pairs(truth: Truth) -> str | None:
    times, events = np.asarray(truth.values).T
    first = times[events == 1].min(initial=np.inf)
    if ((times > first) | ((times == first) & (events == 0))).any():
        return None
    return "needs an event that another row outlasts"


@metric("c_index", takes=RISKS, better=Better.HIGHER, bounds=SHARE, check=_lacks_pairs)
def c_index(sample: Sample) -> Measured:
    """Harrell's concordance: the share of comparable pairs whose earlier event has the higher risk.

    A pair counts by the product of its rows' weights, and as half right if its risks are tied.
    """
    times, events = sample.labels.T
    order = np.lexsort((-events, times))  # Whoever is censored at an event's time outlasts it.
    times, is_event = times[order], events[order] == 1
    weights = np.ones(len(order)) if sample.weights is None else sample.weights[order]
    risks = sample.predictions[order]

    # Events at one time are not compared. So a row has its pairs before `starts` and from `ends`.
    is_new = np.append(True, (times[1:] != times[:-1]) | (is_event[1:] != is_event[:-1]))
    edges, block = np.append(np.flatnonzero(is_new), len(order)), np.cumsum(is_new) - 1
    starts, ends = edges[block], edges[block + 1]

    ranks, lowest, highest = _ranks(risks)
    top = int(ranks.max())
    # Each event against those who outlast it, and then each row against the events before it.
    later = len(order) - ends[is_event]
    right, pairs = np.zeros((2, len(order)))
    right[is_event], pairs[is_event] = _lower_among_first(
        later, lowest[is_event], highest[is_event], ranks[::-1], weights[::-1]
    )
    total_right, total = dot(weights, right), dot(weights, pairs)
    if not total:
        return sample.zero()
    earlier = np.append(0, np.cumsum(is_event))[starts]
    also_right, also_pairs = _lower_among_first(
        earlier, top - highest, top - lowest, top - ranks[is_event], weights[is_event]
    )

    value, influences = total_right / total, np.empty(len(order))
    influences[order] = (right + also_right - value * (pairs + also_pairs)) / total
    return Measured(value, influences)


def _ranks(risks: Floats) -> tuple[Ints, Ints, Ints]:
    """Return each risk's rank among the distinct ones, and the lowest and highest tied with it."""
    distinct, ranks = np.unique(risks, return_inverse=True)
    lowest = np.arange(len(distinct))
    close = 1 + np.flatnonzero(np.diff(distinct) <= TIED)
    # By bisection on the very difference, since `risk - TIED` would round differently.
    low, high = np.zeros_like(close), close
    while (low < high).any():
        middle = (low + high) // 2
        is_tied = distinct[close] - distinct[middle] <= TIED
        low, high = np.where(is_tied, low, middle + 1), np.where(is_tied, middle, high)
    lowest[close] = high
    highest = np.cumsum(np.bincount(lowest, minlength=len(distinct))) - 1
    return ranks, lowest[ranks], highest[ranks]


def _lower_among_first(
    counts: Ints, lowest: Ints, highest: Ints, ranks: Ints, weights: Floats
) -> tuple[Floats, Floats]:
    """For each query, weigh the first `counts` rows: those ranked lower, and all of them.

    A rank from `lowest` to `highest` counts half. This is a wavelet matrix: for each bit of the
    ranks, the rows are partitioned by that bit, and a query follows its range into its own part.
    """
    everything = np.append(0, np.cumsum(weights))[counts]
    limits = np.stack([lowest, highest + 1]).astype(np.int32)
    ranks = ranks.astype(np.int32)
    starts, ends = np.zeros_like(limits), np.stack([counts, counts]).astype(np.int32)
    lower = np.zeros(limits.shape)
    zeros, weighed = np.zeros(len(ranks) + 1, np.int32), np.zeros(len(ranks) + 1)
    for bit in reversed(range(int(max(limits.max(), ranks.max())).bit_length())):
        is_zero, is_above = (ranks >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        np.cumsum(is_zero, out=zeros[1:])
        np.cumsum(weights * is_zero, out=weighed[1:])
        lower += (weighed[ends] - weighed[starts]) * is_above
        for edge in (starts, ends):
            before = zeros[edge]
            edge[:] = np.where(is_above, zeros[-1] + edge - before, before)
        parted = np.argsort(~is_zero, kind="stable")
        ranks, weights = ranks[parted], weights[parted]
    return np.clip(lower.mean(axis=0), 0, everything), everything
