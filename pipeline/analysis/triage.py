"""Sorting all running cases into those to work on today, those that wait, the hopeless and the late."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import pandas as pd
import pyarrow as pa

from pipeline.analysis.cases import ATTRIBUTE, Cases
from pipeline.analysis.workload import Workload
from pipeline.core.days import local_midnight
from pipeline.kpis import Kpi, Quantity, TimeLeft, YesNo
from pipeline.kpis.times import Timed
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.table import Table

AT_RISK, HOPELESS = 0.2, 0.99
"""The chances of a miss from which a case is worth a look, and from which it is unlikely to be saved."""
VERY_LIKELY, FAR_OVER = 0.9, 3
"""It is also unlikely to be saved from this chance, if it is expected to take or cost this many times its target."""
HALF_URGENCY_DAYS = 7
"""A case with this long to go counts half as much as one that is due now."""
WEEK_DAYS = 7

Section = Literal["today", "week", "later", "next", "unlikely", "late", "done", "handled", "snoozed", "held", "other"]
"""Each case is in one. `next` is at risk but beyond the capacity, and `done` was handled today and keeps its place."""
LISTED: tuple[Section, ...] = ("today", "week", "later")


@dataclass(frozen=True)
class Marks:
    """What people have done with the cases, by their ids."""

    states: Mapping[str, str] = field(default_factory=dict, hash=False)
    """handled, snoozed, or done for a case that was handled today."""
    assignees: Mapping[str, str] = field(default_factory=dict, hash=False)
    held_out: tuple[str, ...] = ()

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


@lru_cache(maxsize=8)
def triage(forecasts: ForecastSet, workload: Workload, marks: Marks) -> pd.DataFrame:
    """Return each case's row, section, team, owner, amount, days left and best advice, the most pressing first.

    Candidates rank by their advice's gain, then by chance² * √amount / (1 + days left / HALF_URGENCY_DAYS).
    The powers keep large cases at little risk from filling the list.

    A case is `in_reach` if fewer available candidates than the capacity are ahead of it, and listed if available.
    """
    cases, info, columns = Cases(forecasts), forecasts.info, workload.columns(forecasts)
    team, owner = (cases.text_of(name) if name else "''" for name in (columns.team, columns.owner))
    amount = cases.column_of(ATTRIBUTE + columns.amount) if columns.amount else "NULL::DOUBLE"
    stake = f"abs(coalesce({amount}, (SELECT median({amount}) FROM cases), 1))" if columns.amount else "1"
    days_left = "(epoch(due) - epoch(clock)) / 86400" if has_due(info.kpi) else "NULL::DOUBLE"
    is_paused = "paused" if "paused" in forecasts.running.cases.dataset.schema.names else "false"
    # No advice saves a deadline that is safe or lost. Money or a better outcome can be gained in any case.
    gains = "false" if isinstance(info.kpi, Timed) else "gain NOT NULL"
    shared = "" if (per := workload.shared_by(columns)) == "all" else f"PARTITION BY {per}"
    rank = "gain DESC NULLS LAST, priority DESC, chance_over DESC, row"
    table = cases.query(
        f""", judged AS MATERIALIZED (
            SELECT row, status, chance_over, due, advice.* EXCLUDE (case_id), state, held_out,
                {team} AS team, coalesce(assignee, {owner}) AS owner, {amount} AS amount,
                {days_left} AS days_left, {is_paused} AS is_paused,
                coalesce(state, 'done') = 'done' AND held_out IS NOT TRUE AS is_available,
                chance_over >= {HOPELESS} OR chance_over >= {VERY_LIKELY} AND {_far_over(info.kpi)} AS is_hopeless,
                chance_over NOT NULL AND status = 'heading' OR chance_over >= $least_chance AS is_at_risk,
                status != 'over' AND (is_at_risk AND NOT is_hopeless OR {gains}) AS is_candidate,
                greatest(coalesce(days_left, 0), 0) + if(is_paused, {WEEK_DAYS}, 0) AS slack_days,
                pow(chance_over, 2) * sqrt({stake}) / (1 + slack_days / {HALF_URGENCY_DAYS}) AS priority
            FROM cases LEFT JOIN marks USING (case_id) LEFT JOIN advice USING (case_id)
        ), ranked AS (
            SELECT row, row_number() OVER (ORDER BY {rank}) AS rank,
                sum(is_available::INT) OVER ({shared} ORDER BY {rank} ROWS UNBOUNDED PRECEDING) - is_available::INT
                    < $capacity AS in_reach
            FROM judged WHERE is_candidate
        )
        SELECT row, in_reach IS TRUE AS in_reach, team, owner, amount, days_left, is_paused, chance_over AS chance,
            lever, action, "column", gain, gain_low, gain_high,
            CASE
                WHEN state = 'done' AND (in_reach AND is_available) IS NOT TRUE THEN 'handled'
                WHEN state NOT NULL THEN state
                WHEN held_out THEN 'held'
                WHEN status = 'over' THEN 'late'
                WHEN rank IS NULL THEN if(is_hopeless, 'unlikely', 'other')
                WHEN NOT in_reach THEN 'next'
                WHEN days_left IS NULL THEN 'today'
                WHEN is_paused OR due >= $week_ends THEN 'later'
                ELSE if(due < $day_ends, 'today', 'week')
            END AS section
        FROM judged LEFT JOIN ranked USING (row)
        ORDER BY (in_reach IS TRUE) DESC, rank, abs(days_left), chance_over DESC, row""",
        marks=marks.table(),
        advice=_best_advice(forecasts),
        least_chance=least_chance(info.kpi),
        capacity=workload.capacity,
        day_ends=local_midnight(info.clock, info.timezone, 1),
        week_ends=local_midnight(info.clock, info.timezone, WEEK_DAYS),
    )
    return table.astype({"section": "category"})


def _far_over(kpi: Kpi) -> str:
    """Return the SQL that tells whether a case's whole forecast is many times its whole target."""
    if not (isinstance(kpi, Quantity) and kpi.only_grows) or kpi.higher_is_better:
        return "false"
    spent = "elapsed_days" if isinstance(kpi, TimeLeft) else "0"
    return f"{spent} + prediction > {FAR_OVER} * ({spent} + target)"


def _best_advice(forecasts: ForecastSet) -> Table:
    """Return each case's advice with the largest gain."""
    advice = forecasts.advice.dataset.to_table().rename_columns({"low": "gain_low", "high": "gain_high"})
    advice = advice.sort_by([("gain", "descending"), ("lever", "ascending")])
    return Table(advice.filter(pa.array(~advice["case_id"].to_pandas().duplicated(), pa.bool_())))
