"""The tables that leave the vault: template, inputs, a split's parts, and at last labels."""

from typing import Literal

from holdout.protocol.actions import Action
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.vault.core.access import read
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.preconditions import (
    Part,
    require_inputs,
    require_preconditions,
    spec_for_inputs,
)
from holdout_service.vault.core.specs import find_spec

Format = Literal["csv", "parquet"]


def template(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_TEMPLATE) as access:
        require_preconditions(access, Action.FETCH_TEMPLATE)
        contents = Contents.of(access)
        # An id may be the question itself.
        ids = contents.example_ids() if access.test_set.hidden_inputs else contents.ids()
    return datasets.write_table(datasets.template(contents.layout, ids), form)


def inputs(caller: Caller, name: str, spec: str | None, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_INPUTS) as access:
        require_inputs(access)
        if spec is None:
            caller.spec = spec_for_inputs(access)
        else:
            caller.spec = find_spec(access, spec, access.entrant).hash
        contents = Contents.of(access)
        table, ids = contents.table_to_serve("inputs"), contents.ids()
    return datasets.write_table(table[datasets.public_order(ids)], form)


def examples(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_EXAMPLES) as access:
        require_preconditions(access, Action.FETCH_EXAMPLES)
        ids, table = Contents.of(access).examples()
    return datasets.write_table(table[datasets.public_order(ids)], form)


def part(caller: Caller, name: str, which: Part, form: Format) -> bytes:
    action = Action(f"fetch_{which}")
    with read(caller, name, action) as access:
        require_preconditions(access, action)
        table = Contents.of(access).table_to_serve(which)
    return datasets.write_table(table, form)


def labels(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_LABELS) as access:
        require_preconditions(access, Action.FETCH_LABELS)
        contents = Contents.of(access)
        ids, answers = contents.ids(), contents.answers()
    return datasets.write_table(datasets.labels_frame(contents.layout, ids, answers), form)
