"""Classes as the grades of a scale, for a metric that measures distance along the class list."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from holdout.protocol.classes import NUMBER, class_key
from holdout.protocol.options import Option
from holdout_service.tables.faults import Findings
from holdout_service.tasks.base.classes.names import find_classes

_MOST_GRADES = 1000


def in_grade_order(
    classes: tuple[str, ...], given: Sequence[str] | None, findings: Findings
) -> tuple[str, ...]:
    """Return the sorted `classes` from the lowest grade up. Words need to be `given` so."""
    if len(classes) <= 2 or _are_numbers(classes):
        return classes
    if given is None:
        findings.ask(
            "grade_order",
            "Quadratic kappa needs the order of the classes, and these are words.",
            Option("classes", None, "to list them from the lowest to the highest"),
        )
        return classes
    places = find_classes([name.strip() for name in given], classes)
    return tuple(classes[place] for place in places.values())


def with_absent_grades(
    classes: tuple[str, ...], findings: Findings, *, whole_numbers: bool
) -> tuple[str, ...]:
    """Return numeric `classes` with the steps between them that no label has.

    With `whole_numbers`, each whole number within the scale is a step.

    >>> with_absent_grades(("1", "1.5", "3"), Findings(None), whole_numbers=True)
    ('1', '1.5', '2', '2.5', '3')
    """
    if not _are_numbers(classes):
        return classes
    by_value = {Fraction(class_key(name)): name for name in classes}
    if len(by_value) < len(classes):
        return classes  # Two spellings of one number have a question of their own.
    lowest = min(by_value)
    gaps = [value - lowest for value in by_value]
    unit = math.lcm(*(value.denominator for value in by_value))
    step = Fraction(math.gcd(*(int(gap * unit) for gap in gaps)), unit)
    if whole_numbers and unit == 1 and max(gaps) < _MOST_GRADES:
        step = Fraction(1)
    if (steps := int(max(gaps) / step)) >= max(_MOST_GRADES, len(classes)):
        findings.ask(
            "grade_order",
            "Quadratic kappa needs a scale of equal steps, and these classes are on none.",
            Option("classes", None, "to count each listed class as one step"),
        )
        return classes
    values = (lowest + count * step for count in range(steps + 1))
    return tuple(
        by_value.get(value) or f"{Decimal(value.numerator) / value.denominator:f}"
        for value in values
    )


def _are_numbers(classes: Sequence[str]) -> bool:
    return all(map(NUMBER.fullmatch, classes))
