"""Masks in memory, as cells that the vault reads: each a file in base64."""

import base64
import gzip
import io
from collections.abc import Mapping
from typing import Any

from holdout._models.libraries import is_a
from holdout._models.uploads.arrays import is_array, to_numpy


def holds_masks(data: Any) -> bool:
    """Whether `data` could be masks, or a table with a column of them."""
    if is_a(data, "pandas", "DataFrame"):
        return any(holds_masks(cells) for _, cells in data.items())
    if isinstance(data, Mapping):
        return any(_is_mask(value) or holds_masks(value) for value in data.values())
    if isinstance(data, list | tuple) or is_a(data, "pandas", "Series"):
        return _is_mask(next(iter(data), None))
    return is_array(data) and getattr(data, "ndim", 0) > 2


def masks_as_cells(data: Any, rows: int | None = None) -> Any:
    """Return `data` with a cell in place of each mask. `rows` tells batches from volumes."""
    if not holds_masks(data):
        return data
    if is_a(data, "pandas", "DataFrame"):
        return data.apply(masks_as_cells)
    if is_a(data, "pandas", "Series"):
        return data.map(_cell)
    if isinstance(data, Mapping):
        convert = _cell if all(map(_is_mask, data.values())) else masks_as_cells
        return {key: convert(value) for key, value in data.items()}
    if len(data) != rows and all(map(holds_masks, data)) and sum(map(len, data)) == rows:
        return [_cell(mask) for batch in data for mask in batch]
    return list(map(_cell, data))


def _is_mask(value: Any) -> bool:
    is_image = is_a(value, "PIL.Image", "Image") or is_a(value, "nibabel", "Nifti1Image")
    return is_image or (is_array(value) and getattr(value, "ndim", 0) >= 2)


def _cell(mask: Any) -> str | None:
    if not _is_mask(mask):
        return None
    file = io.BytesIO()
    if is_a(mask, "PIL.Image", "Image"):
        mask.save(file, "TIFF" if mask.mode in ("I", "F") else "PNG")
        return base64.b64encode(file.getvalue()).decode()
    if is_a(mask, "nibabel", "Nifti1Image"):
        file.write(mask.to_bytes())
    else:
        import numpy as np

        array = to_numpy(mask)
        is_narrow = array.dtype.kind in "iu" and array.min(initial=0) >= 0
        if is_narrow and array.max(initial=0) < 256:
            array = array.astype(np.uint8)
        np.save(file, array, allow_pickle=False)
    return base64.b64encode(gzip.compress(file.getvalue(), compresslevel=4, mtime=0)).decode()
