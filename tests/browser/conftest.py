"""Real Chromium against a served app. Every test fails on a complaint in the console or a request to another host."""

import os
import shutil
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from dashboard.app import create_app

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = os.environ.get("CASECAST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not program:
        pytest.skip("needs Chromium: put it on the PATH, or set CASECAST_CHROMIUM to the program")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def serving(workspace):
    server = make_server("127.0.0.1", 0, create_app(workspace).server, threaded=True)
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05})
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


@pytest.fixture(scope="session")
def demo_url(browser, demo_workspace):
    """The address of the demo workspace, which tests must leave as it is."""
    with serving(demo_workspace) as url:
        yield url


@pytest.fixture
def serve():
    """Call it with a workspace to get the address of its dashboard."""
    with ExitStack() as stack:
        yield lambda workspace: stack.enter_context(serving(workspace))


@contextmanager
def watched_page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    page, problems = context.new_page(), []

    def check_host(request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1":
            problems.append(f"a request to {request.url}")

    def check_message(message):
        # Chromium's own advice, which varies with its version, comes without arguments.
        if message.type == "error" or (message.type == "warning" and message.args):
            problems.append(message.text)

    page.on("console", check_message)
    page.on("pageerror", lambda error: problems.append(str(error)))
    context.on("request", check_host)
    try:
        yield page, problems
    finally:
        context.close()


@pytest.fixture
def page(browser, serve):
    """A fresh visitor. It asks for `serve` so that it closes before that test's servers do."""
    with watched_page(browser) as (page, problems):
        yield page
        assert problems == []


@pytest.fixture(scope="module")
def module_page(browser):
    with watched_page(browser) as watched:
        yield watched


@pytest.fixture
def warm_page(module_page):
    """One visitor for a whole module, which spares its tests the loading of scripts."""
    page, problems = module_page
    problems.clear()
    yield page
    assert problems == []
