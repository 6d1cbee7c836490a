"""Searching and sorting the lists of named things: test sets, users and teams."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, Select, SQLColumnExpression, and_, func, select, true
from sqlalchemy.orm import Session

from holdout_service.accounts.names import fold_name
from holdout_service.models import Item, Page, Paging, Row, ShortText


class ListQuery(Paging):
    search: ShortText | None = Field(
        default=None, description="Words that the name holds, in any case."
    )
    sort: Literal["newest", "oldest", "name"] = "oldest"

    def matches(self, folded_name: SQLColumnExpression[str]) -> ColumnElement[bool]:
        words = fold_name(self.search or "").split()
        return and_(true(), *(folded_name.contains(word, autoescape=True) for word in words))


class Listed(Page[Item], Generic[Item]):
    total: int = Field(description="How many match, on all pages.")


class Matches(NamedTuple, Generic[Row]):
    rows: Sequence[Row]
    total: int
    next_cursor: str | None

    def as_page(self, items: list[Item]) -> Listed[Item]:
        return Listed(items=items, total=self.total, next_cursor=self.next_cursor)


def find(
    session: Session,
    matching: Select[Row],
    query: ListQuery,
    name: SQLColumnExpression[str],
    made_at: SQLColumnExpression[datetime],
) -> Matches[Row]:
    """Return one page of `matching`, in the query's order. `name` also settles ties."""
    orders: dict[str, list[Any]] = {"newest": [made_at.desc()], "oldest": [made_at], "name": []}
    page = matching.order_by(*orders[query.sort], name).offset(query.cursor).limit(query.limit)
    total = session.scalars(select(func.count()).select_from(matching.subquery())).one()
    end = query.cursor + query.limit
    return Matches(session.scalars(page).all(), total, str(end) if end < total else None)
