"""Test rows that are known from elsewhere.

They may have been in a set that this one replaces, be served as training rows by another split of
the same table, or have copies among the training rows that came with them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from sqlalchemy import exists, select

from holdout.protocol.actions import Action, Role
from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import counted, listing
from holdout_service import splits
from holdout_service.accounts.callers import Caller
from holdout_service.ids.row_ids import id_text
from holdout_service.messages import Note, refused
from holdout_service.metrics import Bools, Floats, Ints
from holdout_service.store.schema import Grant, TestSet
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.sealing.choices import OVERLAP, Choices
from holdout_service.vault.sealing.fingerprints import labels_fingerprint
from holdout_service.vault.sealing.questions import Questions
from holdout_service.vault.sealing.rows import LabelledRows

_PARTS = {"train": "training", "dev": "dev", "test": "test"}
_REPLACED = "the set that this one replaces"
_EARLIER = "a set that was replaced before"

_MOST_SETS = 10


@dataclass(frozen=True, repr=False)
class Replaced:
    """What a new set's rows share with the sets that it replaces."""

    id: str
    # For each of those sets, latest first: by part, the new rows that were in it.
    overlaps: list[dict[str, Bools]]
    compared_by: list[str]
    worn: Bools  # in any part of any of them


def compare_with_replaced(caller: Caller, name: str, rows: LabelledRows) -> Replaced:
    """Compare with the old set's rows, never with its labels. Sealing logs that in the old set."""
    # A copy, because the request itself is logged with the new set.
    with peek(replace(caller), name, Action.LINK) as old:
        earlier = [_parts_of(old, test_set) for test_set in _replaced_sets(old)]
    ids, features = rows.labels.ids.frame(), rows.features()
    overlaps, compared_by, worn = [], [], np.zeros(len(rows), np.bool_)
    for parts in earlier:
        by_inputs = _by_inputs(features, parts)
        overlaps.append(by_inputs or _by_id(ids, parts))
        compared_by.append("inputs" if by_inputs else "id")
        for shared in overlaps[-1].values():
            worn |= shared
    return Replaced(old.test_set.id, overlaps, compared_by, worn)


def fresh_rows(replaced: Replaced, choices: Choices) -> Ints:
    """Return the rows that stay."""
    if OVERLAP not in choices.drop:
        return np.arange(len(replaced.worn))
    if replaced.worn.all():
        raise refused(
            "no_fresh_rows", "Every row was in a set that this one replaces. Bring new ones."
        )
    return np.flatnonzero(~replaced.worn)


def check_fresh(replaced: Replaced, test: Ints, choices: Choices, questions: Questions) -> None:
    """Ask about the `test` rows that are not fresh, unless they are too few to matter."""
    found = [
        Note(
            f"once_{part}_rows",
            f"{count:,} of {len(test):,} rows have the {what} of a {_PARTS[part]} row of "
            f"{_EARLIER if steps_back else _REPLACED}, so they are not fresh.",
        )
        for steps_back, what in enumerate(replaced.compared_by)
        for part, rows in replaced.overlaps[steps_back].items()
        if (count := int(rows[test].sum()))
    ]
    if OVERLAP not in choices.keep and replaced.worn[test].sum() > most_leaked(len(test)):
        questions.ask(
            "rows_not_fresh",
            " ".join(note.message for note in found),
            Option("drop", OVERLAP, "to leave out every row that an earlier set had"),
            Option("keep", OVERLAP, "to test on them all the same"),
        )
    questions.notes += found
    if OVERLAP in choices.drop and (count := int(replaced.worn.sum())):
        questions.note("overlap_dropped", f"Left out {counted(count, 'row')} of earlier sets.")
    elif not replaced.overlaps[0]:
        message = "The replaced set has no ids or inputs by which its rows could be compared."
        questions.note("overlap_not_checked", message)
    elif not found:
        what = replaced.compared_by[0]
        questions.note("no_overlap", f"No row has the {what} of a row of the replaced set.")


def _replaced_sets(old: Access) -> Iterator[TestSet]:
    """Yield a set and those that it replaced in turn, as long as the caller is their custodian."""
    session, test_set = old.session, old.test_set
    yield test_set
    while earlier := lineage(session, test_set)[0].replaces_id:
        test_set = session.get_one(TestSet, earlier)
        roles = roles_of(session, test_set, old.caller.name).roles
        if Role.CUSTODIAN not in roles:
            return
        if not test_set.erased_at:
            yield test_set


def _parts_of(access: Access, test_set: TestSet) -> dict[str, pl.DataFrame]:
    contents = Contents(access.session, access.caller.runtime, test_set)
    parts = {part: contents.table(part) for part in _PARTS if part in test_set.tables}
    return parts | {"test": contents.rows_without_labels()}


def _by_inputs(features: pl.DataFrame, parts: dict[str, pl.DataFrame]) -> dict[str, Bools]:
    found = {part: splits.same_inputs(features, old) for part, old in parts.items()}
    return {part: rows for part, rows in found.items() if rows is not None}


def _by_id(ids: pl.DataFrame, parts: dict[str, pl.DataFrame]) -> dict[str, Bools]:
    if not (ids.width and all(set(ids.columns) <= set(old.columns) for old in parts.values())):
        return {}
    old_ids = [id_text(old, ids.columns) for old in parts.values()]
    if (twins := splits.same_ids(ids, pl.concat(old_ids))) is None:
        return {}
    part_of_row = np.repeat(list(parts), [len(old) for old in old_ids])
    return {part: (twins >= 0) & (part_of_row[twins] == part) for part in parts}


def earlier_test_rows(caller: Caller, source: LabelledRows) -> dict[str, Bools]:
    """Mark the test rows of each shared set that the caller made of this table, by its name."""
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
            earlier.name: _among_test_rows(Contents(session, caller.runtime, earlier), source)
            for earlier in session.scalars(query).all()
            if Role.CUSTODIAN in roles_of(session, earlier, caller.name).roles
        }
    return {name: rows for name, rows in found.items() if rows.any()}


def _among_test_rows(contents: Contents, rows: LabelledRows) -> Bools:
    """Mark the rows that are test rows of a set that was made of the same table."""
    test, ids = contents.rows_without_labels(), rows.labels.ids.frame()
    if ids.width and not contents.layout.has_neutral_ids and set(ids.columns) <= set(test.columns):
        ours, theirs = (table.select(ids.columns).cast(pl.String) for table in (ids, test))
        return ours.to_struct().is_in(theirs.to_struct().implode()).to_numpy()
    found = splits.same_inputs(rows.features(), test)
    return np.zeros(len(rows), np.bool_) if found is None else found


def without_earlier_tests(
    earlier: dict[str, Bools], source: LabelledRows, questions: Questions
) -> LabelledRows:
    kept = np.flatnonzero(~np.logical_or.reduce(list(earlier.values())))
    if not len(kept):
        raise refused("no_fresh_rows", "Every row is a test row of an earlier set. Bring new ones.")
    left_out = counted(len(source) - len(kept), "test row")
    questions.note("overlap_dropped", f"Left out {left_out} of earlier sets.")
    return source.take(kept)


def check_earlier_tests(
    earlier: dict[str, Bools], served: Ints, choices: Choices, questions: Questions
) -> None:
    """Ask if the `served` rows, those of the new train and dev parts, were test rows before."""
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


def check_given_test(
    ids: pl.DataFrame,
    units: splits.Units,
    times: Floats | None,
    is_test: Bools,
    choices: Choices,
    questions: Questions,
) -> Bools:
    """Ask about training rows that overlap a test part that came cut. Returns those to drop."""
    rest, test = units.of_row[~is_test], units.of_row[is_test]
    linked, exposed = np.isin(rest, test), np.isin(test, rest)
    causes = [" or ".join(cause for cause, _ in units.ties)] if linked.any() else []
    twins = splits.same_ids(ids.filter(is_test), ids.filter(~is_test)) if ids.width else None
    if twins is not None and (twins >= 0).any():
        causes.append("their ids")
        linked[twins[twins >= 0]] = True
        exposed |= twins >= 0
    if times is not None and (later := times[~is_test] > times[is_test].min()).any():
        causes.append("being later than its first row")
        linked, exposed = linked | later, exposed | (times[is_test] < times[~is_test].max())

    left_out = np.zeros(len(is_test), np.bool_)
    if not linked.any():
        return left_out
    fact = (
        f"The test part is linked to {counted(int(linked.sum()), 'other row')}, "
        f"by {listing(causes)}."
    )
    drop = Option("drop", OVERLAP, "to leave those out of train and dev")
    if OVERLAP in choices.drop:
        left_out[~is_test] = linked
        questions.note("overlap_dropped", f"{fact} They were left out of train and dev.")
    elif OVERLAP in choices.keep or exposed.sum() <= most_leaked(len(test)):
        questions.note("test_part_overlaps", f"{fact} They stay in train and dev.")
    else:
        questions.ask(
            "test_part_overlaps",
            f"{fact} A model that is trained on them scores too well.",
            drop,
            Option("keep", OVERLAP, "if a benchmark prescribes these very parts"),
        )
    return left_out
