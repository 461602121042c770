"""Arrivals, completions, breaches and backlog by day, for all cases and by the values of a column."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array

from pipeline.analysis.cases import Cases
from pipeline.core.arrays import DAY, Array, to_instant, to_times
from pipeline.core.errors import InputError
from pipeline.kpis.sla.days_off import days_off
from pipeline.kpis.sla.working_hours import read_week
from pipeline.kpis.times import Timed
from pipeline.outlook.clearing import MAX_DAYS
from pipeline.outlook.projection import Past, Projection, Running
from pipeline.outlook.recent import PAST_DAYS, has_deadline
from pipeline.results.flow import Flow
from pipeline.results.forecast_set import ForecastSet

ALL, EMPTY, OTHERS = "all", "(empty)", "(others)"
MAX_GROUPS = 500
FLOWS = ("arrivals", "completions", "breaches")
PACE_DAYS = 28
"""A group's pace and its trend are those of so many days."""
CLEAR_TREND, LEAST_PART = 2, 0.5
"""In square roots of the backlog: its change over the past and the coming weeks together, and over each alone."""
MAX_HANDED_OVER = 0.4
"""Where more cases move between groups, their past backlogs are too distorted to show a trend."""
HOLIDAY_DAYS = 14
MAX_CHANGE = 1000
"""In percent."""
LATER = 10 * MAX_DAYS
"""The day of what has not happened."""


@dataclass(frozen=True, eq=False)
class Outlook:
    """A case counts for the group that has it now, or that had it when it finished."""

    now: int
    groups: list[str | None]
    """The column's values, the largest backlog first; empty text for a missing value, and None for all the others."""
    days: int
    parts: Projection
    whole: Projection
    """Of all cases, as one group. Without a column, so are the `parts`."""
    has_deadline: bool
    late: Array
    """How many of each group's running cases have breached."""
    presumed: int
    """How many of the past completions are cases that only left the list of running ones."""
    expected: pd.DataFrame
    """Of a KPI that is no time, for each group's running cases: the amount `so_far` and the `total` at their end, or
    how many are a yes; with classes, how many come to each."""
    holidays: list[date]
    """The SLA's, among the coming days. Due times skip them, but arrivals and completions are forecast as usual."""

    @classmethod
    def of(cls, cases: Cases, by: str | None = None, days: int = PAST_DAYS, most_groups: int = MAX_GROUPS) -> Self:
        if not 1 <= days <= MAX_DAYS:
            raise InputError(
                f"The outlook reaches up to {MAX_DAYS} days ahead.", f"Give {{days}} from 1 to {MAX_DAYS}."
            )
        flow, kpi = require_flow(cases.forecast_set), cases.forecast_set.info.kpi
        now = to_instant(pd.Timestamp(cases.forecast_set.info.clock))
        finished, running = _read(cases, flow, by, now)
        spans = pd.concat([finished, running[["value", "start", "breach"]].assign(stop=LATER, cases=1, presumed=0)])
        groups, group = _groups(spans, most_groups)
        spans, running = spans.assign(group=group), running.assign(group=group[len(finished) :])
        spans = spans.groupby(["group", "start", "stop", "breach"], as_index=False, sort=False)["cases"].sum()
        horizon = max(-(-days // 7) * 7, PACE_DAYS)
        past_days = int(np.clip((now - flow.info.since) // DAY, 1, PAST_DAYS))
        sums, pace_sd = _sums(running, len(groups), flow, horizon), np.array(flow.info.pace_sd[:horizon])

        def ahead(cleared: Array, by_chance: Array, breaches: Array) -> Running:
            return Running(cleared, by_chance, pace_sd, breaches * has_deadline(kpi))

        together = spans.assign(group=0)
        totals = ahead(*(one.sum(axis=0, keepdims=True) for one in sums))
        parts = whole = Projection.of(together, Past.of(together, 1, past_days), totals).damped()
        if by is not None and len(groups) > 1:
            past, weekly = Past.of(spans, len(groups), past_days), _weekly(cases, flow, by, now, groups)
            handed_over = weekly["handed_over"].sum() / max(weekly["cases"].sum(), 1)
            paced = ahead(*sums).at_own_pace(past.backlog[:, -1:], weekly)
            # Cases count for the group that finishes them, which says the less about a backlog the more move on.
            parts = Projection.of(spans, past, paced).damped((1 - handed_over) ** 2).within(whole, handed_over)
        names = {f"mean{number}": name for number, name in enumerate(kpi.classes or ["total"])}
        expected = running.filter(["group", "so_far", *names]).groupby("group").sum(min_count=1).rename(columns=names)
        return cls(
            now=now,
            groups=groups,
            days=days,
            parts=parts,
            whole=whole,
            has_deadline=has_deadline(kpi),
            late=np.bincount(running["group"], running["breach"] <= 0, len(groups)).astype(int),
            presumed=int(finished["presumed"].sum()),
            expected=expected.dropna(axis=1, how="all").reindex(range(len(groups)), fill_value=0),
            holidays=_holidays(cases.forecast_set, min(days, HOLIDAY_DAYS)),
        )

    @property
    def names(self) -> list[str]:
        return [OTHERS if value is None else value or EMPTY for value in self.groups]

    def instants(self, days: Array) -> pd.DatetimeIndex:
        """Return when the days end."""
        return to_times(self.now + (days * DAY).astype(np.int64))

    def table(self, arrivals_change: float = 0, capacity_change: float = 0) -> pd.DataFrame:
        """Return what `casecast outlook` writes. The changes are in percent, and add the column `backlog_if`."""
        ahead, hidden = self.parts, 1.0 if self.has_deadline else np.nan
        columns = {"cleared": ahead.cleared, **_ranged("cleared", ahead.cleared_range())}
        columns |= {"arrivals": ahead.arrivals.cumsum(axis=1), "breaches": ahead.breaches.cumsum(axis=1) * hidden}
        columns |= {"backlog": ahead.backlog, **_ranged("backlog", ahead.backlog_range())}
        columns |= _ranged("arrivals", ahead.total_range("arrivals"))
        columns |= {name: ends * hidden for name, ends in _ranged("breaches", ahead.total_range("breaches")).items()}
        columns |= {"running_breaches": ahead.running.breaches * hidden}
        columns |= {"completions": ahead.completions.cumsum(axis=1)}
        if arrivals_change or capacity_change:
            columns["backlog_if"] = ahead.backlog_if(*shares_of(arrivals_change, capacity_change))
        return self._by_day({name: values[:, : self.days] for name, values in columns.items()}, first_day=1)

    def history(self) -> pd.DataFrame:
        """Return each past day's own arrivals, completions and breaches, and the backlog at its end."""
        past = self.parts.past
        table = self._by_day({name: getattr(past, name) for name in (*FLOWS, "backlog")}, 1 - past.backlog.shape[1])
        table = table.astype(dict.fromkeys([*FLOWS, "backlog"], int))
        return table if self.has_deadline else table.assign(breaches=np.nan)

    def paces(self) -> pd.DataFrame:
        """Return each group's `open` and `late` cases, its weekly `arrivals` and `completions` of late, its
        `weeks_of_backlog` and `trend`, and the `expected` figures."""
        table = paces_of(self.parts).assign(late=self.late if self.has_deadline else np.nan)
        return pd.concat([pd.Series(self.names, name="group"), table, self.expected.add_prefix("expected_")], axis=1)

    def _by_day(self, columns: dict[str, Array], first_day: int) -> pd.DataFrame:
        days = first_day + np.arange(columns["backlog"].shape[1]).repeat(len(self.groups))
        table = {"day": days, "group": np.resize(np.array(self.names, dtype=object), len(days))}
        table |= {name: values.T.ravel() for name, values in columns.items()}
        return pd.DataFrame(table).assign(until=self.instants(days))


def paces_of(projection: Projection) -> pd.DataFrame:
    """A trend needs the last weeks and the coming ones to agree, and to exceed the noise of a backlog, its root.

    Either alone would mislead about a group that hands cases on, since they then count for another.
    """
    past, running = projection.past, projection.open[:, 0]
    days = min(PACE_DAYS, past.backlog.shape[1] // 7 * 7) or past.backlog.shape[1]
    arrivals, completions = (counts[:, -days:].sum(axis=1) for counts in (past.arrivals, past.completions))
    rise, to_come = arrivals - completions, projection.backlog[:, :PACE_DAYS][:, -1] - running
    noise = np.sqrt(running + 1)
    is_clear = (np.sign(rise) == np.sign(to_come)) & (np.abs(rise + to_come) > CLEAR_TREND * noise)
    is_clear &= (np.minimum(np.abs(rise), np.abs(to_come)) > LEAST_PART * noise) & has_trends(projection)
    table = pd.DataFrame({"open": running.astype(int), "arrivals": 7 * arrivals / days})
    table["completions"] = 7 * completions / days
    table["weeks_of_backlog"] = table["open"] / table["completions"].where(completions > 0)
    return table.assign(trend=np.select([~is_clear, rise > 0], ["", "growing"], "shrinking"))


def has_trends(projection: Projection) -> bool:
    return bool(projection.handed_over < MAX_HANDED_OVER)


def shares_of(arrivals_change: float, capacity_change: float) -> tuple[float, float]:
    for option, percent in {"arrivals_change": arrivals_change, "capacity_change": capacity_change}.items():
        if not -100 <= percent <= MAX_CHANGE:
            raise InputError(f"{percent:g}% is no possible change.", f"Give {{{option}}} from -100 to {MAX_CHANGE}.")
    return arrivals_change / 100, capacity_change / 100


def group_columns(cases: Cases) -> list[str]:
    return [name for name, kind in cases.attribute_types.items() if not pa.types.is_timestamp(kind)]


def require_flow(forecast_set: ForecastSet) -> Flow:
    if forecast_set.flow is None:
        raise InputError("These forecasts were made before Casecast had an outlook. Add events or retrain to get one.")
    return forecast_set.flow


def _holidays(forecast_set: ForecastSet, days: int) -> list[date]:
    """Return those within some days that would otherwise be worked."""
    info = forecast_set.info
    if not isinstance(info.kpi, Timed):
        return []
    clock, first = info.kpi.deadline.clock, pd.Timestamp(info.clock).tz_convert(info.timezone).date()
    off = set(days_off(clock.holidays, range(first.year, first.year + 2)).tolist())
    hours = read_week(clock.working_hours).minutes.reshape(7, -1)
    return [day for day in pd.date_range(first, periods=days + 1).date if day in off and hours[day.weekday()].any()]


def _read(cases: Cases, flow: Flow, by: str | None, now: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return counts of the finished cases by value and days, and a row for each running case."""
    value = f"'{ALL}'" if by is None else cases.text_of(by)
    if by is not None and by not in group_columns(cases):
        raise InputError(f"The column {by!r} holds times, which make no groups.", "Give {by} another column.")

    def day(instant: str) -> str:
        return f"least(greatest(ceil(({instant} - $now) / {DAY}), -{PAST_DAYS}), {LATER})::INTEGER"

    finished = cases.query(
        f"""SELECT {value} AS value, {day("start")} AS start, {day("stop")} AS stop, {day("breach")} AS breach,
            count(*) AS cases, count(*) FILTER (presumed) AS presumed FROM finished GROUP BY ALL""",
        finished=flow.finished,
        now=now,
    )
    is_timed = isinstance(cases.forecast_set.info.kpi, Timed)
    summed = f"{day('epoch_us(due)')} AS due, chance_over" if is_timed else "so_far, COLUMNS('^mean')"
    running = cases.query(
        f"""SELECT {value} AS value, {day("epoch_us(started)")} AS start, {day("breach")} AS breach, cell, {summed}
        FROM cases JOIN running USING (row)""",
        running=flow.running,
        now=now,
    )
    return finished, running


def _weekly(cases: Cases, flow: Flow, by: str, now: int, groups: list[str | None]) -> pd.DataFrame:
    """Count the sampled cases that each group had at this time of the last weeks, by how they went on."""
    weekly = cases.query(
        f""", stood AS (SELECT "case", since, until, stop, {cases.text_of(by)} AS value FROM stays WHERE stop > $since)
        SELECT value, followed, least(ceil((stop - $now) / {DAY}) + followed, {LATER})::INTEGER AS lag,
            count(*) AS cases, count(*) FILTER (value != latest) AS handed_over
        FROM stood JOIN (SELECT "case", arg_max(value, since) AS latest FROM stood GROUP BY ALL) USING ("case"),
            range(7, {PAST_DAYS} + 1, 7) AS weeks(followed)
        WHERE $now - followed * {DAY} BETWEEN greatest(since, $since) AND until - 1 GROUP BY ALL""",
        stays=flow.stays,
        now=now,
        since=max(flow.info.since, now - PAST_DAYS * DAY),
    )
    group = pd.Index(groups, dtype=object).get_indexer(weekly["value"])
    return weekly.assign(group=group % len(groups))[(group >= 0) | (groups[-1] is None)]


def _groups(spans: pd.DataFrame, most: int) -> tuple[list[str | None], Array]:
    """Return the groups with most running cases, and then with most finished ones; and each row's."""
    codes, values = pd.factorize(spans["value"], sort=True)
    sizes = [np.bincount(codes, counts) for counts in (spans["cases"], spans["stop"] == LATER)]
    order = np.lexsort(-np.array(sizes, dtype=float))
    groups = [*values[order[:most]], *[None] * (len(values) > most)]
    return groups or [ALL], np.minimum(np.argsort(order), most)[codes]


def _sums(running: pd.DataFrame, groups: int, flow: Flow, days: int) -> list[Array]:
    """Return the sums of the chances of having finished, their variances, and the sums of the chances of a breach."""
    chances = flow.chances.read([f"day{day + 1}" for day in range(days)]).to_numpy(float)
    members = csr_array((np.ones(len(running)), (running["group"], running["cell"])), (groups, len(chances)))
    breaches = np.zeros((groups, days))
    if "due" in running:
        due = running[(running["breach"] > 0) & (running["due"] <= days)]
        np.add.at(breaches, (due["group"], due["due"].clip(1) - 1), due["chance_over"])
    return [members @ chances, members @ (chances * (1 - chances)), breaches.cumsum(axis=1)]


def _ranged(name: str, ends: tuple[Array, Array]) -> dict[str, Array]:
    return {f"{name}_low": ends[0], f"{name}_high": ends[1]}
