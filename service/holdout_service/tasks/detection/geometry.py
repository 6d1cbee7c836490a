"""Four numbers as a box. The questions here rest on a file and the images' sizes, and no label."""

from collections.abc import Collection

import numpy as np

from holdout.protocol.options import Option
from holdout_service.metrics import Floats
from holdout_service.tables.faults import Findings

FORMS = {
    "xywh": "a corner with a width and a height",
    "xyxy": "two corners",
    "cxcywh": "a centre with a width and a height",
}
UNITS = ("pixels", "fractions")

_LARGEST_FRACTION = 2
_MARGIN = 0.05  # of an image's side, by which a box that was not clipped may stick out
_SUSPICIOUS, _MOSTLY = 0.02, 0.25  # shares of boxes that do not fit
_FEWEST_MISFITS, _FEWEST_CORNERS = 3, 10
_LOPSIDED = 0.3  # of a side, by which the empty margin after the boxes exceeds the one before
_MOST_EXAMINED = 50_000


def as_xywh(numbers: Floats, form: str) -> Floats:
    starts, rest = numbers[:, :2], numbers[:, 2:]
    if form == "xyxy":
        return np.hstack([starts, rest - starts])
    return np.hstack([starts - rest / 2, rest]) if form == "cxcywh" else numbers


def _stated(words: Collection[str], read_as: Collection[str], findings: Findings) -> str | None:
    given = [word for word in words if word in read_as]
    if len(given) > 1:
        raise findings.refusal("read_as", f"Boxes cannot be both {' and '.join(given)}. Name one.")
    return next(iter(given), None)


def are_fractions(
    numbers: Floats, usual: bool | None, read_as: Collection[str], findings: Findings
) -> bool:
    """Whether the boxes are fractions of their images. Ask, if that is not `usual` in the file."""
    if stated := _stated(UNITS, read_as, findings):
        return stated == "fractions"
    if not len(numbers):
        return bool(usual)
    # Nearly all, since a wild box among fractions does not make them pixels.
    are_small = bool((np.abs(numbers) > _LARGEST_FRACTION).mean() < _SUSPICIOUS)
    if usual is not None and are_small != usual:
        ways = [
            Option("read_as", "fractions", "if they are fractions of the image's width and height"),
            Option("read_as", "pixels", "if they are pixels"),
        ]
        found = "lie between 0 and 1" if are_small else "are far above 1"
        message = f"The boxes' numbers {found}, and this format holds {UNITS[usual]}."
        findings.ask("box_units", message, *(ways if are_small else ways[::-1]))
    return are_small


def form_of(
    numbers: Floats, usual: str, sizes: Floats, read_as: Collection[str], findings: Findings
) -> str:
    """Return what the four numbers are. Ask, if they do not fit the images in their `usual` form.

    `sizes` has the height and width of each box's image in the boxes' units, or NaN.
    """
    if stated := _stated(FORMS, read_as, findings):
        return stated
    if not len(numbers):
        return usual
    step = 1 + len(numbers) // _MOST_EXAMINED
    numbers, sides = numbers[::step], sizes[::step, ::-1]
    misfits = {form: _misfits(as_xywh(numbers, form), sides) for form in FORMS}
    share = misfits[usual] / len(numbers)
    is_suspicious = share >= _SUSPICIOUS and (misfits[usual] >= _FEWEST_MISFITS or share > 0.5)
    likely = [form for form in FORMS if is_suspicious and misfits[form] <= misfits[usual] / 10]
    cause = f"Read as {FORMS[usual]}, many boxes lie outside their images or are inside out."
    if usual == "xywh" and np.isnan(sides).all() and _look_like_corners(numbers):
        likely = ["xyxy"]
        cause = "In every box the last two numbers exceed the first two, as a second corner does."
    keep = Option("read_as", usual, "to take the boxes as they are")
    if likely:
        ways = (Option("read_as", form, f"if each is {FORMS[form]}") for form in likely)
        findings.ask("box_form", cause, *ways, keep)
    elif is_suspicious and share >= _MOSTLY:
        cure = "If they are for resized images, scale them back."
        findings.ask("boxes_outside", f"{cause} {cure}", keep)
    return likely[0] if likely else usual


def check_reach(boxes: Floats, sizes: Floats, read_as: Collection[str], findings: Findings) -> None:
    """Ask about pixels that keep to one corner, as those of a model's smaller input do."""
    if "pixels" in read_as or findings.problems:
        return
    step = 1 + len(boxes) // _MOST_EXAMINED
    starts, extents = np.hsplit(boxes[::step] / np.tile(sizes[::step, ::-1], 2), 2)
    near, far = np.quantile(starts, 0.05, axis=0), np.quantile(starts + extents, 0.95, axis=0)
    if (1 - far > near + _LOPSIDED).all():
        findings.ask(
            "boxes_in_corner",
            "The boxes keep to the top left of their images. If they are for smaller images, such "
            "as the model's input, scale them back.",
            Option("read_as", "pixels", "if they are in the images' own pixels"),
        )


def _misfits(boxes: Floats, sides: Floats) -> int:
    starts, extents = boxes[:, :2], boxes[:, 2:]
    margins = _MARGIN * np.where(np.isnan(sides), np.abs(boxes).max(), sides)
    is_outside = (starts < -margins) | (starts + extents > sides + margins)
    return int((is_outside | (extents < 0)).any(axis=1).sum())


def _look_like_corners(numbers: Floats) -> bool:
    """Large objects also exceed their distance from the edge, but do not grow with it."""
    starts, rest = numbers[:, :2], numbers[:, 2:]
    if len(numbers) < _FEWEST_CORNERS or (rest < starts).any():
        return False
    return bool((((starts - starts.mean(axis=0)) * rest).sum(axis=0) > 0).all())
