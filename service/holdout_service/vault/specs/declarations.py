"""What is recorded beside a pipeline. It is not hashed, so a change here buys no second score."""

from pydantic import Field

from holdout_service.models import Label, Request, Text


class Git(Request):
    commit: Label
    dirty: bool


class Environment(Request):
    python: Label | None = None
    packages: dict[Label, Label] = Field(default={}, max_length=2000)


class Declared(Request):
    """The freezer's own word: the vault cannot check any of it."""

    note: Text | None = None
    dev_scores: dict[Label, float] = Field(default={}, max_length=100)
    trials: int | None = Field(default=None, ge=1, lt=2**53, description="Configurations tried.")
    git: Git | None = None
    environment: Environment | None = None
    mlflow_run: Label | None = None
    reason: Text | None = Field(default=None, description="Why it supersedes another spec.")
