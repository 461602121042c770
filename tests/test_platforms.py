"""Machines whose own settings differ from a developer's."""

import mimetypes
import os
import re
import subprocess
import sys

from dashboard.app import create_app
from pipeline.workspace import Workspace


def test_scripts_and_styles_keep_their_type_where_the_system_calls_them_text(tmp_path):
    for ending in (".js", ".css"):
        mimetypes.add_type("text/plain", ending)  # As Python does with what the Windows registry says.
    client = create_app(Workspace(tmp_path)).server.test_client()
    files = re.findall(r'(?:src|href)="(/[^"]+\.(js|css)\b[^"]*)"', client.get("/").text)
    types = {(ending, client.get(address).mimetype) for address, ending in files}
    assert types == {("js", "text/javascript"), ("css", "text/css")}


def test_time_zones_are_known_without_the_systems_own():
    check = "import pandas as pd; assert pd.Timestamp('2025-07-01', tz='UTC').tz_convert('Europe/Berlin').hour == 2"
    subprocess.run([sys.executable, "-c", check], env=os.environ | {"PYTHONTZPATH": ""}, check=True)
