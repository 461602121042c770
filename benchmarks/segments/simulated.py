"""The paper's Table 1 on the simulator, and whether its planted stretch is found."""

import numpy as np
import pandas as pd

from benchmarks.segments.distribution import distribution_segments
from benchmarks.segments.scores import change_point_scores
from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import MAX_SEGMENTS, Segmenter, Segments, cheapest_segments, single_events
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.kpis.base import at_end, has_activity
from pipeline.logs.simulator import CANCELLED, CHANGE_POINTS, DECISIVE_STRETCH, OUTCOMES
from pipeline.models.fitting import SEGMENT_PENALTY, fit
from pipeline.models.predictor import Effort

PENALTIES = np.arange(30, -1, -1) / 20


def change_points(training: EventLog, test: EventLog) -> pd.DataFrame:
    """Score the cuts of whole cases against the starts of the simulator's phases."""
    segmenter = Segmenter.learn(training)

    def cut(cases: Moments, penalty: float) -> Segments:
        return segmenter.model_copy(update={"penalty": penalty}).segment(cases)

    known = at_end(training)[training.finished]
    tuned = max(PENALTIES, key=lambda penalty: change_point_scores(cut(known, penalty), _phases(known))["F1"])
    rows = []
    for outcome in OUTCOMES:
        cases = at_end(test)
        cases = cases[cases.last_row(has_activity(test, (outcome,))) >= 0]
        ways = {
            f"Control flow, penalty {SEGMENT_PENALTY:g} (default)": cut(cases, SEGMENT_PENALTY),
            f"Control flow, penalty {tuned:g} (best on the training cases)": cut(cases, tuned),
            "Distribution-based": distribution_segments(cases),
            "Cut everywhere": single_events(cases, cases.length.max()),
        }
        rows += [
            {"Cases": f"{outcome} ({len(cases)})", "Segmentation": way, **change_point_scores(found, _phases(cases))}
            for way, found in ways.items()
        ]
    return pd.DataFrame(rows)


def other_costs(log: EventLog) -> pd.DataFrame:
    """Try other reasons to cut, each at the penalty that suits these very cases best."""
    cases = at_end(log)[log.finished]
    rows, opening = cases.rows(), np.cumsum(cases.length) - cases.length
    activity, role = (column.cat.codes.to_numpy()[rows] for column in (log.events["activity"], log.attributes["Role"]))
    steps = pd.DataFrame({"from": np.roll(activity, 1), "to": activity}).drop(opening)
    times = steps.groupby(["from", "to"]).transform("size")
    forwards, backwards = (np.log(steps.groupby(end).transform("size") / times) for end in ("from", "to"))
    costs = {
        "A rare next activity (the paper's)": forwards,
        "A rare previous activity": backwards,
        "After a choice (entropy of the next activity)": forwards.groupby(steps["from"]).transform("mean"),
        "Before a join (entropy of the previous activity)": backwards.groupby(steps["to"]).transform("mean"),
        "A handover to another role": pd.Series(role != np.roll(role, 1), dtype=float),
    }

    def best(cost: pd.Series) -> dict[str, float]:
        filled = cost.reindex(range(len(rows)), fill_value=0).to_numpy()
        found = (cheapest_segments(filled, cases.length, penalty, MAX_SEGMENTS) for penalty in PENALTIES)
        return max((change_point_scores(cuts, _phases(cases)) for cuts in found), key=lambda scores: scores["F1"])

    return pd.DataFrame({"Cut at": name, **best(cost)} for name, cost in costs.items())


def decisive_stretch(training: EventLog, test: EventLog, effort: Effort, seed: int) -> pd.DataFrame:
    """Return how often the segment with the largest effect is the one that holds the planted decision.

    Each case that took the stretch is seen when its contract is sent, before it signs or cancels.
    """
    plan = FeaturePlan.of(training, define_kpi(f"occurs:{CANCELLED}", training), list(training.attributes))
    forecaster = fit(training, training.latest_time, plan, "lstm", effort, seed).forecaster
    explainer = SegmentExplainer(forecaster, Segmenter.learn(training))
    moments = Moments.after(test, test.rows_of("Send contract"))
    moments = moments[moments.last_row(has_activity(test, DECISIVE_STRETCH[-1:])) >= 0]
    decision = moments.last_row(has_activity(test, DECISIVE_STRETCH[-1:])) - moments.first
    ways = {"Control flow": explainer.segmenter.segment(moments), "Per event": single_events(moments)}
    return pd.DataFrame(
        {"Segmentation": way, "Cases": len(moments), **_found(explainer, moments, segments, decision)}
        for way, segments in ways.items()
    )


def _found(explainer: SegmentExplainer, moments: Moments, segments: Segments, decision: Array) -> dict[str, float]:
    effects = explainer.explain(moments, np.zeros(len(moments), dtype=int), segments).effects
    top = effects["effect"].abs().groupby(effects["moment"]).idxmax().to_numpy()
    right = (
        (segments.first[top] <= decision) & (decision < segments.stop[top]) & (effects["effect"].to_numpy()[top] > 0)
    )
    return {
        "Segments": segments.counts.mean(),
        "On top, and raising the risk": right.mean(),
        "By chance": np.mean(1 / segments.counts),
    }


def _phases(cases: Moments) -> Segments:
    return Segments.opening_at(has_activity(cases.log, CHANGE_POINTS)[cases.rows()], cases.length)
