"""The distance between two shapes' surfaces."""

from collections.abc import Sequence

import numpy as np

from holdout_service.lazy import ndimage, spatial
from holdout_service.metrics import Bools, Floats, Ints

_PIXELS_PER_QUERY = 16  # A search for the nearest point costs about as much as transforming these.


def hausdorff_95(first: Bools, second: Bools, spacing: Sequence[float]) -> float:
    """Return the larger of the 95th percentiles of the distances from each surface to the other.

    A surface is the pixels that have a neighbour outside the shape. Neither shape is empty.
    """
    box = _box_around(first | second)
    surfaces = [_surface(shape[box]) for shape in (first, second)]
    points = [_points(surface) for surface in surfaces]
    if _PIXELS_PER_QUERY * sum(map(len, points)) < surfaces[0].size:
        placed = [each * spacing for each in points]
        trees = [spatial.KDTree(each, balanced_tree=False, compact_nodes=False) for each in placed]
        distances = [trees[1].query(placed[0])[0], trees[0].query(placed[1])[0]]
    else:
        distances = [_by_transform(points[at], surfaces[1 - at], spacing) for at in (0, 1)]
    return max(float(np.quantile(each, 0.95)) for each in distances)


def _box_around(shape: Bools) -> tuple[slice, ...]:
    box = []
    for axis in range(shape.ndim):
        used = np.flatnonzero(shape.any(axis=tuple(n for n in range(shape.ndim) if n != axis)))
        box.append(slice(used[0], used[-1] + 1))
        shape = shape[tuple(box[-1] if n == axis else slice(None) for n in range(shape.ndim))]
    return tuple(box)


def _surface(shape: Bools) -> Bools:
    inner = shape.copy()
    for axis in range(shape.ndim):
        kept, whole = np.moveaxis(inner, axis, 0), np.moveaxis(shape, axis, 0)
        kept[1:] &= whole[:-1]
        kept[:-1] &= whole[1:]
        kept[0] = kept[-1] = False
    return np.logical_xor(shape, inner, out=inner)


def _points(surface: Bools) -> Ints:
    return np.column_stack(np.unravel_index(np.flatnonzero(surface), surface.shape))


def _by_transform(points: Ints, surface: Bools, spacing: Sequence[float]) -> Floats:
    nearest = ndimage.distance_transform_edt(
        ~surface, spacing, return_distances=False, return_indices=True
    )
    squares = np.zeros(len(points))
    for axis, step in enumerate(spacing):
        squares += np.square((nearest[axis][tuple(points.T)] - points[:, axis]) * step)
    return np.sqrt(squares)
