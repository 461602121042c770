"""Speed beside the paper's tools, in CPU time on one thread, and the cost of extreme cases."""

import resource
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.segments.references import kernel_shap, pelt_cuts
from benchmarks.segments.studies import Trial
from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import MAX_SEGMENTS, Segmenter, single_events
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.kpis.base import at_end
from pipeline.models.fitting import fit

Result = TypeVar("Result")

EXPLAINED_CASES = 60
ENDLESS_EVENTS = 50_000
REPEATS = 5


def shap_speed(trial: Trial) -> dict[str, object]:
    """Both explain the product's segments with the same network. Errors are against KernelSHAP over all coalitions."""
    explainer, prefixes = trial.explainer, trial.prefixes[:EXPLAINED_CASES].compact()
    segments = explainer.segmenter.model_copy(update={"most_segments": MAX_SEGMENTS}).segment(prefixes)
    sequences = trial.lstm.stored.encoder.encode(prefixes)
    sizes = np.split(segments.sizes, np.cumsum(segments.counts)[:-1])

    def theirs(coalitions: int | str = "auto") -> Array:
        np.random.seed(0)
        cases = (sequences[case : case + 1] for case in range(len(sequences)))
        pairs = zip(cases, sizes, strict=True)
        return np.concatenate([kernel_shap(explainer.forecaster, *pair, coalitions=coalitions) for pair in pairs])

    ours, our_time = _timed(lambda: explainer.explain(prefixes, np.zeros(len(prefixes), dtype=int), segments))
    sampled, their_time = _timed(theirs)
    exact, exact_time = _timed(lambda: theirs(2 ** int(segments.counts.max())), repeats=1)
    return {
        "Log": trial.name,
        "Segments": f"{segments.counts.mean():.1f}",
        "Casecast, ms a case": 1000 * our_time / len(prefixes),
        "KernelExplainer, ms a case": 1000 * their_time / len(prefixes),
        "Ratio": their_time / our_time,
        "Ratio, all coalitions": exact_time / our_time,
        "Largest error, Casecast": f"{np.abs(ours.effects['effect'] - exact).max():.0e}",
        "Largest error, KernelExplainer": f"{np.abs(sampled - exact).max():.0e}",
    }


def segmentation_speed(trial: Trial) -> dict[str, object]:
    """ruptures is handed the steps' costs, while our time includes looking them up."""
    segmenter, prefixes = trial.explainer.segmenter, trial.training_prefixes
    signals = np.split(segmenter.step_costs(prefixes), np.cumsum(prefixes.length)[:-1])
    segments, our_time = _timed(lambda: segmenter.segment(prefixes))
    pelt, their_time = _timed(lambda: [pelt_cuts(costs, segmenter.penalty) for costs in signals])
    ours = np.split(segments.first, np.cumsum(segments.counts)[:-1])
    extra = np.array(
        [
            (costs[first[1:]] - segmenter.penalty).sum() - (costs[cuts] - segmenter.penalty).sum()
            for costs, first, cuts in zip(signals, ours, pelt, strict=True)
        ]
    )
    return {
        "Log": trial.name,
        "Prefixes": len(prefixes),
        "Casecast, ms": 1000 * our_time,
        "ruptures, ms": 1000 * their_time,
        "Ratio": their_time / our_time,
        "Cheaper than PELT": (extra > 1e-9).sum(),
        "Dearer": (extra < -1e-9).sum(),
    }


def extreme_cases(log: EventLog, seed: int) -> pd.DataFrame:
    """Explain a log's longest case, at its first event and its last, and a far longer one. Memory is the peak."""
    plan = FeaturePlan.of(log, define_kpi("remaining-time", log), [])
    forecaster = fit(log, log.latest_time, plan, "lstm", "standard", seed).forecaster
    explainer, longest = (
        SegmentExplainer(forecaster, Segmenter.learn(log)),
        np.diff(log.bounds).argmax(0, keepdims=True),
    )
    rows = []
    for moment in (Moments.after(log, log.bounds[longest]), at_end(log)[longest], at_end(_endless(log))):
        moment = Moments.after(moment.log, moment.latest).compact()
        for way, segments in (
            ("Control flow", explainer.segmenter.segment(moment)),
            ("Per event", single_events(moment)),
        ):
            started = time.process_time()
            table = explainer.explain(moment, np.zeros(1, dtype=int), segments).table()
            rows.append(
                {
                    "Events": moment.length[0],
                    "Segmentation": way,
                    "Segments": len(table),
                    "Seconds": time.process_time() - started,
                    "Largest effect, days": table["effect"].abs().max(),
                    "Largest standard error": table["error"].max(),
                    "Peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
                }
            )
    return pd.DataFrame(rows)


def _endless(log: EventLog) -> EventLog:
    """Return a log's first events as one case, a minute apart."""
    times = log.cases["start"].min() + pd.to_timedelta(np.arange(ENDLESS_EVENTS), unit="min").as_unit("us")
    events = log.events.head(ENDLESS_EVENTS).assign(case=np.int32(0), start=times, end=times)
    cases = log.cases.head(1).assign(start=times[0], end=times[-1])
    return replace(log, events=events, attributes=log.attributes.head(ENDLESS_EVENTS), cases=cases)


@threadpool_limits.wrap(1)
def _timed(work: Callable[[], Result], repeats: int = REPEATS) -> tuple[Result, float]:
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return result, min(seconds)
