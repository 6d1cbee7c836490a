"""Merkle trees as in RFC 9162, section 2.1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

HASH_BYTES = 32


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def root_of(subtrees: Sequence[bytes]) -> bytes:
    """The root over adjacent full subtrees, given from the largest to the smallest."""
    if not subtrees:
        return sha256().digest()
    root = subtrees[-1]
    for left in reversed(subtrees[:-1]):
        root = node_hash(left, root)
    return root


@dataclass
class Frontier:
    """All that a tree needs to grow: the root of one full subtree per set bit of its size."""

    size: int = 0
    subtrees: list[bytes] = field(default_factory=list)

    def append(self, leaf: bytes) -> list[bytes]:
        """Add a leaf. Returns the roots of the subtrees of 1, 2, 4... leaves that it completes."""
        completed = [leaf_hash(leaf)]
        carry = self.size
        while carry & 1:
            completed.append(node_hash(self.subtrees.pop(), completed[-1]))
            carry >>= 1
        self.subtrees.append(completed[-1])
        self.size += 1
        return completed

    def root(self) -> bytes:
        return root_of(self.subtrees)
