"""Where a workspace keeps things, and whom it talks to. One machine and several differ only in these values."""

import os
from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import BaseModel, Field, ValidationError

from pipeline.core.errors import InputError

VARIABLES = {
    "folder": "CASECAST_WORKSPACE",
    "database_url": "DATABASE_URL",
    "redis_url": "REDIS_URL",
    "storage_url": "CASECAST_STORAGE_URL",
    "keep_runs": "CASECAST_KEEP_RUNS",
    "job_timeout_seconds": "CASECAST_JOB_TIMEOUT",
    "notify_hosts": "CASECAST_NOTIFY_HOSTS",
    "public_url": "CASECAST_URL",
    "proxies": "CASECAST_PROXIES",
    "oidc_issuer": "CASECAST_OIDC_ISSUER",
    "oidc_client_id": "CASECAST_OIDC_CLIENT_ID",
    "oidc_client_secret": "CASECAST_OIDC_CLIENT_SECRET",
    "oidc_domains": "CASECAST_OIDC_DOMAINS",
}


class Settings(BaseModel, frozen=True):
    folder: Path = user_data_path("casecast", appauthor=False)
    """Holds whatever no URL sends elsewhere, and this machine's copies of remote files."""
    database_url: str | None = Field(default=None, repr=False, pattern=r"^(postgres(ql)?|sqlite)(\+\w+)?://")
    redis_url: str | None = Field(default=None, repr=False, pattern="^(rediss?|unix)://")
    storage_url: str | None = Field(default=None, repr=False)
    keep_runs: int = Field(default=10, ge=2)
    """At least two, because a run is compared with the one before."""
    job_timeout_seconds: float = Field(default=30, gt=0)
    """A job whose worker has been silent this long goes to another."""
    notify_hosts: str = ""
    """Where notifications may go, separated by commas."""
    public_url: str | None = Field(default=None, pattern=r"^https?://[^/@\s]+/?$")
    """The address at which users reach the dashboard."""
    proxies: int = Field(default=0, ge=0)
    """How many stand in front of it. Their X-Forwarded headers are believed."""
    oidc_issuer: str | None = Field(default=None, pattern=r"^(https://|http://(127\.0\.0\.1|localhost)(:\d+)?(/|$))")
    oidc_client_id: str = ""
    oidc_client_secret: str = Field(default="", repr=False)
    oidc_domains: str = ""
    """If given, single sign-on admits only verified email addresses in these domains."""

    @classmethod
    def from_environment(cls, folder: Path | None = None) -> Self:
        values = {name: value for name, variable in VARIABLES.items() if (value := os.environ.get(variable))}
        try:
            return cls.model_validate(values | ({"folder": folder} if folder else {}))
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"{VARIABLES[str(problem['loc'][0])]}: {problem['msg']}.") from error

    def as_environment(self) -> dict[str, str]:
        """Return the variables that give another process these settings, whatever it inherits."""
        return {variable: str(getattr(self, name) or "") for name, variable in VARIABLES.items()}


def listed(setting: str) -> list[str]:
    """Return the names in a setting that holds several."""
    return setting.lower().replace(",", " ").split()
