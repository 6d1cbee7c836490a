"""A column of masks in any form, as one mask for each id."""

import base64
import binascii
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from holdout.protocol.options import Option
from holdout_service import work
from holdout_service.ids.pairing import UNKNOWN
from holdout_service.messages import Refusal
from holdout_service.metrics import Ints
from holdout_service.tables.faults import Findings, quoted
from holdout_service.tables.table import Table, require_size
from holdout_service.tasks.segmentation import run_lengths
from holdout_service.tasks.segmentation.formats import Decoder, OtherSize, not_a_mask, turned
from holdout_service.tasks.segmentation.masks import BadMask, Geometry, Mask, Shape, squeezed
from holdout_service.tasks.segmentation.run_lengths import BY_COLUMN, BY_ROW, Runs

_COPIES = 6  # of the stored masks: while they are checked, hashed, packed and encrypted
_BYTES_PER_RUN_LENGTH_BYTE = 8
_MOST_CHANNELS = 4
_ORDERS = {
    BY_COLUMN: "if from top to bottom first, as is usual on Kaggle",
    BY_ROW: "if from left to right first, as numpy's flatten does",
}
_OTHER_SIZE = "A mask has another size than its image"


@dataclass(frozen=True, eq=False, repr=False)
class MaskReader:
    """Reads labels, or with `sizes` predictions. It records faults in `findings`."""

    table: Table
    cells: pl.Series
    positions: Ints  # for each row of the file, its sealed row or UNKNOWN
    findings: Findings
    options: Mapping[str, Any]
    read_as: tuple[str, ...]
    sizes: Ints | None = None  # for each sealed row, its shape and its orientation
    _faults: dict[tuple[str, ...], list[int]] = field(default_factory=lambda: defaultdict(list))

    def read(self) -> dict[int, bytes]:
        """Return the stored form of each sound mask, by its sealed row."""
        rows_of: dict[int, list[int]] = defaultdict(list)
        for row, position in enumerate(self.positions.tolist()):
            rows_of[position].append(row)
        rows_of.pop(UNKNOWN, None)
        decoder = Decoder(self.table.limits)
        is_runs = run_lengths.is_gathered(self.cells)
        read_one = self._painter(decoder) if is_runs else lambda rows: self._decoded(rows, decoder)
        masks, size = {}, 0
        for position, rows in rows_of.items():
            if mask := self._tried(rows[0], read_one, rows):
                masks[position] = mask.pack()
                require_size(self.table.limits, size := size + len(masks[position]))
                work.reserve("masks", _COPIES * size)
        for (code, fault, cure), rows in self._faults.items():
            if self.table.is_keyed and not self.findings.lines.are_secret:
                names = quoted(self.table.frame.to_series().gather(rows[:6]).cast(pl.String))
                self.findings.problem(code, f"{fault}: {names}. {cure}", len(rows))
            else:
                self.findings.flag(rows, code, fault, cure)
        return masks

    def _tried(self, row: int, step: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return step(argument)
        except OtherSize as other:
            self._flag_size(row, other.shape)
        except BadMask as bad:
            self._faults[bad.args].append(row)
        except (Refusal, MemoryError):
            raise
        except Exception:  # A decoder's own words may quote the file.
            self._faults[not_a_mask().args].append(row)
        return None

    def _size(self, row: int) -> Shape:
        assert self.sizes is not None
        return tuple(self.sizes[self.positions[row], :3].tolist())

    def _flag_size(self, row: int, shape: Shape) -> None:
        """Record it with the first mask of another size, whose sizes stand for all."""
        if key := next((key for key in self._faults if key[1] == _OTHER_SIZE), None):
            self._faults[key].append(row)
            return
        found, wanted = squeezed(shape), squeezed(self._size(row))
        advice = "Resize each to its image's size, by nearest neighbour."
        if sorted(found) == sorted(wanted):
            advice = "Transpose the arrays."
        elif wanted in (found[1:], found[:-1]):
            advice = "Take the argmax over the classes."
        sizes = [" × ".join(map(str, each)) for each in (found, wanted)]
        cure = f"The first is {sizes[0]}, and must be {sizes[1]}. {advice}"
        self._faults["mask_size", _OTHER_SIZE, cure].append(row)

    def _decoded(self, rows: list[int], decoder: Decoder) -> Mask:
        first = self.cells[rows[0]]
        if any(self.cells[row] != first for row in rows[1:]):
            raise BadMask("repeated_ids", "An id has different masks", "Keep one for each id.")
        if self.sizes is None:
            return _checked(decoder.decode(_content(first)))
        shape = self._size(rows[0])
        mask = decoder.decode(_content(first), shape[0] * shape[1] * shape[2])
        mask = turned(mask, int(self.sizes[self.positions[rows[0]], 3]))
        if squeezed(mask.shape) != squeezed(shape):
            raise OtherSize(mask.shape)
        return replace(mask, shape=shape, geometry=Geometry())

    def _painter(self, decoder: Decoder) -> Callable[[list[int]], Mask | None]:
        """Parse all run lengths, settle their order, and return what makes an id's mask."""
        work.reserve("run lengths", int(self.cells.estimated_size()) * _BYTES_PER_RUN_LENGTH_BYTE)
        stated = {*self.cells.struct.fields, *self.options}
        if self.sizes is None and not stated >= {"height", "width"}:
            raise self.findings.refusal(
                "mask_size",
                "Run lengths need the images' size. Give it, or add columns height and width.",
                Option("height", None, "in pixels"),
                Option("width", None, "in pixels"),
            )
        known = np.flatnonzero(self.positions != UNKNOWN).tolist()
        parsed: dict[int, tuple[Runs, Shape] | None] = {
            row: self._tried(row, self._parsed, row) for row in known
        }
        order = self._order(list(filter(None, parsed.values())))

        def paint(rows: list[int]) -> Mask | None:
            parts = [part for row in rows if (part := parsed[row])]
            if len(parts) < len(rows):
                return None
            if len(shapes := {shape for _, shape in parts}) > 1:
                raise BadMask("mask_size", "An id has different sizes", "Give each id one.")
            decoder.admit(shape := shapes.pop(), 2, None)
            return run_lengths.painted([runs for runs, _ in parts], shape, order)

        return paint

    def _parsed(self, row: int) -> tuple[Runs, Shape]:
        cell = self.cells[row]
        if self.sizes is None:
            sides = [cell.get(side, self.options.get(side)) for side in ("height", "width")]
        else:
            height, width, depth = self._size(row)
            if depth > 1:
                raise BadMask(
                    "mask_format", "Run lengths stand for a volume", "Send NIfTI or .npy."
                )
            sides = [cell.get("height", height), cell.get("width", width)]
        if not all(1 <= side < 2**31 and side == int(side) for side in sides):
            raise BadMask("mask_size", "A size is not a whole number from 1", "Correct it.")
        shape = (*map(int, sides), 1)
        if self.sizes is not None and shape != self._size(row):
            raise OtherSize(shape)
        return run_lengths.runs_of(cell, shape[0] * shape[1]), shape

    def _order(self, parsed: list[tuple[Runs, Shape]]) -> str:
        orders = {BY_COLUMN, BY_ROW}.intersection(self.read_as)
        if not orders:
            orders = set(
                filter(None, [run_lengths.plain_order(parsed), self.options.get("run_order")])
            )
        if len(orders) != 1 and any(len(runs.starts) for runs, _ in parsed):
            ways = [Option("read_as", order, effect) for order, effect in _ORDERS.items()]
            if self.sizes is None and not orders:  # As the set's rule, it spares entrants this.
                ways = [Option("run_order", order, effect) for order, effect in _ORDERS.items()]
            message = "The run lengths do not show in which order they count the pixels."
            self.findings.ask("run_order", message, *ways)
        return min(orders, default=BY_ROW)


def _content(cell: object) -> bytes:
    """Return a file's bytes: as they are, as Hugging Face holds an image, or in base64."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if content is None:
        raise BadMask("empty_cell", "A mask is missing", "Every row needs one.")
    try:
        return content if isinstance(content, bytes) else base64.b64decode(content, validate=True)  # type: ignore[arg-type]
    except (binascii.Error, TypeError):
        raise not_a_mask() from None


def _checked(mask: Mask) -> Mask:
    """Refuse an array of channels, which would pass for a volume."""
    sides = squeezed(mask.shape)
    if len(sides) == 3 and mask.geometry == Geometry():
        is_binary = mask.values.min() == 0 and mask.values.max() == 1
        marked = int(mask.lengths[mask.values == 1].sum()) if is_binary else 0
        for axis in (0, 2):
            may_be_one_hot = marked * sides[axis] == mask.pixels
            is_one_hot = may_be_one_hot and (mask.array().sum(axis=axis) == 1).all()
            if is_one_hot or sides[axis] <= _MOST_CHANNELS < min(np.delete(sides, axis)) / 4:
                cure = "Give each pixel its class, as argmax does. Send a thin volume as NIfTI."
                raise BadMask("mask_shape", "An array seems to have channels", cure)
    return mask
