"""How the running cases' forecasts differ from those of an earlier run."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pipeline.analysis.cases import Cases, neighbours_in
from pipeline.analysis.moves import moves
from pipeline.results.forecast_set import ForecastSet

SHOWN = 15

COMPARED = """, compared AS (
    SELECT chosen.*, earlier.prediction AS prediction_before, earlier.label AS label_before,
        earlier.expected_end AS expected_end_before, earlier.last_activity AS last_activity_before,
        CASE WHEN chosen.label IS NOT DISTINCT FROM earlier.label
            THEN chosen.prediction + $days_passed - earlier.prediction END AS change,
        coalesce(chosen.label != earlier.label OR chosen.status != 'ok' AND earlier.status = 'ok', false) AS turned,
        chosen.status = 'ok' AND earlier.status != 'ok' AS recovered,
        earlier.case_id IS NULL AS is_new
    FROM chosen LEFT JOIN earlier USING (case_id)
)"""
LISTS = {
    "turned": ("turned", "coalesce(over_by, prediction) DESC, row"),
    "movers": ("abs(change) > 1e-9", "abs(change) DESC, row"),
    "recovered": ("recovered", "abs(change) DESC, row"),
    "new": ("is_new", "coalesce(over_by, prediction) DESC, row"),
}
"""A condition and an order. A case has turned if it was on track and no longer is, or has another class."""


@dataclass(frozen=True, eq=False)
class Changes:
    counts: dict[str, int]
    """Of each of the lists."""
    rows: pd.DataFrame
    """One page of a list: each case's row, with some columns `_before` and the `change`, which for a time is the
    shift of the expected date."""
    moves: dict[str, pd.DataFrame]
    """By case id, for those rows that have a change."""

    @classmethod
    def of(cls, cases: Cases, earlier: ForecastSet, listing: str, offset: int = 0) -> Self:
        bound, (condition, order) = _compared_with(cases, earlier), LISTS[listing]
        counts = cases.query(
            f"""{COMPARED} SELECT count(*) FILTER (turned) AS turned, count(*) FILTER (abs(change) > 1e-9) AS movers,
                count(*) FILTER (recovered) AS recovered, count(*) FILTER (is_new) AS new FROM compared""",
            **bound,
        ).iloc[0]
        offset = min(offset, max(0, int(counts[listing]) - 1) // SHOWN * SHOWN)
        rows = cases.query(
            f"{COMPARED} FROM compared WHERE {condition} ORDER BY {order} LIMIT {SHOWN} OFFSET {offset}", **bound
        )
        ids = rows.loc[rows["change"].notna(), "case_id"].tolist()
        before, after = (_effects(forecast_set, ids) for forecast_set in (earlier, cases.forecast_set))
        moved = {
            case: moves(before[before["case_id"] == case], after[after["case_id"] == case], bound["days_passed"])
            for case in ids
        }
        return cls(counts.to_dict(), rows, moved)


def changed_neighbours(cases: Cases, earlier: ForecastSet, listing: str, case_id: str) -> pd.DataFrame:
    """`Cases.neighbours`, in one of the lists."""
    condition, order = LISTS[listing]
    sql = COMPARED + neighbours_in(f"compared WHERE {condition}", order)
    return cases.query(sql, case_id=case_id, **_compared_with(cases, earlier))


def _compared_with(cases: Cases, earlier: ForecastSet) -> dict[str, Any]:
    info = cases.forecast_set.info
    days = (info.clock - earlier.info.clock) / pd.Timedelta(days=1)
    return {"earlier": earlier.running.cases, "days_passed": info.kpi.used_up(days)}


def _effects(forecast_set: ForecastSet, case_ids: list[str]) -> pd.DataFrame:
    return Cases(forecast_set, among=tuple(case_ids)).query(
        """SELECT case_id, key, influencer, feature, value, effect
        FROM chosen JOIN effects USING (row) JOIN players USING (player)"""
    )
