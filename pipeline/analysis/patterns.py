"""What the timelines of many cases have in common: the stretches that matter, and the commonest routes."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.results.forecast_set import Effects

VERDICTS = ["flagged", "clear", "false alarm", "miss", "over", "class", "wrong class"]
"""How a case was forecast and, for a held-out one, whether that was right. `over` could no longer be saved."""
TOP_ROUTES, TOP_STRETCHES = 10, 12
MIN_CASES = 2

JUDGED = """, judged AS (
    SELECT row, coalesce(label, '') AS label, $held_out AND $worse * (actual - target) > 0 AS went_wrong, CASE
        WHEN label IS NOT NULL THEN if($held_out AND actual = 0, 'wrong class', 'class')
        WHEN status = 'over' THEN 'over'
        WHEN status = 'heading' THEN if($held_out AND NOT went_wrong, 'false alarm', 'flagged')
        ELSE if(went_wrong, 'miss', 'clear') END AS verdict
    FROM chosen
)"""


@dataclass(frozen=True, eq=False)
class Patterns:
    stretches: pd.DataFrame
    """stretch, label (with several classes), activities, is_usual, cases and their mean effect. Those that make things
    worse come first, each side by its effect on all cases together."""
    routes: pd.DataFrame
    """The commonest of each verdict and label, with a row for each `place`: route, its cases, and the activities,
    is_usual and mean effect of its stretch there; and how many `routes` and `all_cases` the verdict has, and how many
    of those cases are `alone` on their route."""
    explained: int
    """How many of the cases have effects."""

    @classmethod
    def of(cls, cases: Cases, effects: Effects) -> Self:
        forecasts, worse = cases.forecast_set, cases.forecast_set.info.kpi.worse
        table = forecasts.stretches(cases.view, effects)
        stretches = cases.query(
            """SELECT stretch, coalesce(label, '') AS label, any_value(activities) AS activities,
                any_value(is_usual) AS is_usual, count(DISTINCT row) AS cases,
                sum(effect) / count(DISTINCT row) FILTER (effect IS NOT NULL) AS effect
            FROM stretches JOIN chosen USING (row) GROUP BY stretch, label HAVING cases >= $fewest""",
            stretches=table,
            fewest=MIN_CASES,
        )
        routes = cases.query(
            f"""{JUDGED}, top AS (
                SELECT verdict, label, route, count(*) AS cases, count(*) OVER alike AS routes,
                    (sum((count(*) = 1)::INT) OVER alike)::BIGINT AS alone,
                    (sum(count(*)) OVER alike)::BIGINT AS all_cases, (sum(count(effect)) OVER ())::BIGINT AS explained
                FROM stretches JOIN judged USING (row) WHERE place = 0 GROUP BY verdict, label, route
                WINDOW alike AS (PARTITION BY verdict, label)
                QUALIFY row_number() OVER (alike ORDER BY cases DESC, route) <= {TOP_ROUTES}
            ), steps AS (
                SELECT top.*, place, activities, is_usual, avg(effect) AS effect
                FROM stretches JOIN judged USING (row) JOIN top USING (verdict, label, route) GROUP BY ALL
            ) FROM steps ORDER BY list_position($verdicts, verdict), all_cases DESC, label, cases DESC, route, place""",
            stretches=table,
            verdicts=VERDICTS,
            **_judging(cases),
        )
        return cls(_ranked(stretches, worse), routes, int(routes["explained"].max()) if len(routes) else 0)


def having(
    cases: Cases, effects: Effects, kind: Literal["stretch", "route"], key: int, verdict: str, label: str
) -> Cases:
    """Return those of the cases that have a stretch or take a route. An empty verdict stands for any."""
    found = cases.query(
        f"""{JUDGED} SELECT case_id FROM chosen JOIN judged USING (row)
        WHERE row IN (SELECT row FROM stretches WHERE {kind} = $key) AND judged.label = $label
            AND $verdict IN ('', verdict)""",
        stretches=cases.forecast_set.stretches(cases.view, effects),
        key=key,
        label=label,
        verdict=verdict,
        **_judging(cases),
    )
    return replace(cases, among=tuple(found["case_id"]))


def _judging(cases: Cases) -> dict[str, object]:
    # In a replay the running cases' ends are known too, but their patterns go by the forecast alone.
    return {"held_out": cases.view != "running", "worse": cases.forecast_set.info.kpi.worse}


def _ranked(stretches: pd.DataFrame, worse: int) -> pd.DataFrame:
    table = stretches[stretches["effect"].abs() > 0]
    table = table.assign(helps=table["effect"] * worse < 0, weight=-table["effect"].abs() * table["cases"])
    return table.sort_values(["helps", "weight", "stretch"]).groupby("helps").head(TOP_STRETCHES)
