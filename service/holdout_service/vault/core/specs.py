"""Finding a spec by its hash or name, and what is declared beside its pipeline."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import ColumnElement, Select, select, true

from holdout.protocol.actions import EVERYONE, Action
from holdout.protocol.codes import Code
from holdout.protocol.fits import WIDE_FIT, wide_fit_message
from holdout.protocol.options import Option, run
from holdout.protocol.specs import PREFIX, PRODUCTION, short
from holdout_service.accounts.names import canonical_name
from holdout_service.messages import Note, Refusal
from holdout_service.models import Request, ShortText, Text
from holdout_service.store.schema import Spec
from holdout_service.vault.core.access import Access
from holdout_service.vault.core.gates import present

Count = Annotated[int, Field(ge=0, lt=2**53)]


class Git(Request):
    commit: ShortText
    dirty: bool


class Environment(Request):
    python: ShortText | None = None
    packages: dict[ShortText, ShortText] = Field(default={}, max_length=2000)


class WideFit(Request):
    """A transform that was fitted on more rows than the training data has."""

    step: ShortText
    rows: Count
    training_rows: Count


class Declared(Request):
    """What is recorded beside a pipeline, unhashed. The vault cannot check any of it."""

    note: Text | None = None
    dev_scores: dict[ShortText, float] = Field(default={}, max_length=100)
    trials: int | None = Field(default=None, ge=1, lt=2**53, description="Configurations tried.")
    cv_score: float | None = Field(default=None, description="A search's best, by `cv_scoring`.")
    cv_scoring: ShortText | None = None
    wide_fits: list[WideFit] = Field(default=[], max_length=20)
    leaked_transform: ShortText | None = Field(
        default=None, description="A step fitted on other rows. The pipeline's key sets it too."
    )
    git: Git | None = None
    environment: Environment | None = None
    mlflow_run: ShortText | None = None
    reason: Text | None = Field(default=None, description="Why it supersedes another spec.")


def declared_notes(declared: Mapping[str, Any]) -> list[Note]:
    """Return the warnings that the freezer's client recorded, to show with the spec's result."""
    return [Note(WIDE_FIT, wide_fit_message(**fit)) for fit in declared.get("wide_fits", [])]


_HASH_PREFIX = re.compile(rf"(?:{PREFIX})?([0-9a-f]{{4,64}})")


def visible_specs(access: Access, entrant: str | None = None) -> ColumnElement[bool]:
    """Return the condition for specs that the caller may read, or for only `entrant`'s of those."""
    visible = Spec.test_set_id == access.test_set.id
    if not access.oversees:
        visible &= Spec.entrant == access.entrant
    if entrant is not None:
        is_own = entrant == access.entrant
        visible &= Spec.entrant == (entrant if is_own else canonical_name(access.session, entrant))
    return visible


def _matching(access: Access, reference: str, may_name: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return the condition for specs with this hash, prefix of a hash, or name."""
    if reference.lower() == PRODUCTION:  # It comes before a name, which anyone can choose.
        if promotion := present(access, Action.PROMOTE):
            return Spec.hash == promotion.spec
        raise Refusal(
            Code.NOT_FOUND,
            f"Nothing is in production on {access.test_set.name}. Promote a spec, or name one.",
            options=[run("promote", access.test_set.name)],
            cause="no_production",
        )
    named = may_name & (Spec.name == reference)
    if digits := _HASH_PREFIX.fullmatch(reference.lower()):
        whole = PREFIX + digits[1]
        return Spec.hash == whole if len(digits[1]) == 64 else named | Spec.hash.startswith(whole)
    return named


def matching_hashes(access: Access, reference: str) -> Select[str]:
    """Select the hashes to filter a log by. A rival's spec matches by hash, but never by name."""
    matches = _matching(access, reference, visible_specs(access))
    return select(Spec.hash).where(Spec.test_set_id == access.test_set.id, matches)


def find_spec(access: Access, reference: str, entrant: str | None = None) -> Spec:
    query = select(Spec).where(visible_specs(access, entrant), _matching(access, reference, true()))
    found = access.session.scalars(query.order_by(Spec.id).limit(6)).all()

    name = access.test_set.name
    if not found:
        whose = entrant if access.oversees else access.entrant
        by = f" by {whose}" if whose not in (None, EVERYONE) else ""
        raise Refusal(
            Code.NOT_FOUND,
            f"No spec {reference} is frozen on {name}{by}. Name one that is, or freeze it.",
            options=[run("specs", name), run("freeze", name)],
            cause="no_spec",
        )
    if len({spec.entrant for spec in found}) > 1:
        entrants = ", ".join(sorted({spec.entrant for spec in found}))
        raise Refusal(
            Code.CONFLICT,
            f"Several entrants have a spec {reference} ({entrants}).",
            options=[Option("entrant", None, "to say whose")],
        )
    if len(found) > 1:
        hashes = ", ".join(short(spec.hash) for spec in found)
        raise Refusal(
            Code.CONFLICT,
            f"Several specs on {name} match {reference} ({hashes}). Name one by its hash.",
        )
    return found[0]
