"""COCO's average precision. A row is an image.

The value is read at 101 recalls, and so moves in steps. Its influences are those of the area under
the same curve, which it follows to within a hundredth.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from holdout_service.metrics.arrays import Bools, Floats, Ints, Takes, Truth
from holdout_service.metrics.definition import SHARE, Better, Family, Metric
from holdout_service.metrics.sample import Measured, Sample, divide
from holdout_service.tasks.detection.matching import SIZES, Matcher, Shape, sides
from holdout_service.tasks.detection.objects import flat

THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
RECALLS = np.linspace(0, 1, 101)
TAKES: dict[Shape, Takes] = {"box": Takes.BOXES, "mask": Takes.OUTLINES}
EACH_CLASS = "each"

_LONGEST_KEY = 36
_LONE = 0.75  # a concentration from which one unit holds nearly all of a class


def class_keys(classes: Sequence[str]) -> list[str]:
    """Return what each class is called after the colon in a metric's name.

    >>> class_keys(["Traffic light", "C+", "c-", "each"])
    ['traffic_light', 'class_1', 'class_2', 'class_3']
    """
    keys = list(map(class_key, classes))
    uses = Counter([*keys, EACH_CLASS, "", *(f"class_{place}" for place in range(len(keys)))])
    return [
        key if uses[key] == 1 and len(key) <= _LONGEST_KEY else f"class_{place}"
        for place, key in enumerate(keys)
    ]


def class_key(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


class _Curve(NamedTuple):
    """One class's average precision, as a mean over the thresholds."""

    value: float
    area: float
    plain: float  # the area if no hit counted itself, without the hits that nothing ranks above
    firsts: float  # the recall that those bring
    near_influences: Floats
    # Of a plain false alarm, by how many of the near predictions rank above it.
    alarm_influences: Floats


def _curve(hits: Bools, counted: Bools, weights: Floats, alarms: Floats, wanted: float) -> _Curve:
    """The arrays are by falling score. `alarms` weighs the plain false alarms above each."""
    gains = hits * weights
    found, seen = gains.cumsum(axis=1), (counted * weights).cumsum(axis=1) + alarms
    precisions = divide(found * hits, seen)
    envelope = np.maximum.accumulate(precisions[:, ::-1], axis=1)[:, ::-1]
    # Sums of weights that are no whole numbers may fall just short of a recall that they reach.
    slack = 0 if (weights % 1 == 0).all() and wanted % 1 == 0 else 1e-12
    value = sum(
        heights[steps[steps < len(heights)]].sum()
        for heights, recalls in zip(envelope, found / wanted, strict=True)
        for steps in [np.searchsorted(recalls, RECALLS - slack)]
    )
    scale = len(hits) * wanted
    area = (gains * envelope).sum() / scale

    plain = (gains * divide(found - gains, seen - weights).clip(0, 1)).sum() / scale
    firsts = (gains * (seen <= weights)).sum() / scale

    # Each peak of the curve sets the height for all hits since the peak before it.
    is_peak = hits & (precisions == envelope)
    widths = np.diff(np.maximum.accumulate(found * is_peak, axis=1), axis=1, prepend=0)
    slopes = divide(widths, seen)
    rise, fall = (part[:, ::-1].cumsum(axis=1)[:, ::-1] for part in (slopes, slopes * precisions))
    near = (hits * (envelope + rise) - counted * fall).sum(axis=0) / scale
    value /= len(hits) * len(RECALLS)
    return _Curve(value, area, plain, firsts, near, -np.append(fall.sum(axis=0), 0) / scale)


def _rankings(sample: Sample) -> list[Ints]:
    """Return each class's predictions from the surest down. Of equals, the lower id's is first."""
    _, found = sample.shared(sides)
    scores, ranks = (found.fields[name].to_numpy() for name in ("score", "image_rank"))
    return [
        members[np.lexsort((ranks[members], -scores[members]))]
        for members in _by_class(found.classes, sample.truth.class_count)
    ]


def _concentrations(sample: Sample, wanted: Floats) -> Floats:
    """Return for each class the sum of its units' squared shares: 1 / n for n equal ones."""
    objects, _ = sample.shared(sides)
    groups, count = sample.truth.groups, sample.truth.class_count
    units = objects.images if groups is None else groups[objects.images].astype(np.int64)
    keys, cells = np.unique(units * count + objects.classes, return_inverse=True)
    totals = np.bincount(objects.classes, wanted, count)
    shares = divide(np.bincount(cells, wanted), totals[keys % count])
    return np.bincount(keys % count, shares**2, count).astype(np.float64)


def _by_class(classes: Ints, count: int) -> list[Ints]:
    order = np.argsort(classes.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(classes, minlength=count).cumsum()[:-1])


@dataclass(frozen=True)
class AveragePrecision:
    shape: Shape
    size: str = ""
    threshold: float | None = None
    key: str | None = None  # of the one class that it is for

    def __call__(self, sample: Sample) -> Measured:
        objects, found = sample.shared(sides)
        thresholds, levels = self._levels()
        matches = sample.shared(Matcher(self.shape, self.size, thresholds))
        # Not `sample.weights`: whole numbers must stay whole, or a recall would miss its step.
        given = sample.truth.weights
        weights = np.ones(len(sample)) if given is None else given.astype(np.float64)
        wanted = weights[objects.images] * matches.is_wanted
        totals = np.bincount(objects.classes, wanted, sample.truth.class_count)
        classes = [index for index in self._classes(sample.truth) if totals[index]]
        if not classes:
            return sample.zero()

        columns = np.full(len(found.images), -1)
        columns[matches.near] = np.arange(len(matches.near))
        of_found, of_class = np.zeros(len(columns)), np.zeros(len(totals))
        curves, concentrations = [], _concentrations(sample, wanted)
        for index in classes:
            ranking = sample.shared(_rankings)[index]
            places, ranked_weights = columns[ranking], weights[found.images[ranking]]
            is_near = places >= 0
            is_alarm = ~is_near & matches.is_of_size[ranking]
            curve = _curve(
                matches.hits[levels, places[is_near]],
                matches.counted[levels, places[is_near]],
                ranked_weights[is_near],
                (ranked_weights * is_alarm).cumsum()[is_near],
                totals[index],
            )
            influences = curve.alarm_influences[is_near.cumsum()] * is_alarm
            influences[is_near] = curve.near_influences
            # A class in few units follows each of them, which hides part of their influence.
            growth = 1 / (1 - concentrations[index]) if concentrations[index] < _LONE else 0.0
            of_found[ranking], of_class[index] = influences * growth, -curve.area * growth
            curves.append(curve[:4])

        values, areas, plains, firsts = np.transpose(curves)
        # A class in one unit shows its noise only by how it differs from the other classes.
        of_class[classes] += (concentrations[classes] >= _LONE) * (areas - areas.mean())
        of_objects = divide(of_class, totals)[objects.classes] * matches.is_wanted
        influences = np.bincount(objects.images, of_objects, len(sample))
        influences = influences + np.bincount(found.images, of_found, len(sample))
        # A hit counts itself, and the envelope follows luck. With few objects, both flatter.
        # The precision at a first hit is unknown: between the mean and 1, by test_coverage.py.
        bias = float(np.mean(areas - plains - firsts * (1 + areas.mean()) / 2))
        return Measured(values.mean(), influences * weights.mean() / len(classes), bias=bias)

    def _levels(self) -> tuple[tuple[float, ...], slice]:
        """Return the thresholds to match at, which most metrics share, and its own among them."""
        if self.threshold is None:
            return THRESHOLDS, slice(None)
        for level, usual in enumerate(THRESHOLDS):
            if abs(usual - self.threshold) < 1e-12:
                return THRESHOLDS, slice(level, level + 1)
        return (self.threshold,), slice(None)

    def _classes(self, truth: Truth) -> Sequence[int]:
        if self.key is None:
            return range(truth.class_count)
        keys = class_keys(truth.options["classes"])
        return [place for place, key in enumerate(keys) if key == self.key]

    def check(self, truth: Truth) -> str | None:
        objects, _ = flat(truth.values)
        if self.size and objects["area"].has_nulls():
            return "needs the images' sizes, as these boxes are fractions of them"
        if self.shape == "mask" and objects["mask"].has_nulls():
            return "needs a valid mask for every object"
        is_wanted = ~objects["crowd"] & objects["area"].fill_null(0).is_between(*SIZES[self.size])
        if not (is_wanted & objects["class"].is_in(list(self._classes(truth)))).any():
            return "needs an object of its kind that is no crowd"
        return None


def _define(shape: Shape, size: str, name: str, threshold: float | None = None) -> Metric:
    measure = AveragePrecision(shape, size, threshold)
    what = "boxes" if shape == "box" else "masks"
    if threshold:
        description = f"Average precision of {what} at one IoU, for any IoU."
    elif size:
        description = f"{shape}_ap on {size} objects."
    else:
        description = f"COCO's average precision of {what}, over classes and IoUs of 0.5 to 0.95."
    return Metric(
        name=name,
        measure=measure,
        description=description,
        takes=TAKES[shape],
        better=Better.HIGHER,
        bounds=SHARE,
        check=measure.check,
    )


def _family(shape: Shape, size: str, examples: tuple[float, ...] = ()) -> Family:
    template = "_".join(filter(None, (shape, "ap", size))) + "@{}"
    build = partial(_define, shape, size)
    return Family(template, build, examples, "above 0 and at most 1", lambda iou: 0 < iou <= 1)


METRICS: tuple[Metric | Family, ...] = tuple(
    each
    for shape in get_args(Shape)
    for size in SIZES
    for each in (
        _define(shape, size, "_".join(filter(None, (shape, "ap", size)))),
        _family(shape, size, () if size else (0.5,)),
    )
)

ALIASES = {"box_ap": "coco_ap coco_map map50_95"}
REWRITES = (
    (r"^(bbox|box)_m?ap", "box_ap"),
    (r"^(segm|mask)_m?ap", "mask_ap"),
    (r"^(m?ap)(?=@0?\.\d+$|(50|75)$|_(small|medium|large)$)", "box_ap"),
    (r"(?<=_ap)_?(50|75)$", r"@0.\1"),
)
