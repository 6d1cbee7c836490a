"""Overlap and surface distance. Labels and predictions are stored masks, as `masks.py` has them."""

import math
from dataclasses import dataclass

import numpy as np

from holdout_service.metrics import Better, Ints, Measured, Sample, Truth, metric
from holdout_service.metrics.definition import LOSS, SHARE
from holdout_service.metrics.sample import divide
from holdout_service.tasks.segmentation.classes import number_in
from holdout_service.tasks.segmentation.masks import Mask, each_mask
from holdout_service.tasks.segmentation.surfaces import hausdorff_95

MASKS = "masks"


@dataclass(frozen=True, eq=False, repr=False)
class _Overlaps:
    """An entry for each class in each row's label or prediction, with its counts of pixels."""

    rows: Ints
    classes: Ints
    shared: Ints
    total: Ints  # in the label, plus in the prediction


def _overlaps(sample: Sample) -> _Overlaps:
    ignored = number_in(sample.truth.options, "ignore")
    pairs = zip(each_mask(sample.labels), each_mask(sample.predictions), strict=True)
    classes, shared, total = zip(*(_overlap(*pair, ignored) for pair in pairs), strict=True)
    rows = np.repeat(np.arange(len(sample)), list(map(len, classes)))
    return _Overlaps(rows, *map(np.concatenate, (classes, shared, total)))


def _overlap(label: Mask, guess: Mask, ignored: int | None) -> tuple[Ints, Ints, Ints]:
    """Cut both masks' runs wherever either changes, and count the pieces."""
    ends = np.concatenate([mask.lengths.cumsum(dtype=np.int64) for mask in (label, guess)])
    order = np.argsort(ends, kind="stable")
    lengths, is_labels = np.diff(ends[order], prepend=0), order < len(label.lengths)
    pieces = np.flatnonzero(lengths)
    labels_before: Ints = (np.cumsum(is_labels) - is_labels)[pieces]
    right, given = label.values[labels_before], guess.values[pieces - labels_before]
    lengths = lengths[pieces]
    if ignored is not None:
        is_scored = right != ignored
        right, given, lengths = right[is_scored], given[is_scored], lengths[is_scored]
    is_class = slice(None) if ignored is None else given != ignored
    size = int(max(right.max(initial=0), given[is_class].max(initial=0))) + 1
    total = np.bincount(right, lengths, size) + np.bincount(
        given[is_class], lengths[is_class], size
    )
    classes = np.flatnonzero(total)
    return classes, np.bincount(right, lengths * (right == given), size)[classes], total[classes]


def _lacks_foreground(truth: Truth) -> str | None:
    unscored = {number_in(truth.options, name) for name in ("background", "ignore")}
    if any(set(np.unique(mask.values).tolist()) - unscored for mask in each_mask(truth.values)):
        return None
    return "needs a mask with more than background and ignored pixels"


@metric("dice", takes=MASKS, better=Better.HIGHER, bounds=SHARE, check=_lacks_foreground)
def dice(sample: Sample) -> Measured:
    """Dice of each image's foreground classes, averaged over them and then over the images."""
    found = sample.shared(_overlaps)
    counts = found.classes != number_in(sample.truth.options, "background")
    rows, scores = found.rows[counts], (2 * found.shared / found.total)[counts]
    classes = np.bincount(rows, minlength=len(sample))
    means = divide(np.bincount(rows, scores, len(sample)), classes)
    return sample.mean(np.where(classes > 0, means, 1.0))


@metric("miou", takes=MASKS, better=Better.HIGHER, bounds=SHARE, check=_lacks_foreground)
def miou(sample: Sample) -> Measured:
    """Intersection over union of each class, the background too, over all images' pixels."""
    found = sample.shared(_overlaps)
    weights = 1.0 if sample.weights is None else sample.weights[found.rows]
    either = found.total - found.shared
    unions = np.bincount(found.classes, weights * either)
    if not (count := np.count_nonzero(unions)):
        return sample.zero()
    scores = divide(np.bincount(found.classes, weights * found.shared), unions)
    slopes = divide(found.shared - scores[found.classes] * either, unions[found.classes])
    return Measured(scores.sum() / count, np.bincount(found.rows, slopes, len(sample)) / count)


@metric(
    "hd95", takes=MASKS, better=Better.LOWER, bounds=LOSS, has_units=True, check=_lacks_foreground
)
def hd95(sample: Sample) -> Measured:
    """The 95th percentile of the distance between surfaces, averaged as dice is."""
    options = sample.truth.options
    ignored, background = number_in(options, "ignore"), number_in(options, "background")
    pairs = zip(each_mask(sample.labels), each_mask(sample.predictions), strict=True)
    return sample.mean(np.array([_mean_distance(*pair, ignored, background) for pair in pairs]))


def _mean_distance(label: Mask, guess: Mask, ignored: int | None, background: int | None) -> float:
    classes = [
        found for found in _overlap(label, guess, ignored)[0].tolist() if found != background
    ]
    if not classes:
        return 0.0
    axes = [axis for axis, length in enumerate(label.shape) if length > 1] or [0]
    shape = [label.shape[axis] for axis in axes]
    spacing = [label.geometry.spacing[axis] for axis in axes]
    right, given = (mask.array().reshape(shape) for mask in (label, guess))
    if right.flags.f_contiguous:
        right, given, shape, spacing = right.T, given.T, shape[::-1], spacing[::-1]
    is_scored = True if ignored is None else right != ignored
    diagonal = math.hypot(*np.multiply(shape, spacing))
    distances = []
    for found in classes:
        first, second = right == found, given == found
        if ignored is not None:
            second &= is_scored
        is_in_both = first.any() and second.any()
        distances.append(hausdorff_95(first, second, spacing) if is_in_both else diagonal)
    return float(np.mean(distances))
