"""Whether a report is the file that the vault wrote: check 16.

A report is not signed. It quotes the checkpoint that it rests on, and its SHA-256 is logged after
that checkpoint, so only a later export can tell.
"""

from collections.abc import Collection, Mapping
from hashlib import sha256

from holdout.protocol.checkpoints import Checkpoint, VerifierKey
from holdout.protocol.evidence.files import Proved
from holdout.protocol.evidence.histories import check_against_export
from holdout.protocol.evidence.reading import Format
from holdout.protocol.faults import Check, Fault
from holdout.protocol.leaves import Leaf

_CHANGED = "It was edited, or a browser or an editor saved it anew. Ask for the file as downloaded."


class ExportNeeded(Exception):
    """No file at hand shows whether the vault wrote this report."""


def is_report(head: bytes) -> bool:
    return head.lstrip().startswith((b"<", b"#")) and b"Holdout report" in head


def open_report(text: str, keys: Collection[VerifierKey]) -> Proved:
    """The report's checkpoint, and the digests that a log may hold for it."""
    # Git and shells change line ends, and editors the last ones. The vault writes one or two.
    text = text.replace("\r\n", "\n").strip(" \t\r\n")
    digests = [sha256(f"{text}{end}".encode()).hexdigest() for end in ("\n", "\n\n")]
    before, gap, after = text.rpartition("\n\n— ")
    if not gap:
        raise Fault(Check.REPORT, f"the report lacks its checkpoint. {_CHANGED}")
    signed = "\n".join(before.rsplit("\n", 3)[-3:]).rpartition("<pre>")[2]
    signature = after.partition("\n")[0]
    return Proved(Checkpoint.open(f"{signed}{gap}{signature}\n", keys), digests=digests)


def check_report(report: Proved, files: Mapping[str, Proved]) -> tuple[str, Leaf]:
    """Return the name of the verified file that logs the report, and the entry there.

    Raises `Fault` only if an export shows that the vault did not write it, else `ExportNeeded`.
    """
    rests_on = report.checkpoint
    of_its_set = {
        name: proved
        for name, proved in files.items()
        if proved.format in (Format.EXPORT, Format.EXTRACT)
        and (proved.checkpoint.vault, proved.checkpoint.log) == (rests_on.vault, rests_on.log)
    }
    for name, proved in of_its_set.items():
        for digest in report.digests:
            if digest in proved.reports:
                return name, proved.reports[digest]
    if not of_its_set:
        raise ExportNeeded("no verified export of its test set is among the files.")

    name = max(of_its_set, key=lambda name: of_its_set[name].reach)
    export = of_its_set[name]
    if export.format is Format.EXTRACT:
        raise ExportNeeded(f"{name} is only one entrant's part of the log, and does not hold it.")
    if (export.checkpoint.epoch, export.checkpoint.size) <= (rests_on.epoch, rests_on.size):
        raise ExportNeeded(f"{name} was made before it.")
    check_against_export("it", report, name, export)

    # An export can come between a report's checkpoint and its entry, and so can a backup.
    assert export.state
    restores = (leaf.number for leaf, _ in export.state.restores if leaf.number >= rests_on.size)
    end = min(restores, default=export.checkpoint.size)
    if any(rests_on.size <= leaf.number < end for leaf in export.reports.values()):
        raise Fault(Check.REPORT, f"it is none of the reports that {name} logs. {_CHANGED}")
    if end < export.checkpoint.size:
        raise ExportNeeded(f"{name} logs a restore from a backup, which may have lost its entry.")
    raise ExportNeeded(f"{name} logs no report since the checkpoint that this one quotes.")
