"""The facts about a test set, and the requests that all of its methods go through."""

from typing import Any

from holdout._client.html import card, facts
from holdout._client.http import Connection
from holdout._client.replies import Json, Note, parse_notes
from holdout._client.requests import path_of
from holdout._models.tables import Table


class SetBase:
    name: str

    def __init__(self, connection: Connection, name: str, info: Json | None = None) -> None:
        self.name = name
        self._connection = connection
        self._info = info

    def __repr__(self) -> str:
        return f"<TestSet {self.name!r} at {self._connection.url}>"

    def _repr_html_(self) -> str:
        """As of the last `refresh`: showing a set asks nothing of the vault, and logs nothing."""
        info = self.info
        kind = "competition" if info["competition"] else "shared test set"
        left = info["looks_left"]
        details = [
            ("task", self.task),
            ("metrics", ", ".join(self.metrics)),
            ("classes", ", ".join(self.classes or ())),
            ("positive class", info["positive"]),
            ("inputs", ", ".join(info["columns"]["inputs"] or ())),
            ("looks", info["looks"] if left is None else f"{left} of {info['looks']} left"),
            ("release", info["release"]),
            ("your roles", ", ".join(info["roles"])),
        ]
        subtitle = f"{kind} · {self.rows:,} rows · {info['state']}"
        return card(self.name, subtitle, facts(details), notes=self.notes)

    @property
    def info(self) -> Json:
        """All that the vault tells about the set, as of the last `refresh`."""
        return self._info or self.refresh()

    def refresh(self) -> Json:
        """Ask the vault for `info` again, and return it."""
        self._info = self._connection.get(self._path())
        return self._info

    @property
    def task(self) -> str:
        """Such as `binary`, `multiclass` or `regression`."""
        return str(self.info["task"])

    @property
    def rows(self) -> int:
        """The number of test rows."""
        return int(self.info["rows"])

    @property
    def metrics(self) -> list[str]:
        """The first one ranks."""
        return list(self.info["metrics"])

    @property
    def classes(self) -> list[str] | None:
        """Sorted, in the tasks that have them."""
        classes: list[str] | None = self.info["classes"]
        return classes

    @property
    def notes(self) -> list[Note]:
        """What the vault noticed at sealing."""
        return parse_notes(self.info["notes"])

    @property
    def state(self) -> str:
        """`upcoming`, `open`, `closed` or `retired`. Asks the vault."""
        return str(self.refresh()["state"])

    @property
    def looks_left(self) -> int | None:
        """Asks the vault. None for a competition's reviewer."""
        left: int | None = self.refresh()["looks_left"]
        return left

    def _path(self, *parts: str) -> str:
        return path_of("test-sets", self.name, *parts)

    def _send(self, method: str, *parts: str, **options: Any) -> Json:
        return self._connection.request(method, self._path(*parts), **options)

    def _table(self, part: str, **query: Any) -> Table:
        def fetch(file_format: str) -> bytes:
            return self._connection.download(self._path(part), format=file_format, **query)

        # For a table that the set lacks, the vault's refusal says why.
        return Table(fetch, self.info["tables"].get(part, {}))
