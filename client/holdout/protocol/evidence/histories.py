"""Whether several verified files tell one history: check 15."""

from collections.abc import Mapping

from holdout.protocol import merkle
from holdout.protocol.actions import Outcome
from holdout.protocol.evidence.files import Proved
from holdout.protocol.evidence.reading import Format
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf
from holdout.protocol.merkle import Span


def check_one_history(files: Mapping[str, Proved]) -> bool:
    """Raises `Fault` if they contradict each other. Returns whether they are proved to agree.

    A whole export settles it. Without one, the hashes that the files share may be too few to.
    """
    (first_name, first), *_ = files.items()
    for name, proved in files.items():
        ours, theirs = first.checkpoint, proved.checkpoint
        if (ours.vault, ours.log) != (theirs.vault, theirs.log):
            raise _fault(f"{first_name} and {name} are about different test sets.")

    latest = max(files, key=lambda name: files[name].reach)
    if files[latest].format is Format.EXPORT:
        for name in files:
            check_against_export(name, files[name], latest, files[latest])
        return True
    _check_shared_nodes(files)
    _check_receipts(files)
    largest = max(files.values(), key=lambda proved: proved.checkpoint.size)
    return all(_root_in(largest, proved.checkpoint.size) for proved in files.values())


def explain_restore(restore: Leaf) -> str:
    return (
        f"The vault was restored from a backup at {restore.time}, and logged that as entry "
        f"{restore.number}. Anything that had been logged from that index on is lost: its looks "
        "were refunded, and its specs could be scored again."
    )


def check_against_export(name: str, proved: Proved, export_name: str, export: Proved) -> None:
    """Raises `Fault` unless the export holds the log that the file's checkpoint signs."""
    assert export.state
    earlier, later = proved.checkpoint, export.checkpoint
    restore = next((leaf for leaf, epoch in export.state.restores if epoch > earlier.epoch), None)
    if earlier.epoch < later.epoch and restore is None:
        raise _fault(f"{export_name} is of a later epoch than {name}, but logs no restore.")
    if earlier.epoch <= later.epoch and export.nodes.get((0, earlier.size)) == earlier.root:
        for index, values in proved.ruling.items():
            if export.ruling.get(index, values) != values:
                why = f"{name} and {export_name} differ on entry {index}: its erasure misstates it."
                raise _fault(why, cause="rewritten")
        return
    if restore and earlier.size > restore.number:
        raise _fault(
            f"{name} shows entries that {export_name} lacks. {explain_restore(restore)}",
            cause="restored",
        )
    if (earlier.epoch, earlier.size) > (later.epoch, later.size):
        raise _fault(
            f"{name} reaches further than {export_name}, which therefore does not show every "
            "attempt. Export again: if the new export is short too, the log was rolled back.",
            cause="short_export",
        )
    raise _fault(
        f"{name} and {export_name} are signed, but differ: the log was rewritten.",
        cause="rewritten",
    )


def _root_in(proved: Proved, size: int) -> bytes | None:
    """The root of a file's first `size` entries, if its proofs happen to tell."""
    if size == proved.checkpoint.size:
        return proved.checkpoint.root
    spans = merkle.subtrees_in((0, size))
    if all(span in proved.nodes for span in spans):
        return merkle.root_of([proved.nodes[span] for span in spans])
    return None


def _check_shared_nodes(files: Mapping[str, Proved]) -> None:
    sizes = {proved.checkpoint.size for proved in files.values()}
    claimed: dict[Span, tuple[bytes, str]] = {}
    for name, proved in files.items():
        roots = {(0, size): root for size in sizes if (root := _root_in(proved, size))}
        for span, hashed in (proved.nodes | roots).items():
            known, other = claimed.setdefault(span, (hashed, name))
            if known != hashed:
                raise _contradiction(files, other, name, "differ")


def _check_receipts(files: Mapping[str, Proved]) -> None:
    claimed: dict[tuple[object, object], tuple[int, str]] = {}
    for name, proved in files.items():
        if proved.format is Format.RECEIPT:
            leaf, _ = proved.first[2]
            for held in (leaf.spec, *([leaf.look] if leaf.outcome == Outcome.OK else [])):
                entry, other = claimed.setdefault((leaf.entrant, held), (leaf.number, name))
                if entry != leaf.number:
                    raise _contradiction(files, other, name, "score one spec or one look twice")


def _contradiction(files: Mapping[str, Proved], one: str, other: str, how: str) -> Fault:
    cause, why = "rewritten", "the log was rewritten, or its rules were broken."
    if files[one].checkpoint.epoch != files[other].checkpoint.epoch:
        cause = "restored"
        why = "the vault was restored from a backup between them. An export tells when."
    return _fault(f"{one} and {other} are signed, but {how}: {why}", cause)


def _fault(message: str, cause: str | None = None) -> Fault:
    return Fault(Check.ONE_HISTORY, message, cause=cause)
