"""What an operator can set. Each field is also the variable HOLDOUT_ + its name in capitals."""

from dataclasses import fields
from pathlib import Path

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from holdout_service.limits import Limits


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HOLDOUT_", env_ignore_empty=True)

    data: Path = Path("holdout-data")
    database: str | None = Field(default=None, repr=False)  # it may hold a password

    rate_limit: NonNegativeFloat = 500  # requests a second, per token and worker; 0 turns it off
    slots: PositiveInt = 4  # uploads and scorings at once, per worker
    slot_wait_seconds: NonNegativeFloat = 10
    upload_idle_seconds: PositiveFloat = 30

    max_upload_bytes: PositiveInt = Limits.max_upload_bytes
    max_unpacked_bytes: PositiveInt = Limits.max_unpacked_bytes
    max_rows: PositiveInt = Limits.max_rows
    max_columns: PositiveInt = Limits.max_columns
    max_pipeline_bytes: PositiveInt = Limits.max_pipeline_bytes
    max_pipeline_depth: PositiveInt = Limits.max_pipeline_depth

    @property
    def limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})

    @property
    def database_url(self) -> str:
        return self.database or f"sqlite:///{self.data.resolve() / 'vault.db'}"

    @property
    def key_file(self) -> Path:
        return self.data / "vault.key"

    @property
    def admin_token_file(self) -> Path:
        return self.data / "admin.token"
