"""A submitter's path: freeze, fetch, check, submit."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from holdout._describe import describe, provenance, read_pipeline_file
from holdout._errors import AlreadyScored
from holdout._http import File, given
from holdout._results import Check, Json, Result
from holdout._sets.base import SetBase
from holdout._specs import Spec, SpecLike, reference_to
from holdout._tables import Table
from holdout._uploads import are_shards, as_upload


class Scoring(SetBase):
    def freeze(
        self,
        pipeline: Any,
        *,
        name: str | None = None,
        note: str | None = None,
        dev_scores: Mapping[str, float] | None = None,
        trials: int | None = None,
        files: Iterable[str | os.PathLike[str]] = (),
        train: Any = None,
        supersedes: SpecLike | None = None,
        reason: str | None = None,
    ) -> Spec:
        """Register how predictions will be made. It costs no look, and can be repeated.

        `pipeline` is whatever `holdout.describe` takes, or the path of a JSON, YAML or TOML file.
        `files` and `train` put digests in it; `supersedes` names a spec that had a bug, for a
        `reason`. The other arguments are recorded at the first freeze, and are not hashed.
        """
        if isinstance(pipeline, str | os.PathLike):
            pipeline = read_pipeline_file(pipeline)
        request = given(
            pipeline=describe(pipeline, files=files, train=train),
            name=name,
            note=note,
            dev_scores=dev_scores and dict(dev_scores),
            trials=trials,
            supersedes=None if supersedes is None else reference_to(supersedes),
            reason=reason,
            **provenance(),
        )
        return Spec.parse(self._send("POST", "specs", body=request))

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
        spec: SpecLike | None = None,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        encoding: str | None = None,
    ) -> Check:
        """Validate predictions as `submit` would, for free. `spec` supplies its threshold."""
        query = {
            "spec": None if spec is None else reference_to(spec),
            "column": column,
            "encoding": encoding,
        }
        files = self._files(predictions, ids, columns)
        return Check.parse(self._send("POST", "checks", query=query, **_as_body(files)))

    def submit(
        self,
        spec: SpecLike,
        predictions: Any,
        *,
        ids: Any = None,
        columns: Sequence[Any] | None = None,
        column: str | None = None,
        encoding: str | None = None,
        if_scored: Literal["raise", "return"] = "raise",
    ) -> Result:
        """Score a spec's predictions, once. The same predictions again replay the result.

        `predictions` is a path, a frame, a Series, `{id: value}`, a list or an array (with `ids`,
        and `columns` to name a matrix's classes), or a list of paths or frames that are shards.
        `column` picks one among several. Other predictions for a scored spec raise
        `AlreadyScored`, or with `if_scored="return"` give the first result.
        """
        if if_scored not in ("raise", "return"):
            raise ValueError(f'if_scored is "raise" or "return", not {if_scored!r}')
        reference, files = reference_to(spec), self._files(predictions, ids, columns)
        query = {"column": column, "encoding": encoding}
        try:
            reply = self._send("PUT", "submissions", reference, query=query, **_as_body(files))
        except AlreadyScored as error:
            if if_scored == "raise":
                raise
            reply = error.result.raw | {"replayed": True}
        return Result.parse(reply)

    def pick(self, *specs: SpecLike) -> Json:
        """Choose finals in a competition, in place of earlier picks. None: the best public ones."""
        return self._send("PUT", "finals", body={"specs": list(map(reference_to, specs))})

    def _files(self, predictions: Any, ids: Any, columns: Sequence[Any] | None) -> list[File]:
        shards = predictions if are_shards(predictions) else [predictions]
        are_files = all(isinstance(shard, str | Path) for shard in shards)
        id_columns = () if are_files else self.info["columns"]["id"]
        return [as_upload(it, ids=ids, id_columns=id_columns, columns=columns) for it in shards]


def _as_body(files: list[File]) -> Json:
    if len(files) == 1:
        return {"file": files[0]}
    return {"parts": [("predictions", file) for file in files]}
