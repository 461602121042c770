"""Cases grouped by an attribute or by their last activity, with each group's risk."""

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.kpis import TimeLeft
from pipeline.kpis.base import at_start


def groups(cases: Cases, attribute: str | None, limit: int | None = None) -> pd.DataFrame:
    """Return value, cases, at_risk, those already `over`, the mean prediction and waiting_days, and the usual label.

    The groups with most cases at risk come first, and `groups` counts them all. None stands for the last activity.
    """
    column = "last_activity" if attribute is None else cases.text_of(attribute)
    return cases.query(
        f"""SELECT {column} AS value, count(*) AS cases, count(*) FILTER (status != 'ok') AS at_risk,
            count(*) FILTER (status = 'over') AS "over", avg(prediction) AS prediction,
            avg(waiting_days) AS waiting_days, mode(label ORDER BY label) AS label, count(*) OVER () AS groups
        FROM chosen GROUP BY {column} ORDER BY at_risk DESC, cases DESC, value LIMIT $limit""",
        limit=limit,
    )


def finished_averages(cases: Cases) -> tuple[int, float, float]:
    """Return how many of the latest finished cases pass the filters, and their mean days and mean KPI."""
    starts = at_start(cases.filters.narrow(cases.forecast_set.model.past))
    truth = pd.Series(cases.forecast_set.info.kpi.truth(starts))
    return len(starts), float(pd.Series(starts.days_to_end).mean()), float(truth.mean())


def above_average(cases: Cases, average: float) -> int:
    """Count the cases expected above the average finished one, as the paper does. A time counts from the start."""
    parts = ("elapsed_days", "prediction") if isinstance(cases.forecast_set.info.kpi, TimeLeft) else ("prediction",)
    return int(np.count_nonzero(sum(column.to_numpy() for column in cases.columns(*parts).columns) > average))
