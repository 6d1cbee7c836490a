"""A mask as runs of equal values, and the bytes that it is stored and hashed as.

Those are `_HEADER`, each run's length and each run's value, in the narrowest types that hold them.
Equal masks have equal bytes. Runs go along the rows of an image, and along the first axis of a
volume, as in their usual files.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from holdout_service import work
from holdout_service.metrics import Ints

MAGIC = b"\xffMK1"
# Shape, the sizes of a length and of a value, orientation, spacing and affine.
_HEADER = struct.Struct("<4s3I3B3f12f")
_VALUE_TYPES = {1: "u1", 4: "<i4"}
_BYTES_PER_RUN = 64
_HIGHEST = 2**31 - 1

Shape = tuple[int, ...]


class BadMask(Exception):
    """A fault of one mask. Its words quote no value, so masks with the same fault share them."""

    def __init__(self, code: str, fault: str, cure: str) -> None:
        super().__init__(code, fault, cure)


@dataclass(frozen=True)
class Geometry:
    """Where a NIfTI file's voxels lie, in millimetres."""

    orientation: int = 0  # a number for each order and direction of the axes, or 0 if unknown
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    affine: tuple[float, ...] = (0.0,) * 12  # its first three rows


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    shape: Shape  # of three axes, of which an image's last is 1
    lengths: Ints
    values: Ints
    geometry: Geometry = Geometry()

    @classmethod
    def of(cls, array: NDArray[Any], *, tolerance: float = 0) -> Self:
        """Return the mask in an array, whose numbers must be within `tolerance` of whole ones."""
        shape = shape_of(array.shape)
        flat = array.ravel(_order(shape))
        changes = flat[1:] != flat[:-1]
        work.reserve("runs", int(np.count_nonzero(changes)) * _BYTES_PER_RUN)
        starts = np.append(0, np.flatnonzero(changes) + 1)
        values = flat[starts]
        if values.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                is_whole = np.abs(values - values.round()) <= tolerance
            if not is_whole.all():
                cure = "Give each pixel its class: threshold scores, or take their argmax."
                raise BadMask("mask_values", "A mask holds fractions or NaN", cure)
            values = values.round()
        if max(-int(values.min()), int(values.max())) > _HIGHEST:
            raise BadMask("mask_values", "A mask holds huge numbers", "Number the classes from 0.")
        lengths = np.diff(starts, append=len(flat))
        return cls(shape, lengths, values).with_values(values.astype(np.int32))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        _, *header = _HEADER.unpack_from(data)
        length_size, value_size, orientation = header[3:6]
        count = (len(data) - _HEADER.size) // (length_size + value_size)
        lengths = np.frombuffer(data, f"<u{length_size}", count, _HEADER.size)
        values = np.frombuffer(data, _VALUE_TYPES[value_size], count, _HEADER.size + lengths.nbytes)
        geometry = Geometry(orientation, tuple(header[6:9]), tuple(header[9:]))
        return cls(tuple(header[:3]), lengths, values, geometry)

    def pack(self) -> bytes:
        lengths = self.lengths.astype(np.min_scalar_type(int(self.lengths.max())).newbyteorder("<"))
        value_size = 1 if self.values.min() >= 0 and self.values.max() < 256 else 4
        geometry = self.geometry
        sizes = lengths.itemsize, value_size, geometry.orientation
        header = _HEADER.pack(MAGIC, *self.shape, *sizes, *geometry.spacing, *geometry.affine)
        return header + lengths.tobytes() + self.values.astype(_VALUE_TYPES[value_size]).tobytes()

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    def with_values(self, values: Ints) -> Self:
        """Return it with another value for each run, joining runs that are then equal."""
        starts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
        lengths = np.add.reduceat(self.lengths, starts, dtype=np.int64)
        return replace(self, lengths=lengths, values=values[starts])

    def array(self) -> Ints:
        low, high = int(self.values.min()), int(self.values.max())
        narrow = np.min_scalar_type(high) if low >= 0 else np.int32
        flat = np.repeat(self.values.astype(narrow), self.lengths.astype(np.intp))
        return flat.reshape(self.shape, order=_order(self.shape))


def each_mask(values: Any) -> Iterator[Mask]:
    """Yield stored masks one by one, so that no more than one is copied."""
    return (Mask.unpack(values[row]) for row in range(len(values)))


def shape_of(axes: Shape) -> Shape:
    """Return an array's shape as a mask's. Axes of length 1 are dropped only to leave three.

    >>> shape_of((4, 5)), shape_of((1, 4, 5)), shape_of((4, 5, 6, 1))
    ((4, 5, 1), (1, 4, 5), (4, 5, 6))
    """
    shape = axes if len(axes) <= 3 else squeezed(axes)
    if len(shape) > 3 or len(axes) < 2 or min(axes) < 1:
        cure = "Give an image or a volume with one class for each pixel."
        raise BadMask("mask_shape", "A mask does not have two or three dimensions", cure)
    return (*shape, 1, 1, 1)[:3]


def squeezed(shape: Shape) -> Shape:
    return tuple(int(length) for length in shape if length != 1)


def _order(shape: Shape) -> Literal["C", "F"]:
    return "F" if len(squeezed(shape)) == 3 else "C"
