"""multipart/form-data, parsed into memory.

Starlette's own form parser would spool an upload of over 1 MiB to disk, labels and all.
"""

import io
from collections import defaultdict
from collections.abc import AsyncIterator

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from holdout.protocol.codes import Code
from holdout_service.messages import Refusal

_MAX_PARTS = 10_000

_Parts = list[tuple[dict[bytes, bytes], io.BytesIO]]  # each one's headers and content


class _Collector:
    """Gathers what python-multipart's streaming parser finds."""

    def __init__(self, boundary: bytes, parts: _Parts) -> None:
        self.parts = parts
        self.is_complete = False
        self._field, self._value = bytearray(), bytearray()
        self.write = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": lambda data, start, end: self._field.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._add,
                "on_end": self._end,
            },
        ).write

    def _begin(self) -> None:
        if len(self.parts) == _MAX_PARTS:
            raise Refusal(Code.TOO_LARGE, f"Send at most {_MAX_PARTS:,} files at once.")
        self.parts.append(({}, io.BytesIO()))

    def _end_header(self) -> None:
        self.parts[-1][0][bytes(self._field.lower())] = bytes(self._value)
        self._field, self._value = bytearray(), bytearray()

    def _add(self, data: bytes, start: int, end: int) -> None:
        self.parts[-1][1].write(memoryview(data)[start:end])

    def _end(self) -> None:
        self.is_complete = True


async def read_multipart(chunks: AsyncIterator[bytes], boundary: bytes) -> dict[str, list[bytes]]:
    malformed = Refusal(Code.INVALID_REQUEST, "The multipart body is malformed or cut short.")
    parts: _Parts = []
    try:
        collector = _Collector(boundary, parts)
        async for chunk in chunks:
            collector.write(chunk)
        if not collector.is_complete:
            raise malformed
        by_name = defaultdict(list)
        for headers, content in parts:
            _, options = parse_options_header(headers.get(b"content-disposition"))
            by_name[options.get(b"name", b"").decode("latin-1")].append(content.getvalue())
        return dict(by_name)
    except FormParserError:
        raise malformed from None
    finally:
        parts.clear()  # The parser and the collector hold each other, and would keep the files.
