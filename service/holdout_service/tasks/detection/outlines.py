"""COCO's masks, which are polygons or run lengths. hotcoco draws and compares them."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import msgspec
import numpy as np
import polars as pl

from holdout.protocol.codes import Code
from holdout_service import work
from holdout_service.lazy import hotcoco
from holdout_service.messages import Refusal
from holdout_service.metrics import Bools, Floats

EXTRA = "holdout-vault[detection]"

_LONGEST_OUTLINE = 2**20  # pixels. Drawing one takes memory for each.
_MOST_PIXELS = 2**31


class _Runs(msgspec.Struct):
    size: tuple[int, int]  # height and width
    counts: str | list[int]


_decode = msgspec.json.Decoder(list[list[float] | float] | _Runs, strict=False).decode


def is_installed() -> bool:
    return find_spec("hotcoco") is not None


def require_installed() -> None:
    if not is_installed():
        message = f"This server cannot read or score masks. Ask its operator to install {EXTRA}."
        raise Refusal(Code.CONFLICT, message)


def _parsed(text: str) -> Any:
    """Return run lengths, or a list of polygons."""
    mask = _decode(text)
    return [mask] if isinstance(mask, list) and mask and isinstance(mask[0], float) else mask


def _as_runs(mask: Any, height: int, width: int) -> dict[str, Any]:
    if isinstance(mask, _Runs):
        return {"size": list(mask.size), "counts": mask.counts}
    parts = [hotcoco.mask.frPoly(polygon, height, width) for polygon in mask]
    return dict(hotcoco.mask.merge(parts) if len(parts) > 1 else parts[0])


def ious(found: Iterable[str], objects: Iterable[str], crowds: Bools) -> Floats:
    """Return the IoU of each predicted mask with each object's, all in one image."""
    ours = [msgspec.json.decode(text) for text in found]
    theirs = [_as_runs(_parsed(text), *ours[0]["size"]) for text in objects]
    return np.asarray(hotcoco.mask.iou(ours, theirs, crowds.tolist()))


def _is_drawable(polygon: list[float], height: float, width: float) -> bool:
    points = np.reshape(polygon, (-1, 2))
    is_near = np.abs(points).max() <= 4 * max(height, width)
    return bool(is_near and np.abs(np.diff(points, axis=0)).sum() <= _LONGEST_OUTLINE)


@dataclass(frozen=True, eq=False, repr=False)
class Drawn:
    masks: pl.Series  # as compressed run lengths
    boxes: Floats
    areas: Floats
    is_invalid: Bools
    is_of_other_size: Bools


def draw(masks: pl.Series, sizes: Floats) -> Drawn:
    """Read each mask for an image of its height and width. One that is faulty stays null."""
    require_installed()
    count = len(masks)
    texts: list[bytes | None] = [None] * count
    boxes, areas = np.zeros((count, 4)), np.zeros(count)
    is_invalid, is_of_other_size = np.zeros((2, count), np.bool_)
    for place, (text, (height, width)) in enumerate(zip(masks, sizes.tolist(), strict=True)):
        if place % 1000 == 0:
            work.checkpoint()
        try:
            mask = _parsed(text)
            if isinstance(mask, _Runs) and mask.size != (height, width):
                is_of_other_size[place] = True
                continue
            parts = mask if isinstance(mask, list) else ()
            is_small = height * width <= _MOST_PIXELS
            if not (is_small and all(_is_drawable(part, height, width) for part in parts)):
                raise ValueError
            runs = hotcoco.mask.merge([_as_runs(mask, int(height), int(width))])
        except (ValueError, TypeError, IndexError, OverflowError):
            is_invalid[place] = True
            continue
        boxes[place], areas[place] = hotcoco.mask.toBbox(runs), hotcoco.mask.area(runs)
        texts[place] = msgspec.json.encode(
            {"size": runs["size"], "counts": runs["counts"].decode()}
        )
    drawn = pl.Series("mask", texts, pl.Binary).cast(pl.String)
    return Drawn(drawn, boxes, areas, is_invalid, is_of_other_size)


def in_pixels(masks: pl.Series, sizes: Floats) -> pl.Series:
    """Return polygons that are fractions of their images in pixels, and other masks as they are."""

    def scaled(text: str | None, size: Floats) -> str | None:
        try:
            polygons = [np.reshape(part, (-1, 2)) * size[::-1] for part in _parsed(text or "")]
        except (ValueError, TypeError):
            return text
        return msgspec.json.encode([part.ravel().tolist() for part in polygons]).decode()

    return pl.Series(masks.name, list(map(scaled, masks, sizes)), pl.String)
