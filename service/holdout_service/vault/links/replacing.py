"""A fresh set in place of a worn one. It is fresh only as far as its rows are new."""

from dataclasses import replace

import polars as pl

from holdout.protocol.actions import Action
from holdout_service import splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note
from holdout_service.vault.access import peek
from holdout_service.vault.contents import Contents
from holdout_service.vault.sets.vetting import Vetted

_PARTS = {"train": "training", "dev": "dev", "test": "test"}


def as_replacement(caller: Caller, name: str, new: Vetted) -> Vetted:
    """Compare with the old set's rows, never with its labels. Sealing logs that in the old set."""
    # A copy, because the request itself is logged with the new set.
    with peek(replace(caller), name, Action.LINK) as old:
        contents = Contents.of(old)
        parts = {it: contents.table(it) for it in _PARTS if it in old.test_set.tables}
        parts["test"] = contents.rows_without_labels()

    layout = new.labels.layout
    rows = new.labels.ids.frame() if new.inputs is None else new.inputs
    counts = splits.count_overlap(rows, parts, splits.Columns(ids=layout.id_columns))
    what = "inputs"
    if not counts:
        counts, what = _shared_ids(new.labels.ids.frame(), parts), "id"
    notes = [
        Note(
            f"once_{part}_rows",
            f"{count:,} of {layout.rows:,} rows have the {what} of a {_PARTS[part]} row of the set "
            "that this one replaces, so they are not fresh.",
        )
        for part, count in counts.items()
        if count
    ]
    if not counts:
        message = "The replaced set shares no id or input column, so its rows were not compared."
        notes.append(Note("overlap_not_checked", message))
    elif not notes:
        notes.append(Note("no_overlap", f"No row has the {what} of a row of the replaced set."))
    return replace(new, replaces_id=old.test_set.id, warnings=[*new.warnings, *notes])


def _shared_ids(ids: pl.DataFrame, parts: dict[str, pl.DataFrame]) -> dict[str, int]:
    columns = splits.Columns(ids=tuple(ids.columns))
    return {
        part: sum(it.count for it in splits.find_leaks(ids, old[ids.columns], columns).findings)
        for part, old in parts.items()
        if ids.width and set(ids.columns) <= set(old.columns)
    }
