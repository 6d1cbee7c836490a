"""Copies among images, even re-saved or resized ones, by their thumbnails.

An image is a point: the coarse cosine terms of its brightness, and its colours. Two are copies if
they differ by little for their contrast, and by far less than either differs from the other images.
So handwritten digits or scanned forms, which are all alike, must be that much closer. A k-d tree
over the points' main axes proposes a few neighbours for each, and those are measured in full.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdout.protocol.media.images import COLOUR_SIDE, SIDE, THUMBNAIL_BYTES
from holdout_service import work
from holdout_service.lazy import spatial
from holdout_service.splits.arrays import Floats, Ints, SeededDraws, first_equal_row, merge

Points = NDArray[np.float32]

SIMILAR_IMAGES = "similar-images"  # What a sealer keeps, for only exact copies to count.

# Distances are root mean squares, in levels of 255.
MOST_DISTANCE = 7.0
SHARE_OF_SPREAD, SHARE_OF_CONTRAST = 0.19, 0.3
_WITH_BLUR = 3  # times the distance that is allowed beyond it
_LEAST_CONTRAST = 1.0
_CROWD, _SHARE_IN_A_CROWD = 3, 0.5
_TERMS = 8  # along each side
_COLOUR_WEIGHT = 0.3  # JPEG keeps far less of colour than of brightness.
_SAMPLED, _NTH_NEAREST = 512, 12
_AXES, _NEIGHBOURS, _BATCH = 12, 6, 2048
# A proposed neighbour may be this share further off than the true one, which keeps the work linear.
_SLACK = 3
_SQUARED_FREQUENCIES = np.append(
    np.add.outer(np.arange(_TERMS) ** 2, np.arange(_TERMS) ** 2), np.zeros(2 * COLOUR_SIDE**2)
).astype(np.float32)


def file_copies(keys: pl.Series, thumbnails: Sequence[bytes] = ()) -> Ints:
    """For each file, the index of the first that it is a copy of, by any chain of copies.

    Files with one digest in their `keys` are copies. Each has its thumbnails end to end, if any.
    """
    files = first_equal_row(keys.str.replace(r"\.\w+$", "").to_frame())
    # Each different thumbnail is one point: the tree is slow where many points are equal.
    places: dict[bytes, int] = {}
    seen = np.fromiter(
        (
            (owner, places.setdefault(both[start : start + THUMBNAIL_BYTES], len(places)))
            for owner, both in enumerate(thumbnails)
            for start in range(0, len(both), THUMBNAIL_BYTES)
        ),
        np.dtype((np.int64, 2)),
    )
    distinct, points = list(places), np.empty((len(places), len(_SQUARED_FREQUENCIES)), np.float32)
    del places
    for start in range(0, len(distinct), _BATCH):
        points[start : start + _BATCH] = _points(distinct[start : start + _BATCH])

    # Nothing of a plain or finely grained image is left in its thumbnail to know it by.
    shaped = np.flatnonzero(_contrast(points) >= _LEAST_CONTRAST)
    if not len(shaped):
        return files
    owners, point_of = seen[np.isin(seen[:, 1], shaped)].T
    owner_of = np.empty(len(points), np.int64)
    owner_of[point_of] = owners
    left, right = _near_pairs(points if len(shaped) == len(points) else points[shaped])
    left = np.append(owner_of[shaped[left]], owners)
    return merge(files, left, np.append(owner_of[shaped[right]], owner_of[point_of]))


def _points(thumbnails: list[bytes]) -> Floats:
    pixels = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, THUMBNAIL_BYTES)
    angles = np.outer(np.arange(_TERMS), np.arange(SIDE) + 0.5) * np.pi / SIDE
    cosines = np.cos(angles) / np.linalg.norm(np.cos(angles), axis=1, keepdims=True)
    brightness = pixels[:, : SIDE**2] @ np.kron(cosines, cosines).T / SIDE
    colours = pixels[:, SIDE**2 :] * (_COLOUR_WEIGHT / COLOUR_SIDE)
    return np.hstack([brightness, colours])


def _near_pairs(points: Points) -> tuple[Ints, Ints]:
    every = np.arange(len(points))
    sample = points[SeededDraws(0).order(len(points))[:_SAMPLED]].astype(np.float64)
    reach = np.concatenate([_reach(points[rows], sample) for rows in _batches(every)])
    # Along some of the axes, two points are never further apart than along all.
    axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_AXES]
    places = points @ axes.T.astype(np.float32)
    tree, pairs, around = spatial.KDTree(places), [], np.zeros(len(points), np.int64)
    for rows in _batches(np.argsort(reach, kind="stable")):
        work.checkpoint()
        bound = _WITH_BLUR * reach[rows].max()
        found = tree.query(places[rows], _NEIGHBOURS, _SLACK, distance_upper_bound=bound)[1]
        left, right = np.repeat(rows, _NEIGHBOURS), found.ravel()
        is_other = (right < len(points)) & (right != left)
        left, right = left[is_other], right[is_other]
        whole, beyond_blur = _distances(points[left], points[right])
        np.add.at(around, left[whole <= _WITH_BLUR * reach[left]], 1)
        gaps = np.maximum(beyond_blur, whole / _WITH_BLUR)
        is_near = gaps <= np.minimum(reach[left], reach[right])
        pairs.append((left[is_near], right[is_near], gaps[is_near]))
    left, right, gaps = map(np.concatenate, zip(*pairs, strict=True))
    # The more images there are, the closer different ones come. Several around one show that.
    reach[around >= _CROWD] *= _SHARE_IN_A_CROWD
    is_near = gaps <= np.minimum(reach[left], reach[right])
    return left[is_near], right[is_near]


def _distances(first: Points, second: Points) -> tuple[Points, Points]:
    """Return each pair's distance, and what is left of it if one is the other, blurred.

    Resizing blurs a small image, which shrinks each term by the square of its frequency.
    """
    gap, blur = first - second, (first + second) * _SQUARED_FREQUENCIES
    share = (gap * blur).sum(axis=1) / np.square(blur).sum(axis=1).clip(1e-9)
    return np.linalg.norm(gap, axis=1), np.linalg.norm(gap - share[:, None] * blur, axis=1)


def _reach(points: Points, sample: Floats) -> Floats:
    """Return how far each point's copies may lie."""
    reach = np.minimum(MOST_DISTANCE, SHARE_OF_CONTRAST * _contrast(points))
    if len(sample) <= _NTH_NEAREST:
        return reach
    squares = np.square(points, dtype=np.float64).sum(axis=1, keepdims=True)
    squares = squares - 2 * points @ sample.T + np.square(sample).sum(axis=1)
    # Not the nearest, which may be its copies.
    spread = np.sqrt(np.partition(squares, _NTH_NEAREST)[:, _NTH_NEAREST].clip(0))
    return np.asarray(np.minimum(reach, SHARE_OF_SPREAD * spread))


def _contrast(points: Points) -> Floats:
    waves = points[:, 1 : _TERMS**2]
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", waves, waves)), np.float64)


def _batches(rows: Ints) -> list[Ints]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
