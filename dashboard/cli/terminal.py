"""Results to standard output; progress and warnings to standard error. Users' text stays text on both."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pipeline.core.progress import Progress

results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Return text that neither rich nor the terminal will obey, and that the terminal can encode."""
    shown = re.sub("[\0-\t\x0b-\x1f\x7f-\x9f]", " ", str(text))
    return Text(shown.encode(results.encoding, "replace").decode(results.encoding), style=style)


def say(text: str, style: str = "") -> None:
    results.print(plain(text, style))


def note(text: str) -> None:
    messages.print(plain(text))


def warn(*warnings: str) -> None:
    for warning in warnings:
        messages.print(plain("Warning:", "yellow"), plain(warning))


def complain(text: str) -> None:
    messages.print(plain("Error:", "bold red"), plain(text))


def say_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def say_table(rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> None:
    table = Table(*headings, box=None, show_header=bool(headings), pad_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    for column in table.columns:
        column.overflow = "fold"
    results.print(table, soft_wrap=False)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on a terminal, and a line for each stage anywhere else."""
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    live = messages.is_terminal
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=messages, transient=True, disable=not live) as bar:
        task = bar.add_task("Starting", total=1)
        seen = set()

        def show(stage: str, done: float) -> None:
            bar.update(task, description=plain(stage).plain, completed=done)
            if not live and stage not in seen:
                seen.add(stage)
                note(f"{done:4.0%} {stage}")

        yield show
