"""Allocating whole units of rows to parts of given shares, at random and stratum by stratum."""

from collections.abc import Sequence

import numpy as np

from holdout_service.splits.arrays import Floats, Ints, SeededDraws

# A unit is large when it alone is more than this share of the smallest part.
LARGE = 0.02
MOST_LARGE = 1000
DRAWS = 200
# How much more a part's size counts than its class balance when draws are compared.
SIZE_WEIGHT = 10


def allocate(units: Ints, strata: Ints, shares: Sequence[float], draws: SeededDraws) -> Ints:
    """Give each row the index of a share, such that rows of one unit get the same one.

    `units` and `strata` have shape (rows,), and units are numbered from 0 without holes. The
    shares are positive and sum to 1. No part is empty if there are enough units to go round.

    >>> parts = allocate(np.arange(20) // 2, np.zeros(20, int), [0.8, 0.2], SeededDraws(0))
    >>> np.bincount(parts).tolist()
    [16, 4]
    """
    wanted = np.array(shares, np.float64)
    sizes = np.bincount(units)
    shuffled = draws.order(len(sizes))
    large = shuffled[sizes[shuffled] > max(1, LARGE * wanted.min() * len(units))]
    large = large[np.argsort(-sizes[large], kind="stable")][:MOST_LARGE]

    place = np.full(len(sizes), -1)
    place[large] = np.arange(len(large))
    in_large = place[units] >= 0
    stratum_sizes = np.bincount(strata)
    contents = np.zeros((len(large), len(stratum_sizes)))
    np.add.at(contents, (place[units[in_large]], strata[in_large]), 1)

    parts = np.empty(len(sizes), np.int64)
    parts[large] = _pack(contents, stratum_sizes, wanted, draws)
    held = np.zeros((len(wanted), len(stratum_sizes)))
    np.add.at(held, parts[large], contents)

    small = shuffled[place[shuffled] < 0]
    kinds = _main_stratum(units, strata, sizes, stratum_sizes)
    parts[small] = _fill(sizes[small], kinds[small], held, wanted)
    _give_each_part_a_unit(parts, sizes, shuffled, len(wanted))
    return parts[units]


def _pack(contents: Floats, stratum_sizes: Ints, shares: Floats, draws: SeededDraws) -> Ints:
    """Place large units, largest first, in many random ways, and keep the way that fits best.

    A greedy packing would ignore the seed and send every large group to the training part.
    """
    rows = stratum_sizes.sum()
    room = np.tile(shares * rows, (DRAWS, 1))
    choices = np.empty((DRAWS, len(contents)), np.int64)
    for unit, size in enumerate(contents.sum(axis=1)):
        odds = np.cumsum(np.where(room >= size / 2, room, 0), axis=1)
        drawn = (odds > draws.uniform(DRAWS)[:, None] * odds[:, -1:]).argmax(axis=1)
        choices[:, unit] = np.where(odds[:, -1] > 0, drawn, room.argmax(axis=1))
        room[np.arange(DRAWS), choices[:, unit]] -= size

    # Chi-squared of the sizes, less the room that small units will fill, and of each part's mix.
    spare = np.maximum(room, 0)
    fillable = (rows - contents.sum()) / np.maximum(spare.sum(axis=1, keepdims=True), 1)
    misfit = SIZE_WEIGHT * ((room - spare * fillable) ** 2 / (shares * rows)).sum(axis=1)
    mix = contents.sum(axis=0) / max(contents.sum(), 1)
    for part, share in enumerate(shares):
        held = (choices == part) @ contents
        skew = held - held.sum(axis=1, keepdims=True) * mix
        misfit += (skew**2 / (share * np.maximum(stratum_sizes, 1))).sum(axis=1)
    # Rounded, so that the last bits of a sum cannot break a tie.
    best: Ints = choices[misfit.round(6).argmin()]
    return best


def _main_stratum(units: Ints, strata: Ints, sizes: Ints, stratum_sizes: Ints) -> Ints:
    """Return for each unit the stratum of which it holds the largest share."""
    main = np.empty(len(sizes), np.int64)
    main[units] = strata
    shared = sizes[units] > 1
    cells, counts = np.unique(
        units[shared] * len(stratum_sizes) + strata[shared], return_counts=True
    )
    unit, stratum = np.divmod(cells, len(stratum_sizes))
    order = np.lexsort((-counts / stratum_sizes[stratum], unit))
    best = order[np.diff(unit[order], prepend=-1) > 0]
    main[unit[best]] = stratum[best]
    return main


def _fill(sizes: Ints, strata: Ints, held: Floats, shares: Floats) -> Ints:
    """Cut each stratum's shuffled small units into one run a part, given what the parts hold.

    Runs, and not every tenth unit: that pattern would tell test labels to whoever knows the seed.
    """
    mass = np.bincount(strata, sizes, held.shape[1])
    lack = np.maximum(np.outer(shares, mass + held.sum(axis=0)) - held, 1e-9)
    quotas = lack / lack.sum(axis=0) * mass
    # What the quotas, and then each rounding, leave owing is spread over the strata still to come.
    owed = shares * (mass.sum() + held.sum()) - held.sum(axis=1) - quotas.sum(axis=1)
    to_come = mass.sum()

    parts = np.empty(len(sizes), np.int64)
    by_stratum = np.argsort(strata.astype(np.uint16), kind="stable")
    members = np.split(by_stratum, np.cumsum(np.bincount(strata, minlength=len(mass)))[:-1])
    for stratum in np.argsort(mass, kind="stable")[np.count_nonzero(mass == 0) :]:
        run = sizes[members[stratum]]
        quota = np.maximum(quotas[:, stratum] + owed * mass[stratum] / to_come, 0)
        ends = (np.cumsum(quota) / quota.sum() * mass[stratum]).round(6)
        placed = np.searchsorted(ends[:-1], np.cumsum(run) - run / 2)
        parts[members[stratum]] = placed
        owed += quotas[:, stratum] - np.bincount(placed, run, len(shares))
        to_come -= mass[stratum]
    return parts


def _give_each_part_a_unit(parts: Ints, sizes: Ints, shuffled: Ints, count: int) -> None:
    for empty in np.flatnonzero(np.bincount(parts, minlength=count) == 0):
        spare = shuffled[np.bincount(parts)[parts[shuffled]] > 1]
        if len(spare):
            parts[spare[sizes[spare].argmin()]] = empty
