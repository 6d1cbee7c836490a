"""Made-up masks, the files that people keep them in, and their scores by other tools."""

import gzip

import numpy as np
import polars as pl
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn import metrics as sk

from holdout_service.tasks.segmentation.masks import Mask
from tests.datasets.helpers import saved, zipped


def blobs(rng, shape, classes=2):
    """A mask with an ellipse for most of the classes from 1."""
    mask, grid = np.zeros(shape, np.uint8), np.ogrid[tuple(map(slice, shape))]
    for value in range(1, classes):
        centre, radii = rng.uniform(0.2, 0.8, len(shape)), rng.uniform(0.12, 0.35, len(shape))
        reach = zip(grid, shape, centre, radii, strict=True)
        if rng.random() < 0.85:
            mask[sum(((at / side - c) / r) ** 2 for at, side, c, r in reach) < 1] = value
    return mask


def pairs(seed, count, shape=(24, 40), classes=2):
    """Labels, and predictions that are shifted and have a stray pixel."""
    rng = np.random.default_rng(seed)
    labels = np.stack([blobs(rng, shape, classes) for _ in range(count)])
    axes = tuple(range(len(shape)))
    guesses = np.stack([np.roll(mask, rng.integers(-2, 3, len(shape)), axes) for mask in labels])
    guesses.reshape(count, -1)[::3, 0] = classes - 1
    return labels, guesses


def stored(arrays):
    return pl.Series([Mask.of(array).pack() for array in arrays], dtype=pl.Binary)


def png(array, form="PNG"):
    image = array if isinstance(array, Image.Image) else Image.fromarray(array)
    return saved(image.save, form)


def with_palette(array, palette=(0, 0, 0, 128, 0, 0, 0, 128, 0)):
    image = Image.fromarray(array)
    image.putpalette(list(palette))
    return image


def nifti(image):
    return gzip.compress(image.to_bytes(), 1)


def folder(arrays, write=png, suffix="png", **others):
    files = {f"masks/m{n}.{suffix}": write(array) for n, array in enumerate(arrays)}
    return zipped(files | {f"masks/{name}": data for name, data in others.items()})


def run_lengths(marked, order="F"):
    edges = np.flatnonzero(np.diff(marked.ravel(order), prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def kaggle(arrays, order="F"):
    """A row for each image and class."""
    rows = [
        (f"m{n}.jpg", value, run_lengths(array == value, order) or None)
        for n, array in enumerate(arrays)
        for value in range(1, int(np.max(arrays)) + 1)
    ]
    frame = pl.DataFrame(rows, ["ImageId", "ClassId", "EncodedPixels"], orient="row")
    return (frame.drop("ClassId") if np.max(arrays) == 1 else frame).write_csv().encode()


def expected(name, labels, guesses, *, ignore=None, background=0, spacing=1.0, distance=None):
    scored = [(label != ignore, label, guess) for label, guess in zip(labels, guesses, strict=True)]
    if name == "miou":
        right, given = (np.concatenate([row[at][row[0]] for row in scored]) for at in (1, 2))
        classes = sorted({*np.unique(right), *np.unique(given)} - {ignore})
        return sk.jaccard_score(right, given, labels=classes, average="macro")

    def of_image(counts, label, guess):
        classes = sorted({*np.unique(label), *np.unique(guess[counts])} - {ignore, background})
        if not classes:
            return float(name == "dice")
        if name == "dice":
            return sk.f1_score(label[counts], guess[counts], labels=classes, average="macro")
        shapes = [(label == value, (guess == value) & counts) for value in classes]
        diagonal = np.linalg.norm(np.multiply(label.shape, spacing))
        measure = distance or _by_all_pairs
        return np.mean(
            [measure(a, b, spacing) if a.any() and b.any() else diagonal for a, b in shapes]
        )

    return np.mean([of_image(*row) for row in scored])


def _by_all_pairs(first, second, spacing):
    edges = (np.argwhere(shape & ~ndimage.binary_erosion(shape)) for shape in (first, second))
    distances = cdist(*(points * spacing for points in edges))
    return max(np.percentile(distances.min(axis=axis), 95) for axis in (0, 1))
