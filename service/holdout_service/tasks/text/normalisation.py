"""What is done to answers and references before they are compared."""

from enum import StrEnum

import polars as pl


class Normalisation(StrEnum):
    NONE = "none"
    LOWERCASE = "lowercase"
    SQUAD = "squad"  # lower case, without punctuation, articles or repeated spaces
    STANDARD = "standard"  # SQuAD's for token_f1, and none for any other metric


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
