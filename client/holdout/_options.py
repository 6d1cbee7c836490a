"""The options of sealing."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, TypedDict

Columns = str | Sequence[str]


class SealOptions(TypedDict, total=False):
    """A column is named by its header, or as `#3` for the third. None leaves the default."""

    description: str | None  # Markdown
    id: Columns | None
    target: Columns | None
    metrics: str | Sequence[str] | None  # the first one ranks
    task: str | None
    positive: Any
    classes: Sequence[Any] | None
    normalisation: str | None  # of a text task
    group: str | None
    weight: str | None
    slices: Columns | None
    header_rows: int | None
    encoding: str | None
    drop_unlabelled: bool | None

    looks: int | None
    looks_per_day: int | None
    digits: int | Literal["full"] | None
    release: str | None
    open_slices: bool | None  # show slices to submitters before closing

    competition: bool | None
    private: str | float | None  # a column, or a fraction
    finals: int | None
    opens_at: datetime | str | None  # without a zone, UTC
    closes_at: datetime | str | None
