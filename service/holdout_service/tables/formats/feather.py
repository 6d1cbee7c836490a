"""Feather, which is Arrow's IPC file format.

pyarrow cannot tell a file's unpacked size without unpacking it, so that is read from the file's
own FlatBuffers tables. Arrow's File.fbs and Message.fbs give the numbers of their fields.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa

from holdout_service.tables.formats.arrow import as_series, as_table, text_bytes
from holdout_service.tables.reading import Reading
from holdout_service.tables.table import Table

MAGIC = b"ARROW1"

_DICTIONARIES, _BATCHES = 2, 3  # of a Footer
_HEADER, _CUSTOM_METADATA = 2, 4  # of a Message
_DATA = 1  # of a DictionaryBatch
_NODES, _BUFFERS, _COMPRESSION = 1, 2, 3  # of a RecordBatch
_LEAST_BYTES_A_PART = 256  # what pyarrow keeps for an array or a buffer, however short


def read(data: bytes | bytearray, reading: Reading) -> Table:
    file = pa.ipc.open_file(pa.BufferReader(data))
    reading.require_shape(0, len(file.schema))
    for size in accumulate(max(part, _LEAST_BYTES_A_PART) for part in _unpacked_sizes(data)):
        reading.require_size(size)
    table = file.read_all()
    reading.require_shape(*table.shape)
    table.validate()
    chunks = (chunk for column in table.columns for chunk in column.chunks)
    for size in accumulate(map(text_bytes, chunks)):
        reading.require_size(size)
    return as_table(list(zip(table.column_names, map(as_series, table.columns), strict=True)))


def _unpacked_sizes(data: bytes | bytearray) -> Iterator[int]:
    """The bytes that each array and each buffer will take."""
    footer_end = len(data) - len(MAGIC) - 4
    footer = _FlatTable.at(data, footer_end - _number("<i", data, footer_end))
    for kind in (_DICTIONARIES, _BATCHES):
        for start, header_length, _ in footer.structs(kind, "<qi4xq"):
            has_marker = _number("<i", data, start) == -1
            message = _FlatTable.at(data, start + (8 if has_marker else 4))
            batch = message.table(_HEADER)
            batch = batch.table(_DATA) if kind == _DICTIONARIES else batch
            # A column of nulls has a length and no buffer.
            yield from (4 * length for length, _ in batch.structs(_NODES, "<qq"))
            # Before version 1.0, Arrow named the codec among the message's metadata.
            is_packed = batch.field(_COMPRESSION) or message.field(_CUSTOM_METADATA)
            for offset, length in batch.structs(_BUFFERS, "<qq"):
                yield length
                if is_packed and length:  # It starts with its unpacked length.
                    yield _number("<q", data, start + header_length + offset)


def _number(form: str, data: bytes | bytearray, at: int) -> int:
    return int(struct.unpack_from(form, data, at)[0])


@dataclass(frozen=True, repr=False)
class _FlatTable:
    data: bytes | bytearray
    start: int

    @classmethod
    def at(cls, data: bytes | bytearray, pointer: int) -> "_FlatTable":
        return cls(data, pointer + _number("<I", data, pointer))

    def field(self, number: int) -> int:
        """Where a field stands in the file, or 0 if it is left out."""
        offsets, entry = self.start - _number("<i", self.data, self.start), 4 + 2 * number
        is_listed = entry < _number("<H", self.data, offsets)
        offset = _number("<H", self.data, offsets + entry) if is_listed else 0
        return offset and self.start + offset

    def table(self, number: int) -> "_FlatTable":
        return self.at(self.data, self.field(number))

    def structs(self, number: int, form: str) -> Iterator[tuple[Any, ...]]:
        if self.field(number):
            start = self.table(number).start
            size = _number("<I", self.data, start) * struct.calcsize(form)
            yield from struct.iter_unpack(form, self.data[start + 4 : start + 4 + size])
