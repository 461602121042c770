"""How the checks of a later export judge real logs: python -m benchmarks.updates [FILE...]

Each log is cut after 60% of its rows. A month of honest daily exports follows, and then wrong ones. Nothing is scored.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.datasets import log_path
from pipeline.core.arrays import to_times
from pipeline.core.errors import InputError
from pipeline.logs.columns.split_times import join_dates_and_times
from pipeline.logs.formats.files import read_table
from pipeline.logs.intake import IntakeOptions, LogFiles, ended_by, ingest, not_ended_by
from pipeline.logs.merging.export import read_later
from pipeline.logs.options import ReadOptions
from pipeline.logs.reading import read_log
from pipeline.logs.shapes.event_list import read_event_times
from pipeline.services.log_update import Update, Updater
from pipeline.workspace import Workspace

FILES = (
    *("helpdesk.csv.gz", "purchasing_example.csv.gz", "bpic2013_incidents_vinst.csv.gz", "bpic2012.xes.gz"),
    *("servicenow_incidents.csv.gz", "sepsis.xes.gz", "bac_sample.csv.gz", "bpic2015_5.xes.gz"),
    *("bpic2020_international.xes.gz", "road_traffic_fines.xes.gz", "bpic2017_w.csv.gz"),
)
DAY, DAYS, LATE_SHARE, LATEST_DAYS = pd.Timedelta(days=1), 30, 0.05, 3


class Source:
    """A real log as a table from which to export, with its times as times."""

    def __init__(self, file: str) -> None:
        reading = read_log(log_path(file))
        table = join_dates_and_times(read_table(log_path(file), reading.options), reading.options)
        self.roles = reading.report.columns
        times = read_event_times(table, self.roles, reading.options)[0]
        self.rows = pd.DataFrame({name: column.categorical() for name, column in table.columns.items()})
        self.rows = self.rows.assign(**{self.roles[role]: to_times(read.instants) for role, read in times.items()})
        self.times = [self.roles[role] for role in times]
        self.case, self.activity = self.roles["case"], self.roles["activity"]
        self.rows = self.rows.dropna(subset=self.roles["timestamp"]).astype({self.case: "str", self.activity: "str"})
        self.time = self.rows[self.roles["timestamp"]]
        self.cut = self.time.quantile(0.6).ceil("D")

    def daily(self, arrival: pd.Series) -> Iterator[pd.DataFrame]:
        """By turns the day's rows, the last week's, and the whole history of each case that has changed."""
        for day in range(DAYS):
            until = self.cut + (day + 1) * DAY
            there, since = self.rows[arrival < until], until - (7 if day % 3 == 1 else 1) * DAY
            news = there[arrival[there.index] >= since]
            yield there[there[self.case].isin(news[self.case])] if day % 3 == 2 else news

    def faults(self) -> dict[str, Callable[[pd.DataFrame], pd.DataFrame]]:
        def changed(name: str, how: Callable[[pd.Series], pd.Series]) -> Callable[[pd.DataFrame], pd.DataFrame]:
            return lambda rows: rows.assign(**{name: how(rows[name])})

        def timed(how: Callable[[pd.Series], pd.Series]) -> Callable[[pd.DataFrame], pd.DataFrame]:
            return lambda rows: rows.assign(**{name: how(rows[name]) for name in self.times})

        def last_in(years: int) -> Callable[[pd.Series], pd.Series]:
            return lambda times: times.mask(times.index == times.index[-1], times + pd.DateOffset(years=years))

        def swapped(times: pd.Series) -> pd.Series:
            return times.map(lambda at: at.replace(day=at.month, month=at.day) if at.day <= 12 else at)

        return {
            "renamed activity": changed(self.activity, lambda names: names.mask(names == names.iloc[0], "Step X")),
            "upper case": changed(self.activity, lambda names: names.str.swapcase()),
            "prefixed ids": changed(self.case, lambda ids: "X-" + ids),
            "other ids": changed(self.case, lambda ids: pd.util.hash_pandas_object(ids, index=False).astype("str")),
            "7 s later": timed(lambda times: times + pd.Timedelta(seconds=7)),
            "1 h earlier": timed(lambda times: times - pd.Timedelta(hours=1)),
            "next year": timed(last_in(1)),
            "last year": timed(last_in(-1)),
            "day for month": timed(swapped),
        }


class Project:
    def __init__(self, workspace: Workspace, first: pd.DataFrame, roles: dict[str, str]) -> None:
        self.intake = intake = ingest(LogFiles(first), IntakeOptions(reading=ReadOptions.model_validate(roles)))
        self.store, self.memory, self.id = workspace.log_store, intake.memory, workspace.create_project("Log").id
        cases = not_ended_by(intake.log, intake.clock), ended_by(intake.log, intake.clock)
        self.version = self.store.add(self.id, *cases, intake.clock, **intake.findings)

    def judge(self, rows: pd.DataFrame) -> Update:
        first = self.intake.options.reading
        export = read_later(rows, first, self.memory)
        return Updater(self.store, self.version, self.memory, first, [export]).with_events(IntakeOptions(), force=True)

    def accept(self, update: Update) -> None:
        cases, self.memory = (update.current, update.archived, update.clock), update.memory
        self.version = self.store.add(self.id, *cases, base=self.version, **self.intake.findings)


def measure(source: Source, folder: Path, late_share: float) -> Project:
    """Print how many honest exports are stopped, and return the project after them."""
    random = np.random.default_rng(0)
    delay = (random.random(len(source.time)) < late_share) * random.uniform(0, LATEST_DAYS, len(source.time))
    # Where rows are late, they are also exported by their start, and so may end after the next day's.
    arrival = source.rows[source.times[-1]].fillna(source.time) if late_share else source.time
    arrival = arrival + pd.to_timedelta(delay, unit="D")
    project, stopped = Project(Workspace(folder), source.rows[arrival < source.cut], source.roles), 0
    for day, rows in enumerate(source.daily(arrival), 1):
        update = project.judge(rows)
        stopped += bool(update.suspicions)
        for text in (*(one.text for one in update.suspicions), *update.change.overwritten):
            print(f"    day {day}: {text}")
        project.accept(update)
    print(f"  {late_share:.0%} of the rows late: {stopped} of {DAYS} honest exports stopped")
    return project


def main(files: list[str]) -> None:
    for file in files or FILES:
        print(file, flush=True)
        source = Source(file)
        with TemporaryDirectory() as folder:
            measure(source, Path(folder, "late"), LATE_SHARE)
            project = measure(source, Path(folder, "punctual"), 0)
            until = source.cut + (DAYS + 1) * DAY
            there = source.rows[source.time < until].sort_values(source.times[0], kind="stable")
            month = there[source.time[there.index] >= until - DAYS * DAY]
            counts = month.loc[source.time[month.index] < until - DAY, source.case].value_counts(sort=False)
            one_case = there[there[source.case] == counts.index[counts >= min(2, counts.max())][-1]]
            for title, rows in (("a month's rows", month), ("one case", one_case)):
                wrong = {name: spoil(rows) for name, spoil in source.faults().items()}
                wrong = {name: spoilt for name, spoilt in wrong.items() if not spoilt.equals(rows)}
                missed = [name for name, spoilt in wrong.items() if not _is_stopped(project, spoilt)]
                print(f"  {title}: {len(wrong) - len(missed)} of {len(wrong)} wrong exports stopped", *missed, sep="; ")


def _is_stopped(project: Project, rows: pd.DataFrame) -> bool:
    try:
        return bool(project.judge(rows).suspicions)
    except InputError:
        return True


if __name__ == "__main__":
    main(sys.argv[1:])
