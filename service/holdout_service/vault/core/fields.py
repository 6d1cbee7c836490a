"""Fields that the requests of several use cases share."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from holdout_service.models import (
    Request,
    ShortText,
    wrap_in_list,
)
from holdout_service.tables.dialect import (
    MARK_NAMES,
    Decimal,
    Dialect,
    Quoting,
    RowOrder,
    Separator,
    StrayRows,
)

MAX_LOOKS = 1_000_000
Column = Annotated[str, StringConstraints(min_length=1, max_length=2000)]
HeaderRows = Annotated[int, Field(ge=0, le=100)]
Looks = Annotated[int, Field(ge=1, le=MAX_LOOKS)]


def _normalise_word(value: Any) -> Any:
    """Return a word in lower case, or the name of a mark such as `;`."""
    if not isinstance(value, str):
        return value
    return MARK_NAMES.get(value.replace("\\t", "\t"), value.strip().lower())


def split_words(value: Any) -> Any:
    """Return the words of a text, or of several, in which commas may stand between them."""
    texts = wrap_in_list(value)
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        return value
    return sorted({word for text in texts for word in text.lower().replace(",", " ").split()})


_WORD = BeforeValidator(_normalise_word)
RowOrderWord = Annotated[RowOrder, _WORD]


class DialectSettings(Request):
    """How to read a file. A request adds `encoding`, `header_rows` and `row_order` as needed."""

    separator: Annotated[Separator, _WORD] | None = None
    decimal: Annotated[Decimal, _WORD] | None = Field(
        default=None, description="The mark before decimals."
    )
    quoting: Annotated[Quoting, _WORD] | None = Field(
        default=None, description="With `none`, quotes are part of the texts."
    )
    stray_rows: Annotated[StrayRows, _WORD] | None = Field(
        default=None, description="Rows that could be comments or totals."
    )
    read_as: Annotated[tuple[ShortText, ...], BeforeValidator(split_words)] = Field(
        default=(), max_length=20, description="Answers to a task's questions, such as `xyxy`."
    )

    def dialect(self) -> Dialect:
        given: dict[str, Any] = {
            field.name: getattr(self, field.name, None) for field in fields(Dialect)
        }
        return Dialect(**given)
