"""A table that is cut again may serve an earlier set's test rows, with their labels."""

import numpy as np
from sqlalchemy import exists, select

from holdout.protocol.actions import Role
from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service.accounts.callers import Caller
from holdout_service.messages import refused
from holdout_service.metrics import Bools, Ints
from holdout_service.store.schema import Grant, TestSet
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.sealing import replacing
from holdout_service.vault.sealing.fingerprints import labels_fingerprint
from holdout_service.vault.sealing.hiding import OVERLAP, Choices
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.splitting.labelled_rows import LabelledRows

_MOST_SETS = 10


def earlier_test_rows(caller: Caller, source: LabelledRows) -> dict[str, Bools]:
    """By the name of each set that the caller made of this table and shares, its test rows."""
    same = labels_fingerprint(caller.runtime.fingerprint_key, caller.name, source.labels.digest())
    # The caller holds the table, so its labels are news only to other people.
    is_shared = exists().where(Grant.test_set_id == TestSet.id, Grant.who != caller.name)
    query = (
        select(TestSet)
        .where(TestSet.labels_fingerprint == same, TestSet.retired_at.is_(None), is_shared)
        .order_by(TestSet.sealed_at.desc())
        .limit(_MOST_SETS)
    )
    with caller.runtime.database.read() as session:
        found = {
            earlier.name: replacing.among_test_rows(
                Contents(session, caller.runtime.keyring, earlier), source.labels, source.inputs
            )
            for earlier in session.scalars(query).all()
            if Role.CUSTODIAN in roles_of(session, earlier, caller.name).roles
        }
    return {name: rows for name, rows in found.items() if rows.any()}


def without_them(
    earlier: dict[str, Bools], source: LabelledRows, questions: Questions
) -> LabelledRows:
    """The rows that are in no earlier test part."""
    kept = np.flatnonzero(~np.logical_or.reduce(list(earlier.values())))
    if not len(kept):
        raise refused("no_fresh_rows", "Every row is a test row of an earlier set. Bring new ones.")
    left_out = counted(len(source) - len(kept), "test row")
    questions.note("overlap_dropped", f"Left out {left_out} of earlier sets.")
    return source.take(kept)


def check_served(
    earlier: dict[str, Bools], served: Ints, choices: Choices, questions: Questions
) -> None:
    """`served` are the rows of the new train and dev parts."""
    for name, rows in earlier.items():
        if (count := int(rows[served].sum())) <= most_leaked(int(rows.sum())):
            continue
        fact = f"Train and dev hold {count:,} test rows of {name}, with their labels."
        if OVERLAP in choices.keep:
            questions.note("earlier_test_served", f"{fact} The sealer chose to serve them.")
            continue
        questions.ask(
            "earlier_test_served",
            f"{fact} That set was made of the same table, and other people have roles on it.",
            Option("drop", OVERLAP, "to leave out the test rows of such sets"),
            Option("keep", OVERLAP, "if nobody who gets these parts will be scored there"),
        )
        return
