"""What requests and replies share: checked kinds of text and time, and paging."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WrapValidator,
)

from holdout_service.dates import read_time

Item = TypeVar("Item")
Row = TypeVar("Row")


def _parse_time(value: object) -> object:
    return read_time(value) if isinstance(value, str) else value


def _parse_deadline(value: object) -> object:
    return read_time(value, end_of_day=True) if isinstance(value, str) else value


def _in_utc(time: datetime) -> datetime:
    if not 1970 < time.year < 9000:
        raise ValueError("give a year from 1971 to 8999")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _free_of_controls(text: str) -> str:
    if any(character < " " and character not in "\t\n\r" for character in text):
        raise ValueError("remove the control characters")
    return text


def _on_one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("use printable characters, on one line")
    return text


def with_message(advice: str) -> WrapValidator:
    """Return a validator that says `advice` if the constraints before it fail."""

    def validate(value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValueError:
            raise ValueError(advice) from None

    return WrapValidator(validate)


def is_none(value: object) -> bool:
    """Return whether to leave a field out of a reply: pass it as `exclude_if`."""
    return value is None


def wrap_in_list(value: object) -> object:
    """Return one name as a list of one, and anything else as it is."""
    return [value] if isinstance(value, str) else value


Time = Annotated[datetime, BeforeValidator(_parse_time), AfterValidator(_in_utc)]
Deadline = Annotated[datetime, BeforeValidator(_parse_deadline), AfterValidator(_in_utc)]
# A name on one line, such as a spec's or a user's.
ShortText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_on_one_line),
]
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000),
    AfterValidator(_free_of_controls),
]
Markdown = Annotated[str, StringConstraints(max_length=100_000), AfterValidator(_free_of_controls)]


class Request(BaseModel):
    # A misspelt option must not pass as if it had been followed.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Paging(Request):
    cursor: int = Field(default=0, ge=0, lt=2**31, description="The last page's `next_cursor`.")
    limit: int = Field(default=1000, ge=1, le=10_000)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None


def page_of(rows: Sequence[Row], paging: Paging, item: Callable[[Row], Item]) -> Page[Item]:
    """Return one page of rows that are few enough to load whole, and only grow at their end."""
    end = paging.cursor + paging.limit
    items = [item(row) for row in rows[paging.cursor : end]]
    return Page(items=items, next_cursor=str(end) if end < len(rows) else None)


def format_time(time: datetime) -> str:
    """Format a time for a message.

    >>> format_time(datetime(2026, 1, 2, tzinfo=UTC))
    '2026-01-02 00:00:00 UTC'
    """
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
