"""Numbers that were rounded or rescaled on one side, brought to agree with the other's."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from holdout_service.lazy import spatial
from holdout_service.splits.arrays import Floats, Ints
from holdout_service.splits.train_leaks.copies import FEW_VALUES

MOST_DECIMALS = 8
# A rescaling is looked for in this many columns, by this many of the set's rows.
MOST_COLUMNS = 32
PROBES = 256
# It is believed once this many rows follow it, to within this share of each column's spread.
FEWEST_PAIRS = 8
TOLERANCE = 2e-3
_CELLS_AT_ONCE = 2**17

Rounding = Callable[[Floats], Floats]


def rounded_alike(pairs: list[tuple[Floats, Floats]]) -> list[tuple[Floats, Floats]]:
    """Each pair of columns, with the finer one rounded as the coarser one was.

    >>> rounded_alike([(np.array([0.12, 3.0]), np.array([0.1234, 2.9987]))])[0][1].tolist()
    [0.12, 3.0]
    """
    # At a half, numpy rounds the product and printf the exact value. One program wrote the file.
    attempts = [list(_rounded(pairs, exact)) for exact in (np.float64, np.longdouble)]
    best = max(attempts, key=lambda attempt: sum(agreeing for agreeing, _ in attempt))
    return [pair for _, pair in best]


def _rounded(
    pairs: list[tuple[Floats, Floats]], precision: type[np.floating]
) -> Iterator[tuple[int, tuple[Floats, Floats]]]:
    """Each pair under the rounding that gives it the most values in common, and how many."""
    step = max(1, _CELLS_AT_ONCE // sum(map(len, pairs[0]))) if pairs else 1
    for start in range(0, len(pairs), step):
        some = pairs[start : start + step]
        firsts, seconds = map(np.stack, zip(*some, strict=True))
        roundings = _roundings(firsts, seconds, precision), _roundings(seconds, firsts, precision)
        for (first, second), of_second, of_first in zip(some, *roundings, strict=True):
            choices = [(first, second)]
            choices += [(first, rounding(second)) for rounding in of_second]
            choices += [(rounding(first), second) for rounding in of_first]
            if len(choices) == 1:
                yield 0, choices[0]
                continue
            scored = [(len(np.intersect1d(_single(a), _single(b))), (a, b)) for a, b in choices]
            yield max(scored, key=lambda choice: choice[0])


def _roundings(coarse: Floats, fine: Floats, precision: type[np.floating]) -> list[list[Rounding]]:
    """For each column, the coarsest rounding of each kind that keeps `coarse` and changes `fine`.

    Both have shape (columns, rows).
    """
    digits = range(MOST_DECIMALS + 1)
    kinds: list[list[Rounding]] = [
        [partial(_to_decimals, decimals=count, precision=precision) for count in digits],
        [partial(_to_significant, digits=count) for count in digits[2:7]],
        [_to_half],
    ]
    found: list[list[Rounding]] = [[] for _ in coarse]
    for kind in kinds:
        unfitted = np.arange(len(coarse))
        for rounding in kind:
            fitting = _kept(rounding, coarse, unfitted)
            unfitted = np.setdiff1d(unfitted, fitting)
            for column in np.setdiff1d(fitting, _kept(rounding, fine, fitting)):
                found[column].append(rounding)
    return found


def _kept(rounding: Rounding, values: Floats, columns: Ints) -> Ints:
    """Return those of the columns that the rounding leaves as they are."""
    for rows in (slice(1), slice(20), slice(None)):
        some = values[columns, rows]
        after, before = _single(rounding(some)), _single(some)
        columns = columns[((after == before) | (np.isnan(after) & np.isnan(before))).all(axis=1)]
    return columns


def _to_decimals(values: Floats, decimals: int | Floats, precision: type[np.floating]) -> Floats:
    with np.errstate(all="ignore"):
        scale = precision(10) ** decimals
        return np.asarray(np.rint(values.astype(precision) * scale) / scale, np.float64)


def _to_significant(values: Floats, digits: int) -> Floats:
    magnitude = np.floor(np.log10(np.abs(np.where(values == 0, 1, values))))
    return _to_decimals(values, digits - 1 - magnitude, np.longdouble)


def _to_half(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float16).astype(np.float64)


def _single(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def scaled_back(train: list[Floats], known: list[Floats]) -> list[Floats] | None:
    """`train`'s columns in the units of `known`, if it holds rescaled copies of those rows.

    Standardising both sides brings a row close to its copy. The closest pairs then give each
    column's line, which is believed only if it fits them almost exactly.
    """
    varied = [
        at
        for at, sides in enumerate(zip(train, known, strict=True))
        if all(pl.Series(side[:1000]).n_unique() > FEW_VALUES for side in sides)
    ][:MOST_COLUMNS]
    if len(varied) < 3:
        return None
    ours, theirs = (_standardised([side[at] for at in varied]) for side in (train, known))
    probes = np.unique(np.linspace(0, len(theirs) - 1, PROBES).astype(np.int64))
    nearest, clearness = _nearest(theirs[probes], ours)
    order = np.argsort(clearness, kind="stable")
    for count in (len(order), 4 * FEWEST_PAIRS, 2 * FEWEST_PAIRS):
        chosen = order[:count]
        pairs = [(a[nearest[chosen]], b[probes[chosen]]) for a, b in zip(train, known, strict=True)]
        fits = np.logical_and.reduce([_follow(*pairs[at], _line(*pairs[at])) for at in varied])
        # Columns that count up together, as a trend and a date do, fit some line by themselves.
        following = np.unique(theirs[probes[chosen[fits]]], axis=0)
        if (
            len(following) < FEWEST_PAIRS
            or np.linalg.matrix_rank(following - following[0], 0.01) < 3
        ):
            continue
        pairs = [(x[fits], y[fits]) for x, y in pairs]
        if 2 * sum(_is_unchanged(*pairs[at]) for at in varied) >= len(varied):
            return None
        return _mapped(train, known, pairs, varied)
    return None


def _standardised(columns: list[Floats]) -> Floats:
    table = np.column_stack(columns)
    with np.errstate(all="ignore"):
        centred = table - np.nanmean(table, axis=0)
        return np.asarray(np.nan_to_num(centred / np.nanstd(table, axis=0), posinf=0, neginf=0))


def _nearest(probes: Floats, rows: Floats) -> tuple[Ints, Floats]:
    """Each probe's nearest row, and its squared distance for the probe's own squared length."""
    nearest, least = np.zeros(len(probes), np.int64), np.full(len(probes), np.inf)
    for start in range(0, len(rows), 4096):
        some = rows[start : start + 4096]
        distances = (some**2).sum(axis=1) - 2 * probes @ some.T
        closest = distances.min(axis=1)
        nearest = np.where(closest < least, start + distances.argmin(axis=1), nearest)
        least = np.minimum(least, closest)
    lengths = (probes**2).sum(axis=1)
    return nearest, (least + lengths) / (lengths + 1)


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    """The slope and intercept of y on x, by medians, so that wrong pairs do not move them."""
    is_known = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_known], y[is_known]
    left, right = np.nonzero(x[:64, None] < x[:64])
    slope = float(np.median((y[right] - y[left]) / (x[right] - x[left]))) if len(left) else 1.0
    return slope, float(np.median(y - slope * x)) if len(x) else 0.0


def _follow(x: Floats, y: Floats, line: tuple[float, float]) -> Floats:
    """Whether each pair is on the line. A missing value may have been filled in."""
    is_known = np.isfinite(y)
    spread = y[is_known].std() if is_known.any() else 0
    return np.asarray((np.abs(line[0] * x + line[1] - y) < TOLERANCE * spread) | ~is_known)


def _error(x: Floats, y: Floats, slope: float, intercept: float) -> float:
    return float(np.nanmax(np.abs(slope * x + intercept - y), initial=0))


def _is_unchanged(x: Floats, y: Floats) -> bool:
    return _error(x, y, 1, 0) <= 3 * _error(x, y, *_line(x, y)) + 1e-6 * float(np.nanstd(y))


def _mapped(
    train: list[Floats], known: list[Floats], pairs: list[tuple[Floats, Floats]], varied: list[int]
) -> list[Floats]:
    """Each column along its line. What then comes close to a known value becomes that."""
    moved, reach = zip(*map(_moved, train, known, pairs), strict=True)
    columns = list(map(_snapped, moved, known, reach))
    # In a dense column the closest value may be another row's, so whole rows come first.
    ours, theirs = (
        np.column_stack([side[at] / reach[at] for at in varied]) for side in (moved, known)
    )
    whole = np.flatnonzero(np.isfinite(ours).all(axis=1))
    complete = np.flatnonzero(np.isfinite(theirs).all(axis=1))
    targets, firsts = np.unique(theirs[complete], axis=0, return_index=True)
    distances, nearest = spatial.KDTree(targets).query(
        ours[whole], p=np.inf, distance_upper_bound=1
    )
    is_close = np.isfinite(distances)
    for at in varied:
        columns[at][whole[is_close]] = known[at][complete[firsts[nearest[is_close]]]]
    return columns


def _moved(values: Floats, known: Floats, pair: tuple[Floats, Floats]) -> tuple[Floats, float]:
    """`values` along the pair's line, and how far off they may then be."""
    x, y = pair
    if len(np.unique(x[np.isfinite(x) & np.isfinite(y)])) < 2:  # The pairs lack its rarer values.
        x, y = (np.array([np.nanmin(side), np.nanmax(side)]) for side in (values, known))
    (slope, intercept), spread = _line(x, y), float(np.nanstd(known)) or 1.0
    reach = np.clip(5 * _error(x, y, slope, intercept), 1e-5 * spread, TOLERANCE * spread)
    return slope * values + intercept, float(reach)


def _snapped(values: Floats, known: Floats, reach: float) -> Floats:
    targets = np.unique(known[np.isfinite(known)])
    closest = targets[np.searchsorted((targets[1:] + targets[:-1]) / 2, values)]
    return np.where(np.abs(closest - values) <= reach, closest, values)
