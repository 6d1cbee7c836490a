"""Class lists, and matching cells and column names to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from holdout.protocol.classes import BOOLEANS, LONGEST_NORMALISED, NUMBER, class_key
from holdout.protocol.options import Option
from holdout_service.messages import refused
from holdout_service.tables import names
from holdout_service.tables.arrays import Bools, Ints
from holdout_service.tables.cells.values import as_text, unwrapped
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tasks.base.recognition import are_mostly_unique

NO_CLASS = -1
_MOST_SPELLINGS = 20_000
_MISSING = frozenset({"na", "nan", "<na>", "n/a", "#n/a", "null"})
_PLACEHOLDER = re.compile(r"(?i)\W+|#.*|none|nil|missing|tbd|unk(nown)?|undefined|unlabell?ed")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_SCORE = r"(?:p|pr|prob|proba|probability|score|class|\.pred)"
_AFFIXED = re.compile(rf"(?i){_SCORE}(?:[_ .(]+(.+?)\)?|(\d+))|(.+)[_ .]{_SCORE}")


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """Return the classes sorted as scikit-learn sorts them: numbers as numbers."""
    words = sorted(classes)
    if all(map(NUMBER.fullmatch, words)):
        words.sort(key=lambda word: float(word.replace(",", ".")))
    return tuple(words)


def class_list(
    labels: pl.Series, given: Sequence[str] | None, findings: Findings, rows: Ints | None = None
) -> tuple[str, ...]:
    """The classes that were `given`, or else those that occur among the `labels`.

    `rows` has each label's row, where a row may have several.
    """
    if given is not None:
        classes = [name.strip() for name in given]
        if "" in classes or len(set(classes)) < len(classes):
            raise refused(
                "classes",
                "The list of classes has an empty or a repeated one.",
                options=[Option("classes", None, "to name each once")],
            )
        return in_order(classes)
    if are_mostly_unique(labels.drop_nulls(), least=100):
        raise findings.refusal(
            "mostly_unique",
            "The labels are mostly unique, so a public list of classes would give them away.",
            Option("task", "text", "if they are answers"),
            Option("task", "regression", "if they are amounts"),
            Option("classes", None, "to list every possible class"),
        )
    spellings: dict[str, str] = {}
    for label in labels.drop_nulls().unique().sort():
        spellings.setdefault(_same_class(label), _tidied(label))
    found = in_order(spellings.values())

    def rows_of(doubtful: Collection[str]) -> Ints:
        is_doubtful = np.isin(class_indexes(labels, found), [found.index(c) for c in doubtful])
        return np.flatnonzero(is_doubtful) if rows is None else rows[is_doubtful]

    if len(set(map(_loose_key, found))) < len(found):
        findings.flag(
            rows_of(_rarer_spellings(labels, found)),
            "similar_classes",
            "A label differs from another class only in case or spelling",
            "Listed once, they are one class. Listed in each spelling, they stay apart.",
            Option("classes", None, "to list the classes"),
        )
    if like_missing := _like_missing(found):
        findings.flag(
            rows_of(like_missing),
            "class_like_missing",
            "A label looks like a word for a missing one",
            "If it is a class, list it. If not, list the others, and drop the unlabelled rows.",
            Option("classes", None, "to list the classes"),
        )
    return found


def _rarer_spellings(labels: pl.Series, classes: Sequence[str]) -> list[str]:
    indexes = class_indexes(labels, classes)
    sizes = np.bincount(indexes[indexes != NO_CLASS], minlength=len(classes))
    commonest = {_loose_key(classes[index]): classes[index] for index in np.argsort(sizes)}
    return [name for name in classes if name != commonest[_loose_key(name)]]


def _loose_key(name: str) -> str:
    return class_key(_ungrouped(name))


def _like_missing(classes: Sequence[str]) -> list[str]:
    """Return the classes that look like a word for a missing value."""
    words = [name for name in classes if not NUMBER.fullmatch(name)]
    if len(words) == 1 < len(classes) - 1 and _PLACEHOLDER.fullmatch(words[0]):
        return words
    return [name for name in words if name.lower() in _MISSING]


def is_unlisted_gap(labels: pl.Series, given: Sequence[str]) -> Bools:
    """Which labels are a word for a missing one, and not among the `given` classes."""
    text = as_text(labels)
    others = text.filter(class_indexes(text, given) == NO_CLASS).drop_nulls().unique().to_list()
    gaps = set(_like_missing([*given, *others])) - set(given)
    return text.is_in(list(gaps)).fill_null(False).to_numpy()


def _tidied(label: str) -> str:
    if len(label) > LONGEST_NORMALISED:
        return label
    label = unicodedata.normalize("NFKC" if label.isdecimal() else "NFC", label)
    label = label.replace("\xa0", " ")
    if _GROUPED.fullmatch(label):
        return label
    if re.fullmatch(r"-?\d+[.,]0+|-?\d(\.\d+)?[eE][+-]\d\d", label, re.ASCII):
        return class_key(label)
    return label


def _same_class(label: str) -> str:
    """Return a key that `1` and `1.0`, or `Yes` and `yes`, share. Other case matters."""
    return label.lower() if label.lower() in BOOLEANS else _tidied(label)


def find_classes(words: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Each word's index among the classes: by value, or else by a key that one class has."""
    keys = list(map(class_key, classes))
    counts = Counter(keys)
    by_key = {key: index for index, key in enumerate(keys) if counts[key] == 1}
    by_value = {_same_class(name): index for index, name in enumerate(classes)}
    exact = {name: index for index, name in enumerate(classes)}
    # `1,000` is the class 1000 before it is the class 1.
    ungrouped = {_ungrouped(name): index for index, name in enumerate(classes)}

    def find(word: str) -> int:
        spellings = (exact, str), (by_value, _same_class), (ungrouped, _ungrouped)
        for known, spell in spellings:
            if (index := known.get(spell(word))) is not None:
                return index
        return by_key.get(class_key(word), NO_CLASS)

    return {word: find(word) for word in words}


def _ungrouped(word: str) -> str:
    return word.replace(",", "") if _GROUPED.fullmatch(word) else word


def class_indexes(cells: pl.Series, classes: Sequence[str]) -> Ints:
    """Each cell's index among the classes, or NO_CLASS."""
    text = as_text(cells)
    indexes = text.cast(pl.Enum(classes), strict=False).to_physical().cast(pl.Int32)
    if indexes.null_count() > text.null_count():
        others = text.filter(indexes.is_null()).drop_nulls().unique(maintain_order=True)
        others = others.head(_MOST_SPELLINGS + len(classes))
        found = find_classes(others, classes)
        if NO_CLASS in found.values():
            bare = unwrapped(others).str.strip_prefix("__label__")  # as fastText writes a class
            if list(classes) == [str(n) for n in range(len(classes))]:
                bare = bare.str.strip_prefix("LABEL_")  # as transformers does, by its number
            by_bare = find_classes(bare, unwrapped(pl.Series(classes)).to_list())
            found |= {a: by_bare[b] for a, b in zip(others, bare, strict=True) if found[a] < 0}
        indexes = indexes.fill_null(text.replace_strict(found, default=None, return_dtype=pl.Int32))
    return indexes.fill_null(NO_CLASS).to_numpy()


def flag_unknown_classes(
    rows: Ints,
    cells: pl.Series,
    classes: Sequence[str],
    findings: Findings,
    hint: str = "",
    *options: Option,
) -> None:
    """Flag predictions of unknown classes. It quotes the `cells`, so it is not for labels."""
    if len(rows):
        unknown = quoted(as_text(cells.head(1000)).fill_null("").unique(maintain_order=True))
        cure = f"Found {unknown}, where the classes are {quoted(classes, most=30)}.{hint}"
        findings.flag(rows, "unknown_classes", "The class is unknown", cure, *options)


def flag_unlisted(rows: Ints, findings: Findings) -> None:
    listing = Option("classes", None, "to list every class")
    findings.flag(rows, "unknown_classes", "The label is not a listed class", "", listing)


def class_columns(columns: Collection[str], classes: Sequence[str]) -> dict[int, str]:
    """By class, the column named for it, as `cat`, `p_cat` or `P(cat)` is. Some may lack one."""
    around = re.compile(f"(?is)(.*){re.escape(classes[0])}(.*)")
    matches = filter(None, (around.fullmatch(column[:200]) for column in columns))
    affixes = {(match[1], match[2]) for match in matches}
    by_fold = {names.fold(name): index for index, name in enumerate(classes)}
    # R's data frames put a point for each space or sign in a name.
    by_r_name = {re.sub(r"[^\w.]", ".", name): index for index, name in enumerate(classes)}
    if len(by_r_name) == len(classes) and by_r_name.keys() <= set(columns):
        return {index: column for column, index in by_r_name.items()}
    best: dict[int, str] = {}
    for prefix, suffix in [("", ""), *sorted(affixes, key=lambda pair: (len(pair[1]), pair))[:20]]:
        rests = {
            column[len(prefix) :].removesuffix(suffix): column
            for column in columns
            if column.startswith(prefix) and column.endswith(suffix)
        }
        found = {rest: n for rest, n in find_classes(rests, classes).items() if n != NO_CLASS}
        if len(by_fold) == len(classes):
            found |= {r: by_fold[f] for r in rests if (f := names.fold(r)) in by_fold}
        if len(set(found.values())) == len(found) > len(best):
            best = {index: rests[rest] for rest, index in found.items()}
        if len(best) == len(classes):
            break
    return best


def named_class(column: str, classes: Sequence[str]) -> int:
    """The class that a lone column is named for, as `cat`, `p_cat` or `P(cat)` are, or NO_CLASS."""
    affixed = _AFFIXED.fullmatch(column[:200])
    words = [column, *filter(None, affixed.groups() if affixed else ())]
    return next((n for n in find_classes(words, classes).values() if n != NO_CLASS), NO_CLASS)


def one_hot(rows: int, width: int, at_rows: Ints, at_classes: Ints) -> Bools:
    matrix = np.zeros((rows, width), dtype=np.bool_)
    known = at_classes != NO_CLASS
    matrix[at_rows[known], at_classes[known]] = True
    return matrix
