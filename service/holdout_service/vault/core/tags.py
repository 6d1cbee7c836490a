"""A set's tags: short words by which it is found. Everyone with a role reads them."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints
from sqlalchemy import ColumnElement, literal

from holdout.protocol.actions import Action
from holdout_service.accounts.names import fold_name
from holdout_service.models import ShortText, wrap_in_list
from holdout_service.store.schema import TestSet
from holdout_service.vault.core.access import Locked

MAX_TAGS = 20


def _parse(value: Any) -> Any:
    """
    >>> _parse(["Fraud  team, Q1", "q1,"])
    ['fraud team', 'q1']
    """
    texts = wrap_in_list(value)
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        return value
    tags = {" ".join(tag.split()) for text in texts for tag in fold_name(text).split(",")}
    return sorted(tags - {""})


_Tag = Annotated[ShortText, StringConstraints(max_length=50)]
Tags = Annotated[tuple[_Tag, ...], Field(max_length=MAX_TAGS), BeforeValidator(_parse)]


def tags_of(test_set: TestSet) -> list[str]:
    return test_set.tags.split(",") if test_set.tags else []


def has_tag(tag: str) -> ColumnElement[bool]:
    return (literal(",") + TestSet.tags + ",").contains(f",{tag},", autoescape=True)


def store_tags(access: Locked, tags: Collection[str]) -> None:
    access.test_set.tags = ",".join(sorted(tags))
    access.log({"tags": sorted(tags)}, action=Action.TAG, entrant=None)
