"""The checks on one entry alone: its form, its body and its pipeline."""

import json
import re

from holdout.protocol import leaves, merkle, specs
from holdout.protocol.actions import FREEZES, KINDS, SCORINGS, TEXTLESS, Action, Outcome
from holdout.protocol.checkpoints import Checkpoint
from holdout.protocol.encodings import from_base64
from holdout.protocol.evidence.bodies import Body
from holdout.protocol.evidence.reading import ENTRY_KEYS, Record
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.jobs import BUNDLE, Bundle
from holdout.protocol.leaves import Leaf
from holdout.protocol.merkle import HASH_BYTES, Span

Opened = tuple[Leaf, Body | None]

SALT = re.compile(f"[0-9a-f]{{{2 * leaves.SALT_BYTES}}}")

_VERSIONED = frozenset(name for name, kind in KINDS.items() if kind.highest_version > 1)
_ALWAYS = frozenset({"leaf", "salt", "body"})
# RFC 8785 writes 1e20 in full, and would refuse it as an integer.
_PIPELINE = json.JSONDecoder(parse_int=lambda text: int(text) if len(text) < 16 else float(text))


def is_freezing(leaf: Leaf) -> bool:
    return leaf.action in FREEZES and leaf.outcome == Outcome.OK


def is_scoring(leaf: Leaf) -> bool:
    return leaf.action in SCORINGS and leaf.outcome in (Outcome.OK, Outcome.KNOWN)


def is_private_scoring(leaf: Leaf) -> bool:
    return (leaf.action, leaf.outcome) == (Action.SCORE_PRIVATE, Outcome.OK)


def is_private_half(leaf: Leaf, scoring: Leaf) -> bool:
    """Whether `leaf` logs the private scores of that submission."""
    is_same = (leaf.entrant, leaf.spec, leaf.look) == (scoring.entrant, scoring.spec, scoring.look)
    return is_private_scoring(leaf) and is_same and leaf.number == scoring.number + 1


def open_entry(record: Record, position: int) -> Opened:
    """An entry's envelope, and its body or the remains of it, unless that is sealed.

    Raises `Fault`, or `UpgradeNeeded`. The caller holds that back until the leaf is proved.
    """
    if record.keys() != _ALWAYS and not _ALWAYS < record.keys() <= ENTRY_KEYS:
        odd = sorted((record.keys() - ENTRY_KEYS) | (_ALWAYS - record.keys()))[0]
        fault = f"no proof covers {odd[:50]!r}." if odd in record else f"{odd!r} is missing."
        raise Fault(Check.FORM, fault, position)
    try:
        leaf = leaves.read_leaf(record["leaf"] or "")
    except ValueError:
        raise Fault(Check.FORM, "the leaf is malformed.", position) from None

    salt, text, body = record["salt"], record["body"], None
    if salt is not None or text is not None:
        if not SALT.fullmatch(salt or ""):
            raise Fault(Check.COMMITMENT, "the salt is not 32 lower-case hex digits.", leaf.number)
        if text is None or leaves.commitment(bytes.fromhex(salt), text) != leaf.commitment:
            raise Fault(Check.COMMITMENT, "the body is not the one that was logged.", leaf.number)
        body = {} if text == "{}" else _parse_body(text, leaf)
    if "remains" in record:
        if body is not None or record["remains"] is None or leaf.action in TEXTLESS:
            raise Fault(Check.FORM, "only a body that was erased has remains.", leaf.number)
        body = _parse_body(record["remains"], leaf)

    if leaf.version > 1 or leaf.action in _VERSIONED:
        _check_version(leaf, body)
    if body is not None and is_freezing(leaf):
        _check_pipeline(record.get("pipeline"), leaf)
    elif "pipeline" in record:
        raise Fault(Check.FORM, "only an open freeze has a pipeline.", leaf.number)
    return leaf, body


def _parse_body(text: str, leaf: Leaf) -> Body:
    try:
        return leaves.read_body(text)
    except ValueError:
        why = "the body is not a JSON object with distinct keys."
        raise Fault(Check.FORM, why, leaf.number) from None


def _check_version(leaf: Leaf, body: Body | None) -> None:
    """An entry has exactly the version that its kind and its body need.

    Under a lower one, older verifiers would overlook it. A higher one holds something unknown.
    """
    lowest = highest = 1
    if kind := KINDS.get(leaf.action):
        lowest = kind.version_for(leaf.outcome, body or {})
        highest = kind.highest_version if body is None else lowest
    if leaf.version < lowest:
        raise Fault(Check.FORM, f"this {leaf.action} needs leaf version {lowest}.", leaf.number)
    if leaf.version > highest:
        raise UpgradeNeeded(f"entry {leaf.number} is of a new kind, in leaf version {leaf.version}")


def _check_pipeline(text: str | None, leaf: Leaf) -> None:
    if text is None or specs.hash_of(text.encode()) != leaf.spec:
        raise Fault(Check.SPEC_HASH, "the pipeline is not the one that was frozen.", leaf.number)
    if not _is_canonical(text):
        # Otherwise one pipeline could have many hashes, and a score for each.
        raise Fault(Check.SPEC_HASH, "the pipeline is not in RFC 8785 form.", leaf.number)


def bundle_in(pipeline: str) -> Bundle | None:
    """The bundle that a checked pipeline names."""
    return Bundle.named_in(_PIPELINE.decode(pipeline)) if f'"{BUNDLE}":' in pipeline else None


def _is_canonical(text: str) -> bool:
    try:
        pipeline = _PIPELINE.decode(text)
        return isinstance(pipeline, dict) and specs.canonical(pipeline) == text.encode()
    except (ValueError, RecursionError):
        return False


def check_inclusion(record: Record, index: int, checkpoint: Checkpoint) -> dict[Span, bytes]:
    """Returns the hashes of the tree's nodes that the entry's proof shows."""
    if not isinstance(record.get("proof"), list):
        raise Fault(Check.FORM, "the proof is missing.", index)
    try:
        proof = [from_base64(text, HASH_BYTES) for text in record["proof"]]
    except ValueError:
        raise Fault(Check.FORM, "the proof is not a list of hashes.", index) from None
    nodes = merkle.nodes_from(record["leaf"].encode(), index, checkpoint.size, proof)
    if nodes.get((0, checkpoint.size)) != checkpoint.root:
        raise Fault(Check.ROOT, "the entry is not in the log that was signed.", index)
    return nodes
