"""The rows that a model may learn from, and checks that test rows are not among them."""

import warnings
from dataclasses import asdict
from typing import Any, Literal, Unpack

from holdout._client.errors import InvalidFile, LeakFound
from holdout._client.leaks import Leaks
from holdout._client.options import TableOptions
from holdout._client.replies import Json, Note
from holdout._client.requests import File
from holdout._client.sets.base import SetBase
from holdout._client.specs import Spec, SpecLike, reference_to
from holdout._models.folds import Folds
from holdout._models.tables import Table
from holdout._models.uploads import as_upload
from holdout._models.uploads.arrays import is_array
from holdout._models.uploads.splits import as_table, is_pair, shards_of
from holdout.protocol.leaks import leak_verdict
from holdout.protocol.options import Option


class Parts(SetBase):
    def train(self) -> Table:
        """A split's training rows, with their targets."""
        return self._table("train")

    def dev(self) -> Table:
        """A split's dev rows, with their targets."""
        return self._table("dev")

    def folds(self) -> Folds:
        """A split's folds of the training rows, for scikit-learn's `cv=`."""
        return Folds(self._table("folds")["fold"])

    def leaks(
        self,
        train: Any,
        *,
        on: Literal["test", "dev"] = "test",
        spec: SpecLike | None = None,
        text: str | None = None,
        time: str | None = None,
        time_format: str | None = None,
        **reading: Unpack[TableOptions],
    ) -> Leaks:
        """Look for test rows in training data: a path, a frame, an array, (X, y) or shards.

        It is free. The answer is true if it has findings, and those stay with `spec` if one is
        named. `text` and `time` name input columns, in place of those that were named at sealing.
        `on="dev"` looks for the dev rows instead.
        """
        query = {
            "on": None if on == "test" else on,
            "spec": None if spec is None else reference_to(spec),
            "text": text,
            "time": time,
            "time_format": time_format,
            **reading,
        }
        features = train[0] if is_pair(train) else train
        is_named = is_array(features) and "x0" in (self.info["columns"]["inputs"] or ())
        files = [as_table(it, {}) if is_named else as_upload(it) for it in shards_of(features)]
        return Leaks._parse(self._send("POST", "leak-checks", query=query, **as_body(files)))

    def _with_leak_check(self, spec: Spec, train: Any) -> Spec:
        """The spec with what a check of `train` found. The vault decides on it at submission."""
        if train is None or (spec.result and spec.raw["leaks"]):
            return spec
        if (leaks := self._leaks_if_readable(train, spec=spec)) is None:
            return spec
        checked = self._send("GET", "specs", spec.hash)
        is_recorded = (checked["leaks"] or {}).get("too_large")
        if leaks.too_large and not (is_recorded or checked["result"]):  # It is somebody else's.
            detail = f"{leak_verdict(leaks.raw)} Remove them, and freeze a spec of your own."
            raise LeakFound(detail, {"code": LeakFound.code, "detail": detail, "leaks": leaks.raw})
        return Spec._parse(spec.raw | {key: checked[key] for key in ("leaks", "result")})

    def _admit_dev_rows(self, train: Any, accept_leak: str | None) -> list[Note]:
        """Before a dev score of a model without a spec: refuse or note dev rows in `train`."""
        leaks = None if train is None else self._leaks_if_readable(train, on="dev")
        if not leaks:
            return []
        rows = f"{leaks.leaked:,} of {leaks.raw['of']:,} dev rows leaked into the training data"
        if not leaks.too_large or accept_leak:
            return [Note("leak", f"{rows}.")]
        detail = f"{rows}, so the dev score would be too good. Fit on the train part alone."
        options = [asdict(Option("accept_leak", None, "with a reason to score it anyway"))]
        document = {"code": LeakFound.code, "detail": detail, "leaks": leaks.raw}
        raise LeakFound(detail, document | {"options": options})

    def _leaks_if_readable(self, train: Any, **options: Any) -> Leaks | None:
        """Training data need not be a table: it may be a folder of images."""
        try:
            return self.leaks(train, **options)
        except InvalidFile as error:
            warnings.warn(f"The training data was not checked for leaks. {error}", stacklevel=4)
            return None


def as_body(files: list[File]) -> Json:
    if len(files) == 1:
        return {"file": files[0]}
    return {"parts": [("shard", file) for file in files]}
