"""A vault, as the client sees it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, Self, Unpack

from holdout._client.errors import Erased
from holdout._client.files import StrPath
from holdout._client.http import Connection
from holdout._client.login import find_login
from holdout._client.options import SealOptions, SplitOptions
from holdout._client.people import Sort, Teams, Tokens, Users
from holdout._client.replies import Json, parse_notes
from holdout._client.requests import given, path_of
from holdout._client.sets import TestSet
from holdout._client.uploads import Uploads


class Vault:
    """A connection to a vault. It can be shared between threads.

    Without arguments it uses HOLDOUT_URL and HOLDOUT_TOKEN, else the saved login. After a lost
    connection or a busy vault, a request is sent up to `retries` more times. `timeout` is the
    longest silence, in seconds, that a request waits through: a long transfer may take longer.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 900,
        retries: int = 5,
    ) -> None:
        self.url, self.token = find_login(url, token)
        self._connection = Connection(self.url, self.token, timeout=timeout, retries=retries)
        self.users = Users(self._connection)
        self.teams = Teams(self._connection)
        self.tokens = Tokens(self._connection)
        self.uploads = Uploads(self._connection)

    def __repr__(self) -> str:
        return f"<Vault at {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def test_set(self, name: str) -> TestSet:
        """Return a test set by its name. Raises `NotFound` unless the caller has a role on it."""
        test_set = TestSet(self._connection, name)
        with suppress(Erased):  # It still has its log.
            test_set.refresh()
        return test_set

    def test_sets(
        self,
        *,
        search: str | None = None,
        tags: str | Iterable[str] = (),
        state: str | None = None,
        mine: bool = False,
        sort: Sort | None = None,
    ) -> list[Json]:
        """List a summary of each set on which the caller has a role, or is a custodian if `mine`.

        `search` is words that the name or a tag holds, in any case, and a set must have all `tags`.
        Archived sets come only with the `state` "archived" or "all". The oldest come first.
        """
        pages = self._set_pages(search, tags, state, mine, sort)
        return [summary for page in pages for summary in page["items"]]

    def _set_pages(
        self,
        search: str | None,
        tags: str | Iterable[str],
        state: str | None,
        mine: bool,
        sort: Sort | None,
    ) -> list[Json]:
        tag = tags if isinstance(tags, str) else ",".join(tags)
        query = {"search": search, "tag": tag, "state": state, "mine": mine, "sort": sort}
        asked = {name: value for name, value in query.items() if value}
        return list(self._connection.pages("/test-sets", **asked))

    def seal(
        self,
        name: str,
        labels: Any,
        *,
        inputs: Any = None,
        history: Any = None,
        files: StrPath | None = None,
        example_inputs: Any = None,
        **options: Unpack[SealOptions],
    ) -> TestSet:
        """Seal labels, with optional inputs, and become their custodian. It can be repeated.

        `labels` and `inputs` are paths, frames, arrays, lists or dicts. Read the returned set's
        `notes`: they tell of columns that give the target away. `example_inputs` are other
        rows, on which jobs rehearse. `labels` may also be a folder with one for each class, and
        `files` is a folder of the images or audio that rows name. `history` has the values before
        those that are to be forecast. The options are those of `holdout seal`:

            vault.seal("churn", "test.csv", id="customer", target="left", metrics=["roc_auc"])
        """
        from holdout._models.uploads.folders import Sealing

        others = given(inputs=inputs, history=history, files=files, example_inputs=example_inputs)
        with Sealing(self._connection, name) as sealing:
            sent = {"labels": self._with_masks(labels, options), **others}
            parts = [(part, sealing.file(rows)) for part, rows in sent.items()]
            info = sealing.send("/test-sets", given(name=name, **options), parts)
        return TestSet(self._connection, name, info)

    def split(
        self,
        name: str,
        data: Any,
        *,
        test_data: Any = None,
        files: StrPath | None = None,
        example_inputs: Any = None,
        quiet: bool = False,
        **options: Unpack[SplitOptions],
    ) -> TestSet:
        """Cut a table into train, dev and test rows, and seal the test rows. It can be repeated.

        `data` is a path, a frame, a pair (X, y), a Hugging Face DatasetDict or a folder of
        classes. `test_data` is a test part that is already cut, and `files` is as in `seal`.
        The returned set has `train()`, `dev()` and `folds()`.
        Unless `quiet` is set, the parts' sizes and any warnings are printed to stderr.
        """
        from holdout._models.uploads.folders import Sealing
        from holdout._models.uploads.splits import split_files

        data, test_data = (self._with_masks(rows, options) for rows in (data, test_data))
        others = given(files=files, example_inputs=example_inputs)
        with Sealing(self._connection, name) as sealing:
            parts, options["target"] = split_files(
                data, test_data, options.get("target"), sealing.file
            )
            parts += [(part, sealing.file(rows)) for part, rows in others.items()]
            info = sealing.send("/splits", given(name=name, **options), parts)
        if not quiet:
            print(_split_summary(info), file=sys.stderr)
        return TestSet(self._connection, name, info)

    def _with_masks(self, rows: Any, options: SealOptions) -> Any:
        """Return arrays as masks if the task or a metric takes such. Else they are batches."""
        from holdout._models.uploads.masks import holds_masks, masks_as_cells

        task, metrics = options.get("task"), options.get("metrics") or ()
        if not ((task or metrics) and holds_masks(rows)):
            return rows
        named = (metrics if isinstance(metrics, str) else ",".join(metrics)).lower().split(",")
        for metric in self.metrics():
            if metric["takes"] == "masks" and (task in metric["tasks"] or metric["name"] in named):
                return masks_as_cells(rows)
        return rows

    def transfer(self, name: str, to: str, *, reason: str) -> list[Json]:
        """As an admin, hand a test set to a new custodian, who replaces the present ones."""
        path, request = path_of("test-sets", name, "transfer"), {"to": to, "reason": reason}
        return list(self._connection.request("POST", path, body=request)["items"])

    def whoami(self) -> Json:
        """Return the caller's `name`, `teams` and `token`, and whether they are an `admin`."""
        return self._connection.get("/me")

    def key(self) -> str:
        """Return the public key that this vault signs checkpoints with, as a C2SP verifier key."""
        return str(self._connection.get("/key")["key"])

    def metrics(self) -> list[Json]:
        """List each metric with its direction and what it takes."""
        return list(self._connection.items("/metrics"))

    def size(
        self,
        *,
        rows: int | None = None,
        accuracy: float | None = None,
        versus: float | None = None,
        disagreement: float | None = None,
    ) -> Json:
        """Return how wide an interval `rows` give, and how many tell `accuracy` from `versus`."""
        return self._connection.get(
            "/size", rows=rows, accuracy=accuracy, versus=versus, disagreement=disagreement
        )

    def log(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        outcome: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
    ) -> Iterator[Json]:
        """Yield the vault's own events, oldest first. For an admin."""
        return self._connection.items(
            "/log", actor=actor, action=action, outcome=outcome, since=since, until=until
        )


def _split_summary(info: Json) -> str:
    split = info["split"]
    sizes = ", ".join(f"{n:,} {part.replace('_', ' ')}" for part, n in split["rows"].items() if n)
    lines = [f"Split {info['name']} ({split['rule']['method']}): {sizes} rows."]
    for part in ("train", "dev"):
        if split["balance"] and (rows := split["rows"][part]):
            shares = (f"{name!r} {n[part] / rows:.1%}" for name, n in split["balance"].items())
            lines.append(f"  {part}: {', '.join(shares)}")
    notes = map(str, parse_notes(info["notes"]))
    return "\n".join([*lines, split["expected_interval"], *notes])
