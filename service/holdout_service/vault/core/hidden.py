"""Hidden inputs: only runners get a set's test rows, and only jobs are scored.

Example rows stand in for them wherever a submitter needs rows: the dev rows without their labels,
or else those that the custodian gave.
"""

from holdout.protocol.actions import Role
from holdout.protocol.codes import Code
from holdout.protocol.options import Option, run
from holdout_service.messages import Refusal
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.lineage import require_custody_of_latest, require_lineage_retired

_CAUSE = "hidden_inputs"


def has_examples(test_set: TestSet) -> bool:
    tables = test_set.tables
    return "inputs" in tables and ("dev" in tables or "examples" in tables)


def require_examples(access: Access) -> None:
    if not has_examples(access.test_set):
        message = f"{access.test_set.name} has neither dev rows nor example inputs."
        raise Refusal(Code.NOT_FOUND, message, cause="no_part")


def hides_from(access: Access) -> bool:
    """Return whether the caller may learn nothing of the test rows. A reviewer may not."""
    return access.test_set.hidden_inputs and Role.CUSTODIAN not in access.roles


def require_inputs_free(access: Access) -> None:
    """Hidden inputs leave as labels do: to custodians, once every version is retired."""
    test_set = access.test_set
    if not test_set.hidden_inputs:
        return
    if hides_from(access) or not test_set.retired_at:
        raise Refusal(
            Code.NOT_ALLOWED,
            f"The test inputs of {test_set.name} are hidden: only runners get them, and "
            "custodians once it is retired. Its examples have the same columns.",
            options=[run("examples", test_set.name)],
            cause=_CAUSE,
        )
    require_lineage_retired(access)
    require_custody_of_latest(access)


def refuse_sent_file(access: Access) -> None:
    name = access.test_set.name
    if access.test_set.hidden_inputs:
        raise Refusal(
            Code.NOT_ALLOWED,
            f"The test inputs of {name} are hidden, so it takes no prediction file. "
            "Send the model as a bundle, and the vault runs it.",
            cause=_CAUSE,
        )


def require_searchable(access: Access) -> None:
    """A leak check would answer any guess at a test row."""
    if hides_from(access):
        raise Refusal(
            Code.NOT_ALLOWED,
            f"The test inputs of {access.test_set.name} are hidden, so only a custodian can look "
            "for them in training data.",
            options=[Option("on", "dev", "to look for the dev rows")]
            if "dev" in access.test_set.tables
            else [],
            cause=_CAUSE,
        )
