"""What stands in for the bodies that erasing destroyed.

The *remains* of a body are its keys without free text. No leaf commits to them, so the `erase`
entry does: they are the vault's signed word, which any earlier file can contradict.
"""

import hashlib

from holdout.protocol.actions import KINDS, TEXTLESS, Action, Outcome
from holdout.protocol.evidence.bodies import Body
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf

_COMPOUND_FORMS = ("scores", "leak", "ran")
# By action, the keys on which rules rest, and which remains must therefore repeat exactly.
_RULING_KEYS = {
    name: keys
    for name, kind in KINDS.items()
    if name not in TEXTLESS
    and (keys := [key for key, value in kind.body.items() if value.form not in _COMPOUND_FORMS])
}


class Remains:
    """The digest of a log's remains, in order."""

    def __init__(self) -> None:
        self.count, self._hash = 0, hashlib.sha256()

    def add(self, index: int, text: str) -> None:
        encoded = text.encode()
        self._hash.update(b"%d %d %b" % (index, len(encoded), encoded))
        self.count += 1

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def check(self, erasure: Body | None) -> None:
        """Raise `Fault` unless these are just the remains that the `erase` entry commits to."""
        if erasure.get("remains") != self.digest if erasure else self.count:
            raise Fault(Check.COMMITMENT, "the remains are not those that an erasure logged.")


def freed_name(name: str, log_id: str) -> str:
    """Return where the log of a set that gave up its name is kept. No other name has a tilde."""
    return f"{name}~{log_id[:8]}"


def is_erasure(leaf: Leaf) -> bool:
    return leaf.action == Action.ERASE and leaf.outcome == Outcome.OK


def ruling_values(leaf: Leaf, body: Body) -> list[object] | None:
    """Return what a body and its remains must agree on, if there is anything."""
    keys = _RULING_KEYS.get(leaf.action)
    return [body.get(key) for key in keys] if keys and leaf.outcome == Outcome.OK else None
