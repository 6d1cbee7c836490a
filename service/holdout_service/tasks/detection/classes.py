"""A set's classes. Each has a name, and perhaps a number by which files call it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service.metrics import Ints
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tasks.base.classes.names import NO_CLASS, class_indexes, class_list, in_order
from holdout_service.tasks.base.layout import LabelOptions, Layout
from holdout_service.tasks.base.prediction_file import AS_SENT

MOST_CLASSES = 50_000
FROM = {"classes-from-0": 0, "classes-from-1": 1}
SHIFTS = {"classes-plus-1": 1, "classes-minus-1": -1}
KNOWN_ONLY = "known-classes"
WORDS = (*FROM, *SHIFTS, KNOWN_ONLY, AS_SENT)

_FEWEST_TELLING = 20  # boxes, among which a class's absence means something

Classes = dict[str, int | None]


def as_ranges(numbers: Sequence[int]) -> str:
    """Return the value of the option `class_ids`.

    >>> as_ranges([1, 2, 3, 5, 0]), from_ranges("1-3, 5,0")
    ('1-3,5,0', [1, 2, 3, 5, 0])
    """
    runs = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in ends)


def from_ranges(text: str) -> list[int]:
    ends = (part.split("-") for part in text.split(","))
    runs = [range(int(pair[0]), int(pair[-1]) + 1) for pair in ends]
    return [n for run in runs for n in run] if sum(map(len, runs)) <= MOST_CLASSES else []


def ids_of(classes: Classes) -> str | None:
    numbers = [number for number in classes.values() if number is not None and 0 <= number < 1e9]
    return as_ranges(numbers) if len(numbers) == len(classes) else None


def classes_of(layout: Layout) -> Classes:
    names, ids = layout.classes or (), layout.own.get("class_ids")
    return dict(zip(names, from_ranges(ids), strict=True)) if ids else dict.fromkeys(names)


def of_labels(
    objects: pl.DataFrame,
    rows: Ints,
    listed: Mapping[str, int | None],
    options: LabelOptions,
    findings: Findings,
) -> Classes:
    """Return the classes that the sealer gives, or else those that the file lists or uses."""
    pairs = {*listed.items(), *objects.select("category", "category_id").unique().iter_rows()}
    numbered = {pair for pair in pairs if pair[1] is not None}
    if not len(numbered) == len(dict(numbered)) == len({number for _, number in numbered}):
        message = "The classes' names and numbers do not pair up. Give each name one number."
        raise findings.refusal("classes", message)
    found: Classes = dict.fromkeys([*listed, *in_order(name for name, _ in pairs)]) | dict(numbered)
    if not (numbered or listed or options.classes):  # Typed names may hold slips.
        found = dict.fromkeys(class_list(objects["category"], None, findings, rows))
    elif not listed and None not in found.values():
        found = dict(sorted(numbered, key=lambda pair: pair[1]))
    names = list(found) if options.classes is None else [name.strip() for name in options.classes]
    if "" in names or not 0 < len(names) == len(set(names)) <= MOST_CLASSES:
        message = f"List from 1 to {MOST_CLASSES:,} classes, each once and none empty."
        raise findings.refusal("classes", message)

    if ids := options.task_options.get("class_ids"):
        if len(names) == len(numbers := from_ranges(ids)) == len(set(numbers)):
            return dict(zip(names, numbers, strict=True))
    elif options.is_settled:
        return dict.fromkeys(names)
    elif not (are_unnamed(found) and found.keys().isdisjoint(names)):
        return {name: found.get(name) for name in names}
    else:  # The sealer names classes that the file only numbers.
        starts = [start for start in (0, 1) if _fit(found.values(), start, len(names))]
        if len(starts) == 1:
            return {name: number for number, name in enumerate(names, starts[0])}
    ways = [Option("class_ids", f"{start}-{start + len(names) - 1}") for start in (0, 1)]
    raise findings.refusal("class_ids", "Each class needs a number of its own, in order.", *ways)


def are_unnamed(classes: Classes) -> bool:
    return all(name == str(number) for name, number in classes.items())


def _fit(numbers: Collection[int | None], start: int, count: int) -> bool:
    return all(number is not None and start <= number < start + count for number in numbers)


def by_number(numbers: pl.Series, known: Sequence[int | None]) -> Ints:
    places = {number: place for place, number in enumerate(known) if number is not None}
    return numbers.replace_strict(places, default=NO_CLASS, return_dtype=pl.Int32).to_numpy()


def of_predictions(
    names: pl.Series | None,
    numbers: pl.Series | None,
    classes: Classes,
    read_as: Collection[str],
    findings: Findings,
) -> Ints:
    """Return each box's index among the classes, or NO_CLASS. Only the class list is consulted."""
    ways, cells = [], names if numbers is None else numbers
    assert cells is not None
    if names is not None and (numbers is None or not are_unnamed(classes)):
        cells, indexes = names, class_indexes(names, list(classes))
    else:
        readings = _numberings(classes)
        stated = [word for word in readings if word in read_as] or [""]
        if len(stated) > 1:
            raise findings.refusal("read_as", f"Name only one of {quoted(stated)}.")
        indexes = by_number(cells, readings[stated[0]])
        if stated == [""] and (indexes == NO_CLASS).any():
            used = set(cells.unique())
            fitting = {
                tuple(known): w for w, known in reversed(readings.items()) if used <= {*known}
            }
            ways = [Option("read_as", word, _EFFECTS[word]) for word in reversed(fitting.values())]
        elif stated == [""] and AS_SENT not in read_as and len(cells) >= _FEWEST_TELLING:
            _check_start(set(cells.unique()), classes, findings)
    findings.flag(cells.is_null(), "empty_cell", "The class is missing", "Every box needs one.")
    is_unknown = (indexes == NO_CLASS) & cells.is_not_null().to_numpy()
    if is_unknown.any() and (KNOWN_ONLY not in read_as or is_unknown.all()):
        shown = quoted(cells.filter(is_unknown).head(1000).unique(maintain_order=True).cast(str))
        listed = (n if i is None or n == str(i) else f"{i}: {n}" for n, i in classes.items())
        if not is_unknown.all():
            ways.append(Option("read_as", KNOWN_ONLY, "to leave out boxes of other classes"))
        cure = f"Found {shown}, where the classes are {quoted(listed, 12)}."
        findings.flag(is_unknown, "unknown_classes", "The class is unknown", cure, *ways)
    return np.asarray(indexes, np.int32)


def _check_start(used: set[int], classes: Classes, findings: Findings) -> None:
    """Numbers that lack the first or the last class may be counted from either 0 or 1."""
    own = list(classes.values())
    for word, start in FROM.items():
        other = list(range(start, start + len(own)))
        if own == [n + 1 - 2 * start for n in other] and used <= {*other}:
            absent = list(classes)[0 if start else -1]
            findings.ask(
                "class_numbers",
                f"No box has the class {quoted([absent])}, so the numbers may count from {start}, "
                f"where the set's count from {1 - start}. Class names would settle it.",
                Option("read_as", word, _EFFECTS[word]),
                Option("read_as", AS_SENT, "if they are the set's own"),
            )


_EFFECTS = {
    "classes-from-0": "if the numbers count the set's classes from 0",
    "classes-from-1": "if the numbers count the set's classes from 1",
    "classes-plus-1": "if each number is one too low",
    "classes-minus-1": "if each number is one too high",
}


def _numberings(classes: Classes) -> dict[str, list[int | None]]:
    """Return the classes' numbers as the set has them, and under each word."""
    own = list(classes.values())
    return {
        "": own,
        **{word: list(range(start, start + len(own))) for word, start in FROM.items()},
        **{word: [None if n is None else n - by for n in own] for word, by in SHIFTS.items()},
    }
