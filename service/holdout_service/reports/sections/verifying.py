"""How a reader checks the report."""

from holdout_service.reports.document import Block, Code, Prose, Section
from holdout_service.reports.record import Record


def verifying(record: Record, checkpoint: str, size: int) -> Section:
    name = "NAME" if record.names.is_blind else record.info.name
    blocks: list[Block] = [
        Prose(
            f"This report is no proof by itself. It rests on the first {size:,} entries of the "
            "set's log, which the vault signed in this checkpoint:"
        ),
        Code(checkpoint),
        Prose(
            "Get an export of the history that was made after this report, and get the vault's "
            "public key by another way than the files. Then run this on the report as it was "
            "downloaded, or drop both files on the vault's Verify page:"
        ),
        Code(
            f"holdout export {name} --out history.json\n"
            "holdout verify history.json REPORT --key vault.pub\n"
        ),
        Prose(
            "That shows that this file is the one whose SHA-256 the vault logged, that each spec "
            "was frozen before it was scored, and that it was scored once, within the budget. "
            "Times are the vault's own clock."
        ),
    ]
    if record.names.is_blind:
        blocks.append(Prose("An export holds real names, so leave this check to the editor."))
    return Section("verify", "How to verify it", blocks)
