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
16. report      A report is one that the log holds the digest of: see `reports`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.encodings import from_base64
from holdout.protocol.evidence.bodies import Body, is_count, leak_in
from holdout.protocol.evidence.changes import SetState
from holdout.protocol.evidence.entries import SALT, Opened, check_inclusion, is_scoring, open_entry
from holdout.protocol.evidence.reading import Format, Readable, Record, members
from holdout.protocol.evidence.receipts import check_receipt, ends_with_leak
from holdout.protocol.evidence.rules import replay
from holdout.protocol.faults import Check, Fault, too_new
from holdout.protocol.leaves import Leaf, part_fingerprint
from holdout.protocol.merkle import Frontier, Span


@dataclass
class Proved:
    """What a file shows. A bare checkpoint or a report has no format, and shows no entries."""

    checkpoint: Checkpoint
    format: Format | None = None
    entries: int = 0
    sealed: int = 0
    sealed_scores: int = 0
    parts: int = 0
    first: list[Opened] = field(default_factory=list)  # a receipt's, but for a later leak
    last: Opened | None = None
    state: SetState | None = None
    nodes: dict[Span, bytes] = field(default_factory=dict)  # hashes in the signed tree
    fingerprints: dict[str, str] = field(default_factory=dict)
    leaks: dict[tuple[str | None, str | None], Body] = field(default_factory=dict)  # entrant, spec
    reports: dict[str, Leaf] = field(default_factory=dict)  # the entries that log one, by digest
    digests: list[str] = field(default_factory=list)  # if the file is itself a report
    broken_rule: Fault | None = None

    @property
    def reach(self) -> tuple[bool, int, int]:
        """Greatest for the file that shows the most of a log."""
        return self.format is Format.EXPORT, self.checkpoint.epoch, self.checkpoint.size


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
                raise too_new(f"the file has the format {stated[:50]!r}")
        elif key == "checkpoint":
            proved = Proved(Checkpoint.open(value, keys))
        elif proved is None or (key == "parts" and not proved.entries):
            raise Fault(Check.FORM, "the checkpoint comes first, then entries, then any parts.")
        elif key == "entries":
            _check_entries(value, proved, wanted)
        else:
            _check_parts(value, proved, wanted)
    if proved is None or proved.state is None or stated is None:
        raise Fault(Check.FORM, "a receipt or an export has a format, a checkpoint and entries.")

    is_marked = stated == Format.MARKED_RECEIPT
    proved.format = Format.RECEIPT if is_marked else Format(stated)
    if (proved.format is Format.EXPORT) != proved.state.is_whole:
        raise Fault(Check.FORM, f"the entries are not those of a {stated}.")
    if proved.format is Format.RECEIPT:
        if proved.broken_rule and proved.broken_rule.entry == 0:
            raise proved.broken_rule
        assert proved.last
        if is_marked and not ends_with_leak(proved.first, proved.last):
            raise Fault(Check.COMPLETE, "a receipt of this format ends with its spec's leak.")
        count = proved.entries - is_marked
        del proved.first[count:]
        check_receipt(proved.first, has_more=count > len(proved.first) or proved.parts > 0)
    else:
        _check_export(proved, proved.state)
    return proved


def _check_entries(records: Iterator[Record], proved: Proved, wanted: Wanted) -> None:
    first = next(records, None)
    if first is None:
        return
    state = proved.state = SetState(is_whole="proof" not in first)
    in_tree = _in_whole_tree if state.is_whole else _in_tree_by_proof
    for opened in in_tree(chain([first], records), proved, wanted.sizes):
        leaf, body = opened
        if proved.broken_rule is None:
            try:
                replay(state, leaf, body)
            except Fault as fault:
                # It is the vault's fault only if the root shows that the vault signed it.
                proved.broken_rule = fault
        proved.entries += 1
        if proved.entries <= 4:
            proved.first.append(opened)
        if body is None:
            proved.sealed += 1
            proved.sealed_scores += leaf.look is not None
        elif body and isinstance(stated := body.get("fingerprints"), dict):
            for part, fingerprint in stated.items():
                proved.fingerprints.setdefault(part, fingerprint)
        if body and "leak" in body and (leak := leak_in(body)):
            is_mark = (leaf.action, leaf.outcome) == (Action.MARK_LEAK, Outcome.OK)
            if is_mark or is_scoring(leaf):
                proved.leaks[leaf.entrant, leaf.spec] = leak
        is_report = (leaf.action, leaf.outcome) == (Action.REPORT, Outcome.OK)
        if is_report and body and isinstance(digest := body.get("sha256"), str):
            proved.reports[digest] = leaf
        if wanted.entry:
            wanted.entry(leaf, body)
    proved.last = opened


def _in_whole_tree(
    records: Iterable[Record], proved: Proved, sizes: Collection[int]
) -> Iterator[Opened]:
    tree, size = Frontier(), proved.checkpoint.size
    for index, record in enumerate(records):
        opened = open_entry(record, index)
        if opened[0].number != index:
            raise Fault(Check.INDEX, f"entry {opened[0].number} stands in its place.", index)
        if index >= size:
            raise Fault(Check.INDEX, "the checkpoint ends before it.", index)
        if "proof" in record:
            raise Fault(Check.FORM, "a whole log's entries have no proofs.", index)
        tree.append(record["leaf"].encode())
        if sizes and tree.size in sizes:
            proved.nodes[0, tree.size] = tree.root()
        yield opened
    if tree.size < size:
        why = f"the file ends here, and the checkpoint covers {size:,} entries."
        raise Fault(Check.INDEX, why, tree.size)
    if tree.root() != proved.checkpoint.root:
        raise Fault(Check.ROOT, "the entries are not the ones that the vault signed.")


def _in_tree_by_proof(
    records: Iterable[Record], proved: Proved, _sizes: Collection[int]
) -> Iterator[Opened]:
    following = 0
    for record in records:
        leaf, _ = opened = open_entry(record, following)
        if leaf.number < following or (leaf.number and not following):
            raise Fault(Check.INDEX, f"entry {leaf.number} stands in its place.", following)
        if leaf.number >= proved.checkpoint.size:
            raise Fault(Check.INDEX, "the checkpoint ends before it.", leaf.number)
        proved.nodes |= check_inclusion(record, leaf, proved.checkpoint)
        following = leaf.number + 1
        yield opened


def _check_parts(records: Iterable[Record], proved: Proved, wanted: Wanted) -> None:
    unseen = dict(proved.fingerprints)
    for (name, salt), chunks in groupby(records, _name_and_salt):
        pieces: Iterable[bytes] = map(_data_in, chunks)
        if wanted.part:
            pieces = [b"".join(pieces)]
        if part_fingerprint(salt, pieces) != unseen.pop(name, None):
            raise Fault(Check.CONTENTS, f"{name[:200]!r} is not what the log fingerprinted.")
        if wanted.part:
            wanted.part(name, b"".join(pieces))
        proved.parts += 1
    if not proved.parts:
        raise Fault(Check.FORM, "the list of parts is empty.")


def _name_and_salt(chunk: Record) -> tuple[str, bytes]:
    is_filled = chunk.keys() == {"name", "salt", "data"} and all(chunk.values())
    if not (is_filled and SALT.fullmatch(chunk["salt"])):
        raise Fault(Check.FORM, "an item of parts has a name, a salt of 32 hex digits and data.")
    return chunk["name"], bytes.fromhex(chunk["salt"])


def _data_in(chunk: Record) -> bytes:
    try:
        return from_base64(chunk["data"])
    except ValueError:
        raise Fault(Check.FORM, "the data of a part is not base64.") from None


def _check_export(proved: Proved, state: SetState) -> None:
    """The vault logs an export before it makes it, and states there what the file will hold."""
    assert proved.last
    (leaf, stated), checkpoint = proved.last, proved.checkpoint
    expected = (checkpoint.size - 1, Action.EXPORT, Outcome.OK)
    if stated is None or (leaf.number, leaf.action, leaf.outcome) != expected:
        raise Fault(Check.COMPLETE, "an export ends with the open entry that logs it.")
    for name in ("entries", "sealed", "parts"):
        if not is_count(stated.get(name)):
            raise Fault(Check.FORM, f"the body does not count the file's {name}.", leaf.number)
        if (found := getattr(proved, name)) != stated[name]:
            why = f"the vault gave out {name}: {stated[name]}, and the file has {found}."
            raise Fault(Check.COMPLETE, why)
    if proved.broken_rule:
        raise proved.broken_rule
    if state.restores:
        restore, epoch = state.restores[-1]
        if epoch != checkpoint.epoch:
            why = "the checkpoint's epoch is not the one that the log last began."
            raise Fault(Check.STATE, why, restore.number)
