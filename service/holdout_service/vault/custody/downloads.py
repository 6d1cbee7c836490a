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
from holdout_service.vault.core.served_files import Content, Served
from holdout_service.vault.core.specs import find_spec

Format = Literal["csv", "parquet"]
FormatOrZip = Literal["csv", "parquet", "zip"]  # A zip file has the rows' images or audio too.


def template(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_TEMPLATE) as access:
        require_preconditions(access, Action.FETCH_TEMPLATE)
        contents = Contents.of(access)
        # An id may be the question itself.
        ids = contents.example_ids() if access.test_set.hidden_inputs else contents.ids()
    return datasets.write_table(datasets.template(contents.layout, ids), form)


def inputs(caller: Caller, name: str, spec: str | None, form: FormatOrZip) -> Content:
    with read(caller, name, Action.FETCH_INPUTS) as access:
        require_inputs(access)
        if spec is None:
            caller.spec = spec_for_inputs(access)
        else:
            caller.spec = find_spec(access, spec, access.entrant).hash
        contents = Contents.of(access)
        table, ids = contents.table_to_serve("inputs"), contents.ids()
        served = contents.served(table[datasets.public_order(ids)])
    return _written(served, form)


def examples(caller: Caller, name: str, form: FormatOrZip) -> Content:
    with read(caller, name, Action.FETCH_EXAMPLES) as access:
        require_preconditions(access, Action.FETCH_EXAMPLES)
        contents = Contents.of(access)
        ids, table = contents.examples()
        served = contents.served(table[datasets.public_order(ids)])
    return _written(served, form)


def part(caller: Caller, name: str, which: Part, form: FormatOrZip) -> Content:
    action = Action(f"fetch_{which}")
    with read(caller, name, action) as access:
        require_preconditions(access, action)
        contents = Contents.of(access)
        served = contents.served(contents.table_to_serve(which))
    return _written(served, form)


def _written(served: Served, form: FormatOrZip) -> Content:
    return served.as_folder() if form == "zip" else datasets.write_table(served.table(), form)


def labels(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_LABELS) as access:
        require_preconditions(access, Action.FETCH_LABELS)
        contents = Contents.of(access)
        ids, answers = contents.ids(), contents.answers()
    return datasets.write_table(datasets.labels_frame(contents.layout, ids, answers), form)
