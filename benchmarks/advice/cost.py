"""What a lever adds to a training, beside what a KPI adds."""

import time
from collections.abc import Callable

import numpy as np

from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import define_kpi
from pipeline.levers.options import LeverOptions
from pipeline.models.fitting import LearningOptions
from pipeline.results.advice import advice_table
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import Study


def cpu_seconds(name: str, log: EventLog, kpis: tuple[str, str], lever: str) -> dict[str, object]:
    """The first KPI pays for the imports and for what KPIs share. The second is timed, and then its lever."""
    clock = log.latest_time
    study = Study(log, clock, LearningOptions())
    first, second = (define_kpi(text, study.history) for text in kpis)
    forecast(study.train(first, "catboost"), log, clock)

    def timed(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    kpi = timed(lambda: forecast(study.train(second, "catboost"), log, clock))
    levers, running = LeverOptions(levers=(lever,)), Moments.running(log, clock)
    added = timed(lambda: advice_table(study.effects(second, levers), second, running, np.ones(len(running))))
    return {"Log": name, "Cases": f"{len(log.cases):,}", "Lever": lever, "A KPI": kpi, "The lever": added}
