"""The checks on one entry alone: its form, its body and its pipeline."""

import json
from typing import Any, TypeVar

from holdout.protocol import leaves, merkle, specs
from holdout.protocol.actions import Action, Outcome
from holdout.protocol.checkpoints import Checkpoint
from holdout.protocol.evidence.reading import Record
from holdout.protocol.faults import Check, Fault, from_base64
from holdout.protocol.leaves import Leaf
from holdout.protocol.merkle import HASH_BYTES, Span

Body = dict[str, Any]
Opened = tuple[Leaf, Body | None]
Value = TypeVar("Value")

FREEZES = frozenset({Action.FREEZE, Action.INHERIT})
SCORINGS = frozenset({Action.SUBMIT, Action.RESCORE})

_ALWAYS = frozenset({"leaf", "salt", "body"})
_KNOWN = _ALWAYS | {"pipeline", "proof"}
# RFC 8785 writes 1e20 in full, and would refuse it as an integer.
_PIPELINE = json.JSONDecoder(parse_int=lambda text: int(text) if len(text) < 16 else float(text))


def open_entry(record: Record, position: int) -> Opened:
    """An entry's envelope, and its body unless that is sealed."""
    if record.keys() != _ALWAYS and not _ALWAYS < record.keys() <= _KNOWN:
        odd = sorted((record.keys() - _KNOWN) | (_ALWAYS - record.keys()))[0]
        fault = f"no proof covers {odd[:50]!r}." if odd in record else f"{odd!r} is missing."
        raise Fault(Check.FORM, fault, position)
    try:
        leaf = leaves.read_leaf(record["leaf"] or "")
    except ValueError:
        raise Fault(Check.FORM, "the leaf is not a version 1 envelope.", position) from None

    salt, text, body = record["salt"], record["body"], None
    if salt is not None or text is not None:
        if text is None or leaves.commitment(read_salt(salt, leaf.number), text) != leaf.commitment:
            raise Fault(Check.COMMITMENT, "the body is not the one that was logged.", leaf.number)
        try:
            body = {} if text == "{}" else leaves.read_body(text)
        except ValueError:
            why = "the body is not a JSON object with distinct keys."
            raise Fault(Check.FORM, why, leaf.number) from None

    if leaf.action in FREEZES and leaf.outcome == Outcome.OK and body is not None:
        _check_pipeline(record.get("pipeline"), leaf)
    elif "pipeline" in record:
        raise Fault(Check.FORM, "only an open freeze has a pipeline.", leaf.number)
    return leaf, body


def typed(value: object, kind: type[Value]) -> Value:
    """A value from a body. Raises TypeError if it is of another kind."""
    if not isinstance(value, kind):
        raise TypeError
    return value


def counted(value: object) -> int:
    """A whole number from a body. In Python, `true` would pass for one."""
    if type(value) is not int or value < 0:
        raise TypeError
    return value


def read_salt(text: str | None, entry: int | None = None) -> bytes:
    try:
        salt = bytes.fromhex(text or "")
    except ValueError:
        salt = b""
    if len(salt) != leaves.SALT_BYTES or salt.hex() != text:
        raise Fault(Check.COMMITMENT, "the salt is not 32 lower-case hex digits.", entry)
    return salt


def _check_pipeline(text: str | None, leaf: Leaf) -> None:
    if text is None or specs.hash_of(text.encode()) != leaf.spec:
        raise Fault(Check.SPEC_HASH, "the pipeline is not the one that was frozen.", leaf.number)
    if not _is_canonical(text):
        # Otherwise one pipeline could have many hashes, and a score for each.
        raise Fault(Check.SPEC_HASH, "the pipeline is not in RFC 8785 form.", leaf.number)


def _is_canonical(text: str) -> bool:
    try:
        pipeline = _PIPELINE.decode(text)
        return isinstance(pipeline, dict) and specs.canonical(pipeline) == text.encode()
    except (ValueError, RecursionError):
        return False


def check_inclusion(record: Record, leaf: Leaf, checkpoint: Checkpoint) -> dict[Span, bytes]:
    """Returns the hashes of the tree's nodes that the entry's proof shows."""
    if not isinstance(record.get("proof"), list):
        raise Fault(Check.FORM, "the proof is missing.", leaf.number)
    try:
        proof = [from_base64(it, HASH_BYTES) for it in record["proof"]]
    except ValueError:
        raise Fault(Check.FORM, "the proof is not a list of hashes.", leaf.number) from None
    nodes = merkle.nodes_from(record["leaf"].encode(), leaf.number, checkpoint.size, proof)
    if nodes.get((0, checkpoint.size)) != checkpoint.root:
        raise Fault(Check.ROOT, "the entry is not in the log that was signed.", leaf.number)
    return nodes
