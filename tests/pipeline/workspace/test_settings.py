from pathlib import Path

import pytest

from pipeline.core.errors import InputError
from pipeline.workspace import Settings

DOCUMENTED = {
    "CASECAST_WORKSPACE": ("folder", Path("somewhere")),
    "DATABASE_URL": ("database_url", "postgres://casecast:secret@127.0.0.1:1/casecast"),
    "REDIS_URL": ("redis_url", "redis://:secret@127.0.0.1:1"),
    "CASECAST_STORAGE_URL": ("storage_url", "s3://secret/casecast"),
    "CASECAST_KEEP_RUNS": ("keep_runs", 3),
    "CASECAST_JOB_TIMEOUT": ("job_timeout_seconds", 2.5),
    "CASECAST_SECRET_KEY": ("secret_key", "a secret of at least 32 characters"),
    "CASECAST_FORMER_SECRET_KEY": ("former_secret_key", "the secret before"),
    "CASECAST_NOTIFY_HOSTS": ("notify_hosts", "a.example, *.b.example"),
    "CASECAST_URL": ("public_url", "https://casecast.example"),
    "CASECAST_PROXIES": ("proxies", 2),
    "CASECAST_OIDC_ISSUER": ("oidc_issuer", "https://login.example"),
    "CASECAST_OIDC_CLIENT_ID": ("oidc_client_id", "0012"),
    "CASECAST_OIDC_CLIENT_SECRET": ("oidc_client_secret", '["secret"]'),
    "CASECAST_OIDC_DOMAINS": ("oidc_domains", "example.com"),
}


@pytest.fixture
def environment(monkeypatch):
    for variable, (_, value) in DOCUMENTED.items():
        monkeypatch.setenv(variable, str(value))
    return monkeypatch


def test_every_documented_variable_is_read(environment):
    settings = Settings.from_environment()
    assert settings == Settings(**dict(DOCUMENTED.values()))
    assert "secret" not in repr(settings)
    assert Settings.from_environment(Path("elsewhere")).folder == Path("elsewhere")


def test_settings_made_in_code_ignore_the_environment_and_replace_it_for_another_process(environment):
    settings = Settings(keep_runs=4)
    assert settings.database_url is None
    environment.setenv("PROXIES", "another program's")
    for variable, value in settings.as_environment().items():
        environment.setenv(variable, value)
    assert Settings.from_environment() == settings


@pytest.mark.parametrize("variable", ["CASECAST_KEEP_RUNS", "DATABASE_URL", "CASECAST_URL", "CASECAST_SECRET_KEY"])
def test_a_bad_value_names_its_variable(environment, variable):
    environment.setenv(variable, "1")
    with pytest.raises(InputError, match=f"^{variable}: "):
        Settings.from_environment()
