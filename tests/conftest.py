import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.exports",
    "tests.feeds",
    "tests.sequence_models",
    "tests.servers",
    "tests.identity",
    "tests.inboxes",
    "tests.team",
    "tests.workspaces",
    "tests.raw_logs",
]

SLOW_FIXTURES = {
    "feed",
    *("postgres_server", "redis_server", "s3_server", "real_logs"),
    *("demo_workspace", "odd_workspace", "lstm_workspace"),
}
"""They start a server, read large logs or train several models."""
SLOW_FOLDERS = {"services", "cli", "api"}
"""Their tests train and forecast from end to end."""

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_logs():
    folder = os.environ.get("CASECAST_LOGS")
    if not folder:
        pytest.skip("needs the real logs: set CASECAST_LOGS to their folder")
    return Path(folder)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folders = set(item.path.relative_to(Path(__file__).parent).parts)
        if "browser" in folders:
            item.add_marker("browser")
        if folders & SLOW_FOLDERS or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CASECAST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CASECAST_NO_SKIPS is set, but this test was skipped: {report.longrepr[-1]}"
    return report
