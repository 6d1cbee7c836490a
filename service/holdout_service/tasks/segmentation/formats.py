"""One mask's file: an image, NIfTI or .npy, perhaps in gzip. The content tells which."""

import gzip
import io
import math
from dataclasses import dataclass, field, replace
from typing import IO, Any, cast

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from holdout_service import work
from holdout_service.lazy import nibabel, pillow
from holdout_service.limits import Limits
from holdout_service.tables.table import require_size
from holdout_service.tasks.segmentation.masks import (
    MAGIC,
    BadMask,
    Geometry,
    Mask,
    Shape,
    shape_of,
    squeezed,
)

NPY, GZIP = b"\x93NUMPY", b"\x1f\x8b"
COLOURED = 2**24  # added to a colour's 24 bits, which are then no class
_IMAGES = {b"\x89PNG": "PNG", b"GIF8": "GIF", b"BM": "BMP", b"II*\0": "TIFF", b"MM\0*": "TIFF"}
_JPEG = b"\xff\xd8\xff"
_NIFTI_1, _NIFTI_2 = 348, 540  # the bytes in a header
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI's code for a unit
_SCALING_ERROR = 0.02  # of whole numbers that NIfTI stores scaled
# What nibabel and SimpleITK write for a bare array.
_UNIT_AFFINES = [(sign, 0, 0, 0, 0, sign, 0, 0, 0, 0, 1, 0) for sign in (1, -1)]


class OtherSize(Exception):
    """A mask does not have the size of its label."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape


def head_of(data: bytes | bytearray) -> bytes:
    return _opened(data).read(_NIFTI_2)


def is_mask_file(head: bytes) -> bool:
    is_image = head.startswith((*_IMAGES, _JPEG)) and b"\0" in head
    return is_image or _nifti_size(head) is not None


def _nifti_size(head: bytes) -> int | None:
    return _NIFTI_1 if head[344:348] == b"n+1\0" else _NIFTI_2 if head[4:8] == b"n+2\0" else None


def _opened(data: bytes | bytearray) -> IO[bytes]:
    file = io.BytesIO(data)
    return cast(IO[bytes], gzip.open(file)) if data.startswith(GZIP) else file


def array_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    """Read a .npy file's shape, whether it is in Fortran's order, and its type."""
    is_first = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    if header[2].kind not in "biuf":
        raise BadMask("mask_values", "An array does not hold numbers", "Save integers.")
    return header


@dataclass(repr=False)
class Decoder:
    """Reads the masks of one upload. The memory for one is reserved before it is unpacked."""

    limits: Limits
    colours: dict[int, int] = field(default_factory=dict)  # of the palette indexes seen so far

    def decode(self, data: bytes, pixels: int | None = None) -> Mask:
        """Return the mask in a file. One with other than `pixels` pixels is not unpacked."""
        if data.startswith(MAGIC):
            return self._stored(Mask.unpack(data), pixels)
        head = head_of(data)
        if head.startswith(NPY):
            file = _opened(data)
            return self.read_array(file, *array_header(file), pixels)
        if size := _nifti_size(head):
            return self._nifti(data, head[:size], pixels)
        if data.startswith(_JPEG):
            raise BadMask("mask_format", "A mask is a JPEG, which blurs classes", "Save it as PNG.")
        if not data.startswith(tuple(_IMAGES)):
            raise not_a_mask()
        return self._image(data, pixels)

    def admit(self, shape: Shape, item_size: int, pixels: int | None) -> None:
        count = math.prod(shape)
        if pixels not in (None, count):
            raise OtherSize(shape)
        shape_of(shape)
        require_size(self.limits, count * item_size)
        work.reserve("mask", count * (3 * item_size + 1))

    def read_array(
        self,
        file: IO[bytes],
        shape: Shape,
        is_fortran: bool,
        dtype: np.dtype[Any],
        pixels: int | None = None,
    ) -> Mask:
        self.admit(shape, dtype.itemsize, pixels)
        flat = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
        return of_array(flat.reshape(shape, order="F" if is_fortran else "C"))

    def _stored(self, mask: Mask, pixels: int | None) -> Mask:
        """Anyone can send these bytes, so they are checked like any others."""
        self.admit(mask.shape, 1, pixels)
        work.reserve("runs", 32 * len(mask.lengths))
        is_whole = mask.lengths.min() > 0 and mask.lengths.sum(dtype=float) == mask.pixels
        if not (is_whole and all(0 < step < math.inf for step in mask.geometry.spacing)):
            raise not_a_mask()
        return mask.with_values(mask.values.astype(np.int32))

    def _image(self, data: bytes, pixels: int | None) -> Mask:
        with pillow.open(io.BytesIO(data), formats=list(set(_IMAGES.values()))) as image:
            self.admit(image.size[::-1], 1 if image.mode in ("1", "L", "P") else 8, pixels)
            if getattr(image, "is_animated", False):
                raise BadMask("mask_format", "An image has several frames", "Send NIfTI or .npy.")
            # Pillow would keep only the high byte of each channel.
            if len(image.getbands()) > 1 and ";16" in str(image.tile[0].args):
                raise BadMask("mask_format", "A mask has 16-bit colours", "Save it as grey.")
            if image.mode in ("RGB", "RGBA", "LA"):
                return _of_channels(np.asarray(image.convert("RGBA")))
            if len(image.getbands()) > 1:
                raise not_a_mask()
            array = np.asarray(image)
            mask = Mask.of(array.view(np.uint8) != 0 if image.mode == "1" else array)
            return self._of_palette(mask, image.getpalette("RGB")) if image.mode == "P" else mask

    def _of_palette(self, mask: Mask, palette: list[int]) -> Mask:
        """The index is the class, unless the palette only spells shades of grey."""
        entries = np.zeros((256, 3), np.uint8)
        entries.flat[: len(palette)] = palette
        colours = _colour_codes(entries)
        if 0 < colours.max() < COLOURED:
            return mask.with_values(colours[mask.values])
        for index in np.unique(mask.values).tolist():
            if self.colours.setdefault(index, colours[index]) != colours[index]:
                cure = "Save all masks with one palette, or as grey."
                raise BadMask("mask_palette", "An index has another colour than before", cure)
        return mask

    def _nifti(self, data: bytes, head: bytes, pixels: int | None) -> Mask:
        kind = nibabel.Nifti1Header if len(head) == _NIFTI_1 else nibabel.Nifti2Header
        header = kind(head, check=False)
        shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
        if dtype.kind not in "iuf" or squeezed(shape[3:]):
            cure = "Give each voxel one number, its class."
            raise BadMask("mask_shape", "A volume has several values for a voxel", cure)
        self.admit(shape, dtype.itemsize, pixels)
        file, start = _opened(data), max(int(header.get_data_offset()), len(head) + 4)
        self.limits.require("max_cell_bytes", start, "bytes in a header")
        file.seek(start)
        flat = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
        array = flat.reshape(shape_of(shape[:3]), order="F")
        slope, intercept = header.get_slope_inter()
        if slope is None or (slope, intercept) == (1, 0):
            return replace(Mask.of(array), geometry=_geometry(header))
        self.admit(shape, 4, pixels)
        scaled = array.astype(np.float32) * np.float32(slope) + np.float32(intercept)
        return replace(Mask.of(scaled, tolerance=_SCALING_ERROR), geometry=_geometry(header))


def of_array(array: NDArray[Any]) -> Mask:
    """Return the mask in a bare array, without its axis for one channel."""
    return Mask.of(array.squeeze() if len(squeezed(array.shape)) > 1 else array)


def not_a_mask() -> BadMask:
    cure = "Send a folder of PNG or NIfTI files, an array (N, H, W), or run lengths."
    return BadMask("not_a_mask", "A mask is damaged, or is no mask", cure)


def _of_channels(rgba: NDArray[np.uint8]) -> Mask:
    if rgba[..., 3].min() < 255:
        raise BadMask("mask_format", "A mask is partly transparent", "Save it as grey.")
    return Mask.of(_colour_codes(rgba[..., :3]))


def _colour_codes(rgb: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Return a grey's level, and a number from `COLOURED` up for any other colour."""
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    codes, is_coloured = red.astype(np.int32), (red != green) | (red != blue)
    codes[is_coloured] = rgb[is_coloured] @ np.array([2**16, 2**8, 1], np.int32) + COLOURED
    return codes


def _geometry(header: Any) -> Geometry:
    scale = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    zooms = np.abs([*header.get_zooms()[:3], 1, 1][:3]) * scale
    spacing = tuple(np.where(np.isfinite(zooms) & (zooms > 0), zooms, 1.0).tolist())
    if not (header["sform_code"] or header["qform_code"]):
        return Geometry(spacing=spacing)
    affine = header.get_best_affine()
    axes = nibabel.io_orientation(affine)
    if np.isnan(axes).any():
        return Geometry(spacing=spacing)
    digits = 2 * axes[:, 0] + (axes[:, 1] < 0)
    orientation = 1 + int(digits @ [36, 6, 1])
    return Geometry(orientation, spacing, tuple((affine[:3] * scale).ravel().tolist()))


def turned(mask: Mask, orientation: int) -> Mask:
    """Return a mask with its axes in a label's orientation, where both have one.

    An array that was saved without its image's header has a unit affine, which tells nothing.
    """
    own = mask.geometry
    if own.affine in _UNIT_AFFINES or own.orientation in (0, orientation) or not orientation:
        return mask
    turn = nibabel.orientations.ornt_transform(_axes(own.orientation), _axes(orientation))
    return Mask.of(nibabel.apply_orientation(mask.array(), turn))


def _axes(orientation: int) -> NDArray[Any]:
    digits = np.array(np.unravel_index(orientation - 1, (6, 6, 6)))
    return np.column_stack([digits // 2, 1 - 2 * (digits % 2)])


def encode(mask: Mask) -> bytes:
    """Return a plain image as PNG, and any other mask as NIfTI in gzip."""
    array, geometry, file = mask.array(), mask.geometry, io.BytesIO()
    if mask.shape[2] == 1 and geometry == Geometry() and array.dtype.kind == "u":
        pillow.fromarray(array[..., 0]).save(file, "PNG", compress_level=3)
        return file.getvalue()
    affine = np.vstack([np.reshape(geometry.affine, (3, 4)), [0, 0, 0, 1]])
    kind = nibabel.Nifti1Image if max(mask.shape) < 2**15 else nibabel.Nifti2Image
    image = kind(array, affine if geometry.orientation else None)
    image.header.set_zooms(geometry.spacing)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=3, mtime=0)
