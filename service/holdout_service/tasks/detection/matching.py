"""Which predictions find an object, by pycocotools' rules, for all images at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from holdout_service.metrics import Bools, Floats, Ints, Sample
from holdout_service.tasks.detection import outlines
from holdout_service.tasks.detection.objects import BOX, flat

Shape = Literal["box", "mask"]

MOST_PREDICTIONS = 100  # of one class in one image
# In square pixels. Both ends belong to a size.
SIZES = {"": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}

_PAIRS_AT_ONCE = 2**17


@dataclass(frozen=True, eq=False, repr=False)
class Side:
    """The labels' objects, or the predicted ones, sorted by image and class."""

    fields: pl.DataFrame
    images: Ints
    classes: Ints
    keys: Ints  # equal for one class in one image

    def is_outside(self, size: str) -> Bools:
        areas, (least, most) = self.fields["area"].to_numpy(), SIZES[size]
        return np.asarray((areas < least) | (areas > most))


def places_in_runs(keys: Ints) -> Ints:
    """Return how many equal keys come right before each.

    >>> places_in_runs(np.array([4, 4, 7, 9, 9, 9])).tolist()
    [0, 1, 0, 0, 1, 2]
    """
    places = np.arange(len(keys))
    return np.asarray(places - np.maximum.accumulate(places * (np.diff(keys, prepend=-1) != 0)))


def _side(fields: pl.DataFrame, images: Ints, class_count: int) -> Side:
    classes = fields["class"].to_numpy()
    return Side(fields, images, classes, images * class_count + classes)


def sides(sample: Sample) -> tuple[Side, Side]:
    """Return the objects, and the predictions that count."""
    count = sample.truth.class_count
    objects, found = (_side(*flat(values), count) for values in (sample.labels, sample.predictions))
    order = np.argsort(objects.keys, kind="stable")
    if not (is_kept := places_in_runs(found.keys) < MOST_PREDICTIONS).all():
        found = _side(found.fields.filter(is_kept), found.images[is_kept], count)
    return _side(objects.fields[order], objects.images[order], count), found


@dataclass(frozen=True)
class Overlaps:
    """Finds each prediction and object of one class and image whose IoU is at least `least`."""

    shape: Shape
    least: float

    def __call__(self, sample: Sample) -> tuple[Ints, Ints, Floats]:
        objects, found = sample.shared(sides)
        crowds = objects.fields["crowd"].to_numpy()
        boxes = [[side.fields[name].to_numpy() for name in BOX] for side in (found, objects)]
        none = np.zeros(0, np.intp)
        parts: list[tuple[Ints, Ints, Floats]] = [(none, none, np.zeros(0))]
        for guesses, targets in _pairs(found.keys, objects.keys):
            if self.shape == "box":
                ours, theirs = [c[guesses] for c in boxes[0]], [c[targets] for c in boxes[1]]
                ious = _box_ious(ours, theirs, crowds[targets])
            else:
                ious = _mask_ious(found, guesses, objects, targets, crowds)
            is_near = ious >= self.least
            parts.append((guesses[is_near], targets[is_near], ious[is_near]))
        guesses, targets, ious = map(np.concatenate, zip(*parts, strict=True))
        return guesses, targets, ious


def _pairs(found: Ints, objects: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield the indexes of all pairs with equal keys, in blocks. Both lists are sorted."""
    firsts = np.searchsorted(objects, found)
    counts = np.searchsorted(objects, found, "right") - firsts
    blocks = counts.cumsum() // _PAIRS_AT_ONCE
    for block in np.split(np.arange(len(found)), np.flatnonzero(np.diff(blocks)) + 1):
        if len(guesses := np.repeat(block, counts[block])):
            yield guesses, firsts[guesses] + places_in_runs(guesses)


def _box_ious(found: list[Floats], objects: list[Floats], crowds: Bools) -> Floats:
    """The steps are pycocotools', so that an IoU on a threshold falls on the same side."""
    (x, y, w, h), (ox, oy, ow, oh) = found, objects
    wide = np.maximum(np.minimum(x + w, ox + ow) - np.maximum(x, ox), 0)
    high = np.maximum(np.minimum(y + h, oy + oh) - np.maximum(y, oy), 0)
    shared = wide * high
    union = np.where(crowds, w * h, w * h + ow * oh - shared)
    return np.asarray(np.divide(shared, union, out=np.zeros(len(x)), where=shared > 0))


def _mask_ious(found: Side, guesses: Ints, objects: Side, targets: Ints, crowds: Bools) -> Floats:
    ours, theirs, parts = found.fields["mask"], objects.fields["mask"], []
    starts = np.flatnonzero(np.diff(found.keys[guesses], prepend=-1))
    for start, last in zip(starts, [*starts[1:] - 1, -1], strict=True):
        rows = slice(int(guesses[start]), int(guesses[last]) + 1)
        columns = slice(int(targets[start]), int(targets[last]) + 1)
        parts.append(outlines.ious(ours[rows], theirs[columns], crowds[columns]).ravel())
    return np.concatenate(parts)


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """What became of the predictions that are near an object. All others found none."""

    near: Ints  # their indexes
    hits: Bools  # (thresholds, near): it found an object that counts
    counted: Bools  # (thresholds, near): it is a hit or a false alarm
    is_wanted: Bools  # for each object: it is of the size, and no crowd
    is_of_size: Bools  # for each prediction


@dataclass(frozen=True)
class Matcher:
    """Gives each prediction, from the surest down, the best object that is still free."""

    shape: Shape
    size: str
    thresholds: tuple[float, ...]

    def __call__(self, sample: Sample) -> Matches:
        objects, found = sample.shared(sides)
        thresholds = np.minimum(self.thresholds, 1 - 1e-10)[:, None]
        guesses, targets, ious = sample.shared(Overlaps(self.shape, float(thresholds.min())))
        crowds = objects.fields["crowd"].to_numpy()
        is_wanted, is_of_size = (
            ~(crowds | objects.is_outside(self.size)),
            ~found.is_outside(self.size),
        )
        near, guesses = np.unique(guesses, return_inverse=True)

        # Images and classes do not compete, so the surest prediction of each chooses in one turn.
        turns = places_in_runs(found.keys[near])[guesses]
        # An object that counts comes before any other, then the larger IoU, then the later object.
        order = np.lexsort((-targets, -ious, ~is_wanted[targets], guesses, turns))
        is_taken = np.zeros((len(thresholds), len(crowds)), np.bool_)
        hits = np.zeros((len(thresholds), len(near)), np.bool_)
        counted = np.tile(is_of_size[near], (len(thresholds), 1))
        for pairs in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
            is_free = (ious[pairs] >= thresholds) & ~is_taken[:, targets[pairs]]
            levels, places = np.nonzero(is_free)
            choosers = guesses[pairs[places]]
            is_first = np.diff(levels * len(near) + choosers, prepend=-1) != 0
            levels, choosers = levels[is_first], choosers[is_first]
            chosen = targets[pairs[places[is_first]]]
            is_taken[levels, chosen] = ~crowds[chosen]
            hits[levels, choosers] = counted[levels, choosers] = is_wanted[chosen]
        return Matches(near, hits, counted, is_wanted, is_of_size)
