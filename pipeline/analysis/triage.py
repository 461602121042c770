"""Sorting all running cases into those to work on today, those that wait, the hopeless and the late."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.analysis.cases import ATTRIBUTE, Cases
from pipeline.analysis.workload import Workload
from pipeline.core.arrays import Array
from pipeline.core.days import local_midnight
from pipeline.kpis import Kpi, Quantity, TimeLeft, YesNo
from pipeline.kpis.times import Timed
from pipeline.logs.work_columns import WorkColumns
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
SECTIONS, STATES = get_args(Section), ("done", "handled", "snoozed")
LISTED: tuple[Section, ...] = ("today", "week", "later")


@dataclass(frozen=True)
class Marks:
    """What people have done with the cases, by their ids."""

    states: Mapping[str, str] = field(default_factory=dict, hash=False)
    """handled, snoozed, or done for a case that was handled today."""
    assignees: Mapping[str, str] = field(default_factory=dict, hash=False)
    held_out: tuple[str, ...] = ()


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

    A case is `in_reach` if fewer available candidates than the capacity are ahead of it, and listed if available.
    """
    columns = workload.columns(forecasts)
    cases = _ranked(forecasts, columns)

    def among(case_ids: Iterable[str]) -> Array:
        found = np.zeros(len(cases) + 1, dtype=bool)  # The last stands for the cases that no longer run.
        found[cases.index.get_indexer(pd.Index(list(case_ids), dtype=object))] = True
        return found[:-1]

    done, handled, snoozed = (among(one for one, its in marks.states.items() if its == state) for state in STATES)
    held, owner = among(marks.held_out), cases["owner"]
    if (assigned := among(marks.assignees)).any():
        owner = owner.cat.set_categories(sorted({*owner.cat.categories, *marks.assignees.values()}))
        owner[assigned] = [marks.assignees[one] for one in cases.index[assigned]]
    is_candidate = cases["section"].isin(LISTED).to_numpy()
    takes_place = pd.Series(is_candidate & ~(handled | snoozed | held))
    whose = {"team": cases["team"], "owner": owner}.get(workload.shared_by(columns))
    taken = takes_place if whose is None else takes_place.groupby(whose.cat.codes.to_numpy())
    in_reach = is_candidate & (taken.cumsum() - takes_place < workload.capacity).to_numpy()
    apart = {
        "done": done & in_reach & ~held,
        "handled": done | handled,
        "snoozed": snoozed,
        "held": held,
        "next": is_candidate & ~in_reach,
    }
    codes = np.select(list(apart.values()), [*map(SECTIONS.index, apart)], cases["section"].cat.codes)
    table = cases.assign(section=pd.Categorical.from_codes(codes, SECTIONS), owner=owner.array, in_reach=in_reach)
    return table.assign(due_today=(cases["section"] == "today") & cases["days_left"].notna()).reset_index(drop=True)


@lru_cache(maxsize=8)
def _ranked(forecasts: ForecastSet, columns: WorkColumns) -> pd.DataFrame:
    """Return `triage` by case id, as if nothing were marked and there were no limit.

    Candidates rank by their advice's gain, then by chance² * √amount / (1 + days left / HALF_URGENCY_DAYS). The powers
    keep large cases at little risk from filling the list.
    """
    cases, info = Cases(forecasts), forecasts.info
    team, owner = (cases.text_of(name) if name else "''" for name in (columns.team, columns.owner))
    amount = cases.column_of(ATTRIBUTE + columns.amount) if columns.amount else "NULL::DOUBLE"
    stake = f"abs(coalesce({amount}, (SELECT median({amount}) FROM cases), 1))" if columns.amount else "1"
    days_left = "(epoch(due) - epoch(clock)) / 86400" if has_due(info.kpi) else "NULL::DOUBLE"
    is_paused = "paused" if "paused" in forecasts.running.cases.dataset.schema.names else "false"
    # No advice saves a deadline that is safe or lost. Money or a better outcome can be gained in any case.
    gains = "false" if isinstance(info.kpi, Timed) else "gain NOT NULL"
    table = cases.query(
        f""", judged AS (
            SELECT case_id, row, status, chance_over AS chance, due, advice.* EXCLUDE (case_id),
                {team} AS team, {owner} AS owner, {amount} AS amount,
                {days_left} AS days_left, {is_paused} AS is_paused,
                chance >= {HOPELESS} OR chance >= {VERY_LIKELY} AND {_far_over(info.kpi)} AS is_hopeless,
                chance NOT NULL AND status = 'heading' OR chance >= $least_chance AS is_at_risk,
                (status != 'over' AND (is_at_risk AND NOT is_hopeless OR {gains})) IS TRUE AS is_candidate,
                greatest(coalesce(days_left, 0), 0) + if(is_paused, {WEEK_DAYS}, 0) AS slack_days,
                pow(chance, 2) * sqrt({stake}) / (1 + slack_days / {HALF_URGENCY_DAYS}) AS priority
            FROM cases LEFT JOIN advice USING (case_id)
        )
        SELECT case_id, row, team, owner, amount, days_left, is_paused, chance,
            lever, action, "column", gain, gain_low, gain_high,
            CASE
                WHEN status = 'over' THEN 'late'
                WHEN NOT is_candidate THEN if(is_hopeless, 'unlikely', 'other')
                WHEN days_left IS NULL THEN 'today'
                WHEN is_paused OR due >= $week_ends THEN 'later'
                ELSE if(due < $day_ends, 'today', 'week')
            END AS section
        FROM judged
        ORDER BY if(is_candidate, gain, NULL) DESC NULLS LAST, if(is_candidate, priority, NULL) DESC NULLS LAST,
            abs(days_left), chance DESC, row""",
        advice=_best_advice(forecasts),
        least_chance=least_chance(info.kpi),
        day_ends=local_midnight(info.clock, info.timezone, 1),
        week_ends=local_midnight(info.clock, info.timezone, WEEK_DAYS),
    )
    kinds = dict.fromkeys(("team", "owner", "lever", "action", "column"), "category")
    return table.astype(kinds | {"case_id": object, "section": pd.CategoricalDtype(SECTIONS)}).set_index("case_id")


def _far_over(kpi: Kpi) -> str:
    """Return the SQL that tells whether a case's whole forecast is many times its whole target."""
    if not (isinstance(kpi, Quantity) and kpi.only_grows) or kpi.higher_is_better:
        return "false"
    spent = "elapsed_days" if isinstance(kpi, TimeLeft) else "0"
    return f"{spent} + prediction > {FAR_OVER} * ({spent} + target)"


def _best_advice(forecasts: ForecastSet) -> Table:
    """Return each case's advice with the largest gain against its forecast."""
    added = {"added_gain": "gain", "added_low": "gain_low", "added_high": "gain_high"}
    advice = forecasts.advice.dataset.to_table(["case_id", "lever", "action", "column", *added]).rename_columns(added)
    advice = advice.sort_by([("gain", "descending"), ("lever", "ascending")])
    return Table(advice.filter(pa.array(~advice["case_id"].to_pandas().duplicated(), pa.bool_())))
