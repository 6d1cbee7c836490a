"""The tables that leave the vault: template, inputs, a split's parts, and at last labels."""

from typing import Literal

from sqlalchemy import select

from holdout.protocol.actions import Action
from holdout.protocol.codes import Code
from holdout_service import datasets
from holdout_service.accounts.callers import Caller
from holdout_service.messages import Refusal
from holdout_service.store.schema import Spec
from holdout_service.vault.core.access import Access, read
from holdout_service.vault.core.contents import Contents
from holdout_service.vault.core.lineage import (
    require_custody_of_latest,
    require_lineage_retired,
    require_rows_current,
)
from holdout_service.vault.core.specs import find_spec
from holdout_service.vault.core.state import State, is_closed_for_good, require_begun, state_of

Format = Literal["csv", "parquet"]
Part = Literal["train", "dev", "folds"]


def require_served(access: Access) -> None:
    require_begun(access)
    require_rows_current(access)


def template(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_TEMPLATE) as access:
        require_served(access)
        contents = Contents.of(access)
        ids = contents.ids()
    return datasets.write_table(datasets.template(contents.layout, ids), form)


def inputs(caller: Caller, name: str, spec: str | None, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_INPUTS) as access:
        require_inputs(access)
        if spec is None:
            caller.spec = spec_for_inputs(access)
        else:
            caller.spec = find_spec(access, spec, access.entrant).hash
        contents = Contents.of(access)
        table, ids = contents.table("inputs"), contents.ids()
    return datasets.write_table(table[datasets.public_order(ids)], form)


def require_inputs(access: Access) -> None:
    require_served(access)
    if "inputs" not in access.test_set.tables:
        raise Refusal(
            Code.NOT_FOUND,
            f"{access.test_set.name} was sealed without inputs. Get the test rows from its "
            "custodian; the template lists their ids.",
        )


def part(caller: Caller, name: str, which: Part, form: Format) -> bytes:
    with read(caller, name, Action(f"fetch_{which}")) as access:
        require_served(access)
        require_part(access, which)
        table = Contents.of(access).table(which)
    return datasets.write_table(table, form)


def require_part(access: Access, which: Part) -> None:
    test_set = access.test_set
    if which in test_set.tables:
        return
    why = f"was split without --{which}" if test_set.split else "was sealed, not split"
    raise Refusal(
        Code.NOT_FOUND,
        f"{test_set.name} {why}, so the vault has no {which} table for it. "
        "To get one, split a table into a new set (`holdout split`).",
    )


def labels(caller: Caller, name: str, form: Format) -> bytes:
    with read(caller, name, Action.FETCH_LABELS) as access:
        require_labels_free(access)
        contents = Contents.of(access)
        ids, answers = contents.ids(), contents.answers()
    return datasets.write_table(datasets.labels_frame(contents.layout, ids, answers), form)


def require_labels_free(access: Access) -> None:
    name = access.test_set.name
    if not access.test_set.retired_at:
        steps = f"close it and retire it (`holdout close {name}`, `holdout retire {name}`)"
        if is_closed_for_good(access.test_set):
            steps = f"retire it (`holdout retire {name}`)"
        raise Refusal(
            Code.NOT_ALLOWED,
            f"Labels leave the vault only once their set is retired. To end {name} for good, "
            f"{steps}.",
        )
    require_lineage_retired(access)
    require_custody_of_latest(access)


def _withholds_inputs(access: Access) -> bool:
    """On a shared set the pipeline comes first, so that the test rows cannot shape it."""
    test_set = access.test_set
    can_score = access.entrant is not None and not is_closed_for_good(test_set)
    return can_score and not test_set.is_competition


def spec_for_inputs(access: Access) -> str | None:
    """The caller's latest spec, where it takes one to get the inputs."""
    if not _withholds_inputs(access):
        return None
    test_set = access.test_set
    own = select(Spec.hash).where(
        Spec.test_set_id == test_set.id, Spec.frozen_by == access.caller.name
    )
    latest = access.session.scalar(own.order_by(Spec.id.desc()).limit(1))
    if latest is None:
        advice = f"Freeze it first (`holdout freeze {test_set.name} FILE`), or name a frozen spec."
        if state_of(test_set, access.now) is State.CLOSED:
            advice = "Name a frozen spec, or wait until a custodian has closed the set."
        raise Refusal(
            Code.NOT_ALLOWED,
            f"The inputs of {test_set.name} are withheld until your pipeline is frozen, so that "
            f"they cannot shape it. {advice}",
        )
    return latest
