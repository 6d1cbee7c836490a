"""Giving downloaded columns the types that they had when the model was fitted."""

from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._models.libraries import is_a


def like_training(frame: Any, x: Any) -> Any:
    """Convert a pandas `frame` to the library and the dtypes of the training frame `x`."""
    if is_a(x, "polars", "DataFrame"):
        return _like_polars(frame, x)

    x = x.rename(columns=str)
    trained, converted = dict(x.dtypes), frame.copy()
    for name, served in frame.dtypes.items():
        if name not in trained or (served.kind == "f" and served == trained[name]):
            continue  # Most columns of a wide table.
        try:
            converted[name] = _cast_like(frame[name], x[name])
        except (ValueError, TypeError):
            raise InvalidPipeline(
                f"The column {name!r} is {trained[name]} in train, and the vault's values "
                f"({served}) do not convert to that. Convert it in a step of the pipeline, "
                "and pass train as it was before."
            ) from None
    return converted


def feature_matrix(frame: Any, dtype: Any = None) -> Any:
    """Return the frame as an array, as `to_numpy` would if no column were nullable."""
    import numpy as np

    if frame.shape[1] == 1 and isinstance(frame.iat[0, 0], list | np.ndarray):
        array = np.stack(frame.iloc[:, 0].tolist())
    elif all(kind.kind in "biuf" for kind in frame.dtypes):
        is_whole = not frame.isna().any(axis=None) and all(k.kind != "f" for k in frame.dtypes)
        array = frame.to_numpy(np.int64) if is_whole else frame.to_numpy(float, na_value=np.nan)
    else:
        return frame.astype(object).where(frame.notna(), np.nan).to_numpy()
    return array.astype(dtype) if is_a(dtype, "numpy", "dtype") and dtype.kind == "f" else array


def _like_polars(frame: Any, x: Any) -> Any:
    import polars as pl

    known = x.select(name for name in frame if name in x.columns)
    by_pandas = like_training(frame, known.to_pandas())
    converted = pl.from_pandas(by_pandas)
    for name, dtype in known.schema.items():
        if dtype == pl.Enum:
            dtype = pl.Enum(list(by_pandas[name].cat.categories))
        cast = converted[name].cast(dtype, strict=False)
        if not dtype.is_integer() or cast.eq_missing(converted[name]).all():
            converted = converted.with_columns(cast)
    return converted


def _cast_like(served: Any, trained: Any) -> Any:
    import numpy as np
    import pandas as pd

    dtype = trained.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = _cast_like(served, dtype.categories.to_series())
        # New categories go last, so that the known ones keep the codes that the model learned.
        unseen = [value for value in values.dropna().unique() if value not in dtype.categories]
        categories = dtype.categories.append(pd.Index(unseen, dtype=dtype.categories.dtype))
        return values.astype(pd.CategoricalDtype(categories, dtype.ordered))
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        times = served if served.dtype.kind == "M" else _parsed_times(served, zone)
        if times.dt.tz is None:
            return times.dt.tz_localize(zone).astype(dtype)
        return times.dt.tz_convert(zone).astype(dtype)
    if dtype.kind in "biuf":
        return _cast_numbers(served, dtype)

    inferred = pd.api.types.infer_dtype(trained)
    if inferred == "date":
        served = pd.to_datetime(served).dt.date
    elif inferred == "string" and served.dtype.kind != "O":
        served = served.astype(object).map(str, na_action="ignore")
    if dtype != np.dtype(object):
        return served.astype(dtype)
    # To an imputer, None is not NaN.
    missing = next(iter(trained[trained.isna()]), np.nan)
    return served.astype(object).where(served.notna(), missing)


def _parsed_times(served: Any, zone: Any) -> Any:
    import pandas as pd

    # Only ISO 8601 is sure to be read as the training rows were: 01/02 may be either month.
    has_offsets = bool(zone) and served.str.contains(r"(?:Z|:\d\d[+-]\d\d:?\d\d)$").any()
    return pd.to_datetime(served.astype("string"), format="ISO8601", utc=bool(has_offsets))


def _cast_numbers(served: Any, dtype: Any) -> Any:
    import numpy as np
    import pandas as pd

    numbers = served if served.dtype.kind in "biuf" else pd.to_numeric(served)
    if dtype.kind == "f":
        return numbers.astype(dtype)
    # A gap, a fraction or a larger number that the training rows lacked must not be cut to fit.
    if isinstance(dtype, np.dtype) and numbers.hasnans:
        return numbers.astype(float)
    if numbers.dtype.kind == "f" and (numbers.dropna() % 1 != 0).any():
        return numbers
    narrowed = numbers.astype(dtype)
    return narrowed if (narrowed == numbers).all() else numbers
