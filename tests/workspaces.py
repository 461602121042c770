"""The demo, trained once for all the tests that only need something to look at."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from pipeline import demo
from pipeline.training import train
from pipeline.workspace import Workspace


@pytest.fixture(scope="session")
def demo_workspace(tmp_path_factory):
    """The demo project with CatBoost alone. Tests that change anything take `demo_copy`."""
    workspace = Workspace(tmp_path_factory.mktemp("demo"))
    train(workspace, demo.NAME, demo.demo_log(), demo.SETTINGS.model_copy(update={"models": ("catboost",)}))
    return workspace


@pytest.fixture
def demo_copy(demo_workspace, tmp_path):
    source, copy = demo_workspace.folder, tmp_path / "workspace"
    shutil.copytree(source / "files", copy / "files")
    with closing(sqlite3.connect(source / "casecast.db")) as old, closing(sqlite3.connect(copy / "casecast.db")) as new:
        old.backup(new)
    return Workspace(copy)
