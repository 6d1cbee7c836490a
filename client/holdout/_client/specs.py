"""A frozen pipeline, as the client sees it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, overload

from holdout._client.files import StrPath
from holdout._client.replies import Json, from_reply
from holdout._client.results import Result
from holdout._views import results, specs
from holdout._views.notebook import as_html


@dataclass(frozen=True)
class Spec:
    """A frozen pipeline. `result` is its score as of when it was fetched, or None."""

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
        frozen_at = datetime.fromisoformat(raw["frozen_at"])
        result = raw["result"] and Result._parse(raw["result"])
        return from_reply(cls, raw, frozen_at=frozen_at, result=result)

    @property
    def pipeline(self) -> Json | None:
        """What was frozen. None in a list of specs: `test_set.spec(spec)` fetches it."""
        return self.raw.get("pipeline")

    def __str__(self) -> str:
        return results.spec_label(self.name, self.hash)

    def _repr_html_(self) -> str:
        return as_html(specs.spec_details(self.raw))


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
