"""Checking a caller's training data against the test rows. It is read, and not kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import polars as pl
from pydantic import Field

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout.protocol.media import FILE_COLUMN
from holdout_service import datasets, splits
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Note, Refusal, refused
from holdout_service.models import ShortText
from holdout_service.splits.train_leaks.contained import searched_texts
from holdout_service.store.schema import Opens, TestSet
from holdout_service.vault.core.access import peek, write
from holdout_service.vault.core.contents import Contents, input_column
from holdout_service.vault.core.fields import Column, DialectSettings, HeaderRows
from holdout_service.vault.core.files import has_files
from holdout_service.vault.core.hidden import hides_from
from holdout_service.vault.core.leaks import LeakFindings, add_findings
from holdout_service.vault.core.preconditions import (
    require_part,
    require_preconditions,
    require_served,
)
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.submissions.leaked_scores import is_responsible_for, mark_if_scored
from holdout_service.vault.submissions.training_data import read_training_data
from holdout_service.vault.submissions.training_files import as_fingerprints, number_copies


class LeakOptions(DialectSettings):
    on: Literal["test", "dev"] = Field(default="test", description="The rows to look for.")
    spec: ShortText | None = Field(default=None, description="The findings stay with this spec.")
    text: Column | None = Field(default=None, description="In place of the set's text column.")
    time: Column | None = Field(default=None, description="In place of the set's time column.")
    time_format: ShortText | None = None
    header_rows: HeaderRows | None = None
    encoding: ShortText | None = None


class LeakReport(LeakFindings):
    """Unlike a spec's findings, these list all of their rows."""

    test_set: str
    on: Literal["test", "dev"]
    spec: str | None
    notes: list[Note]


def check_leaks(
    caller: Caller, name: str, data: bytes | Sequence[bytes], options: LeakOptions
) -> LeakReport:
    """Look for test or dev rows in `data`, which is a file or its shards."""
    with peek(caller, name, Action.CHECK_LEAKS) as access:
        if options.on == "test":
            require_preconditions(access, Action.CHECK_LEAKS)
        else:
            require_served(access)
            require_part(access, "dev")
            if options.spec:
                message = "A spec's check is of the test rows, and counts the dev rows too."
                raise Refusal(Code.INVALID_REQUEST, f"{message} Name the spec or dev, not both.")
        spec = find_spec(access, options.spec, access.own_entrant) if options.spec else None
        other_spec = spec if spec and not is_responsible_for(access, spec) else None
        spec = None if other_spec else spec
        caller.spec = spec.hash if spec else None
        contents, tables = Contents.of(access), access.test_set.tables
        # Even a check of the dev rows groups similar images with those of `test`.
        test = contents.examples()[1] if hides_from(access) else contents.rows_without_labels()
        parts: dict[str, pl.DataFrame] = {
            part: contents.table(part) for part in ("train", "dev") if part in tables
        }
        files = contents.files(with_thumbnails=True) if contents.has_files else None
        hides_groups = "inputs" not in tables or (
            contents.layout.group is not None
            and contents.layout.group not in contents.table("inputs").columns
        )

    columns = _columns(access.test_set, contents.layout, test, options)
    shards = [data] if isinstance(data, bytes | bytearray) else data
    train = read_training_data(
        [as_fingerprints(shard, caller.runtime.limits) for shard in shards] if files else shards,
        contents.layout,
        test,
        caller.runtime.limits,
        has_text=searched_texts(columns.inputs(test), columns.text).height > 0,
        dialect=options.dialect(),
    )
    if files:
        kept = (access.test_set.decisions or {}).get("keep", ())
        frame, parts = number_copies(
            train.frame, parts | {"test": test}, files, only_exact=splits.SIMILAR_IMAGES in kept
        )
        train, test = replace(train, frame=frame), parts.pop("test")

    def leaks_in(part: str) -> splits.Leaks:
        """Find this part's rows in the data. A model for it may learn from the other parts."""
        dev = parts.get("dev", test)
        shown = pl.DataFrame([column for column in dev if column.name in test.columns])
        given = [rows for other, rows in parts.items() if other != part]
        return splits.find_leaks(
            train.frame,
            test if part == "test" else shown,
            columns,
            given=pl.concat(given, how="vertical_relaxed") if given else None,
            sources=train.sources,
            hides_groups=hides_groups,
            part=part,
        )

    leaks = leaks_in(options.on)
    if not leaks.checked and not any(map(datasets.Table.of_rows(train.frame).find, test.columns)):
        message = (
            f"The training data has none of the columns of {name}, so nothing could be checked. "
            + ("Send its files." if files else "Give it the headers of the set's inputs.")
        )
        raise refused("nothing_to_compare", message)
    found = LeakFindings(
        rows=len(train.sources),
        checked=list(leaks.checked),
        unchecked=list(leaks.unchecked),
        findings=list(leaks.findings),
        leaked=leaks.leaked,
        of=(test if options.on == "test" else parts["dev"]).height,
        leaked_dev=leaks_in("dev").leaked if spec and "dev" in parts else 0,
    )

    with write(caller, name, Action.CHECK_LEAKS) as locked:
        counts = [{"code": finding.code, "count": finding.count} for finding in found.findings]
        body = {"rows": found.rows, "checked": found.checked, "findings": counts}
        body |= {"on": options.on, "leaked": found.leaked, "of": found.of}
        locked.log(body, opens=Opens.IN_CONFIDENCE)
        if spec:
            spec = find_spec(locked, spec.hash, locked.own_entrant)
            add_findings(spec, _without_rows(found) if locked.test_set.hidden_inputs else found)
            mark_if_scored(locked, spec)
    notes = list(leaks.notes)
    if other_spec and found.findings:
        message = (
            f"The spec is {other_spec.frozen_by}'s, so this is not recorded with it. Whoever froze "
            "or submitted it, or a custodian, can record it by the same check."
        )
        notes.append(Note("not_recorded", message))
    return LeakReport(**dict(found), test_set=name, on=options.on, spec=caller.spec, notes=notes)


def _without_rows(found: LeakFindings) -> LeakFindings:
    """A spec's owner has the training data, so its row numbers would name hidden rows."""
    findings = [replace(finding, rows=()) for finding in found.findings]
    return found.model_copy(update={"findings": findings})


def _columns(
    test_set: TestSet, layout: datasets.Layout, test: pl.DataFrame, options: LeakOptions
) -> splits.Columns:
    sealed = test_set.input_roles
    # No targets: the test rows come without them, and an input may have a target's name.
    columns = splits.Columns(
        ids=layout.id_columns,
        group=layout.group if layout.group in test.columns else None,
        file=FILE_COLUMN if has_files(test_set) else None,
        time=input_column(test, options.time) or sealed.get("time"),
        time_format=options.time_format or sealed.get("time_format"),
    )
    text = input_column(test, options.text) or sealed.get("text")
    if not text and (test_set.decisions or {}).get("text") is not False:
        text = splits.prose_column(columns.inputs(test))
    return replace(columns, text=text)
