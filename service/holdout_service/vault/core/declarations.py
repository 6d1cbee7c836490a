"""What is recorded beside a pipeline. It is not hashed, so a change here buys no second score."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from holdout.protocol.fits import WIDE_FIT, wide_fit_message
from holdout_service.messages import Note
from holdout_service.models import Request, ShortText, Text

Count = Annotated[int, Field(ge=0, lt=2**53)]


class Git(Request):
    commit: ShortText
    dirty: bool


class Environment(Request):
    python: ShortText | None = None
    packages: dict[ShortText, ShortText] = Field(default={}, max_length=2000)


class WideFit(Request):
    """A transform that was fitted on more rows than the training data has."""

    step: ShortText
    rows: Count
    training_rows: Count


class Declared(Request):
    """The freezer's own word: the vault cannot check any of it."""

    note: Text | None = None
    dev_scores: dict[ShortText, float] = Field(default={}, max_length=100)
    trials: int | None = Field(default=None, ge=1, lt=2**53, description="Configurations tried.")
    cv_score: float | None = Field(default=None, description="A search's best, by `cv_scoring`.")
    cv_scoring: ShortText | None = None
    wide_fits: list[WideFit] = Field(default=[], max_length=20)
    leaked_transform: ShortText | None = Field(
        default=None, description="A step fitted on other rows. The pipeline's key sets it too."
    )
    git: Git | None = None
    environment: Environment | None = None
    mlflow_run: ShortText | None = None
    reason: Text | None = Field(default=None, description="Why it supersedes another spec.")


def declared_notes(declared: Mapping[str, Any]) -> list[Note]:
    """What the freezer's own client noticed. It stays with the spec, and shows on its result."""
    return [Note(WIDE_FIT, wide_fit_message(**fit)) for fit in declared.get("wide_fits", [])]
