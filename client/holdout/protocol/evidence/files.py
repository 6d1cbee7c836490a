"""Verifying one receipt or export. `Check` numbers the checks.

 1. form        Only known keys, none twice; each leaf is an envelope, each body an object.
 2. signature   A trusted key signed the checkpoint (C2SP signed-note, tlog-checkpoint).
 3. index       Indexes start at 0 and rise; in a whole log they have no gap.
 4. commitment  Each open body is the one that its leaf commits to.
 5. spec_hash   Each pipeline is in RFC 8785 form, and hashes to its spec.
 6. root        The leaves, or their inclusion proofs, give the signed root (RFC 9162, 2.1).
 7. complete    No entry, body or part has been taken out.
 8. contents    Labels and predictions match the fingerprints in the log.
 9 to 14.       The rules hold: see `rules`.
15. one_history Several files do not contradict each other: see `histories`.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.evidence.entries import (
    FREEZES,
    SCORINGS,
    Body,
    check_inclusion,
    open_entry,
    read_salt,
)
from holdout.protocol.evidence.reading import Format, Readable, Record, members
from holdout.protocol.evidence.rules import Replay, is_private_half
from holdout.protocol.faults import Check, Fault, from_base64
from holdout.protocol.leaves import Leaf, part_fingerprint
from holdout.protocol.merkle import Frontier, Span

Opened = tuple[Leaf, Body | None]


@dataclass
class Proved:
    """What a file shows. A bare checkpoint has no format, and shows only itself."""

    checkpoint: Checkpoint
    format: Format | None = None
    entries: int = 0
    sealed: int = 0
    sealed_scores: int = 0
    parts: int = 0
    first: list[Opened] = field(default_factory=list)  # all of a receipt's entries
    last: Opened | None = None
    replay: Replay | None = None
    nodes: dict[Span, bytes] = field(default_factory=dict)  # hashes in the signed tree
    fingerprints: dict[str, str] = field(default_factory=dict)
    broken_rule: Fault | None = None


@dataclass(frozen=True)
class Wanted:
    """What the caller needs from a file that is read only once. Trust it when all has passed."""

    sizes: Collection[int] = ()  # for the root at each
    entry: Callable[[Leaf, Body | None], None] | None = None
    part: Callable[[str, bytes], None] | None = None


def verify_file(file: Readable, keys: Collection[VerifierKey], wanted: Wanted) -> Proved:
    """Raises `Fault` for the first check that fails."""
    proved, stated = None, None
    for key, value in members(file):
        if key == "format":
            stated = value
            if stated not in list(Format):
                raise Fault(Check.FORM, f"this version reads no {stated[:50]!r}. Is it newer?")
        elif key == "checkpoint":
            proved = Proved(Checkpoint.open(value, keys))
        elif proved is None or (key == "parts" and not proved.entries):
            raise Fault(Check.FORM, "the checkpoint comes first, then entries, then any parts.")
        elif key == "entries":
            _check_entries(value, proved, wanted)
        else:
            _check_parts(value, proved, wanted)
    if proved is None or proved.replay is None or stated is None:
        raise Fault(Check.FORM, "a receipt or an export has a format, a checkpoint and entries.")

    proved.format = Format(stated)
    if (proved.format is Format.EXPORT) != proved.replay.is_whole:
        raise Fault(Check.FORM, f"the entries are not those of a {stated}.")
    if proved.format is Format.RECEIPT:
        _check_receipt(proved)
    else:
        _check_export(proved, proved.replay)
    return proved


def _check_entries(records: Iterable[Record], proved: Proved, wanted: Wanted) -> None:
    checkpoint, tree, following = proved.checkpoint, Frontier(), 0
    for record in records:
        leaf, body = opened = open_entry(record, following)
        replay = proved.replay = proved.replay or Replay(whole="proof" not in record)
        may_skip = following and not replay.is_whole
        if leaf.number != following and not (may_skip and leaf.number > following):
            raise Fault(Check.INDEX, f"entry {leaf.number} stands in its place.", following)
        if leaf.number >= checkpoint.size:
            raise Fault(Check.INDEX, "the checkpoint ends before it.", leaf.number)
        following = leaf.number + 1

        if not replay.is_whole:
            proved.nodes |= check_inclusion(record, leaf, checkpoint)
        elif "proof" in record:
            raise Fault(Check.FORM, "a whole log's entries have no proofs.", leaf.number)
        else:
            tree.append(record["leaf"].encode())
            if following in wanted.sizes:
                proved.nodes[0, following] = tree.root()

        if proved.broken_rule is None:
            try:
                replay.apply(leaf, body)
            except Fault as fault:
                # It is the vault's fault only if the root shows that the vault signed it.
                proved.broken_rule = fault
        _tally(proved, opened)
        if wanted.entry:
            wanted.entry(leaf, body)

    if proved.replay and proved.replay.is_whole:
        if tree.size < checkpoint.size:
            why = f"the file ends here, and the checkpoint covers {checkpoint.size:,} entries."
            raise Fault(Check.INDEX, why, tree.size)
        if tree.root() != checkpoint.root:
            raise Fault(Check.ROOT, "the entries are not the ones that the vault signed.")


def _tally(proved: Proved, opened: Opened) -> None:
    leaf, body = proved.last = opened
    proved.entries += 1
    if proved.entries <= 4:
        proved.first.append(opened)
    if body is None:
        proved.sealed += 1
        proved.sealed_scores += leaf.look is not None
    elif body and isinstance(stated := body.get("fingerprints"), dict):
        for part, fingerprint in stated.items():
            proved.fingerprints.setdefault(part, fingerprint)


def _check_parts(records: Iterable[Record], proved: Proved, wanted: Wanted) -> None:
    unseen = dict(proved.fingerprints)
    for (name, salt), chunks in groupby(records, lambda it: (it.get("name"), it.get("salt"))):
        pieces: Iterable[bytes] = map(_data_in, chunks)
        if wanted.part:
            pieces = [b"".join(pieces)]
        if part_fingerprint(read_salt(salt), pieces) != unseen.pop(name or "", None):
            raise Fault(Check.CONTENTS, f"{str(name)[:200]!r} is not what the log fingerprinted.")
        if wanted.part:
            wanted.part(str(name), b"".join(pieces))
        proved.parts += 1
    if not proved.parts:
        raise Fault(Check.FORM, "the list of parts is empty.")


def _data_in(chunk: Record) -> bytes:
    try:
        if chunk.keys() == {"name", "salt", "data"} and chunk["data"]:
            return from_base64(chunk["data"])
    except ValueError:
        pass
    raise Fault(Check.FORM, "an item of parts has a name, a salt and base64 data.")


def _check_export(proved: Proved, replay: Replay) -> None:
    """The vault logs an export before it makes it, and states there what the file will hold."""
    assert proved.last
    (leaf, stated), checkpoint = proved.last, proved.checkpoint
    expected = (checkpoint.size - 1, Action.EXPORT, Outcome.OK)
    if stated is None or (leaf.number, leaf.action, leaf.outcome) != expected:
        raise Fault(Check.COMPLETE, "an export ends with the open entry that logs it.")
    for name in ("entries", "sealed", "parts"):
        if (found := getattr(proved, name)) != stated.get(name):
            why = f"the vault gave out {name}: {stated.get(name)}, and the file has {found}."
            raise Fault(Check.COMPLETE, why)
    if proved.broken_rule:
        raise proved.broken_rule
    if replay.restores and replay.restores[-1][1] != checkpoint.epoch:
        raise Fault(Check.STATE, "the checkpoint's epoch is not the one that the log last began.")


def _check_receipt(proved: Proved) -> None:
    """The seal, the freeze, the score, and the private score of a set with private rows."""
    if proved.broken_rule and proved.broken_rule.entry == 0:
        raise proved.broken_rule
    rules: Any = proved.first[0][1]
    if proved.parts or proved.entries != (4 if rules.get("private_rows") else 3):
        raise Fault(Check.COMPLETE, "a receipt has a seal, a freeze and a submission's scores.")
    (frozen, declared), (scored, body), *private = proved.first[1:]
    if scored.action not in SCORINGS or scored.outcome not in (Outcome.OK, Outcome.KNOWN):
        raise Fault(Check.COMPLETE, "this is no scored submission.", scored.number)
    is_freeze = frozen.action in FREEZES and frozen.outcome == Outcome.OK
    if not is_freeze or (frozen.entrant, frozen.spec) != (scored.entrant, scored.spec):
        raise Fault(Check.FROZEN, "no earlier entry froze its spec.", scored.number)
    if declared is None:
        raise Fault(Check.COMPLETE, "a receipt's freeze must be open.", frozen.number)
    if scored.look is None:
        raise Fault(Check.LOOK, "the score has no look.", scored.number)
    if body is not None and not _are_scores(body.get("scores")):
        raise Fault(Check.FORM, "the body holds no scores.", scored.number)
    for leaf, body in private:
        if not is_private_half(leaf, scored):
            raise Fault(Check.ONCE, "these are not the submission's private scores.", leaf.number)
        if body is not None and not _are_scores(body.get("private_scores")):
            raise Fault(Check.FORM, "the body holds no scores.", leaf.number)


def _are_scores(scores: object) -> bool:
    return isinstance(scores, dict) and all(
        isinstance(score, dict) and isinstance(score.get(key), int | float)
        for score in scores.values()
        for key in ("value", "low", "high")
    )
