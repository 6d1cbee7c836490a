"""What a custodian does. A change of the set itself returns its new `info`."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Self, Unpack

from holdout._client.options import AmendOptions
from holdout._client.people import NotedRecords
from holdout._client.replies import Json
from holdout._client.requests import as_json, given
from holdout._client.sets.base import SetBase
from holdout._models.tables import Table
from holdout._models.uploads import as_upload


class Custody(SetBase):
    def grant(self, who: str | Iterable[str], role: str) -> list[Json]:
        """Make users or teams a `custodian`, a `submitter` or a `reviewer`."""
        return list(self._send("POST", "grants", body={"who": who, "role": role})["items"])

    def revoke(self, who: str) -> NotedRecords:
        """Take away a user's or a team's own roles, on every version of the set, and return them.

        If a role is left, as through a team, it warns, and the list's `notes` say which.
        """
        taken = NotedRecords(self._send("DELETE", "grants", who, once=True))
        for note in taken.notes:
            warnings.warn(note.message, stacklevel=2)
        return taken

    def grants(self) -> list[Json]:
        """Each role that is held, as `who`, `kind` (user or team) and `role`."""
        return list(self._connection.items(self._path("grants")))

    def entrants(self) -> list[Json]:
        """In a competition: each entrant's users, looks and finals. Reviewers may ask too."""
        return list(self._connection.items(self._path("entrants")))

    def set_description(self, markdown: str) -> Json:
        """Replace the text on the set's page, such as a competition's rules."""
        return self._change("PUT", "description", body={"description": markdown})

    def top_up(self, looks: int, *, reason: str, entrant: str | None = None) -> Json:
        """Add looks to the budget of every entrant, or of one."""
        request = given(looks=looks, reason=reason, entrant=entrant)
        return self._change("POST", "top-ups", body=request, once=True)

    def reschedule(
        self,
        *,
        reason: str,
        opens_at: datetime | str | None = None,
        closes_at: datetime | str | None = None,
    ) -> Json:
        """Move the opening or the deadline. A time without a zone is UTC.

        `closes_at="never"` removes the deadline. One that has passed can be moved until `close`.
        """
        request = given(reason=reason, opens_at=opens_at, closes_at=closes_at)
        return self._change("PATCH", "schedule", body=request)

    def disqualify(self, entrant: str, *, reason: str, undo: bool = False) -> Json:
        """Take an entrant out of the ranking. The board shows the reason."""
        request = {"entrant": entrant, "reason": reason, "undo": undo}
        return self._send("POST", "disqualifications", body=request)

    def amend(
        self, fixes: Any = None, *, name: str, reason: str, **options: Unpack[AmendOptions]
    ) -> Self:
        """Make the successor `name` with other labels or settings, and return it. Repeatable.

        `fixes` has the ids and new labels of the rows to correct, as a path, a frame or
        `{id: label}`; without ids, rows count from 1. The successor inherits people, specs and
        looks, and this set takes no more.

            test_set.amend(name="churn-v2", reason="2 is a churn", positive=2, scores_for=2)
        """
        info = self._amendment(["amend"], fixes, given(name=name, reason=reason, **options))
        self._info = None
        return type(self)(self._connection, name, info)

    def preview_amendment(
        self, fixes: Any = None, *, name: str, reason: str, **options: Unpack[AmendOptions]
    ) -> Json:
        """What `amend` would do: its `changes` of settings, and how many `labels` it changes.

        That count tells of the labels, so it is logged, and only ten files can be tried in vain.
        """
        settings = given(name=name, reason=reason, **options)
        return self._amendment(["amend", "preview"], fixes, settings)

    def _amendment(self, path: list[str], fixes: Any, settings: Json) -> Json:
        parts: list[Any] = [("settings", as_json(settings))]
        if fixes is not None:
            ids = self.info["columns"]["id"] or (["row"] if isinstance(fixes, Mapping) else [])
            parts.append(("fixes", as_upload(fixes, id_columns=ids)))
        return self._send("POST", *path, parts=parts)

    def rescored(self) -> list[Json]:
        """On a successor: `old_scores` beside `new_scores`. Until closing, for custodians only."""
        return list(self._connection.items(self._path("rescored")))

    def close(self) -> Json:
        """Take no more specs or submissions, for good."""
        return self._change("POST", "close")

    def reveal(self) -> Json:
        """After closing, release the withheld and the private scores."""
        return self._change("POST", "reveal")

    def retire(self) -> Json:
        """After closing, let custodians export the labels."""
        return self._change("POST", "retire")

    def labels(self) -> Table:
        """The labels of a retired set."""
        return self._table("labels")

    def _change(self, method: str, part: str, **options: Any) -> Json:
        self._info = self._send(method, part, **options)
        return self._info
