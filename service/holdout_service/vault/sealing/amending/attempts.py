"""Comparing a file of corrections with the labels. The count tells of them, so it is rationed."""

from sqlalchemy import select

from holdout.protocol.actions import Action, Outcome
from holdout.protocol.codes import Code
from holdout.protocol.wording import counted
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.store.keys import fingerprint
from holdout_service.store.schema import Entry, Opens, TestSet
from holdout_service.vault.core.access import write
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.state import is_closed_for_good
from holdout_service.vault.sealing.amending.corrections import Corrections

MOST_UNUSED = 10


def admit_corrections(caller: Caller, name: str, corrections: Corrections) -> int | None:
    """Log that the caller learns how many labels these change. Returns how many files are left.

    The same corrections again are free, and so are those that made a successor. A closed set has
    no limit, and None is returned: its labels can no longer improve a score.
    """
    with write(caller, name, caller.action) as access:
        test_set, key = access.test_set, caller.runtime.fingerprint_key
        of_file = fingerprint(key, "corrections", test_set.id, corrections.digest).hex()
        versions = lineage(access.session, test_set)
        # Each is logged as ok once, and as replayed from then on.
        tried = access.session.scalars(
            select(Entry.body).where(
                Entry.log_id.in_([version.id for version in versions]),
                Entry.action == Action.TRY_CORRECTIONS,
                Entry.outcome == Outcome.OK,
            )
        ).all()
        is_known = any(of_file in body for body in tried)
        used = sum(_corrects_labels(version) for version in versions)
        top_ups = sum(version.extra_looks for version in versions)
        left = MOST_UNUSED + top_ups + used - len(tried) - (0 if is_known else 1)
        is_limited = not is_closed_for_good(test_set)
        if left < 0 and is_limited:
            raise Refusal(
                Code.BUDGET_SPENT,
                f"{counted(len(tried) - used, 'file')} of corrections were compared with the "
                f"labels of {name} and not used, and each told something about them. Use one of "
                "those, close the set, or add looks for everyone: each allows one more file.",
            )
        access.log(
            {"fingerprint": of_file, "rows": corrections.rows, "changed": corrections.changed},
            action=Action.TRY_CORRECTIONS,
            outcome=Outcome.REPLAYED if is_known else Outcome.OK,
            opens=Opens.IN_CONFIDENCE,
            entrant=None,
        )
    return left if is_limited else None


def _corrects_labels(version: TestSet) -> bool:
    return any(note["code"] == "amended" for note in version.warnings)
