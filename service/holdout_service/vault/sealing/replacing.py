"""A fresh set in place of a worn one. It is fresh only as far as its rows are new."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from holdout.protocol.actions import Action, Role
from holdout.protocol.leaks import most_leaked
from holdout.protocol.options import Option
from holdout.protocol.wording import counted
from holdout_service import splits
from holdout_service.accounts.callers import Caller
from holdout_service.datasets import Labels
from holdout_service.messages import Note, refused
from holdout_service.metrics import Bools, Ints
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Access, peek
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.lineage import lineage
from holdout_service.vault.core.roles import roles_of
from holdout_service.vault.sealing.hiding import OVERLAP, Choices
from holdout_service.vault.sealing.questions import Questions

_PARTS = {"train": "training", "dev": "dev", "test": "test"}
_REPLACED = "the set that this one replaces"
_EARLIER = "a set that was replaced before"


@dataclass(frozen=True, repr=False)
class Replaced:
    """What a new set's rows share with the sets that it replaces."""

    id: str
    # For each of those sets, latest first: by part, the new rows that were in it.
    overlaps: list[dict[str, Bools]]
    compared_by: list[str]
    worn: Bools  # in any part of any of them


def compare(caller: Caller, name: str, labels: Labels, inputs: pl.DataFrame | None) -> Replaced:
    """Compare with the old set's rows, never with its labels. Sealing logs that in the old set."""
    # A copy, because the request itself is logged with the new set.
    with peek(replace(caller), name, Action.LINK) as old:
        earlier = [_parts_of(old, test_set) for test_set in _replaced_sets(old)]
    ids, features = labels.ids.frame(), _features(labels, inputs)
    overlaps, compared_by, worn = [], [], np.zeros(len(labels.ids), np.bool_)
    for parts in earlier:
        by_inputs = _by_inputs(features, parts)
        overlaps.append(by_inputs or _by_id(ids, parts))
        compared_by.append("inputs" if by_inputs else "id")
        for rows in overlaps[-1].values():
            worn |= rows
    return Replaced(old.test_set.id, overlaps, compared_by, worn)


def among_test_rows(contents: Contents, labels: Labels, inputs: pl.DataFrame) -> Bools:
    """Which of these rows are test rows of a set that was made of the same table."""
    test, ids = contents.rows_without_labels(), labels.ids.frame()
    if ids.width and not contents.layout.has_neutral_ids and set(ids.columns) <= set(test.columns):
        ours, theirs = (table.select(ids.columns).cast(pl.String) for table in (ids, test))
        return ours.to_struct().is_in(theirs.to_struct().implode()).to_numpy()
    found = splits.same_inputs(_features(labels, inputs), test)
    return np.zeros(len(labels.ids), np.bool_) if found is None else found


def _features(labels: Labels, inputs: pl.DataFrame | None) -> pl.DataFrame:
    ids = labels.layout.id_columns
    return pl.DataFrame([] if inputs is None else [c for c in inputs if c.name not in ids])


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


def fresh_rows(replaced: Replaced, choices: Choices) -> Ints:
    """The rows that stay."""
    if OVERLAP not in choices.drop:
        return np.arange(len(replaced.worn))
    if replaced.worn.all():
        raise refused(
            "no_fresh_rows", "Every row was in a set that this one replaces. Bring new ones."
        )
    return np.flatnonzero(~replaced.worn)


def _replaced_sets(old: Access) -> Iterator[TestSet]:
    """A set and those that it replaced in turn, as far back as the caller is their custodian."""
    session, test_set = old.session, old.test_set
    yield test_set
    while earlier := lineage(session, test_set)[0].replaces_id:
        test_set = session.get_one(TestSet, earlier)
        if Role.CUSTODIAN not in roles_of(session, test_set, old.caller.name).roles:
            return
        yield test_set


def _parts_of(access: Access, test_set: TestSet) -> dict[str, pl.DataFrame]:
    contents = Contents(access.session, access.caller.runtime.keyring, test_set)
    parts = {it: contents.table(it) for it in _PARTS if it in test_set.tables}
    return parts | {"test": contents.rows_without_labels()}


def _by_inputs(features: pl.DataFrame, parts: dict[str, pl.DataFrame]) -> dict[str, Bools]:
    found = {part: splits.same_inputs(features, old) for part, old in parts.items()}
    return {part: rows for part, rows in found.items() if rows is not None}


def _by_id(ids: pl.DataFrame, parts: dict[str, pl.DataFrame]) -> dict[str, Bools]:
    if not (ids.width and all(set(ids.columns) <= set(old.columns) for old in parts.values())):
        return {}
    old_ids = [pl.DataFrame([old[name] for name in ids.columns]) for old in parts.values()]
    if (twins := splits.same_ids(ids, pl.concat(old_ids))) is None:
        return {}
    part_of_row = np.repeat(list(parts), [len(old) for old in old_ids])
    return {part: (twins >= 0) & (part_of_row[twins] == part) for part in parts}
