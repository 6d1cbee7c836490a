"""Which class each value in a mask stands for. Predictions are held only to the public list."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from holdout.protocol.options import Option
from holdout_service.tables.faults import Findings
from holdout_service.tasks.segmentation.formats import COLOURED
from holdout_service.tasks.segmentation.masks import Mask

HIGHEST = 2**16 - 1
_WHITES = {255, HIGHEST}
_MOST_CLASSES = 10_000
_MANY_SHADES = 16
_COLOURS = (
    "The masks have several colours, which name no classes. Save each pixel's class number, as "
    "grey or as a palette's index."
)

Masks = dict[int, bytes]


def number_in(options: Mapping[str, Any], name: str) -> int | None:
    """Return the option `ignore` or `background`, or None for "none"."""
    value = options.get(name)
    return None if value in (None, "none") else int(value)


def listed(classes: Sequence[str], ignored: int | None, findings: Findings) -> list[int]:
    if not all(name.isdecimal() and int(name[:9]) <= HIGHEST for name in classes):
        message = f"A mask's classes are whole numbers from 0 to {HIGHEST:,}. List those."
        raise findings.refusal("classes", message)
    return sorted(set(map(int, classes)) - {ignored})


def find_classes(masks: Masks, options: Mapping[str, Any], findings: Findings) -> list[int]:
    """Return the classes of labels that came without a list."""
    runs, pixels = Counter[int](), Counter[int]()
    for mask in map(Mask.unpack, masks.values()):
        values, inverse, counts = np.unique(mask.values, return_inverse=True, return_counts=True)
        runs.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
        pixels.update(dict(zip(values.tolist(), np.bincount(inverse, mask.lengths), strict=True)))
        if len(runs) > _MOST_CLASSES:
            message = "The masks hold too many values to be classes. Are they the images?"
            raise findings.refusal("mask_values", message)
    found = runs.keys() - {number_in(options, "ignore")}
    if len(marked := found - {0}) == 1 and _is_paint(*marked):
        return [0, 1]
    shades = found - {0, *_WHITES}
    if max(found, default=0) >= COLOURED:
        raise findings.refusal("mask_colours", _COLOURS)
    if len(shades) > _MANY_SHADES and sum(pixels[v] - 2 * runs[v] for v in shades) < 0:
        findings.ask(
            "blurred_masks",
            "The masks have many values that seldom repeat, as after JPEG or smooth resizing. "
            "Threshold them, or resize by nearest neighbour.",
            Option("classes", None, "to list them, if each is a class"),
        )
    elif not all(0 <= value <= HIGHEST for value in found):
        message = f"A mask has a value below 0 or over {HIGHEST:,}, which is no class."
        raise findings.refusal("mask_values", message, Option("ignore", None, "to leave it out"))
    elif "ignore" not in options and (white := found & _WHITES) and max(white) == max(found):
        findings.ask(
            "void_pixels",
            "Beside other classes, white usually marks pixels that are not scored.",
            Option("ignore", max(white), "to leave them out"),
            Option("ignore", "none", "if it is a class"),
        )
    return sorted(found)


def in_classes(
    masks: Masks, classes: list[int], ignored: int | None, findings: Findings, *, are_labels: bool
) -> Masks:
    """Return the masks with each value a class, or the ignored one."""
    found: set[int] = set()
    for mask in map(Mask.unpack, masks.values()):
        found.update(np.unique(mask.values).tolist())
        if len(found) > HIGHEST:
            break
    allowed = {*classes, ignored}
    # A prediction with nothing but the ignored value has that for its foreground.
    marked = found - {0} - ({ignored} if are_labels or len(found - {0}) > 1 else set())
    is_binary = len(classes) == 2 and classes[0] == 0
    paint = min(marked) if len(marked) == 1 else 0
    if is_binary and paint != classes[1] and (paint == 1 or _is_paint(paint)):
        findings.note("foreground_read", f"All that is marked was read as class {classes[1]}.")
        return {row: _repainted(data, paint, classes[1]) for row, data in masks.items()}

    if max(found, default=0) >= COLOURED:
        findings.problem("mask_colours", _COLOURS)
    elif marked and marked <= _WHITES - set(classes):
        message = "The masks are black and white, and the test set has several classes. "
        findings.problem("mask_values", message + "Give each pixel its class's number.")
    elif unknown := sorted(found - allowed):
        ways = [
            Option("classes", None, "to list it too"),
            Option("ignore", None, "to leave it out"),
        ]
        shown = "" if are_labels else f", such as {unknown[0]}"
        findings.ask(
            "unknown_class",
            f"A mask has a value that is no class{shown}. The classes are {_described(classes)}.",
            *(ways if are_labels else []),
        )
    return masks


def _is_paint(value: int) -> bool:
    return value in _WHITES or value >= COLOURED


def _repainted(data: bytes, old: int, new: int) -> bytes:
    mask = Mask.unpack(data)
    return mask.with_values(np.where(mask.values == old, np.int32(new), mask.values)).pack()


def _described(classes: list[int]) -> str:
    if len(classes) > 3 and classes[-1] - classes[0] == len(classes) - 1:
        return f"{classes[0]} to {classes[-1]}"
    return ", ".join(map(str, classes[:30])) + (", …" if len(classes) > 30 else "")
