"""Checking that a model was fitted on its inputs as it now gets them: unscaled, in this order."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.checks.matrices import sample
from holdout.protocol.classes import class_key
from holdout.protocol.wording import listing

_MOST_COLUMNS_MATCHED = 100
_MOST_COLUMNS_SWAPPED = 16
_ROWS_COMPARED = 2000
_FEWEST_ROWS = 20
_LEAST_GAIN = 0.03  # in the share of wrong classes, or in the mean error of a rank from 0 to 1


def require_unscaled(train: Any, parts: list[Any], scored: Any, id_columns: list[str]) -> None:
    """Refuse a `train` that is a rescaled copy of the set's rows.

    `train` has the model's columns, and `parts` are the split's tables that it may come from.
    """
    names = [name for name in train if name not in id_columns and train[name].dtype.kind in "iuf"]
    changed = [
        name
        for raw, given, by_rank in _aligned(train, parts, names, id_columns)
        for name in names
        if raw[name].dtype.kind in "iuf"
        and _is_rescaled(_floats(raw[name]), _floats(given[name]), by_rank)
    ]
    given, raw = (sample(rows, _ROWS_COMPARED) for rows in (train, (*parts, scored)[0]))
    changed = changed or _standardised(given[names], raw, may_drift=not parts)
    if changed := list(dict.fromkeys(changed)):
        raise InvalidPipeline(
            f"In train, {listing(map(repr, changed), most=5)} had been rescaled, and the model "
            "would be given the test set's raw values, so its score would be wrong. Put the "
            "scaling in a Pipeline with the model, and evaluate that with fit=True.",
            cause="rescaled_inputs",
        )


def _aligned(
    train: Any, parts: list[Any], names: list[str], ids: list[str]
) -> Iterator[tuple[Any, Any, bool]]:
    """Yield samples of raw and of training rows in pairs, and whether only ranks pair them."""
    if parts and ids and set(ids) <= set(train):
        given = sample(train, _ROWS_COMPARED)
        places = _ids(parts[-1], ids).get_indexer_for(_ids(given, ids))
        if len(places) == len(given):  # or an id recurs
            yield parts[-1].iloc[places[places >= 0]], given[places >= 0], False
        return
    for part in parts:
        if len(part) == len(train):
            yield sample(part, _ROWS_COMPARED), sample(train, _ROWS_COMPARED), False
            raw, given = (rows[names].apply(_sorted) for rows in (part, train))
            yield sample(raw, _ROWS_COMPARED), sample(given, _ROWS_COMPARED), True


def _sorted(column: Any) -> Any:
    return column.sort_values(ignore_index=True)


def _ids(rows: Any, ids: list[str]) -> Any:
    import pandas as pd

    return (
        pd.Index(rows[ids[0]].astype(str))
        if len(ids) == 1
        else rows[ids].astype(str).set_index(ids).index
    )


def _is_rescaled(raw: Any, given: Any, by_rank: bool) -> bool:
    """Whether `given` is a monotonic function of `raw`. Noise and rounding do not count."""
    import numpy as np

    known = np.isfinite(raw) & np.isfinite(given)
    raw, given = raw[known], given[known]
    if len(raw) < 5 or not raw.std() or not given.std():
        return False
    shift = np.abs(raw - given).mean()
    if shift <= 1e-4 * raw.std() + 1e-6 * np.abs(raw).mean():
        return False
    if abs(np.corrcoef(raw, given)[0, 1]) > 1 - 1e-9:
        return True
    order = np.argsort(raw, kind="stable")
    steps, moves = np.diff(raw[order]), np.diff(given[order])
    is_one_to_one = not moves[steps == 0].any() and (moves[steps > 0] != 0).mean() > 0.9
    is_monotonic = (moves >= 0).all() or (moves <= 0).all()
    is_clipped = np.isclose(raw, given).mean() > 0.9
    return (
        not by_rank
        and is_one_to_one
        and is_monotonic
        and not is_clipped
        and bool(shift > 0.1 * raw.std())
    )


def _standardised(train: Any, raw: Any, *, may_drift: bool) -> list[str]:
    """Return the columns that are on a unit scale in `train`, if most are far from it in `raw`."""
    import numpy as np

    if min(len(train), len(raw)) < _FEWEST_ROWS:
        return []
    varied = [n for n in train if raw[n].dtype.kind in "iuf" and train[n].nunique() >= 10]
    shifted = []
    for name in varied:
        given, served = (np.sort(_floats(rows[name].dropna())) for rows in (train, raw))
        is_standard = abs(given.mean()) < 0.5 and 0.5 < given.std() < 2
        if not (is_standard or np.abs(given).max() < 1.001) or not len(served):
            return []
        if may_drift:
            low, middle, high = np.quantile(served, [0.16, 0.5, 0.84])
            spread = (high - low) / 2 / given.std()
            is_shifted = abs(middle - given.mean()) > 5 * given.std() or not 0.05 < spread < 4
        else:
            is_shifted = _ks_distance(given, served) > 0.5
        if is_shifted:
            shifted.append(name)
    # One column alone may follow the time.
    return shifted if len(shifted) >= 2 and 2 * len(shifted) > len(varied) else []


def require_matched_order(train: Any, reference: Any, *, are_same_rows: bool) -> None:
    """Refuse an array, under guessed column names, whose values match other columns better."""
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    names = list(train)
    are_numbers = all(
        rows[name].dtype.kind in "biuf" for rows in (train, reference) for name in names
    )
    if not are_numbers or len(names) > _MOST_COLUMNS_MATCHED or len(reference) < _FEWEST_ROWS:
        return
    given, raw = (
        [np.sort(_floats(rows[name]).astype("f4")) for name in names] for rows in (train, reference)
    )
    if not any(map(_ks_distance, given, raw)):
        return
    given, raw = (
        [column[:: max(1, len(column) // _ROWS_COMPARED)] for column in side]
        for side in (given, raw)
    )
    distances = np.array([[_ks_distance(column, other) for other in raw] for column in given])
    _, best = linear_sum_assignment(distances - 1e-9 * np.eye(len(names)))
    matched = distances[range(len(names)), best]
    gains = distances.diagonal() - matched
    is_exact = are_same_rows and not matched.any() and gains.any()
    if is_exact or (gains[matched < 0.3] > 0.5).sum() >= 2:
        raise _other_order(names, [names[n] for n in best], "its training rows hold them as")


def _ks_distance(one: Any, other: Any) -> float:
    """Return the Kolmogorov-Smirnov distance between two sorted columns."""
    import numpy as np

    cuts = np.concatenate([one, other])
    shares = [np.searchsorted(column, cuts, "right") / len(column) for column in (one, other)]
    return float(np.abs(shares[0] - shares[1]).max())


def require_fitting_order(inputs: Any, targets: Any, predict: Callable[[Any], Any]) -> None:
    """Refuse a model, fitted on an array, that predicts far better from another column order."""
    import numpy as np
    import pandas as pd

    names = list(inputs)
    if len(inputs) < 50 or not all(inputs[name].dtype.kind in "biuf" for name in names):
        return
    is_number = targets.dtype.kind == "f" or targets.nunique() > 50
    if targets.isna().any() or (is_number and targets.dtype.kind not in "iuf"):
        return

    def errors(order: list[str]) -> Any:
        """Return each row's error. Neither a bias nor weighted classes count as a poor fit."""
        predicted = pd.Series(np.ravel(predict(inputs[order].set_axis(names, axis=1))))
        if is_number:
            return np.abs(predicted.rank(pct=True) - targets.rank(pct=True).to_numpy()).to_numpy()
        is_wrong = predicted.map(class_of).to_numpy() != targets.map(class_of).to_numpy()
        return is_wrong * weights

    def class_of(label: Any) -> Any:
        return class_key(str(label).strip())

    shares = targets.map(targets.value_counts(normalize=True)).to_numpy(float)
    weights = 1 / shares / targets.nunique()
    first = errors(names)
    order, least = names, first
    for _ in range(3):
        if least.mean() <= _LEAST_GAIN:
            break
        tried = [(errors(other), other) for other in _rearranged(order)]
        found, other = min(tried, key=lambda pair: pair[0].mean(), default=(least, order))
        if found.mean() > 0.9 * least.mean():
            break
        order, least = other, found
    gain = first - least
    if gain.mean() > max(first.mean() / 4, 4 * gain.std() / len(gain) ** 0.5, _LEAST_GAIN):
        raise _other_order(names, order, "it fits the training rows far better with")


def _rearranged(names: list[str]) -> Iterator[list[str]]:
    yield from (sorted(names), names[::-1])
    if len(names) <= _MOST_COLUMNS_SWAPPED:
        for one, other in combinations(names, 2):
            yield [{one: other, other: one}.get(name, name) for name in names]


def _other_order(names: list[str], better: list[str], why: str) -> InvalidPipeline:
    return InvalidPipeline(
        f"The model was fitted on an array, whose columns were taken as {names}, but {why} "
        f"{better}. Name their order in features=, or fit it on a frame.",
        cause="column_order",
    )


def _floats(column: Any) -> Any:
    import numpy as np

    return column.to_numpy(float, na_value=np.nan)
