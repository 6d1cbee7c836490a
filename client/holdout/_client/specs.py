"""A frozen pipeline, as the client sees it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, overload

from holdout._client.files import StrPath
from holdout._client.html import card, facts
from holdout._client.replies import Json
from holdout._client.results import Result
from holdout.protocol.leaks import leak_verdict
from holdout.protocol.specs import short

_SHOWN = ("note", "dev_scores", "trials", "mlflow_run")


@dataclass(frozen=True)
class Spec:
    """`result` is its score as of when this was fetched, or None. `raw` is the API's reply."""

    test_set: str
    hash: str
    name: str | None
    entrant: str
    frozen_by: str
    frozen_at: datetime
    result: Result | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def _parse(cls, raw: Json) -> Self:
        return cls(
            test_set=raw["test_set"],
            hash=raw["hash"],
            name=raw["name"],
            entrant=raw["entrant"],
            frozen_by=raw["frozen_by"],
            frozen_at=datetime.fromisoformat(raw["frozen_at"]),
            result=raw["result"] and Result._parse(raw["result"]),
            raw=raw,
        )

    @property
    def pipeline(self) -> Json | None:
        """None in a list of specs: `test_set.spec(spec)` fetches it."""
        return self.raw.get("pipeline")

    def __str__(self) -> str:
        return spec_label(self.name, self.hash)

    def _repr_html_(self) -> str:
        state = "not scored yet" if self.result is None else f"look {self.result.look}"
        frozen = f"frozen by {self.frozen_by} at {self.frozen_at:%Y-%m-%d %H:%M} UTC"
        recorded = {k: v for k, v in self.raw["declared"].items() if k in _SHOWN and v}
        pairs = [("hash", self.hash), *(self.pipeline or {}).items(), *recorded.items()]
        if self.raw["leaks"]:
            pairs.append(("leak check", leak_verdict(self.raw["leaks"])))
        return card(
            f"Spec {self} on {self.test_set}",
            f"{frozen} · {state}",
            facts((key, _as_text(value)) for key, value in pairs),
            self.result._scores_table() if self.result else "",
            notes=self.result._remarks() if self.result else (),
        )


def spec_label(name: str | None, spec_hash: str) -> str:
    return f"{name} ({short(spec_hash)})" if name else short(spec_hash)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


SpecLike = Spec | StrPath | Mapping[str, Any]


@overload
def reference_to(spec: SpecLike) -> str: ...
@overload
def reference_to(spec: None) -> None: ...
def reference_to(spec: SpecLike | None) -> str | None:
    """Return what names a spec in a request. A Path or a dict is a pipeline, and is only hashed."""
    if isinstance(spec, Spec):
        return spec.hash
    if spec is None or isinstance(spec, str):
        return spec
    from holdout._models.describe import read_pipeline_file, spec_hash

    return spec_hash(read_pipeline_file(spec) if isinstance(spec, os.PathLike) else spec)


def entrant_of(spec: SpecLike) -> str | None:
    return spec.entrant if isinstance(spec, Spec) else None
