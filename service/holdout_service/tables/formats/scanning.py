"""Searching a file in steps. One long step would hold the GIL, and stall every other request."""

import numpy as np

_COUNTED, _SEARCHED = 2**18, 2**22  # bytes at a time


def has_byte(data: bytes, byte: bytes | int) -> bool:
    return any(data.find(byte, n, n + _SEARCHED) >= 0 for n in range(0, len(data), _SEARCHED))


def count_byte(data: bytes, byte: bytes) -> int:
    view = np.frombuffer(data, np.uint8)
    parts = (view[n : n + _COUNTED] for n in range(0, len(data), _COUNTED))
    return sum(int(np.count_nonzero(part == ord(byte))) for part in parts)


def is_ascii(data: bytes) -> bool:
    return bool(np.frombuffer(data, np.uint8).max(initial=0) < 128)
