"""What an operator can set. Each field is also the variable HOLDOUT_ + its name in capitals."""

import re
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from holdout_service.limits import Limits

_PRIVATE_URL = re.compile(r"https://\S+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/\S*)?")

# prometheus-client's own variable: the folder in which several workers add up their counts.
SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HOLDOUT_", env_ignore_empty=True)

    data: Path = Path("holdout-data")
    database: str | None = Field(default=None, repr=False)  # it may hold a password

    log_level: Annotated[Literal["debug", "info", "warning"], BeforeValidator(str.lower)] = "info"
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

    public_url: HttpUrl | None = None  # where browsers reach the vault, if a proxy hides that
    sign_in_hours: float = Field(default=7 * 24, gt=0, le=400 * 24)  # no cookie lasts longer
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)
    oidc_name: str = "your company account"  # on the button
    oidc_user_claim: str = "email"
    oidc_add_users: bool = False

    @field_validator("oidc_issuer")
    @classmethod
    def _cannot_be_overheard(cls, issuer: str | None) -> str | None:
        if issuer and not _PRIVATE_URL.fullmatch(issuer):
            raise ValueError("give the provider's https:// address")
        return issuer

    @field_validator("oidc_client_id")
    @classmethod
    def _goes_with_an_issuer(cls, client_id: str | None, info: ValidationInfo) -> str | None:
        if "oidc_issuer" in info.data and bool(info.data["oidc_issuer"]) != bool(client_id):
            raise ValueError("set it together with HOLDOUT_OIDC_ISSUER, or set neither")
        return client_id

    @property
    def sign_in_lasts(self) -> timedelta:
        return timedelta(hours=self.sign_in_hours)

    @property
    def limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})

    @property
    def database_url(self) -> str:
        file = (self.data.resolve() / "vault.db").as_posix()
        return self.database or f"sqlite:///{quote(file, safe='/:')}"

    @property
    def key_file(self) -> Path:
        return self.data / "vault.key"

    @property
    def admin_token_file(self) -> Path:
        return self.data / "admin.token"
