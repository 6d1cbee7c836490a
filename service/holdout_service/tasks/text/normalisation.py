"""What is done to answers and references before they are compared."""

from enum import StrEnum
from typing import Any

import polars as pl


class Normalisation(StrEnum):
    NONE = "none"
    LOWERCASE = "lowercase"
    SQUAD = "squad"  # lower case, without punctuation, articles or repeated spaces
    STANDARD = "standard"  # for token_f1 alone: SQuAD's, but numbers keep their value


# The marks that give a number its value, and the private characters that stand in for them.
_POINT, _SIGN, _BETWEEN = "\ue000", "\ue001", "\ue002"
_MARKS = (
    (r"(^|[^\pL.)])\.(\d)", _POINT),
    (r"(\d),(\d\d?|\d{4,})\b", _POINT),
    (rf"(^|[^\w-])[-−]\p{{Sc}}?([\d{_POINT}])", _SIGN),
    (r"(\d)[-/:](\d)", _BETWEEN),
)


def with_numbers_guarded(text: Any) -> Any:
    """Return texts, as a Series or an expression, in which SQuAD cannot make −15 equal 1.5."""
    for pattern, mark in _MARKS:
        text = text.str.replace_all(pattern, f"${{1}}{mark}${{2}}")
    return text


def normalised(texts: pl.Series, normalisation: str | None) -> pl.Series:
    """Return answers, or lists of references, under a normalisation."""
    if normalisation not in (Normalisation.LOWERCASE, Normalisation.SQUAD):
        return texts
    listed = texts.dtype == pl.List
    text = (pl.element() if listed else pl.first()).str.to_lowercase()
    if normalisation == Normalisation.SQUAD:
        text = text.str.replace_all("[[:punct:]]", "").str.replace_all(r"\b(a|an|the)\b", " ")
        text = text.str.replace_all(r"\s+", " ").str.strip_chars()
    return texts.list.eval(text) if listed else texts.to_frame().select(text).to_series()
