"""Making a model's cross-validation keep to the test set's folds, groups and times."""

import re
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.describe.estimators import is_search
from holdout._models.estimators.steps import steps_of
from holdout._models.folds import Folds
from holdout._models.libraries import is_a

_DEFAULT_FOLDS = 5
_UNITS = {"h": "hours", "d": "days", "w": "weeks", "mo": "months", "y": "years"}


def set_folds(model: Any, info: Json, rows: Any, targets: Any, folds: Folds | None) -> None:
    """Set `cv` on an unfitted model, or on its steps, where they will be given all of `rows`."""
    for step in steps_of(model):
        if hasattr(step, "fit_resample"):
            return
        set_folds(step, info, rows, targets, folds)
    if "cv" in getattr(model, "__dict__", ()) and _takes_folds(model, info):
        model.cv = _folds_for(model.cv, info, rows, targets, folds)


def _takes_folds(model: Any, info: Json) -> bool:
    if is_search(model) or is_a(model, "sklearn.preprocessing", "TargetEncoder"):
        return is_search(model)
    # These predict every row from the others, and no fold by time holds the earliest rows.
    needs_all_rows = hasattr(model, "final_estimator") or hasattr(model, "ensemble")
    return not needs_all_rows if info["columns"]["time"] else bool(info["columns"]["group"])


def _folds_for(cv: Any, info: Json, rows: Any, targets: Any, folds: Folds | None) -> Any:
    from sklearn import model_selection

    group, time = info["columns"]["group"], info["columns"]["time"]
    groups = _group_codes(rows[group]) if group in rows else None
    if isinstance(cv, model_selection.TimeSeriesSplit) and time in rows:
        order = _times(rows[time]).to_numpy().argsort(kind="stable")  # The rows need not be sorted.
        return [(order[early], order[late]) for early, late in cv.split(order)]
    if "Group" in type(cv).__name__ and groups is not None:
        return list(cv.split(rows, targets, groups))
    if not (cv is None or isinstance(cv, int)):
        return cv
    if folds is not None and cv in (None, folds.get_n_splits()):
        return folds
    count = cv or _DEFAULT_FOLDS
    if time in rows:
        return _by_time(_times(rows[time]), groups, count, info["split"]["rule"]["gap"])
    if groups is None:
        return cv
    has_classes = info["value_type"] == "class"
    kind = model_selection.StratifiedGroupKFold if has_classes else model_selection.GroupKFold
    return list(kind(count).split(rows, targets, groups))


def _group_codes(column: Any) -> Any:
    """Number the groups as the split did: ignoring case, and a row without one by itself."""
    import numpy as np

    codes = column.astype(str).str.strip().str.casefold().factorize()[0]
    return np.where(column.isna(), -1 - np.arange(len(column)), codes)


def _times(column: Any) -> Any:
    import pandas as pd

    if column.dtype.kind in "iufM":
        return column
    try:
        return pd.to_datetime(column, format="ISO8601", utc=True)
    except ValueError:
        raise _needs_folds(f"its times, in {column.name!r}, are not in ISO 8601") from None


def _by_time(times: Any, groups: Any, count: int, gap: Any) -> Folds:
    """Return `count` folds that each train on earlier rows, keeping groups whole and the gap."""
    import pandas as pd

    blocks = ((times.rank(method="min") - 1) * (count + 1) // len(times)).astype(int)
    if blocks.nunique() <= count:
        raise _needs_folds(f"its training rows have too few distinct times for {count} folds")
    is_kept = pd.Series(True, times.index)
    if groups is not None:
        is_kept &= blocks == blocks.groupby(groups).transform("min")
    if gap:
        length = _gap(str(gap), times)
        for start in times.groupby(blocks).min()[1:]:
            is_kept &= ~times.between(start - length, start, inclusive="left")
    return Folds([block - 1 if kept else None for block, kept in zip(blocks, is_kept, strict=True)])


def _gap(gap: str, times: Any) -> Any:
    import pandas as pd

    if times.dtype.kind == "M" and (match := re.fullmatch(r"(\d+) ?(h|d|w|mo|y)", gap)):
        return pd.DateOffset(**{_UNITS[match[2]]: int(match[1])})
    if times.dtype.kind != "M" and re.fullmatch(r"\d+(\.\d+)?", gap):
        return float(gap)
    raise _needs_folds(f"its gap, {gap}, is not in the units of its times")


def _needs_folds(reason: str) -> InvalidPipeline:
    return InvalidPipeline(
        f"The model needs folds by time. The set has no such folds, and {reason}. Have it split "
        "with folds=, and leave cv= at None; or pass cv= a list of your own folds."
    )
