"""The hash of an uploaded file: the SHA-256 of the SHA-256 of each 4 MiB of it, joined.

Unlike a plain SHA-256, it lets any replica check each chunk as it arrives.
"""

import hashlib
from collections.abc import Iterable

CHUNK_BYTES = 4 * 2**20


def chunk_count(size: int) -> int:
    """
    >>> chunk_count(0), chunk_count(CHUNK_BYTES), chunk_count(CHUNK_BYTES + 1)
    (0, 1, 2)
    """
    return -(-size // CHUNK_BYTES)


def chunk_hash(chunk: bytes | memoryview) -> bytes:
    return hashlib.sha256(chunk).digest()


def file_hash(chunk_hashes: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(chunk_hashes)).hexdigest()
