"""The rules that pick an answer out of a text.

A set names its rule, version and all, so a rule never changes: add one with the next number.
"""

from enum import StrEnum
from fractions import Fraction
from typing import Any, TypeVar

import polars as pl

from holdout_service.tasks.text.normalisation import normalised

LETTERS = "ABCDEFGHIJ"
_Cells = TypeVar("_Cells", pl.Series, pl.Expr)


class Rule(StrEnum):
    NUMBER = "last_number_v1"
    CHOICE = "choice_v1"
    WHOLE = "whole_v1"


SOUGHT = {Rule.NUMBER: "number", Rule.CHOICE: "letter from A to J", Rule.WHOLE: "text"}
_NEWEST = {
    "number": Rule.NUMBER,
    "last_number": Rule.NUMBER,
    "choice": Rule.CHOICE,
    "whole": Rule.WHOLE,
}

_NUMBER = (
    r"-?(?:\d+/\d+\b|\d{1,3}(?:,\d{3})+\b(?:\.\d+)?|(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d\d?\b)?)"
)
_RESPELLINGS = (
    (r"[−–]", "-"),
    (r"(\pL\}?)\^\{?[23]\b", "${1}"),  # a unit's power
    (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", "${1}/${2}"),
    (r"(\d)(?:\{,\}|,?\\[,!]|[\x{202f}\x{2009}])(\d{3})", "${1},${2}"),
    (r"([\w)%-])-", "${1} "),  # a subtraction, a range or a hyphen, and no sign
    (r"-\\?\p{Sc}", "-"),
    (r"([\pL.)])\.(\d)", "${1} ${2}"),  # a full stop, and no decimal point
)
_LONGEST_NUMBER = 100
# A lone number as a spreadsheet may save it, in the spellings that have one reading.
_SPREADSHEETS = (
    r"^-?(?:\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:[\p{Zs}'’]\d{3})+(?:[.,]\d+)?)$"
)
# A terminal's codes, and the special tokens that a decoder was not told to skip.
_NO_TEXT = r"\x1b\[[0-?]*[@-~]|<[|｜][^<>\s]{1,60}[|｜]>|<(?:/?s|pad|eos|end_of_turn|extra_id_\d+)>"

_WRAPPING = r"[\s*_$(\[{\"'`:]|\\(?:text|textbf|mathrm|boxed)\b"
# Before a word, A and I are words too.
_LETTER = r"[B-HJ]\b|[AI](?:[^\w\s'’]| *(?:\n|$)| +(?:[^\w\s]|(?:because|since|as|and|is)\b))"
_STATEMENT = (
    r"(?:(?i:\b(?:answer|(?:correct|right|best) (?:option|choice))\b[\s*_\"']*"
    rf"(?:is\b|would be\b|[:=>])(?:{_WRAPPING})*(?:option|choice)?)|\\boxed)"
    rf"(?:{_WRAPPING})*(?P<letter>{_LETTER}|[a-j](?:[)\]]|\.?\s*$))"
)
_THOUGHTS = r"(?s)^.*</think>\s*"
_ALONE = r"^\W*(?i:option\W+)?([A-Ja-j])\W*$"
_FIRST = r"^[\s*]*\(?([A-J])(?:\)|[.:*]+\s|\n)"


def newest_rule(name: Any) -> Any:
    """Return the rule that a name without a version stands for."""
    return _NEWEST.get(name.strip().lower(), name) if isinstance(name, str) else name


def answers_in(texts: pl.Series, rule: str, normalisation: str | None = None) -> pl.Series:
    """Return each text's answer, spelled so that equal answers are equal, or null for none."""
    if rule == Rule.NUMBER:
        return last_numbers(texts)
    if rule == Rule.CHOICE:
        return choices(texts)
    return normalised(texts, normalisation).str.strip_chars().replace("", None)


def references_in(texts: pl.Series, rule: str, normalisation: str | None = None) -> pl.Series:
    """Return the same for references, where a choice may also be its index from 0."""
    if rule == Rule.CHOICE:
        texts = as_letters(texts)
    return answers_in(texts, rule, normalisation)


def as_letters(indexes: _Cells) -> _Cells:
    return indexes.replace({str(index): letter for index, letter in enumerate(LETTERS)})


def last_numbers(texts: pl.Series) -> pl.Series:
    """Return the last number of each text, as an exact fraction.

    >>> last_numbers(pl.Series(["So $1,200.", "29.00", "16-3", "x = -1.5", "none"])).to_list()
    ['1200', '29', '3', '-3/2', None]
    """
    texts = texts.str.replace_all(_NO_TEXT, " ").str.strip_chars()
    if (is_lone := texts.str.contains(_SPREADSHEETS).fill_null(False)).any():
        digits = texts.str.replace_all(r"[.,](\d+)$", "_${1}").str.replace_all(r"[^-\d_]", "")
        texts = digits.str.replace("_", ".").zip_with(is_lone, texts)
    for pattern, replacement in _RESPELLINGS:
        texts = texts.str.replace_all(pattern, replacement)
    found = texts.str.extract_all(_NUMBER).list.last()
    exact = {number: _exact(number) for number in found.drop_nulls().unique()}
    return found.replace_strict(exact, default=None, return_dtype=pl.String)


def _exact(number: str) -> str | None:
    try:
        return str(Fraction(number.replace(",", ""))) if len(number) <= _LONGEST_NUMBER else None
    except (ValueError, ZeroDivisionError):
        return None


def choices(texts: pl.Series) -> pl.Series:
    """Return the letter that each text chooses.

    That is the last one that it calls the answer; else a letter that stands alone or first; else
    the only one in brackets.

    >>> choices(pl.Series(["Not (A). The answer is B", "c", "D) Paris", "(A) or (B)"])).to_list()
    ['B', 'C', 'D', None]
    """
    text, texts = pl.first(), texts.str.replace(_THOUGHTS, "").str.replace_all(_NO_TEXT, " ")
    stated = text.str.extract_all(_STATEMENT).list.last().str.extract(_STATEMENT).str.head(1)
    bracketed = text.str.extract_all(r"\([A-J]\)").list.unique()
    is_plain = bracketed.list.len() < 2
    letter = pl.coalesce(
        stated,
        text.str.extract(_ALONE),
        pl.when(is_plain).then(text.str.extract(_FIRST)),
        pl.when(is_plain).then(bracketed.list.first().str.slice(1, 1)),
    )
    return texts.to_frame().select(letter.str.to_uppercase()).to_series()
