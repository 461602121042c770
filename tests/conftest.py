import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.exports",
    "tests.sequence_models",
    "tests.servers",
    "tests.inboxes",
    "tests.team",
    "tests.workspaces",
]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_logs():
    folder = os.environ.get("CASECAST_LOGS")
    if not folder:
        pytest.skip("needs the real logs: set CASECAST_LOGS to their folder")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CASECAST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"CASECAST_NO_SKIPS is set, but this test was skipped: {report.longrepr[-1]}"
    return report
