"""Serving explainerdashboard, from an environment of its own, on a project's running cases."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.results.view import View

PACKAGE = "explainerdashboard==0.5.8"
SETUPTOOLS = "setuptools<81"
"""The peer imports pkg_resources."""
ENVIRONMENT = Path(__file__).parents[1] / ".cache" / "peer"
COLUMNS = ["case_id", "prediction", "last_activity", "events", "waiting_days", "elapsed_days"]
MAX_VALUES = 30


def _python() -> Path:
    python = ENVIRONMENT / "bin" / "python"
    if not (ENVIRONMENT / PACKAGE).exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PACKAGE, SETUPTOOLS], check=True)
        (ENVIRONMENT / PACKAGE).touch()
    return python


@contextmanager
def peer_on(view: View, attributes: int) -> Iterator[str]:
    cases = view.cases.read([*COLUMNS, *(f"a{number}" for number in range(attributes))])
    texts = cases.select_dtypes(exclude="number").drop(columns="case_id")
    python, file = _python(), ENVIRONMENT / "cases.csv"
    cases.drop(columns=texts.columns[texts.nunique() > MAX_VALUES]).to_csv(file, index=False)
    # Isolated, or this folder's modules would hide packages of the same name.
    command = [str(python), "-I", "-W", "ignore", str(Path(__file__).with_name("peer_process.py")), str(file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield next(line.split()[1] for line in process.stdout if line.startswith("Serving http"))
        finally:
            process.terminate()
