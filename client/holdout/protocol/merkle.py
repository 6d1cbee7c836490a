"""Merkle trees as in RFC 9162, section 2.1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

HASH_BYTES = 32

Span = tuple[int, int]  # a node, as its first leaf and the one after its last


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
        node, carry = leaf_hash(leaf), self.size
        completed = [node]
        while carry & 1:
            node, carry = node_hash(self.subtrees.pop(), node), carry >> 1
            completed.append(node)
        self.subtrees.append(node)
        self.size += 1
        return completed

    def root(self) -> bytes:
        return root_of(self.subtrees)


def subtrees_in(span: Span) -> list[Span]:
    """The full subtrees that make up a node, from the largest to the smallest.

    >>> subtrees_in((8, 15))
    [(8, 12), (12, 14), (14, 15)]
    """
    start, end = span
    found = []
    while start < end:
        width = 1 << (end - start).bit_length() - 1
        found.append((start, start + width))
        start += width
    return found


def _halves(span: Span) -> tuple[Span, Span]:
    start, end = span
    middle = start + (1 << (end - start - 1).bit_length() - 1)
    return (start, middle), (middle, end)


def inclusion_path(index: int, size: int) -> list[Span]:
    """The nodes whose hashes prove a leaf (section 2.1.3.1), from the bottom up.

    >>> inclusion_path(3, 7)
    [(2, 3), (0, 2), (4, 7)]
    """
    node, path = (0, size), []
    while node[1] - node[0] > 1:
        left, right = _halves(node)
        node, sibling = (left, right) if index < left[1] else (right, left)
        path.append(sibling)
    return path[::-1]


def consistency_path(old: int, new: int) -> list[Span]:
    """The nodes whose hashes prove that a tree grew from `old` ≥ 1 leaves (section 2.1.4.1).

    >>> consistency_path(3, 7)
    [(2, 3), (3, 4), (0, 2), (4, 7)]
    """
    node, path = (0, new), []
    while node[1] != old:
        left, right = _halves(node)
        node, sibling = (left, right) if old <= left[1] else (right, left)
        path.append(sibling)
    # A node that starts at 0 is the whole old tree, whose root the verifier has.
    return [node, *path[::-1]] if node[0] else path[::-1]


def nodes_from(leaf: bytes, index: int, size: int, proof: Sequence[bytes]) -> dict[Span, bytes]:
    """Each node's hash that an inclusion proof claims, with the root at `(0, size)`.

    Empty if the proof has not the shape that this index and size call for.
    """
    path = inclusion_path(index, size)
    if not 0 <= index < size or len(proof) != len(path):
        return {}
    start, end, hashed = index, index + 1, leaf_hash(leaf)
    nodes = {(start, end): hashed}
    for span, sibling in zip(path, proof, strict=True):
        if span[0] < start:
            start, hashed = span[0], node_hash(sibling, hashed)
        else:
            end, hashed = span[1], node_hash(hashed, sibling)
        nodes[span], nodes[start, end] = sibling, hashed
    return nodes


def is_consistent(
    old: int, old_root: bytes, new: int, new_root: bytes, proof: Sequence[bytes]
) -> bool:
    """Whether the first `old` leaves of the new tree are the old tree (section 2.1.4.2)."""
    if not 0 < old <= new:
        return False
    path = consistency_path(old, new)
    if len(proof) != len(path):
        return False
    steps = list(zip(path, proof, strict=True))
    before = after = steps.pop(0)[1] if path and path[0][1] == old else old_root
    for (start, _), sibling in steps:
        if start < old:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
        else:
            after = node_hash(after, sibling)
    return (before, after) == (old_root, new_root)
