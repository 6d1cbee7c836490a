"""A stored blob as a file that can be read anywhere, with one chunk in memory."""

import io
from collections.abc import Callable


class ChunkedFile(io.RawIOBase):
    """`fetch` returns a chunk by its index. All but the last have `chunk_bytes`."""

    def __init__(self, fetch: Callable[[int], bytes], chunk_bytes: int, size: int) -> None:
        self._fetch, self._chunk_bytes, self._size = fetch, chunk_bytes, size
        self._position, self._index, self._chunk = 0, -1, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("before the file's start")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        pieces = []
        while self._position < end:
            index, start = divmod(self._position, self._chunk_bytes)
            if index != self._index:
                self._chunk, self._index = self._fetch(index), index
            length = min(end - self._position, self._chunk_bytes - start)
            pieces.append(self._chunk[start : start + length])
            self._position += length
        return b"".join(pieces)
