"""Where a workspace keeps things, and whom it talks to. One machine and several differ only in these values."""

from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from pipeline.core.errors import InputError

DATABASE, REDIS = r"^(postgres(ql)?|sqlite)(\+\w+)?://", "^(rediss?|unix)://"


class Settings(BaseModel):
    """A field's alias is its environment variable."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, alias_generator=lambda key: f"CASECAST_{key.upper()}")

    folder: Path = Field(default=user_data_path("casecast", appauthor=False), validation_alias="CASECAST_WORKSPACE")
    """Holds whatever no URL sends elsewhere, and this machine's copies of remote files."""
    database_url: str | None = Field(default=None, validation_alias="DATABASE_URL", repr=False, pattern=DATABASE)
    redis_url: str | None = Field(default=None, validation_alias="REDIS_URL", repr=False, pattern=REDIS)
    storage_url: str | None = Field(default=None, repr=False)
    keep_runs: int = Field(default=10, ge=2)
    """At least two, because a run is compared with the one before."""
    job_timeout_seconds: float = Field(default=30, validation_alias="CASECAST_JOB_TIMEOUT", gt=0)
    """A job whose worker has been silent this long goes to another."""
    secret_key: str | None = Field(default=None, repr=False, min_length=32)
    """Encrypts stored secrets. It is not stretched like a password, so it must be long and random."""
    former_secret_key: str | None = Field(default=None, repr=False)
    notify_hosts: str = ""
    """Where notifications may go, separated by commas."""
    public_url: str | None = Field(default=None, validation_alias="CASECAST_URL", pattern=r"^https?://[^/@\s]+/?$")
    """The address at which users reach the dashboard."""
    proxies: int = Field(default=0, ge=0)
    """How many stand in front of it. Their X-Forwarded headers are trusted."""
    oidc_issuer: str | None = Field(default=None, pattern=r"^(https://|http://(127\.0\.0\.1|localhost)(:\d+)?(/|$))")
    oidc_client_id: str = ""
    oidc_client_secret: str = Field(default="", repr=False)
    oidc_domains: str = ""
    """If given, single sign-on admits only verified email addresses in these domains."""

    @classmethod
    def from_environment(cls, folder: Path | None = None) -> Self:
        try:
            return cls.model_validate(dict(_Environment()) | ({"folder": folder} if folder else {}))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{problem['loc'][0]}: {problem['msg']}.") from error

    def as_environment(self) -> dict[str, str]:
        """Return the variables that give another process these settings, whatever it inherits."""
        return {str(Settings.model_fields[name].validation_alias): str(value or "") for name, value in self}


class _Environment(BaseSettings, Settings):
    """A separate class, so that settings made in code never point to the database that the shell names."""

    model_config = SettingsConfigDict(validate_by_name=False, env_ignore_empty=True)


def listed(setting: str) -> list[str]:
    """Return the names in a setting that holds several."""
    return setting.lower().replace(",", " ").split()
