"""A submitter's path after the freeze: fetch, check, submit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from holdout._client.errors import AlreadyScored, InvalidFile, Unreachable
from holdout._client.options import PredictionOptions
from holdout._client.replies import Json
from holdout._client.requests import File, as_json
from holdout._client.results import Check, Result
from holdout._client.sets.freezing import Freezing, freeze_request
from holdout._client.sets.parts import as_body
from holdout._client.specs import Spec, SpecLike, reference_to
from holdout._client.unsent import keep_unsent
from holdout._models.mlflow import log_result
from holdout._models.tables import Table
from holdout._models.uploads import are_misnumbered, are_shards, as_upload

IfScored = Literal["raise", "return"]
Part = Literal["test", "dev"]


class Scoring(Freezing):
    def template(self) -> Table:
        """A prediction file with its ids filled in."""
        return self._table("template")

    def inputs(self, spec: SpecLike | None = None) -> Table:
        """The test rows without their targets. On a shared set, only once a spec is frozen."""
        reference = None if spec is None else reference_to(spec)
        return self._table("inputs", spec=reference)

    def check(
        self,
        predictions: Any,
        *,
        on: Part = "test",
        spec: SpecLike | None = None,
        threshold: float | None = None,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        accept_leak: str | None = None,
        **reading: Unpack[PredictionOptions],
    ) -> Check:
        """Validate predictions as `submit` would, for free. Those for dev rows are scored too.

        `spec` supplies its threshold, and `threshold` tries one that is not frozen yet. Dev rows in
        the spec's training data raise `LeakFound`, unless `accept_leak` gives a reason.
        """
        require_one_of("on", on, "test", "dev")
        query = {
            "on": on if on == "dev" else None,
            "spec": None if spec is None else reference_to(spec),
            "threshold": threshold,
            "column": column,
            **reading,
            "accept_leak": accept_leak,
        }
        return self._check(self._files(predictions, ids, columns), query)

    def submit(
        self,
        spec: SpecLike,
        predictions: Any,
        *,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        freeze: bool = False,
        if_scored: IfScored = "raise",
        accept_leak: str | None = None,
        **reading: Unpack[PredictionOptions],
    ) -> Result:
        """Score a spec's predictions, once. The same predictions again replay the result.

        `predictions` is a path, a frame, a Series, `{id: value}`, a list, an array or a tensor
        (with `ids`, and `columns` to name a matrix's classes), or a list of shards. `column` picks
        one among several. With `freeze`, `spec` is a pipeline, and a refusal leaves it unfrozen.

        Other predictions for a scored spec raise `AlreadyScored`, or with `if_scored="return"`
        give the first result. `Unreachable` comes with a command that sends them later. Too many
        test rows in the spec's training data raise `LeakFound`, unless `accept_leak` gives a
        reason to score it without a rank.
        """
        require_one_of("if_scored", if_scored, "raise", "return")
        files = self._files(predictions, ids, columns)
        options = {"column": column, **reading, "accept_leak": accept_leak}
        if freeze and not isinstance(spec, Spec):
            return self._submit(freeze_request(spec, {}), files, options, if_scored)
        return self._submit(reference_to(spec), files, options, if_scored)

    def pick(self, *specs: SpecLike) -> Json:
        """Choose finals in a competition, in place of earlier picks. None: the best public ones."""
        return self._send("PUT", "finals", body={"specs": list(map(reference_to, specs))})

    def _check(self, files: list[File], query: Json) -> Check:
        return Check._parse(self._send("POST", "checks", query=query, **as_body(files)))

    def _submit(
        self, spec: str | Json, files: list[File], options: Json, if_scored: IfScored
    ) -> Result:
        """`spec` is a reference, or a freeze that happens only together with the score."""
        query = options | {"receipt": True}
        try:
            if isinstance(spec, str):
                reply = self._send("PUT", "submissions", spec, query=query, **as_body(files))
            else:
                shards = [("predictions", file) for file in files]
                parts = [("settings", as_json(self._as_sent(spec))), *shards]
                reply = self._send("POST", "submissions", query=query, parts=parts)
        except AlreadyScored as error:
            if if_scored == "raise":
                raise
            reply = error.result.raw | {"replayed": True}
        except Unreachable as error:
            raise self._unsent(error, spec, files, options) from None
        from holdout._proofs.witness import witnessed  # slow to import, for its cryptography

        result = witnessed(self._connection, self.name, reply)
        log_result(result)
        return result

    def _unsent(
        self, error: Unreachable, spec: str | Json, files: list[File], options: Json
    ) -> Unreachable:
        return keep_unsent(error, self._connection.url, self.name, spec, files, options)

    def _files(
        self, predictions: Any, ids: Any = None, columns: Sequence[Any] | None = None
    ) -> list[File]:
        shards = predictions if are_shards(predictions) else [predictions]
        if are_misnumbered(shards) and not self.info["columns"]["id"]:
            raise InvalidFile(
                "This set matches rows by position, and the shards are not in the order of their "
                "numbers. List them so, or join them into one file if their order is right."
            )
        are_files = all(isinstance(shard, str | Path | bytes) for shard in shards)
        id_columns = () if are_files else self.info["columns"]["id"]
        return [as_upload(it, ids=ids, id_columns=id_columns, columns=columns) for it in shards]


def require_one_of(name: str, value: object, first: str, second: str) -> None:
    if value not in (first, second):
        raise ValueError(f'{name} is "{first}" or "{second}", not {value!r}')
