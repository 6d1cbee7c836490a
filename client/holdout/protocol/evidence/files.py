"""Verifying one receipt or export, in one pass: checks 1 to 14 of docs/reference/formats.md."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.encodings import from_base64
from holdout.protocol.evidence import receipts
from holdout.protocol.evidence.bodies import Body, check_body, leak_in
from holdout.protocol.evidence.entries import SALT, Opened, check_inclusion, is_scoring, open_entry
from holdout.protocol.evidence.erasure import Remains, is_erasure, ruling_values
from holdout.protocol.evidence.reading import Format, Readable, Record, is_later_format, members
from holdout.protocol.evidence.replay import replay
from holdout.protocol.evidence.rules import SetState
from holdout.protocol.faults import Check, Fault, UpgradeNeeded
from holdout.protocol.leaves import Leaf, part_fingerprint, read_leaf
from holdout.protocol.merkle import Frontier, Span

_VARIANTS = {Format.MARKED_RECEIPT: Format.RECEIPT, Format.ERASED_EXPORT: Format.EXPORT}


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
    pipeline: str | None = None  # a receipt's
    last: Opened | None = None
    ran: Body | None = None  # how a receipt's predictions were made, if a runner made them
    state: SetState | None = None
    nodes: dict[Span, bytes] = field(default_factory=dict)  # hashes in the signed tree
    fingerprints: dict[str, str] = field(default_factory=dict)
    leaks: dict[tuple[str | None, str | None], Body] = field(default_factory=dict)  # entrant, spec
    reports: dict[str, Leaf] = field(default_factory=dict)  # the entries that log one, by digest
    digests: list[str] = field(default_factory=list)  # if the file is itself a report
    erasure: tuple[Leaf, Body] | None = None
    remains: Remains = field(default_factory=Remains)
    ruling: dict[int, list[object]] = field(default_factory=dict)  # by entry, to compare remains
    # These two are held back: they count only if the root shows that the vault signed the entry.
    broken_rule: Fault | None = None
    later_entry: UpgradeNeeded | None = None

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
    """Raises `Fault` for the first check that fails.

    A later version raises `UpgradeNeeded`, but only if its signature and its hashes hold.
    """
    proved, stated = None, ""
    for key, value in members(file):
        if key == "format":
            stated = value
        elif key == "checkpoint":
            proved = Proved(Checkpoint.open(value, keys))
        elif proved is None or (key == "parts" and proved.state is None):
            raise Fault(Check.FORM, "the checkpoint comes first, then entries, then any parts.")
        elif key == "entries":
            _check_entries(value, proved, wanted)
        elif proved.later_entry:  # It may hold their fingerprints.
            deque(value, maxlen=0)
        else:
            _check_parts(value, proved, wanted)
    if proved is None or proved.state is None:
        raise Fault(Check.FORM, "a receipt or an export has a format, a checkpoint and entries.")
    _check_format(proved, proved.state, stated)
    return proved


def _check_format(proved: Proved, state: SetState, stated: str) -> None:
    """The checks that take the whole file, and then what was held back."""
    if stated not in list(Format) and not is_later_format(stated):
        raise Fault(Check.FORM, "the file names no format of Holdout's.")
    if is_later_format(stated) or proved.later_entry:
        # A later entry excuses no breach before it.
        if proved.broken_rule and (state.is_whole or stated == Format.EXTRACT):
            raise proved.broken_rule
        raise proved.later_entry or UpgradeNeeded(f"the file has the format {stated}")
    is_marked = stated == Format.MARKED_RECEIPT
    proved.format = _VARIANTS.get(Format(stated), Format(stated))
    if (stated == Format.ERASED_EXPORT) != (proved.erasure is not None):
        raise Fault(Check.FORM, f"the entries are not those of a {stated}.")
    if (proved.format is Format.EXPORT) != state.is_whole:
        raise Fault(Check.FORM, f"the entries are not those of a {stated}.")
    if proved.format in (Format.EXPORT, Format.EXTRACT):
        _check_export(proved, state)
    elif proved.broken_rule and proved.broken_rule.entry == 0:
        raise proved.broken_rule
    elif proved.entries > receipts.MOST_ENTRIES or proved.parts:
        raise Fault(Check.COMPLETE, "the file holds more than a receipt does.")
    elif proved.format is Format.VERDICT:
        receipts.check_verdict(proved.first)
    else:
        receipts.check_receipt(proved.first, state.seal, is_marked=is_marked)
        proved.ran = receipts.ran_in(proved.first[2], proved.pipeline or "")
        if is_marked:
            proved.first.pop()


def _check_entries(records: Iterator[Record], proved: Proved, wanted: Wanted) -> None:
    first = next(records, None)
    if first is None:
        return
    state = proved.state = SetState(is_whole="proof" not in first)
    tree = _Tree(proved, wanted.sizes, is_whole=state.is_whole)
    for record in chain([first], records):
        if record.get("remains"):
            proved.remains.add(tree.size, record["remains"])
        try:
            leaf, body = opened = open_entry(record, tree.size)
        except UpgradeNeeded as later:
            tree.add(record, read_leaf(record["leaf"]).number)
            proved.later_entry = proved.later_entry or later
            continue
        tree.add(record, leaf.number)
        if proved.broken_rule is None and proved.later_entry is None:
            try:
                replay(state, leaf, body, record.get("pipeline"))
            except Fault as fault:
                proved.broken_rule = fault
        proved.entries, proved.last = proved.entries + 1, opened
        if proved.entries <= receipts.MOST_ENTRIES:
            proved.first.append(opened)
            proved.pipeline = proved.pipeline or record.get("pipeline")
        if body is None:
            proved.sealed += 1
            proved.sealed_scores += leaf.look is not None
        elif body:
            _note_body(proved, leaf, body)
        if wanted.entry:
            wanted.entry(leaf, body)
    tree.finish()
    if proved.later_entry and proved.remains.count and not proved.erasure:
        proved.broken_rule = None  # It may rest on remains, which nothing here can check.
    else:
        proved.remains.check(proved.erasure and proved.erasure[1])


def _note_body(proved: Proved, leaf: Leaf, body: Body) -> None:
    if isinstance(fingerprints := body.get("fingerprints"), dict):
        for part, fingerprint in fingerprints.items():
            proved.fingerprints.setdefault(part, fingerprint)
    if values := ruling_values(leaf, body):
        proved.ruling[leaf.number] = values
    if is_erasure(leaf):
        proved.erasure = proved.erasure or (leaf, body)
    done = leaf.action if leaf.outcome == Outcome.OK else None
    if (leak := leak_in(body)) and (done == Action.MARK_LEAK or is_scoring(leaf)):
        proved.leaks[leaf.entrant, leaf.spec] = leak
    if isinstance(digest := body.get("sha256"), str) and done == Action.REPORT:
        proved.reports[digest] = leaf


class _Tree:
    """Checks 3 and 6. A whole log's leaves give the root; elsewhere each has its own proof."""

    def __init__(self, proved: Proved, sizes: Collection[int], *, is_whole: bool) -> None:
        self._checkpoint, self._nodes, self._sizes = proved.checkpoint, proved.nodes, sizes
        self._frontier = Frontier() if is_whole else None
        self.size = 0  # of the log up to the last entry

    def add(self, record: Record, index: int) -> None:
        if index != self.size and (self._frontier or not 0 < self.size < index):
            raise Fault(Check.INDEX, f"entry {index} stands in its place.", self.size)
        if index >= self._checkpoint.size:
            raise Fault(Check.INDEX, "the checkpoint ends before it.", index)
        self.size = index + 1
        if self._frontier is None:
            self._nodes |= check_inclusion(record, index, self._checkpoint)
        elif "proof" in record:
            raise Fault(Check.FORM, "a whole log's entries have no proofs.", index)
        else:
            self._frontier.append(record["leaf"].encode())
            if self.size in self._sizes:
                self._nodes[0, self.size] = self._frontier.root()

    def finish(self) -> None:
        if self._frontier and self.size < self._checkpoint.size:
            why = f"the file ends here, and the checkpoint covers {self._checkpoint.size:,} entries"
            raise Fault(Check.INDEX, f"{why}.", self.size)
        if self._frontier and self._frontier.root() != self._checkpoint.root:
            raise Fault(Check.ROOT, "the entries are not the ones that the vault signed.")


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
    check_body(leaf, stated)
    for name in ("entries", "sealed", "parts"):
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
