"""The finished cases that were most like a given one when they stood at the same step."""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.core.arrays import DAY, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features.catalogue import ELAPSED, HOUR, WEEKDAY
from pipeline.features.feature import read_table, without_lags
from pipeline.features.keys import Style
from pipeline.kpis import TimeLeft

MAX_CANDIDATES = 5000
MIN_AGE_WEIGHT = 1 / 3
"""Against all features together. Nobody takes a case of six months for one of three days, whatever the model does."""


def similar_cases(cases: Cases, case_id: str, count: int = 10) -> pd.DataFrame:
    """Return, most alike first: case_id, likeness (0 to 1), differs (the feature that differs most), age_days at the
    same step, actual (the KPI from there), target, steps (the activities that followed) and ended.

    Features count by how much they move the forecasts, so cases are alike in what matters for this KPI.
    """
    forecast_set, kpi = cases.forecast_set, cases.forecast_set.info.kpi
    moment, past = forecast_set.view(cases.view).moments([case_id]), forecast_set.model.past
    others = _at_the_same_step(past, moment)
    others = others[kpi.applies(others) & ~np.isnan(kpi.truth(others)) & (others.case_ids != case_id)]
    if not len(others):
        return pd.DataFrame()
    distances = _distances(cases, moment, others)
    ranked = distances.sum(axis=1).sort_values(kind="stable")
    best = ranked.index[~pd.Series(others.case[ranked.index]).duplicated().to_numpy()][:count].to_numpy()
    found, activities = others[best], past.events["activity"]
    later = zip(found.stop + found.busy, past.bounds[found.case + 1], strict=True)
    return pd.DataFrame(
        {
            "case_id": found.case_ids,
            "likeness": 1 - ranked[best].to_numpy(),
            "differs": distances.loc[best]
            .idxmax(axis=1)
            .map(lambda key: key.name)
            .where(ranked[best] > 0, "")
            .to_numpy(),
            "age_days": found.elapsed_days,
            "actual": kpi.truth(found),
            "target": (kpi.deadline.runs_out(found) - found.clock) / DAY
            if isinstance(kpi, TimeLeft)
            else kpi.target(found),
            "steps": [activities.iloc[first:stop].tolist() for first, stop in later],
            "ended": past.cases["end"].array.take(found.case),
        }
    )


def _at_the_same_step(past: EventLog, moment: Moments) -> Moments:
    """Return the finished cases at each visit to the moment's step, if they waited there as long as it has."""
    activities = past.events["activity"]
    step = moment.log.events["activity"].iloc[moment.latest[0]]
    rows = np.flatnonzero((activities == step).to_numpy() & (moment.busy[0] | past.has_successor))
    since, until = (past.starts[rows], past.ends[rows]) if moment.busy[0] else (past.ends[rows], past.starts[rows + 1])
    clock = since + round(moment.waiting_days[0] * DAY)
    lasted = np.flatnonzero(clock < until)
    lasted = lasted[:: len(lasted) // MAX_CANDIDATES + 1]
    others = Moments.at(past, past.case_of[rows[lasted]], clock[lasted])
    return others[(activities.take(others.latest) == step).to_numpy() & (others.days_to_end > 0)]


def _distances(cases: Cases, moment: Moments, others: Moments) -> pd.DataFrame:
    """Return each feature's part of the distance to each of the others, which is at most 1 in all."""
    weights = cases.query(
        "SELECT feature, sum(abs(effect)) AS weight FROM effects JOIN players USING (player) GROUP BY feature"
    ).set_index("feature")["weight"]
    # They describe the clock, not the case.
    weights = weights.drop([str(WEEKDAY.key), str(HOUR.key)], errors="ignore")
    known = cases.forecast_set.model.explainer.forecaster.predictor.features
    weights[str(ELAPSED.key)] = max(weights.get(str(ELAPSED.key), 0), MIN_AGE_WEIGHT * weights.sum()) or 1
    features = [feature for feature in without_lags(known) if str(feature.key) in weights]
    columns = zip(features, read_table(features, moment), read_table(features, others), strict=True)
    gaps = pd.DataFrame(
        {feature.key: _gap(feature.style, own.iloc[0], theirs) for feature, own, theirs in columns},
        index=range(len(others)),
    )
    weights = weights[gaps.columns.map(str)].to_numpy()
    return gaps * weights / weights.sum()


def _gap(style: Style, own: Any, theirs: pd.Series) -> Array:
    """Return how far each value is from the case's own, from 0 to 1; for numbers, as the share that lies between."""
    if pd.isna(own):
        return theirs.notna().to_numpy(float)
    if style is Style.CATEGORY:
        return (theirs != own).to_numpy(float)
    ranks = pd.Series(np.append(theirs, own)).rank(pct=True).to_numpy()
    # Beyond the others' range, ranks would take any distance for none.
    beyond = max(own - theirs.max(), theirs.min() - own, 0) / (max(abs(own), theirs.abs().max()) or 1)
    return np.nan_to_num(np.minimum(np.abs(ranks[:-1] - ranks[-1]) + beyond, 1), nan=1)
