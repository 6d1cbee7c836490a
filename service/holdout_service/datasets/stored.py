"""The forms in which ids, answers, predictions and inputs are stored. Later versions open them.

A stored form is `HOLDOUT1`, then parts. A part is its name (16 bytes, padded with spaces), its
format (`npy` or `arrow`, 8 bytes) and its length (8 bytes, little-endian), then that many bytes
of a .npy file or an Arrow IPC file, padded to a multiple of 8. A reader skips names that it does
not know.
"""

import io
import math
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.lib import format as npy

from holdout_service.datasets.labels import Answers, truth_of
from holdout_service.ids.row_ids import RowIds
from holdout_service.metrics import Predicted, Values
from holdout_service.tasks.base.layout import Layout

_MAGIC = b"HOLDOUT1"
_PART = struct.Struct("<16s8sQ")

Data = bytes | bytearray | memoryview


def pack_ids(ids: RowIds) -> bytes:
    columns = ids.columns if ids.columns.width else None
    parts = _pack(rows=np.array([ids.rows]), ids=columns, lengths=ids.lengths, context=ids.context)
    return b"".join(parts)


def unpack_ids(data: Data) -> RowIds:
    parts = _unpack(data)
    columns = parts.get("ids", pl.DataFrame())
    return RowIds(int(parts["rows"][0]), columns, parts.get("lengths"), parts.get("context"))


def pack_answers(answers: Answers) -> bytes:
    truth = answers.truth
    parts = _pack(
        values=_narrowed(truth.values),
        weights=truth.weights,
        groups=truth.groups,
        group_values=answers.group_values,
        slices=pl.DataFrame(answers.slices) if answers.slices else None,
        private=answers.private,
        context=truth.context,
    )
    return b"".join(parts)


def unpack_answers(data: Data, layout: Layout) -> Answers:
    parts = _unpack(data)
    truth = truth_of(layout, _values(parts, "values"), parts.get("weights"), parts.get("groups"))
    truth = replace(truth, context=parts.get("context"))
    slices = parts["slices"].to_dict() if "slices" in parts else {}
    return Answers(truth, slices, parts.get("private"), _values(parts, "group_values"))


def pack_predicted(predicted: Predicted) -> Iterable[bytes | memoryview]:
    """Return the stored form in pieces, so that a large matrix is never copied."""
    return list(_pack(values=_narrowed(predicted.values), scores=predicted.scores))


def unpack_predicted(data: Data) -> Predicted:
    parts = _unpack(data)
    return Predicted(_values(parts, "values"), parts.get("scores"))


def pack_frame(frame: pl.DataFrame) -> bytes:
    return b"".join(_pack(frame=frame))


def unpack_frame(data: Data) -> pl.DataFrame:
    frame: pl.DataFrame = _unpack(data)["frame"]
    return frame


def _pack(**parts: Values | pl.DataFrame | None) -> Iterator[bytes | memoryview]:
    yield _MAGIC
    for name, part in parts.items():
        if part is None:
            continue
        file = io.BytesIO()
        if isinstance(part, np.ndarray):
            array = np.ascontiguousarray(part)
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
            kind, rest = b"npy", array.reshape(-1).view(np.uint8).data
        else:
            # The oldest layout copies its text. A newer one may carry dropped rows' text along.
            table = pl.DataFrame(part).rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
            compact = list(map(_compact, table.schema, table.columns))
            schema = pa.schema(field for field, _ in compact)
            table = pa.Table.from_arrays([column for _, column in compact], schema=schema)
            with pa.ipc.new_file(file, table.schema) as writer:
                writer.write_table(table)  # as one batch, which is opened without a copy
            kind, rest = b"arrow", memoryview(b"")
        length = file.tell() + len(rest)
        yield _PART.pack(name.encode().ljust(16), kind.ljust(8), length)
        yield from (file.getvalue(), rest, bytes(-length % 8))


def _compact(field: Any, column: Any) -> tuple[Any, Any]:
    if field.type == pa.large_string() and column.nbytes < 2**31:
        return field.with_type(pa.string()), column.cast(pa.string())
    return field, column


def _narrowed(values: Values | None) -> Values | None:
    """Return class indexes in the smallest type. Each byte is encrypted, hashed and synced."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "i" and values.size:
        return values.astype(np.min_scalar_type(-int(values.max()) - 1))
    return values


def _unpack(data: Data) -> dict[str, Any]:
    if data[: len(_MAGIC)] != _MAGIC:
        raise ValueError("These bytes are not in a stored form that this version knows.")
    view, at = memoryview(data), len(_MAGIC)
    parts = {}
    while at < len(view):
        name, kind, length = _PART.unpack_from(view, at)
        at += _PART.size
        read = _read_array if kind.strip() == b"npy" else _read_frame
        parts[name.decode().strip()] = read(view[at : at + length])
        at += length + -length % 8
    return parts


def _read_array(view: memoryview) -> Values:
    head = io.BytesIO(view[:1024])
    npy.read_magic(head)
    shape, _, dtype = npy.read_array_header_1_0(head)
    return np.frombuffer(view, dtype, math.prod(shape), head.tell()).reshape(shape)


def _read_frame(view: memoryview) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_file(pa.py_buffer(view)).read_all())


def _values(parts: Mapping[str, Any], name: str) -> Any:
    part = parts.get(name)
    if isinstance(part, np.ndarray) and part.dtype.kind == "i":
        return part.astype(np.int32)
    return part.to_series() if isinstance(part, pl.DataFrame) else part
