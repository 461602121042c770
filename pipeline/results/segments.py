"""The segments of an LSTM's view: worked out ahead within a time budget, and on demand for the rest.

Their table is sorted by case: case_id, segment, first_event, last_event, effect, error, base and prediction.
The effect, error and base are missing where the budget ran out.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, ranges
from pipeline.core.errors import InputError
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent
from pipeline.explain.segment_shap import EXACT_STEPS, SegmentExplainer, exact_steps
from pipeline.explain.segmentation import Segments, single_events
from pipeline.results.table import Table
from pipeline.results.view import View

COLUMNS = ["case_id", "segment", "first_event", "last_event", "effect", "base", "prediction", "error"]
COMPUTED = ["effect", "error", "base"]
RUNNING_SECONDS, STAGE_SECONDS = 45.0, 10.0
RANDOM_EVERY = 4
"""One turn in this many goes to a random case instead of the next riskiest, so that every pattern gets effects."""
CASES_AT_ONCE, STEPS_AT_ONCE = 20_000, 1_000_000
STEPS_A_CASE = 50
"""What a case costs however short it is."""


def with_segments(
    view: View, explainer: SegmentExplainer, seconds: float = RUNNING_SECONDS, progress: Progress = silent
) -> View:
    """Segment every case of the view, and explain the riskiest until the time is up."""
    cases, moments = _cases(view), view.moments()
    segments = explainer.segmenter.segment(moments)
    stops = np.cumsum(segments.counts)
    found = np.full((len(segments.moment), len(COMPUTED)), np.nan)
    turns = _turns(cases)
    work = np.cumsum(np.minimum(exact_steps(segments), EXACT_STEPS)[turns] + STEPS_A_CASE)
    deadline = time.monotonic() + seconds
    for batch in filter(len, np.split(turns, np.flatnonzero(np.diff(work // STEPS_AT_ONCE)) + 1)):
        progress("Explaining segments", np.isfinite(found[:, 0]).mean())
        rows = ranges(stops[batch] - segments.counts[batch], stops[batch])
        found[rows] = _explain(explainer, moments[batch], cases["label"].take(batch))[COMPUTED]
        if time.monotonic() >= deadline:
            break

    table = segments.table().assign(moment=segments.moment).join(cases[["case_id", "prediction"]], on="moment")
    table[COMPUTED] = found
    return replace(view, segments=Table.of(table[COLUMNS]))


def read_segments(view: View, explainer: Callable[[], SegmentExplainer], case_ids: list[str] | None) -> pd.DataFrame:
    """Return the segments of some cases or all. The explainer is loaded only to work out what was not stored."""
    if view.segments is None:
        raise InputError("Segments come from the sequence model.", "Train with lstm as the {model}.")
    table = view.segments.read(COLUMNS, case_id=case_ids)
    waiting = table.loc[table["effect"].isna(), "case_id"].unique().tolist()
    for at in range(0, len(waiting), CASES_AT_ONCE):
        ids = waiting[at : at + CASES_AT_ONCE]
        explained = _explain(explainer(), view.moments(ids), _cases(view, ids)["label"])
        table.loc[table["case_id"].isin(ids), COMPUTED] = explained[COMPUTED].to_numpy()
    return table


def explain_case(
    view: View, explainer: Callable[[], SegmentExplainer], moment: Moments, label: str = "", *, singly: bool = False
) -> pd.DataFrame:
    """Return the segments, or the single events, of one case at the view's stage. The view need not hold it.

    With several classes, `label` names the one to explain.
    """
    ids = moment.case_ids.tolist()
    if not singly and view.segments is not None:
        stored = view.segments.read(COLUMNS, case_id=ids)
        if stored["effect"].count() and (not label or _cases(view, ids)["label"].eq(label).all()):
            return stored
    return _explain(explainer(), moment, [label], single_events(moment) if singly else None)


def _explain(
    explainer: SegmentExplainer, moments: Moments, labels: Sequence[str], segments: Segments | None = None
) -> pd.DataFrame:
    classes = pd.Index(explainer.forecaster.kpi.classes, dtype="str").get_indexer(labels).clip(0)
    explanation = explainer.explain(moments.compact(), classes, segments)
    cases = pd.DataFrame({"case_id": moments.case_ids, "base": explanation.base})
    return explanation.table().join(cases.assign(prediction=explanation.base + explanation.totals), on="moment")[
        COLUMNS
    ]


def _turns(cases: pd.DataFrame) -> Array:
    """Return the cases in the order of their turn: first those that can still be saved, the worst first."""
    risk = cases["over_by"].fillna(cases["prediction"])
    by_risk = np.argsort(np.lexsort((-risk, cases["status"] == "over")))
    by_chance = (np.random.default_rng(0).permutation(len(cases)) + 1) * (RANDOM_EVERY - 1)
    return np.argsort(np.minimum(by_risk, by_chance), kind="stable")


def _cases(view: View, case_ids: list[str] | None = None) -> pd.DataFrame:
    return view.cases.read(["case_id", "prediction", "label", "over_by", "status"], case_id=case_ids)
