"""Losses of probabilities that each stand for one class, present or not."""

import numpy as np

from holdout_service.metrics.arrays import Floats, Takes
from holdout_service.metrics.definition import LOSS, SHARE, Better, mean_of_rows

CLIP = 2.0**-52


@mean_of_rows("log_loss", takes=Takes.PROBABILITY, better=Better.LOWER, bounds=LOSS)
def log_loss(labels: Floats, predictions: Floats) -> Floats:
    """Minus the natural logarithm of the probability given to the truth."""
    # p for a label of 1 and 1 − p for 0, without a branch that the processor cannot predict.
    return surprise(np.abs((1.0 - labels) - predictions))


@mean_of_rows("brier", takes=Takes.PROBABILITY, better=Better.LOWER, bounds=SHARE)
def brier(labels: Floats, predictions: Floats) -> Floats:
    """The squared gap between probability and truth; in a multiclass task, summed over classes."""
    return np.square(predictions - labels)


def surprise(probabilities: Floats) -> Floats:
    return -np.log(np.clip(probabilities, CLIP, 1 - CLIP))


OF_EACH_CLASS = (log_loss, brier)
