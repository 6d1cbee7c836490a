"""Correcting labels after sealing."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from holdout._http import as_json, given
from holdout._results import Json
from holdout._sets.base import SetBase
from holdout._uploads import as_upload


class Amending(SetBase):
    def amend(
        self,
        fixes: Any,
        *,
        name: str,
        reason: str,
        target: str | Sequence[str] | None = None,
        header_rows: int | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Make the successor `name` with corrected labels, and return it. It can be repeated.

        `fixes` has the ids and new labels of the rows to correct, as a path, a frame or
        `{id: label}`; without ids, rows count from 1. The successor inherits people, specs and
        looks, and this set takes no more.
        """
        settings = given(
            name=name, reason=reason, target=target, header_rows=header_rows, encoding=encoding
        )
        by_row = ["row"] if isinstance(fixes, Mapping) else []
        file = as_upload(fixes, id_columns=self.info["columns"]["id"] or by_row)
        info = self._send("POST", "amend", parts=[("settings", as_json(settings)), ("fixes", file)])
        self._info = None
        return type(self)(self._connection, name, info)

    def rescored(self) -> list[Json]:
        """On a successor: `old_scores` beside `new_scores`. Until closing, for custodians only."""
        return list(self._connection.items(self._path("rescored")))
