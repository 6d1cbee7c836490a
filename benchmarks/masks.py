"""Masks and risks: files read and scored with their intervals, against other tools' bare scores.

`python benchmarks/masks.py [MASKS]`, in CPU time. It needs the `heavy` extra.
"""

import io
import sys
import time
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from harness import verdict
from monai.metrics import compute_hausdorff_distance
from PIL import Image
from sklearn.metrics import f1_score, jaccard_score
from sksurv.metrics import concordance_index_censored

from holdout_service import datasets
from holdout_service.limits import Limits
from holdout_service.metrics import Predicted, Truth, score
from holdout_service.tasks import TASKS, find_metric
from tests.tasks.masks import folder, pairs

MASKS = int(sys.argv[1]) if len(sys.argv) > 1 else 50
CLASSES = [1, 2, 3]
warnings.simplefilter("ignore")


def timed(call: Callable[[], float], runs: int = 1) -> tuple[float, float]:
    """Return a call's value, and its least CPU seconds."""
    taken = []
    for _ in range(runs):
        start, value = time.process_time(), call()
        taken.append(time.process_time() - start)
    return value, min(taken)


def ours(name: str, labels: datasets.Labels, file: bytes) -> float:
    read = datasets.read_predictions([file], labels.layout, labels.ids, Limits())
    metric = find_metric(name, "segmentation")
    return score([metric], labels.answers.truth, read.predicted).estimates[name].value


def opened(file: bytes) -> Iterator[np.ndarray]:
    archive = zipfile.ZipFile(io.BytesIO(file))
    return (np.asarray(Image.open(archive.open(name))) for name in archive.namelist())


def theirs(name: str, labels: np.ndarray, file: bytes) -> float:
    """The labels are in memory, as they are for Holdout."""
    if name == "miou":
        return jaccard_score(labels.ravel(), np.ravel(list(opened(file))), average="macro")
    scores = []
    for label, guess in zip(labels, opened(file), strict=True):
        classes = [value for value in CLASSES if value in label or value in guess]
        if not classes:
            scores.append(float(name == "dice"))
        elif name == "dice":
            scores.append(f1_score(label.ravel(), guess.ravel(), labels=classes, average="macro"))
        else:
            shapes = (
                torch.tensor(mask == np.reshape(classes, (1, -1, 1, 1))) for mask in (guess, label)
            )
            found = compute_hausdorff_distance(*shapes, include_background=True, percentile=95)
            diagonal = np.hypot(*label.shape)
            scores.append(found.nan_to_num(diagonal, diagonal).mean().item())
    return float(np.mean(scores))


def sealed(labels: np.ndarray) -> datasets.Labels:
    options = datasets.LabelOptions(task="segmentation")
    return datasets.read_labels(folder(labels), options, Limits())


def c_index(rows: int) -> tuple[Callable[[], float], Callable[[], float]]:
    rng = np.random.default_rng(0)
    risks, events = rng.normal(size=rows), rng.random(rows) < 0.6
    times = (rng.exponential(1000, rows) / np.exp(risks)).round()
    truth = Truth(TASKS["survival"], np.column_stack([times, events]))
    metrics = [find_metric("c_index", "survival")]
    return (
        lambda: score(metrics, truth, Predicted(risks)).estimates["c_index"].value,
        lambda: concordance_index_censored(events, times, risks)[0],
    )


def compare(name: str, small: Callable, oracle: Callable, large: Callable) -> Iterator[bool]:
    (value, seconds), (wanted, slow) = timed(small, 3), timed(oracle)
    assert abs(value - wanted) < 1e-5 * max(1, wanted), (name, value, wanted)
    longer = timed(large, 2)[1]
    print(
        f"{name}: Holdout {seconds:.3f} CPU s, the tool {slow:.2f}; ten times as many {longer:.2f}"
    )
    yield verdict(f"{name}, speed-up", slow / seconds, "at least", 1)
    yield verdict(f"{name}, time for ten times the size", longer / seconds, "at most", 13)


labels, guesses = pairs(0, MASKS, (512, 512), classes=4)
few = sealed(labels), folder(guesses)
many = sealed([*labels] * 10), folder([*guesses] * 10)
met = []
for name in ("dice", "miou", "hd95"):
    oracle = partial(theirs, name, labels, few[1])
    met += compare(name, partial(ours, name, *few), oracle, partial(ours, name, *many))
met += compare("c_index", *c_index(400 * MASKS), c_index(4000 * MASKS)[0])
sys.exit(not all(met))
