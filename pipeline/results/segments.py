"""The segments of an LSTM's view: worked out ahead within a time budget, and on demand for the rest.

segments.parquet, sorted by case: case_id, segment, first_event, last_event, effect, error, base, prediction, and the
keys `pattern` and `stretch` of `patterns`. The effect, error and base are missing where the budget ran out.
"""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, ranges
from pipeline.core.errors import InputError
from pipeline.core.event_log import ROW_GROUP, EventLog
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent
from pipeline.explain.segment_shap import EXACT_STEPS, SegmentExplainer, exact_steps
from pipeline.explain.segmentation import Segmenter, Segments, single_events
from pipeline.models.fitting import Fitted
from pipeline.results.files import ForecastSet, View, ViewName, among
from pipeline.results.patterns import find_patterns, keyed

COLUMNS = ["case_id", "segment", "first_event", "last_event", "effect", "base", "prediction", "error"]
COMPUTED = ["effect", "error", "base"]
STAGES: tuple[ViewName, ...] = ("completed-start", "completed-halfway", "completed-end")
RUNNING_SECONDS, STAGE_SECONDS = 45.0, 10.0
RANDOM_EVERY = 4
"""One turn in this many goes to a random case instead of the next riskiest, so that every pattern gets effects."""
CASES_AT_ONCE, STEPS_AT_ONCE = 20_000, 1_000_000
STEPS_A_CASE = 50
"""What a case costs however short it is."""


def learn_segments(fitted: Fitted, history: EventLog, penalty: float, model_folder: Path) -> None:
    """Store what explains running and held-out cases, and the segments of the held-out ones."""
    forecast_set = ForecastSet(model_folder, model_folder)
    latest = SegmentExplainer(fitted.forecaster, Segmenter.learn(history, penalty))
    latest.save(_explainer_folder(forecast_set.view("running")))
    earlier = SegmentExplainer(fitted.earlier, Segmenter.learn(fitted.before, penalty))
    earlier.save(_explainer_folder(forecast_set.view("completed")))
    for stage in STAGES:
        write_segments(forecast_set.view(stage), STAGE_SECONDS)


def write_segments(view: View, seconds: float = RUNNING_SECONDS, progress: Progress = silent) -> None:
    """Segment every case of the view, explain the riskiest until the time is up, and sum up their patterns."""
    explainer, cases, moments = SegmentExplainer.load(_explainer_folder(view)), _cases(view), view.moments()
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
    table = keyed(table, segments, moments, cases, explainer.forecaster.kpi)
    patterns = find_patterns(table, moments)
    table[[*COLUMNS, "pattern", "stretch"]].to_parquet(view.path("segments"), index=False, row_group_size=ROW_GROUP)
    (view.folder / "patterns.json").write_text(patterns.model_dump_json(), encoding="utf-8")


def read_segments(view: View, case_ids: list[str] | None = None) -> pd.DataFrame:
    """Return what `predict --segments` writes, for some cases or all, working out what was not stored."""
    if not view.path("segments").exists():
        raise InputError("Segments come from the LSTM, which this view lacks.", "Train one: see {model}.")
    table = pd.read_parquet(view.path("segments"), columns=COLUMNS, filters=among(case_ids))
    waiting = table.loc[table["effect"].isna(), "case_id"].unique().tolist()
    for at in range(0, len(waiting), CASES_AT_ONCE):
        ids = waiting[at : at + CASES_AT_ONCE]
        explained = _explain(_loaded(_explainer_folder(view)), view.moments(ids), _cases(view, ids)["label"])
        table.loc[table["case_id"].isin(ids), COMPUTED] = explained[COMPUTED].to_numpy()
    return table


def explain_case(view: View, moment: Moments, label: str = "", *, singly: bool = False) -> pd.DataFrame:
    """Return the segments, or the single events, of one case at the view's stage. The view need not hold it.

    With several classes, `label` names the one to explain.
    """
    ids = moment.case_ids.tolist()
    if not singly and view.path("segments").exists():
        stored = pd.read_parquet(view.path("segments"), columns=COLUMNS, filters=among(ids))
        if stored["effect"].count() and (not label or _cases(view, ids)["label"].eq(label).all()):
            return stored
    explainer = _loaded(_explainer_folder(view))
    return _explain(explainer, moment, [label], single_events(moment) if singly else None)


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
    columns = ["case_id", "prediction", "label", "target", "over_by", "status", "actual"]
    cases = pd.read_parquet(view.path("cases"), columns=columns, filters=among(case_ids))
    # In a replay the running cases' ends are known too, but their patterns go by the forecast alone.
    return cases if view.folder.name in STAGES else cases.assign(actual=np.nan)


def _explainer_folder(view: View) -> Path:
    """Held-out cases are explained by the model that had not seen them."""
    return view.model_folder / "segments" / ("latest" if view.folder.name == "running" else "earlier")


@lru_cache(maxsize=8)
def _loaded(folder: Path) -> SegmentExplainer:
    return SegmentExplainer.load(folder)
