"""Which of a test set's input columns a model takes, and in what form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from holdout._client.errors import InvalidPipeline
from holdout._client.replies import Json
from holdout._models.describe.code import is_own
from holdout._models.estimators.dtypes import feature_matrix, like_training
from holdout._models.estimators.steps import first_step
from holdout._models.estimators.training import Training, as_pandas
from holdout._models.libraries import is_a
from holdout.protocol.wording import listing

_NUMERIC = ("integer", "number", "boolean")
# What CatBoost and LightGBM call the columns of an array.
_PLACEHOLDERS = ("{}", "Column_{}")


class Form(Enum):
    FRAME = auto()
    COLUMN = auto()
    ARRAY = auto()


@dataclass(frozen=True)
class Features:
    names: list[str]
    form: Form
    training: Training
    are_all: bool
    """They are all the inputs but the ids, so the pipeline need not list them."""
    absent: list[str] = field(default_factory=list)
    """A ColumnTransformer was fitted with these too, which the inputs lack. It may drop them."""

    @classmethod
    def of(
        cls,
        model: Any,
        info: Json,
        available: dict[str, str],
        training: Training,
        chosen: str | Sequence[str] | None,
    ) -> "Features":
        hidden = {*info["columns"]["id"], *info["columns"]["target"]}
        default = [n for n in training.columns or available if n in available and n not in hidden]
        fitted = _fitted_names(model, available)
        first = first_step(model)
        # A vectorizer takes one column. Given a frame, it would read the header as the documents.
        takes_column = hasattr(first, "build_analyzer") or training.is_column
        absent = []

        if isinstance(chosen, str):
            names, form = [chosen], Form.FRAME if fitted else Form.COLUMN
        elif chosen is not None:
            names = list(map(str, chosen))
            form = Form.COLUMN if takes_column and len(names) == 1 else _form(model, fitted)
        elif fitted:
            if is_a(first, "sklearn.compose", "ColumnTransformer"):
                absent = [name for name in fitted if name not in available]
            names, form = [name for name in fitted if name not in absent], Form.FRAME
        elif takes_column:
            names, form = [_text_column(info, default, available, training)], Form.COLUMN
        else:
            names, form = _array_columns(model, info, default, available), _form(model, fitted)

        if missing := [name for name in names if name not in available]:
            raise _missing_features(missing, available, info)
        return cls(names, form, training, names == default, absent)

    def take(self, rows: Any) -> Any:
        """Return the model's input for `rows`, in the form and the dtypes of its training data."""
        frame, x = rows[self.names].copy(), self.training.x  # A step may work in place.
        if self.training.columns is not None:
            frame = like_training(frame, x)
        if self.form is Form.COLUMN:
            column = frame[self.names[0]]
            # The vault holds an empty text as a missing one, which no vectorizer takes.
            is_text = is_a(column, "pandas", "Series") and column.dtype.kind == "O"
            return column.astype(object).fillna("") if is_text else column
        if self.form is Form.ARRAY:
            dtype = None if self.training.columns is not None else getattr(x, "dtype", None)
            return feature_matrix(as_pandas(frame), dtype)
        return frame

    def summary(self) -> str:
        given = f"It was given {_quoted(self.names)}."
        if not self.absent:
            return given
        return f"{given} It was also fitted with {_quoted(self.absent)}, which the inputs lack."


def _fitted_names(model: Any, available: dict[str, str]) -> list[str]:
    """Return the input columns that the model was fitted on, or [] if that was an array."""
    names = list(map(str, _stored_names(model)))
    for placeholder in _PLACEHOLDERS:
        if names == [placeholder.format(n) for n in range(len(names))]:
            return names if set(names) <= set(available) else []
    # LightGBM remembers "monthly fee" as "monthly_fee".
    spellings = {name.replace(" ", "_"): name for name in available}
    return [name if name in available else spellings.get(name, name) for name in names]


def _stored_names(model: Any) -> Any:
    # A Pipeline or a search passes on only the attribute that scikit-learn knows.
    first = first_step(model)
    if hasattr(model, "feature_names_in_") or (first is not model and is_own(type(model))):
        return getattr(model, "feature_names_in_", ())
    if is_a(first, "catboost", "CatBoost"):
        return first.feature_names_ or ()
    return getattr(first, "feature_name_", ()) if is_a(first, "lightgbm", "LGBMModel") else ()


def _form(model: Any, fitted: list[str]) -> Form:
    return Form.ARRAY if not fitted and hasattr(model, "n_features_in_") else Form.FRAME


def _text_column(
    info: Json, default: list[str], available: dict[str, str], training: Training
) -> str:
    texts = default if training.is_column else []
    texts = texts or [name for name in default or available if available[name] == "text"]
    if info["columns"]["text"] in texts:
        return str(info["columns"]["text"])
    if len(texts) != 1:
        raise InvalidPipeline(
            f"The model takes one column of text, and the inputs offer {_quoted(texts)}. "
            'Say which, as in features="text".'
        )
    return texts[0]


def _array_columns(
    model: Any, info: Json, default: list[str], available: dict[str, str]
) -> list[str]:
    """Choose the columns for a model that was fitted on an array, and knows only their number."""
    width = getattr(model, "n_features_in_", None)
    if width is None or [available[name] for name in default] == ["other"]:
        return default  # The one column may hold a vector in each row.
    plain = [n for n in default if n not in (info["columns"]["group"], info["columns"]["time"])]
    for names in (default, plain, [name for name in plain if available[name] in _NUMERIC]):
        if len(names) == width:
            return names
    raise InvalidPipeline(
        f"The model was fitted on an array of {width:,} column(s), and the inputs have "
        f"{len(default):,}: {_quoted(default)}. List its columns in order, in features=. If the "
        "array came out of a transform, put that in a Pipeline with the model.",
        cause="feature_count",
    )


def _missing_features(missing: list[str], available: dict[str, str], info: Json) -> InvalidPipeline:
    if targets := [name for name in missing if name in info["columns"]["target"]]:
        return InvalidPipeline(
            f"The model was fitted with the target, {_quoted(targets)}, among its features. "
            "Drop it, and fit again.",
            cause="target_as_feature",
        )
    return InvalidPipeline(
        f"The model needs {_quoted(missing)}, and the inputs have only {_quoted(list(available))}. "
        "Fit it on those, and derive any other feature in a step of its pipeline.",
        cause="missing_features",
    )


def _quoted(names: Sequence[str]) -> str:
    return listing(map(repr, names), most=12) or "none"
