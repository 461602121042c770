"""The day's list: as many of the cases that are at risk, and can still be saved, as the team can handle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from pipeline.analysis.cases import ATTRIBUTE, AnySort, Cases, neighbours_in, order_by
from pipeline.analysis.reason_text import reasons
from pipeline.core.days import local_midnight
from pipeline.core.errors import InputError
from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.kpis import Kpi, TimeLeft, YesNo
from pipeline.kpis.times import Timed
from pipeline.logs.work_columns import WorkColumns, guess_work_columns
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.table import Table
from pipeline.results.trained_model import TrainedModel

USUAL_CAPACITY, MAX_CAPACITY = 30, 100_000
AT_RISK, HOPELESS = 0.2, 0.95
"""The chances of a miss from which a case is worth a look, and from which it is unlikely to be saved."""
HALF_URGENCY_DAYS = 7
"""A case with this long to go counts half as much as one that is due now."""
STAKE_POWER = 0.5
"""Four times the amount counts double, so that a few large cases at little risk do not fill the list."""
WEEK_DAYS = 7

Per = Literal["all", "team", "owner"]
Section = Literal["today", "week", "later", "next", "unlikely", "late", "done", "handled", "snoozed", "held", "other"]
"""Each case is in one. `next` is at risk but beyond the capacity, and `done` was handled today and keeps its place."""
LISTED: tuple[Section, ...] = ("today", "week", "later")

RANK = "gain DESC NULLS LAST, priority DESC, chance_over DESC, row"
ORDER = "listed_at NULLS LAST, if(section = 'next', gain, NULL) DESC, if(section = 'next', priority, NULL) DESC"
COLUMNS = ["case_id", "due", "chance", "reason", "section", "team", "owner", "amount", "last_activity"]
ADVICE_COLUMNS = ["lever", "action", "gain", "gain_low", "gain_high"]


class Workload(BaseModel, frozen=True):
    """How a project makes its list."""

    capacity: int = USUAL_CAPACITY
    per: Per = "all"
    """Whose capacity it is."""
    team: str | None = None
    owner: str | None = None
    amount: str | None = None
    """Columns of the log. None is guessed, and empty text is no column."""

    def columns(self, forecasts: ForecastSet) -> WorkColumns:
        """A chosen column that a retraining has dropped is guessed again."""
        usable, chosen = ("", *forecasts.info.attributes), self.model_dump(include=set(WorkColumns.model_fields))
        chosen = {kind: name or None for kind, name in chosen.items() if name in usable}
        return guessed_columns(forecasts.model).model_copy(update=chosen)

    def changed(self, forecasts: ForecastSet, capacity: float | None = None, by: str | None = None) -> Self:
        """Return it with another capacity, which is that of each value of the column `by`, or of team or owner."""
        changes: dict[str, Any] = {} if capacity is None else {"capacity": capacity}
        if by in ("all", "team", "owner") and by not in forecasts.info.attributes:
            changes["per"] = by
        elif by:
            changes |= {"per": "owner"} if by == self.columns(forecasts).owner else {"per": "team", "team": by}
        return self.checked(forecasts, **changes)

    def checked(self, forecasts: ForecastSet, **changes: Any) -> Self:
        """Return it with some changes, or say why they cannot be made."""
        cases, capacity = Cases(forecasts), changes.get("capacity", self.capacity)
        if not 1 <= capacity <= MAX_CAPACITY or capacity % 1:
            raise InputError(f"The capacity is a whole number of cases from 1 to {MAX_CAPACITY:,}, not {capacity:g}.")
        for kind in WorkColumns.model_fields:
            if changes.get(kind):
                cases.column_of(ATTRIBUTE + changes[kind])
        if changes.get("amount") and not cases.is_number(changes["amount"]):
            raise InputError(f"The column {changes['amount']!r} does not hold numbers, so it cannot be the amount.")
        changed = self.model_validate(self.model_dump() | changes)
        if changes.get("per") == "team" and not changed.columns(forecasts).team:
            raise InputError("No column is known to hold the team, so teams have no capacity. Choose the column.")
        return changed


@lru_cache(maxsize=8)
def guessed_columns(model: TrainedModel) -> WorkColumns:
    """From finished cases, which in a replay hold nothing of the future."""
    return guess_work_columns(model.past, model.info.attributes)


@dataclass(frozen=True)
class Marks:
    """What people have done with the cases, by their ids."""

    states: Mapping[str, str] = field(default_factory=dict)
    """handled, snoozed, or done for a case that was handled today."""
    assignees: Mapping[str, str] = field(default_factory=dict)
    held_out: tuple[str, ...] = ()

    @cached_property
    def table(self) -> Table:
        held = set(self.held_out)
        ids = list({*self.states, *self.assignees, *held})
        texts = {"case_id": ids, "state": map(self.states.get, ids), "assignee": map(self.assignees.get, ids)}
        columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
        return Table(pa.table(columns | {"held_out": pa.array((one in held for one in ids), pa.bool_())}))


def has_due(kpi: Kpi) -> bool:
    return isinstance(kpi, Timed) and not kpi.higher_is_better


def least_chance(kpi: Kpi) -> float:
    """Return the chance from which a case is at risk though it is not flagged. An event must be likelier than usual."""
    if has_due(kpi) or not isinstance(kpi, YesNo):
        return AT_RISK
    usual = kpi.average if kpi.usual_rate is None else kpi.usual_rate
    return max(AT_RISK, 1 - usual if kpi.higher_is_better else usual)


@dataclass(frozen=True, eq=False)
class DayList:
    """A KPI has one list, chosen from all its running cases. Filters, `team` and `owner` show a part of it.

    Cases rank by their advice's gain, and then by chance * amount^STAKE_POWER / (1 + days left / HALF_URGENCY_DAYS).
    """

    cases: Cases
    workload: Workload = field(default_factory=Workload)
    marks: Marks = field(default_factory=Marks)
    names: Names = AS_IN_THE_LOG
    team: str | None = None
    owner: str | None = None
    """Empty text is the cases that have none."""

    @property
    def kpi(self) -> Kpi:
        return self.cases.forecast_set.info.kpi

    @cached_property
    def columns(self) -> WorkColumns:
        return self.workload.columns(self.cases.forecast_set)

    @property
    def per(self) -> Per:
        return "all" if self.workload.per == "team" and not self.columns.team else self.workload.per

    @cached_property
    def has_advice(self) -> bool:
        return len(self.cases.forecast_set.advice) > 0

    def day_ends(self, days: int = 1) -> pd.Timestamp:
        """Return the local midnight that ends the clock's day, or so many days counted from it."""
        info = self.cases.forecast_set.info
        return local_midnight(info.clock, info.timezone, days)

    def table(self) -> pd.DataFrame:
        """Return the list, in order, as `casecast today` writes it."""
        rows = self.rows(LISTED).rename(columns={"chance_over": "chance"})
        return rows[COLUMNS + ADVICE_COLUMNS * self.has_advice]

    def within_reach(self) -> list[str]:
        """Return the cases that are listed, or would be if they were not marked or held out."""
        return self.query("SELECT case_id FROM day WHERE place NOT NULL ORDER BY place, row")["case_id"].tolist()

    def counts(self) -> pd.DataFrame:
        """Return the `cases`, the `amount` and the expected `misses` of each section that has any."""
        sums = "count(*) AS cases, sum(amount) AS amount, sum(chance_over) AS misses"
        return self.query(f"SELECT section, {sums} FROM day GROUP BY section").set_index("section")

    def rows(
        self,
        sections: tuple[Section, ...],
        sort: AnySort = "urgency",
        descending: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> pd.DataFrame:
        """Return some cases as `Cases.page` does, with their section, team, owner, amount, advice and reason."""
        order = self._order(sort, descending)
        rows = self.query(
            f"""SELECT page.*, key, influencer, definition
            FROM (FROM day WHERE section IN $sections ORDER BY {order} LIMIT $limit OFFSET $offset) AS page
            LEFT JOIN players ON player = main_player ORDER BY {order}""",
            sections=list(sections),
            limit=limit,
            offset=offset,
        )
        return rows.assign(reason=pd.array(reasons(self.cases, rows, self.names), dtype="str"))

    def neighbours(self, case_id: str, sections: tuple[Section, ...], sort: AnySort, descending: bool) -> pd.DataFrame:
        """`Cases.neighbours`, in some sections."""
        sql = neighbours_in("day WHERE section IN $sections", self._order(sort, descending))
        return self.query(sql, case_id=case_id, sections=list(sections))

    def among(self, sections: tuple[Section, ...]) -> Cases:
        rows = self.query("SELECT case_id FROM day WHERE section IN $sections", sections=list(sections))
        return replace(self.cases, among=tuple(rows["case_id"]))

    def query(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """Run `Cases.query` with one more table: `day`, the chosen cases with what the list knows about them."""
        judged, bound = self._judged("chosen")
        return self.cases.query(
            f""", day AS (
                SELECT judged.*, place, if(is_available, place, NULL) AS listed_at,
                    CASE
                        WHEN state = 'done' AND listed_at IS NULL THEN 'handled'
                        WHEN state NOT NULL THEN state
                        WHEN held_out THEN 'held'
                        WHEN status = 'over' THEN 'late'
                        WHEN place IS NULL THEN if(is_candidate, 'next', if(is_hopeless, 'unlikely', 'other'))
                        WHEN days_left IS NULL OR due >= $week_ends THEN 'later'
                        ELSE if(due < $day_ends, 'today', 'week')
                    END AS section
                FROM ({judged}) AS judged LEFT JOIN places USING (row)
                WHERE coalesce(team = $team, true) AND coalesce(owner = $owner, true)
            ) {sql}""",
            places=self._places,
            day_ends=self.day_ends(),
            week_ends=self.day_ends(WEEK_DAYS),
            team=self.team,
            owner=self.owner,
            **bound | parameters,
        )

    @cached_property
    def _places(self) -> Table:
        """Number the listed cases from 1. One that is not available takes no place, and shares that of the next."""
        judged, bound = self._judged("cases")
        shared = "" if self.per == "all" else f"PARTITION BY {self.per}"
        ahead = f"ORDER BY {RANK} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        places = self.cases.query(
            f"""SELECT row, 1 + count(*) FILTER (is_available) OVER ({ahead}) AS place FROM (
                FROM ({judged}) WHERE is_candidate
                QUALIFY count(*) FILTER (is_available) OVER ({shared} {ahead}) < $capacity
            )""",
            capacity=self.workload.capacity,
            **bound,
        )
        return Table.of(places)

    def _judged(self, source: str) -> tuple[str, dict[str, Any]]:
        """Return the SQL that tells of each case whether it could be listed, and how high, with its parameters."""
        cases, columns = self.cases, self.columns
        team, owner = (cases.text_of(name) if name else "''" for name in (columns.team, columns.owner))
        is_number = columns.amount and cases.is_number(columns.amount)
        amount = cases.column_of(f"{ATTRIBUTE}{columns.amount}") if is_number else "NULL::DOUBLE"
        stake = f"coalesce({amount}, (SELECT median({amount}) FROM cases), 1)" if is_number else "1"
        days_left = "(epoch(due) - epoch(clock)) / 86400" if has_due(self.kpi) else "NULL::DOUBLE"
        # Days gained save no deadline that is safe or lost. Money or a chance is gained in any case.
        gains = "false" if isinstance(self.kpi, TimeLeft) else "gain NOT NULL"
        sql = f"""SELECT {source}.*, best.* EXCLUDE (case_id), state, held_out, {days_left} AS days_left,
                coalesce(state, 'done') = 'done' AND held_out IS NOT TRUE AS is_available,
                {team} AS team, coalesce(assignee, {owner}) AS owner, {amount} AS amount,
                coalesce(chance_over >= {HOPELESS}, false) AS is_hopeless,
                chance_over NOT NULL AND status = 'heading' OR chance_over >= $least_chance AS is_at_risk,
                status != 'over' AND coalesce(is_at_risk AND NOT is_hopeless OR {gains}, false) AS is_candidate,
                chance_over * pow(abs({stake}), {STAKE_POWER})
                    / (1 + greatest(coalesce(days_left, 0), 0) / {HALF_URGENCY_DAYS}) AS priority
            FROM {source} LEFT JOIN marks USING (case_id) LEFT JOIN best USING (case_id)"""
        tables = {"marks": self.marks.table, "best": _best_advice(cases.forecast_set)}
        return sql, tables | {"least_chance": least_chance(self.kpi)}

    def _order(self, sort: AnySort, descending: bool) -> str:
        order = order_by(self.cases.column_of(sort), descending)
        return f"{ORDER}, {order}" if sort == "urgency" and not descending else order


@lru_cache(maxsize=8)
def _best_advice(forecasts: ForecastSet) -> Table:
    """Return each case's advice with the largest gain."""
    advice = forecasts.advice.dataset.to_table().rename_columns({"low": "gain_low", "high": "gain_high"})
    advice = advice.sort_by([("gain", "descending"), ("lever", "ascending")])
    return Table(advice.filter(pa.array(~advice["case_id"].to_pandas().duplicated(), pa.bool_())))
