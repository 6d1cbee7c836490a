"""What an operator can set. Each field is also the variable HOLDOUT_ + its name in capitals."""

import re
from collections.abc import Iterable
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, urlsplit

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    HttpUrl,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from holdout_service.limits import NOTICE_HOST, Limits

_PRIVATE_URL = re.compile(r"https://\S+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/\S*)?")
_S3_URL = re.compile(r"s3://[\w.-]+(/[\w.=-]+)*/?")
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)+")
_ENTRA_HOSTS = ("login.microsoftonline.com", "login.microsoftonline.us")
# The excluded tenant is that of all personal Microsoft accounts.
_ENTRA_TENANT = re.compile(r"/(?!9188040d-6c67-4c5b-b112-36a304b66dad)[0-9a-f-]{36}/v2\.0/?")
# The standard claims in which people say what they like to be called.
_SELF_CHOSEN_CLAIMS = ("name", "nickname", "given_name", "middle_name", "family_name")

GOOGLE = "accounts.google.com"
ANY_DOMAIN = "*"

# prometheus-client's own variable: the folder in which several workers add up their counts.
SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"

_WITH_UNITS = BeforeValidator(TypeAdapter(ByteSize).validate_python)  # 8GB, 1 MiB or 1024
Size = Annotated[int, _WITH_UNITS, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HOLDOUT_", env_ignore_empty=True)

    # The descriptions stand in the manual, by way of docs/generate.py.
    data: Path = Field(Path("holdout-data"), description="The data folder.")
    database: str | None = Field(
        None,
        repr=False,  # it may hold a password
        description="A PostgreSQL URL. Otherwise SQLite in the data folder.",
    )
    connections: PositiveInt = Field(
        20, description="To PostgreSQL, shared out among a server's workers. Each gets at least 2."
    )
    storage: str | None = Field(
        None,
        description="`s3://BUCKET/FOLDER` for [large blobs](#storage). Otherwise the database.",
    )
    storage_timeout_seconds: float = Field(
        10,
        gt=0,
        le=600,
        description="The longest wait for S3 to take or give 4 MiB. Six times it for users' files.",
    )

    log_level: Annotated[Literal["debug", "info", "warning"], BeforeValidator(str.lower)] = Field(
        "info", description="`warning` logs no requests; `debug` also those without a valid token."
    )
    rate_limit: NonNegativeFloat = Field(
        500, description="Requests a second per token and worker, or twice that at once. 0 is off."
    )
    slots: PositiveInt = Field(4, description="Uploads, downloads and scorings at once per worker.")
    slot_wait_seconds: NonNegativeFloat = Field(10, description="The wait for a slot before a 503.")
    upload_idle_seconds: PositiveFloat = Field(
        30, description="How long an upload may stall, or fall behind 10,000 bytes a second."
    )

    max_memory: Annotated[Size, Field(ge=10**6)] | None = Field(
        None, description="For all workers, as `8GB`. Otherwise by the cgroup or the machine."
    )
    max_upload_bytes: Size = Field(Limits.max_upload_bytes, description="A request's files.")
    max_unpacked_bytes: Size = Field(
        Limits.max_unpacked_bytes, description="The same, once unpacked and in memory."
    )
    max_rows: PositiveInt = Field(Limits.max_rows, description="Rows in a file.")
    max_columns: PositiveInt = Field(Limits.max_columns, description="Columns in a file.")
    max_cell_bytes: Size = Field(Limits.max_cell_bytes, description="One text in a file.")
    max_bytes_per_row: Size = Field(
        Limits.max_bytes_per_row, description="Unpacked predictions, for each row of their set."
    )
    max_pipeline_bytes: Size = Field(
        Limits.max_pipeline_bytes, description="A pipeline, as canonical JSON."
    )
    max_pipeline_depth: PositiveInt = Field(Limits.max_pipeline_depth, description="Its nesting.")
    max_file_bytes: Size = Field(
        Limits.max_file_bytes,
        le=2**38,  # or its chunks' hashes would not fit in a request
        description="A file that a user keeps in the vault.",
    )
    max_user_bytes: Annotated[int, _WITH_UNITS, Field(ge=0)] = Field(
        Limits.max_user_bytes, description="All such files of one user, finished or not."
    )
    max_user_files: NonNegativeInt = Field(Limits.max_user_files, description="Their number.")
    max_job_seconds: PositiveInt = Field(Limits.max_job_seconds, description="Each step of a job.")
    max_job_memory_bytes: Size = Field(Limits.max_job_memory_bytes, description="Its memory.")
    max_job_processes: PositiveInt = Field(
        Limits.max_job_processes, description="Its processes and threads."
    )
    max_job_disk_bytes: Size = Field(
        Limits.max_job_disk_bytes, description="Its unpacked bundle, and what it writes."
    )
    job_lease_seconds: float = Field(
        Limits.job_lease_seconds,
        gt=0,
        le=86_400,
        description="Until a silent runner loses its job.",
    )

    notice_hosts: Annotated[tuple[str, ...], NoDecode] = Field(
        (), description="The hosts that [notices](reference/notices.md#allowing-hosts) may go to."
    )
    notice_proxy: HttpUrl | None = Field(
        None, repr=False, description="An HTTP proxy through which they go."
    )
    notice_timeout_seconds: float = Field(
        Limits.notice_timeout_seconds, gt=0, le=600, description="The longest wait for a receiver."
    )

    public_url: HttpUrl | None = Field(
        None, description="The address that browsers use. With `https://`, cookies are `Secure`."
    )
    sign_in_hours: float = Field(
        7 * 24,
        gt=0,
        le=400 * 24,  # no cookie lasts longer
        description="How long a browser stays signed in.",
    )
    oidc_issuer: str | None = Field(None, description="The provider's `issuer`.")
    oidc_client_id: str | None = Field(None, description="From the provider.")
    oidc_client_secret: str | None = Field(None, repr=False, description="From the provider.")
    oidc_client_auth: Literal["client_secret_basic", "client_secret_post"] | None = Field(
        None, description="`client_secret_basic` or `client_secret_post`, as it is registered."
    )
    oidc_name: str = Field("your company account", description='Completes "Sign in with …".')
    oidc_user_claim: str = Field(
        "email", description="The claim with the user's name. An `email` must be verified."
    )
    oidc_add_users: bool = Field(False, description="Add a user for anyone who may sign in.")
    oidc_domains: Annotated[frozenset[str] | None, NoDecode] = Field(
        None, description="Who may sign in: domains between commas, or `*` for everyone."
    )

    @field_validator("storage")
    @classmethod
    def _require_s3(cls, url: str | None) -> str | None:
        if url and not _S3_URL.fullmatch(url):
            raise ValueError(
                "give s3://BUCKET or s3://BUCKET/FOLDER. The address and the credentials go in "
                "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        return url

    @field_validator("notice_hosts", mode="before")
    @classmethod
    def _read_hosts(cls, given: str | Iterable[str]) -> list[str]:
        text = given if isinstance(given, str) else ",".join(given)
        hosts = [host.removesuffix("/") for host in re.findall(r"[^\s,;]+", text.lower())]
        rules = map(NOTICE_HOST.fullmatch, hosts)
        if not all(rule and int(rule["port"] or 0) < 2**16 for rule in rules):
            raise ValueError(
                "give hosts without a path, such as `hooks.slack.com,*.example.org:8443`"
            )
        return hosts

    @field_validator("oidc_issuer")
    @classmethod
    def _require_https(cls, issuer: str | None) -> str | None:
        if issuer and not _PRIVATE_URL.fullmatch(issuer):
            raise ValueError("give the provider's https:// address")
        return issuer

    @field_validator("oidc_issuer")
    @classmethod
    def _require_one_tenant(cls, issuer: str | None) -> str | None:
        url = urlsplit(issuer or "")
        if url.hostname in _ENTRA_HOSTS and not _ENTRA_TENANT.fullmatch(url.path):
            raise ValueError(
                f"name your own tenant, as https://{url.hostname}/TENANT-ID/v2.0. The id is the "
                "Directory (tenant) ID on the application's overview, and not a domain"
            )
        return issuer

    @field_validator("oidc_user_claim")
    @classmethod
    def _require_managed_claim(cls, claim: str) -> str:
        if claim in _SELF_CHOSEN_CLAIMS:
            raise ValueError(
                f"people set their own `{claim}`, and could take another user's. Choose a claim "
                "that the provider's admins control, such as `email`"
            )
        return claim

    @field_validator("oidc_domains", mode="before")
    @classmethod
    def _read_domains(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        domains = {name.lstrip("@") for name in re.findall(r"[^\s,;]+", given.lower())}
        if domains != {ANY_DOMAIN} and not all(map(_DOMAIN.fullmatch, domains)):
            raise ValueError("give whole domains, such as `example.org,lab.example.org`, or `*`")
        return domains

    @field_validator("oidc_domains")
    @classmethod
    def _require_domains(
        cls, domains: frozenset[str] | None, info: ValidationInfo
    ) -> frozenset[str] | None:
        """Require a list of domains wherever any account at the provider could otherwise get in."""
        issuer = info.data.get("oidc_issuer")
        if domains or not issuer:
            return domains
        if urlsplit(issuer).hostname == GOOGLE:
            risk = "anyone can get a Google account"
        elif info.data.get("oidc_add_users"):
            risk = "anyone with an account at the provider could become a user"
        elif info.data.get("oidc_user_claim", "email") != "email":
            risk = "anyone with an account at the provider could claim a user's name"
        else:
            return None  # An admin lists each address, and the provider verifies it.
        raise ValueError(
            f"{risk}. Give the domains of the addresses that may sign in, such as `example.org`, "
            "or `*` if everyone with an account there may"
        )

    @field_validator("oidc_client_id")
    @classmethod
    def _require_issuer_too(cls, client_id: str | None, info: ValidationInfo) -> str | None:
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
